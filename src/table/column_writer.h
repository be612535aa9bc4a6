#pragma once

// The writer's private view of a column table: its segments, their dead rows, and the key index. It runs
// ahead of the store while a commit is being put together. If that commit is dropped or fails, the view is
// thrown away and loaded again, so there is nothing to undo. Only the holder of the table's lock uses it.

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "table/column_reader.h"
#include "table/key_index.h"
#include "table/segment.h"

namespace freshet {

// `snapshot` was taken under the table's lock, which a ColumnWriter needs to have been held since.
struct ColumnCommit {
  Store& store;
  const Snapshot& snapshot;
  const TableDef& table;
  WriteBatch& batch;
};

struct SegmentState {
  SegmentInfo info;
  DeadRows dead;
  bool dead_rows_changed = false;

  size_t live_rows() const { return info.rows - dead.count(); }
};

// A segment that compaction wrote, and where each of its rows came from.
struct MergedSegment {
  SegmentInfo info;
  std::vector<RowAddress> origins;
  std::vector<uint32_t> key_rows;  // Of the merge's keys.
};

class ColumnWriter {
 public:
  ColumnWriter(const Snapshot& snapshot, const TableDef& table, FilterCache& filters);

  // True from the first change until its commit has succeeded.
  bool uncommitted() const { return uncommitted_; }
  // Exact unless uncommitted() and before Flush() or Finish().
  uint64_t live_rows() const { return live_rows_; }
  // Null entries are unused.
  const std::vector<std::unique_ptr<SegmentState>>& segments() const { return segments_; }

  std::vector<RowAddress> Locate(const Snapshot& snapshot, const TableDef& table, const EncodedKeys& keys);
  RowAddress Locate(const Snapshot& snapshot, const TableDef& table, std::string_view key);
  // `rows` has every column, in the table's order. Of several rows with one key the last stays.
  void Upsert(const ColumnCommit& commit, const Batch& rows, const EncodedKeys& keys);
  void Erase(const ColumnCommit& commit, const EncodedKeys& keys);
  // Puts `merged`, which the batch already holds, in the place of the segments `sources`. Rows that have died
  // since the merge read them are dead in the new segments too.
  void Replace(const ColumnCommit& commit, std::span<const SegmentInfo> sources,
               std::span<const MergedSegment> merged, const EncodedKeys& keys);
  // Adds the changes so far to the batch. Later ones may go to another, which must commit after this one.
  void Flush(const ColumnCommit& commit);
  // The same for the last batch. Call it once, before the commit.
  void Finish(const ColumnCommit& commit);

 private:
  // The segment that upserted rows are collected in.
  struct OpenSegment {
    uint32_t slot;
    Batch rows;
    SegmentBuilder builder{Effort::kQuick};
    // Its last rows are not in the index yet: that is done for many at once.
    EncodedKeys unindexed;
  };

  // The index, holding at least those of `keys` that have a row.
  KeyIndex& IndexFor(const Snapshot& snapshot, const TableDef& table, const EncodedKeys& keys);
  void PrepareIndex(const Snapshot& snapshot, const TableDef& table, const EncodedKeys& keys);
  void IndexOpenRows();
  void IndexAllKeys(const Snapshot& snapshot, const TableDef& table);
  uint32_t AddSegment(SegmentInfo info, DeadRows dead);
  void RemoveSegment(const ColumnCommit& commit, uint32_t slot);
  std::optional<uint32_t> SlotIfAlive(RowAddress address) const;
  RowAddress AddressOf(KeyIndex::Place place) const;
  void Kill(KeyIndex::Place place);
  void Seal(const ColumnCommit& commit, bool is_last);

  std::vector<std::unique_ptr<SegmentState>> segments_;  // The index names a segment by its slot here.
  std::unordered_map<ObjectId, uint32_t> slot_of_;
  std::vector<uint32_t> free_slots_;
  std::vector<uint32_t> changed_slots_;
  FilterCache& filters_;
  KeyIndex index_;  // Of live rows only: at first those that writes asked for or made, later all.
  bool index_is_whole_ = false;
  size_t searched_keys_ = 0;
  std::optional<OpenSegment> open_;
  uint64_t live_rows_ = 0;
  bool uncommitted_ = false;
};

}  // namespace freshet
