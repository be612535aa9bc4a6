// A transaction reads a snapshot and buffers its writes. To commit, it locks every table that it touched and
// checks that all it read is still so. If that holds, running it whole at that moment would have done the
// same, so transactions are serializable in the order of their commits. One that locks its tables before it
// takes the snapshot has nothing to check.
//
// Small transactions that wait for the same tables commit as a group: one of them takes the locks, checks
// each in turn, and writes all as one commit. A transaction that uses a key written by an earlier member
// waits for the next group, so the result is that of running them in turn, and each change keeps its own
// change record.
//
// One that holds its locks may commit in steps, each a whole commit. A step is written only after the one
// before it has succeeded, so a crash or an error leaves the first steps and nothing of the later ones.

#include "table/transaction.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "base/helper.h"
#include "table/commit_queue.h"
#include "table/table_work.h"
#include "types/json_text.h"

namespace freshet {
namespace {

// A larger transaction gains nothing from sharing a sync.
constexpr size_t kLargestGroupMemberBytes = size_t{64} << 10;

void AddLocks(std::vector<ObjectId>& objects, const TableDef& table) {
  objects.push_back(table.id);
  for (const ChangefeedDef& changefeed : table.changefeeds) objects.push_back(changefeed.topic);
}

std::vector<ObjectId> LocksOf(const Schema& schema, const std::vector<std::string>& paths) {
  std::vector<ObjectId> objects;
  for (const std::string& path : paths) {
    if (const TableDef* table = schema.FindTable(path)) AddLocks(objects, *table);
  }
  return objects;
}

[[noreturn]] void ThrowDuplicateKey(const TableDef& table, std::span<const size_t> columns, const Batch& rows,
                                    size_t row) {
  constexpr size_t kShownBytes = 200;
  std::string key;
  for (const size_t position : table.KeyPositions()) {
    std::string value;
    AppendJsonValue(value, *rows.columns[std::ranges::find(columns, position) - columns.begin()], row);
    key += fmt::format("{}{} = {:.{}}", key.empty() ? "" : ", ", table.columns[position].name, value,
                       kShownBytes);
  }
  throw Error{.code = SqlState::kUniqueViolation,
              .message = fmt::format("table \"{}\" already has a row with the key {}", table.path, key),
              .hint = "Use UPSERT or REPLACE to overwrite a row."};
}

// Throws unless the rows fit the table.
void CheckRows(const TableDef& table, WriteKind kind, std::span<const size_t> columns, const Batch& rows,
               const EncodedKeys& keys) {
  std::vector<bool> given(table.columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const ColumnDef& column = table.columns[columns[i]];
    const Column& values = *rows.columns[i];
    Check(values.kind() == Kind::kNull || values.type().base() == column.type.base(),
          "values have their column's type");
    given[columns[i]] = true;
    if (column.type.is_optional() || !values.may_have_nulls()) continue;
    if (kind == WriteKind::kErase && !table.IsKey(columns[i])) continue;
    for (size_t row = 0; row < rows.rows; ++row) {
      if (!values.HasValue(row)) ThrowNotNullViolation(table, column);
    }
  }
  if (kind == WriteKind::kErase) return;
  for (size_t position = 0; position < given.size() && kind != WriteKind::kUpdate; ++position) {
    const ColumnDef& column = table.columns[position];
    if (!given[position] && !column.type.is_optional() && !column.default_value)
      ThrowNotNullViolation(table, column);
  }
  if (RowSizeBound(rows) < kSmallRowBytes) return;
  const std::vector<size_t> sizes = RowSizes(rows);
  for (size_t row = 0; row < rows.rows; ++row) CheckRowSize(table, sizes[row], keys[row].size());
}

// All the table's columns in its order, with defaults for those not given.
Batch WholeRows(const TableDef& table, std::span<const size_t> columns, const Batch& rows) {
  Batch whole{std::vector<ColumnPtr>(table.columns.size()), rows.rows};
  for (size_t i = 0; i < columns.size(); ++i) whole.columns[columns[i]] = rows.columns[i];
  for (size_t position = 0; position < whole.columns.size(); ++position) {
    if (whole.columns[position]) continue;
    const ColumnDef& column = table.columns[position];
    whole.columns[position] = column.default_value ? column.default_value->Repeat(0, rows.rows)
                                                   : Column::MakeNull(column.type, rows.rows);
  }
  return whole;
}

}  // namespace

class Transaction::Impl {
 public:
  Impl(Tables& owner, const TransactionOptions& options)
      : tables(owner),
        store(owner.catalog().store()),
        reads_own_writes(options.reads_own_writes),
        snapshot(store.Read()),
        schema(owner.catalog().At(snapshot)),
        batch(std::make_unique<WriteBatch>(store)) {
    // The tables may be dropped, made again or given changefeeds while this waits for their locks.
    for (std::vector<ObjectId> held; held != LocksOf(*schema, options.locked_tables);) {
      held = LocksOf(*schema, options.locked_tables);
      locks.emplace(tables.catalog().locks(), held);
      snapshot = store.Read();
      schema = tables.catalog().At(snapshot);
    }
  }

