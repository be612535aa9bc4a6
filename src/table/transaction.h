#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "table/scan.h"
#include "table/tables.h"

namespace freshet {

enum class WriteKind {
  kInsert,   // As kReplace, but a key that exists, or comes twice, is SqlState::kUniqueViolation.
  kUpsert,   // Sets the given columns. The others keep their values, or for a new key take their defaults.
  kReplace,  // Sets the given columns. The others take their defaults.
  kUpdate,   // Sets the given columns of the keys that exist.
  kErase,    // Only the key columns count. A missing key still gets a change record.
};

struct TransactionOptions {
  // The paths of all the tables that it will read or write, if they are known, as for a single statement.
  // It then waits for their other writers at the start, keeps them waiting, and never conflicts.
  // Paths that name no table are ignored. Without any, it takes locks only while it commits, and if it is
  // small it shares that commit and its sync with others.
  std::vector<std::string> locked_tables;
  // False lets whole rows stream into a locked column table, which is much quicker. Reads then may or may not
  // see this transaction's writes, and a table takes either such whole rows and erasures, or partial rows.
  bool reads_own_writes = true;
};

// A serializable transaction over tables of both kinds. It reads one snapshot plus its own writes, which may
// exceed memory. A read-only one blocks nobody and never conflicts. Dropping it uncommitted undoes it, but
// for what CommitSoFar() took, and that is all that may be done after an error. Every TableDef passed in must
// come from schema(). Not thread-safe.
class Transaction {
 public:
  explicit Transaction(Tables& tables, const TransactionOptions& options = {});
  ~Transaction();

  const Schema& schema() const;
  const Snapshot& snapshot() const;

  // Exact as of the snapshot; it leaves out this transaction's writes and does not count as a read.
  uint64_t EstimateRows(const TableDef& table) const;
  // The scan sees the writes made before this call and none made after it.
  std::unique_ptr<Scan> OpenScan(const TableDef& table, const ScanRequest& request);
  // Opens such a scan of the given columns whenever it is called, on any thread, also after the transaction.
  using ScanOpener = std::function<std::unique_ptr<Scan>(std::vector<size_t> columns)>;
  ScanOpener PrepareScan(const TableDef& table, std::vector<KeyRange> ranges);
  // `keys` has the key columns in key order, with their types, optional or not. It never scans.
  FoundRows Lookup(const TableDef& table, const Batch& keys, std::span<const size_t> columns);

  // `rows` has one column per position in `columns`, which include the whole key. Each has its table column's
  // type, optional or not, or is Null; a NULL for a NOT NULL column is SqlState::kNotNullViolation. Rows
  // apply in order. Each changed key gets one record in each changefeed, for its net change in the
  // transaction.
  void Write(const TableDef& table, WriteKind kind, std::span<const size_t> columns, const Batch& rows);

  // For other data that must change in the same commit. It lasts until CommitSoFar().
  WriteBatch& batch();
  // Durable on return. If another transaction changed what this one read, or a table's definition changed,
  // it throws SqlState::kSerializationFailure, which says to retry.
  // Returns the commit's id, or kNoObject if it wrote no rows.
  ObjectId Commit();

  // Whether it holds its tables' locks, nobody waits for those, and all its rows have streamed.
  bool MayCommitSoFar() const;
  // Commits what has been written, and goes on with the same locks and snapshot. It does not wait for the
  // disk: the next commit does, and throws this one's error instead of following it.
  void CommitSoFar();
  // Only waits for that commit, and throws its error. It may be called after another error.
  void WaitForCommit();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
