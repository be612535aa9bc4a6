#pragma once

#include "table/column_store.h"
#include "table/table_access.h"

namespace freshet {

// A transaction's access to a column table. Readers go by segment bounds and key filters; once the
// transaction holds the table's lock, the writer's key index takes over.
class ColumnTable final : public TableAccess {
 public:
  ColumnTable(Catalog& catalog, ColumnStore& store, std::shared_ptr<const TableDef> table)
      : catalog_(catalog), store_(store), table_(std::move(table)) {}

  // The lock is held from now until this object's end, and `snapshot` was taken under it.
  void Locked(const Snapshot& snapshot) { locked_snapshot_ = snapshot; }

  // Which of the keys have a row in `snapshot`, or, once locked, after the writes so far.
  std::vector<bool> Exist(const Snapshot& snapshot, const EncodedKeys& keys);
  FoundRows Lookup(const Snapshot& snapshot, const EncodedKeys& keys, std::span<const size_t> columns);
  // These three need the lock. `rows` has every column, in the table's order.
  void Upsert(WriteBatch& batch, const Batch& rows, const EncodedKeys& keys);
  void Erase(WriteBatch& batch, const EncodedKeys& keys);
  // Completes the batch, though more writes follow in another. Returns how many rows the table then has.
  uint64_t Flush(WriteBatch& batch);

  EncodedRows Fetch(const Snapshot& snapshot, const EncodedKeys& keys,
                    std::span<const size_t> columns) override;
  std::unique_ptr<Scan> OpenScan(const Snapshot& snapshot, ScanRequest request, Overrides overrides) override;
  bool IsUnchanged(const KeyRange&, const Snapshot&, const Snapshot&) override { return false; }
  uint64_t Apply(const RowCommit& commit, PendingWrites& writes) override;

 private:
  ColumnWriter& writer();
  ColumnCommit CommitTo(WriteBatch& batch) const {
    return {catalog_.store(), *locked_snapshot_, *table_, batch};
  }

  Catalog& catalog_;
  ColumnStore& store_;
  std::shared_ptr<const TableDef> table_;
  std::optional<Snapshot> locked_snapshot_;
  std::shared_ptr<ColumnWriter> writer_;
};

}  // namespace freshet