  TableWork& WorkOn(const TableDef& table) {
    const auto [entry, is_new] = work.try_emplace(table.id, store, schema->tables.at(table.path));
    TableWork& on_table = entry->second;
    if (!is_new) return on_table;
    on_table.locked = locks && locks->Holds(table.id);
    on_table.access = Access(on_table.table);
    on_table.column_table = dynamic_cast<ColumnTable*>(on_table.access.get());
    if (on_table.column_table != nullptr && on_table.locked) on_table.column_table->Locked(snapshot);
    return on_table;
  }

  std::unique_ptr<TableAccess> Access(std::shared_ptr<const TableDef> table) const {
    if (table->store == StoreKind::kRow) return AccessRowTable(std::move(table));
    return std::make_unique<ColumnTable>(tables.catalog(), *tables.column_store_, std::move(table));
  }

  // Takes the locks and moves the snapshot to the present.
  void LockAndValidate() {
    std::vector<ObjectId> objects;
    for (const auto& [id, on_table] : work) AddLocks(objects, *on_table.table);
    locks.emplace(tables.catalog().locks(), std::move(objects));
    const Snapshot now = store.Read();
    const SchemaPtr schema_now = tables.catalog().At(now);
    for (auto& [id, on_table] : work) {
      on_table.Validate(snapshot, now, *schema_now);
      if (on_table.column_table != nullptr) on_table.column_table->Locked(now);
    }
    snapshot = now;
    latest_schema = schema_now;
  }

  bool MayJoinGroup() const {
    size_t bytes = 0;
    for (const auto& [id, on_table] : work) bytes += on_table.bytes;
    return !locks && !batch_is_lent && bytes <= kLargestGroupMemberBytes;
  }

  ObjectId CommitInGroup() {
    CommitQueue::Ticket ticket(snapshot, work);
    tables.commit_queue_->Wait(ticket, [&](const std::vector<CommitQueue::Ticket*>& waiting) {
      if (!Lead(waiting)) Lead(std::span(waiting).first(1));
    });
    if (ticket.error) throw Error(std::move(*ticket.error));
    return ticket.commit;
  }

  // Commits the first of `waiting` and as many others as can. False, with nothing written, if one of several
  // passed a limit: each must then answer for itself.
  bool Lead(std::span<CommitQueue::Ticket* const> waiting) {
    std::vector<CommitQueue::Ticket*> members;
    try {
      TransactionOptions options;
      for (const auto& [id, on_table] : work) options.locked_tables.push_back(on_table.table->path);
      Impl group(tables, options);
      for (CommitQueue::Ticket* ticket : waiting) {
        if (group.Admit(*ticket)) members.push_back(ticket);
      }
      const ObjectId commit = members.empty() ? kNoObject : group.CommitLocked();
      for (CommitQueue::Ticket* member : members) member->commit = commit;
    } catch (...) {
      const Error error = CurrentError();
      if (error.code == SqlState::kProgramLimitExceeded && members.size() > 1) return waiting[0]->settled();
      for (CommitQueue::Ticket* member : members) member->error = error;
      if (!waiting[0]->settled()) waiting[0]->error = error;
    }
    return true;
  }

  // Takes the ticket's writes over, unless it must wait for the next group or has failed.
  bool Admit(CommitQueue::Ticket& ticket) {
    try {
      for (auto& [id, theirs] : ticket.work) theirs.Validate(ticket.read_at, snapshot, *schema);
    } catch (const Error& error) {
      ticket.error = error;
      return false;
    }
    for (auto& [id, theirs] : ticket.work) {
      TableWork& ours = WorkOn(*theirs.table);
      if (!ours.locked || theirs.Meets(ours)) return false;
    }
    for (auto& [id, theirs] : ticket.work) {
      PendingWrites& ours = work.at(id).pending;
      theirs.pending.ForEach(
          {}, [&](std::string_view key, const PendingChange& change) { ours.Add(key, change); });
    }
    return true;
  }

  ObjectId CommitLocked() {
    const RowCommit commit{tables.topics(), latest_schema ? *latest_schema : *schema, snapshot, *batch,
                           store.NextId()};
    for (auto& [id, on_table] : work) {
      if (on_table.written())
        WriteTableState(*batch, *on_table.table,
                        {commit.id, on_table.access->Apply(commit, on_table.pending)});
    }
    CommitBatch();
    return commit.id;
  }

  void CommitBatch() {
    committer.Wait();
    batch->Commit();
  }

  void CommitSoFar() {
    Check(locks.has_value(), "a commit so far holds its locks");
    const ObjectId commit = store.NextId();
    for (auto& [id, on_table] : work) {
      Check(on_table.pending.empty(), "all rows of a commit so far have streamed");
      if (on_table.streamed)
        WriteTableState(*batch, *on_table.table, {commit, on_table.column_table->Flush(*batch)});
    }
    committer.Wait();
    earlier_batch = std::exchange(batch, std::make_unique<WriteBatch>(store));
    committer.Start([this] { earlier_batch->Commit(); });
  }

  Tables& tables;
  Store& store;
  const bool reads_own_writes;
  std::optional<ObjectLocks::Guard> locks;
  Snapshot snapshot;
  SchemaPtr schema;
  SchemaPtr latest_schema;
  std::unique_ptr<WriteBatch> batch;
  bool batch_is_lent = false;
  TableWorks work;
  std::unique_ptr<WriteBatch> earlier_batch;
  Helper committer;  // Last, so that the locks are held until its commit has ended.
};

Transaction::Transaction(Tables& tables, const TransactionOptions& options)
    : impl_(std::make_unique<Impl>(tables, options)) {}

Transaction::~Transaction() = default;

const Schema& Transaction::schema() const { return *impl_->schema; }
const Snapshot& Transaction::snapshot() const { return impl_->snapshot; }

WriteBatch& Transaction::batch() {
  impl_->batch_is_lent = true;
  return *impl_->batch;
}

uint64_t Transaction::EstimateRows(const TableDef& table) const {
  return ReadTableState(snapshot(), table).rows;
}

std::unique_ptr<Scan> Transaction::OpenScan(const TableDef& table, const ScanRequest& request) {
  TableWork& work = impl_->WorkOn(table);
  ScanRequest ordered{request.columns, Disjoint(request.ranges)};
  if (!work.locked) work.read_ranges.append_range(ordered.ranges);
  Overrides overrides = work.PendingRows(snapshot(), ordered);
  return work.access->OpenScan(snapshot(), std::move(ordered), std::move(overrides));
}

Transaction::ScanOpener Transaction::PrepareScan(const TableDef& table, std::vector<KeyRange> ranges) {
  TableWork& work = impl_->WorkOn(table);
  ranges = Disjoint(std::move(ranges));
  if (!work.locked) work.read_ranges.append_range(ranges);
  return [access = std::shared_ptr(impl_->Access(work.table)), snapshot = snapshot(), ranges,
          overrides =
              work.PendingRows(snapshot(), {table.AllPositions(), ranges})](std::vector<size_t> columns) {
    return access->OpenScan(snapshot, {std::move(columns), ranges}, overrides);
  };
}

FoundRows Transaction::Lookup(const TableDef& table, const Batch& keys, std::span<const size_t> columns) {
  TableWork& work = impl_->WorkOn(table);
  const EncodedKeys encoded(keys.columns, keys.rows);
  work.NoteRead(encoded);
  if (work.column_table != nullptr && work.pending.empty())
    return work.column_table->Lookup(snapshot(), encoded, columns);

  EncodedRows stored = work.access->Fetch(snapshot(), encoded, columns);
  FoundRows found;
  RowDecoder decoder(table, columns);
  for (uint32_t row = 0; row < keys.rows; ++row) {
    const auto cells = work.pending.Resolve(encoded[row], std::move(stored[row]));
    if (!cells) continue;
    decoder.Add(*cells);
    found.asked.push_back(row);
  }
  found.rows = decoder.Take();
  return found;
}

void Transaction::Write(const TableDef& table, WriteKind kind, std::span<const size_t> columns,
                        const Batch& rows) {
  if (rows.rows == 0) return;
  TableWork& work = impl_->WorkOn(table);
  Check(work.locked || !impl_->locks, "a transaction that locks its tables names all that it writes");
  const EncodedKeys keys = KeysOf(table, columns, rows);
  CheckRows(table, kind, columns, rows, keys);

  std::vector<bool> exist;
  if (kind == WriteKind::kInsert || kind == WriteKind::kUpdate) exist = work.Exist(snapshot(), keys);
  std::unordered_set<std::string_view> inserted;
  for (size_t row = 0; row < rows.rows && kind == WriteKind::kInsert; ++row) {
    if (exist[row] || !inserted.insert(keys[row]).second) ThrowDuplicateKey(table, columns, rows, row);
  }

  const bool keeps_stored_values =
      kind == WriteKind::kUpdate || (kind == WriteKind::kUpsert && columns.size() < table.columns.size());
  if (work.column_table != nullptr && work.locked && !impl_->reads_own_writes && !keeps_stored_values &&
      work.pending.empty()) {
    work.streamed = true;
    if (kind == WriteKind::kErase) return work.column_table->Erase(batch(), keys);
    return work.column_table->Upsert(batch(), WholeRows(table, columns, rows), keys);
  }
  Check(!work.streamed, "partial rows do not follow streamed ones");

  const ChangeKind change = kind == WriteKind::kErase     ? ChangeKind::kErase
                            : kind == WriteKind::kReplace ? ChangeKind::kReset
                                                          : ChangeKind::kUpdate;
  const RowEncoder encoder =
      kind == WriteKind::kErase ? RowEncoder::OfKey(table, columns, rows) : RowEncoder(table, columns, rows);
  std::string cells;
  for (size_t row = 0; row < rows.rows; ++row) {
    if (kind == WriteKind::kUpdate && !exist[row]) continue;
    cells.clear();
    encoder.Append(cells, row);
    work.pending.Add(keys[row], {change, cells});
    work.bytes += cells.size();
  }
}

ObjectId Transaction::Commit() {
  ObjectId commit_id = kNoObject;
  if (std::ranges::none_of(impl_->work, [](const auto& entry) { return entry.second.written(); })) {
    impl_->CommitBatch();
  } else if (impl_->MayJoinGroup()) {
    commit_id = impl_->CommitInGroup();
  } else {
    if (!impl_->locks) impl_->LockAndValidate();
    commit_id = impl_->CommitLocked();
  }
  impl_->work.clear();
  impl_->locks.reset();
  return commit_id;
}

bool Transaction::MayCommitSoFar() const {
  return impl_->locks && !impl_->locks->IsAwaited() &&
         std::ranges::all_of(impl_->work, [](const auto& entry) { return entry.second.pending.empty(); });
}

void Transaction::CommitSoFar() { impl_->CommitSoFar(); }

void Transaction::WaitForCommit() { impl_->committer.Wait(); }

}  // namespace freshet
