// A copy of the transfer fills hidden draft tables, in ordinary batches. One commit then puts the drafts'
// rows, dead letters and counts in the place of the transfer's, and moves its position. A crash before that
// leaves only drafts, which the next opening drops.

#include <fmt/format.h>

#include <algorithm>

#include "topic/reader.h"
#include "transfer/graph.h"
#include "transfer/memory.h"
#include "transfer/reshape.h"
#include "transfer/table_scan_source.h"
#include "transfer/transfers.h"
#include "transfer/upkeep.h"
#include "transfer/versions.h"

namespace freshet {
namespace {

[[noreturn]] void RefuseRebuild(const TransferDef& transfer, std::string why) {
  throw Error{.code = SqlState::kObjectNotInPrerequisiteState,
              .message = fmt::format("transfer \"{}\" cannot be rebuilt", transfer.path),
              .detail = std::move(why) + " The target is unchanged.",
              .hint = "To start again from what is still there, create another transfer into a new table."};
}

class Rebuilder {
 public:
  // `scan` is null if the topic is no changefeed's.
  Rebuilder(const Upkeep& upkeep, SourceScan* scan, const Snapshot& snapshot)
      : upkeep_(upkeep),
        services_(upkeep.services),
        transfer_(upkeep.transfer),
        scan_(scan),
        snapshot_(snapshot),
        schema_(services_.catalog().At(snapshot)),
        topic_(schema_->Topic(transfer_.source)),
        backlog_(ReadBacklog(snapshot_, *schema_, transfer_)),
        topic_is_whole_(
            std::ranges::all_of(ReadPartitions(snapshot_, topic_),
                                [](const PartitionState& partition) { return partition.begin == 0; })) {}

  void Run() {
    if (!transfer_.directory.empty())
      RefuseRebuild(transfer_, "It has a DIRECTORY, so its rows may be in any table there.");
    for (const auto& [path, other] : schema_->transfers) {
      if (other->id == transfer_.id || !MayWrite(*other, transfer_.target)) continue;
      RefuseRebuild(
          transfer_,
          fmt::format("Transfer \"{}\" writes its target too, and those rows would be lost.", path));
    }
    if (scan_ == nullptr && !topic_is_whole_) {
      RefuseRebuild(transfer_,
                    "Retention has removed the first messages of its topic, and their rows would be lost.");
    }
    const DraftTable target(services_.catalog(), schema_->Table(transfer_.target));
    const DraftTable memory(services_.catalog(), MemoryTable(kNoObject, ""));
    TransferDef draft = transfer_;
    draft.id = memory.id();  // Its state and dead letters go when that table is dropped.
    draft.target = target.path();
    draft.memory = memory.path();
    try {
      Fill(draft);
    } catch (const StoppedByMessage& stop) {
      const bool is_scanned = stop.point.message.partition == topic_.partitions;
      RefuseRebuild(transfer_,
                    fmt::format("It fails at {}", is_scanned ? "a row of the source: " + stop.failure.reason
                                                             : Describe(stop.failure)));
    }
    AdoptNewColumns(draft);
    Switch(draft);
  }

 private:
  // A scan alone gives a table that mirrors its source. Soft-deleted rows, history and whatever a lambda
  // makes of single changes are only in the topic. Under SCD 1 the topic goes last, to leave its own times in
  // the rows; under SCD 2 it goes first, and the scan adds only what the topic lacks.
  void Fill(const TransferDef& draft) {
    Pipeline pipeline(services_, draft, upkeep_.cancellation);
    pipeline.Commit(Delivery::kLog, [&](Load& load) { load.state().skipped = KnownBadMessages(); });
    const bool scans = scan_ != nullptr;
    if (scans && transfer_.scd == 1) Scan(pipeline);
    if (!scans || !IsMirror()) Replay(pipeline);
    if (scans && transfer_.scd == 2) Scan(pipeline);
  }

  bool IsMirror() const {
    return transfer_.scd == 1 && transfer_.format != TransferFormat::kLambda &&
           transfer_.on_delete == OnDelete::kHard;
  }

  // Messages that were set aside once do not stop a rebuild; those that fail again are dead letters again.
  std::vector<MessageId> KnownBadMessages() const {
    std::vector<MessageId> known = ReadTransferState(snapshot_, transfer_).skipped;
    if (transfer_.on_error == OnError::kDeadLetter) return {};
    ForEachDeadLetter(snapshot_, transfer_.id,
                      [&](const DeadLetter& letter) { known.push_back(letter.id()); });
    return known;
  }

  void Scan(Pipeline& pipeline) {
    std::vector<Messages> waiting;
    size_t bytes = 0;
    const auto commit = [&] {
      pipeline.Commit(Delivery::kLog, [&](Load& load) {
        for (const Messages& messages : waiting) load.Add(messages);
      });
      waiting.clear();
      bytes = 0;
    };
    scan_->ForEachBatch([&](const Messages& messages) {
      waiting.push_back(messages);
      bytes += messages.bytes();
      if (bytes >= kBatchBytes) commit();
    });
    commit();
  }

  void Replay(Pipeline& pipeline) {
    TopicPass pass;
    for (bool at_end = false; !at_end;) {
      std::unique_ptr<Source> source;
      pipeline.Commit(Delivery::kLog, [&](Load& load) {
        source = ReadTopic(snapshot_, topic_, pass);
        for (size_t bytes = 0;
             bytes < kBatchBytes || (topic_.source != kNoObject && !source->AtBoundary());) {
          const std::optional<Messages> messages = source->Read(kBatchBytes);
          if (!messages) break;
          load.Add(*messages);
          bytes += messages->bytes() + messages->size();
          if (source->AtBreak()) break;
        }
      });
      pass.from = source->position();
      at_end = source->AtEnd();
    }
  }

  void AdoptNewColumns(const TransferDef& draft) const {
    const SchemaPtr schema = services_.catalog().Latest();
    TableDef wanted = schema->Table(draft.target);
    const TableDef& target = schema->Table(transfer_.target);
    wanted.id = target.id;
    if (wanted.Fields() != target.Fields()) ReshapeTarget(services_, transfer_, std::move(wanted));
  }

  // From a whole topic a lambda may make any rows it likes, since changing them is what a rebuild is for.
  bool LosesThePast(Transaction& transaction, const TransferDef& draft) const {
    const bool has_lambda = transfer_.format == TransferFormat::kLambda;
    if (IsMirror() || (has_lambda && topic_is_whole_)) return false;
    const TableDef& old_rows = transaction.schema().Table(transfer_.target);
    const TargetLayout layout(transfer_, old_rows, false);
    const TableDef& new_rows = transaction.schema().Table(draft.target);
    if (transfer_.scd == 2 && topic_is_whole_) return HasEarlierHistory(transaction, layout, new_rows);

    // Even an open version knows when it began, and a lambda that never deletes may flag rows in its own way.
    const bool every_row_counts =
        transfer_.scd == 2 || (has_lambda && !CompileLambda(expr::LoadExpression({.text = transfer_.lambda}),
                                                            transfer_, layout, services_.clock)
                                                  .deletes);
    for (const auto scan = transaction.OpenScan(old_rows, {.columns = old_rows.AllPositions()});
         const auto rows = scan->Next();) {
      std::vector<uint32_t> past = AllRows(rows->rows);
      if (!every_row_counts) std::erase_if(past, [&](uint32_t row) { return layout.IsCurrent(*rows, row); });
      const Batch keys = Project(*rows, old_rows.KeyPositions()).Gather(past);
      if (transaction.Lookup(new_rows, keys, {}).asked.size() < past.size()) return true;
    }
    return false;
  }

  // Whether the target has a version that had closed when the topic began, as one from an earlier transfer.
  bool HasEarlierHistory(Transaction& transaction, const TargetLayout& layout,
                         const TableDef& new_rows) const {
    KeyNumbers numbers;
    std::vector<int64_t> starts;  // Of each key's new history.
    const auto for_each_row = [&](const TableDef& table, size_t time_column, const auto& visit) {
      for (const auto scan = transaction.OpenScan(table, {.columns = table.AllPositions()});
           const auto rows = scan->Next();) {
        const std::vector<uint32_t> keys =
            numbers.Number({Project(*rows, layout.business_key).columns, rows->rows});
        starts.resize(numbers.size(), INT64_MAX);
        const Column& times = *rows->columns[time_column];
        for (size_t row = 0; row < rows->rows; ++row) {
          if (times.HasValue(row)) visit(starts[keys[row]], TimeAt(times, row));
        }
      }
    };
    for_each_row(new_rows, *layout.valid_from,
                 [](int64_t& start, int64_t valid_from) { start = std::min(start, valid_from); });

    // A scanned row's version claims all the past, so a changefeed's first commit is a bound too.
    const TopicReader reader(snapshot_, topic_, {});
    const int64_t first_us = topic_.table == kNoObject  ? INT64_MIN
                             : reader.Peek() != nullptr ? reader.Peek()->write_time_us / 1000 * 1000
                                                        : INT64_MAX;
    bool found = false;
    for_each_row(transaction.schema().Table(transfer_.target), *layout.valid_to,
                 [&](int64_t start, int64_t valid_to) { found |= valid_to <= start || valid_to < first_us; });
    return found;
  }

  void ReplaceRows(Transaction& transaction, std::string_view path, std::string_view draft_path) const {
    const TableDef& table = transaction.schema().Table(path);
    const TableDef& draft = transaction.schema().Table(draft_path);
    const std::vector<size_t> key = table.KeyPositions();
    const std::vector<size_t> all = table.AllPositions();
    for (const auto scan = transaction.OpenScan(table, {.columns = key}); const auto keys = scan->Next();) {
      transaction.Write(table, WriteKind::kErase, key, *keys);
    }
    for (const auto scan = transaction.OpenScan(draft, {.columns = all}); const auto rows = scan->Next();) {
      upkeep_.cancellation.ThrowIfRequested();
      transaction.Write(table, WriteKind::kReplace, all, *rows);
    }
  }

  void Switch(const TransferDef& draft) const {
    Transaction transaction(
        services_.tables, {.locked_tables = {transfer_.target, transfer_.memory, draft.target, draft.memory},
                           .reads_own_writes = false});
    if (transaction.schema().Table(transfer_.target).Fields() !=
        transaction.schema().Table(draft.target).Fields()) {
      RefuseRebuild(transfer_, "The target's columns changed meanwhile.");
    }
    if (LosesThePast(transaction, draft)) {
      RefuseRebuild(
          transfer_,
          "The target has deleted rows or history that neither the source nor its changefeed still holds.");
    }
    ReplaceRows(transaction, transfer_.target, draft.target);
    ReplaceRows(transaction, transfer_.memory, draft.memory);

    WriteBatch& batch = transaction.batch();
    EraseDeadLetters(batch, transfer_.id);
    ForEachDeadLetter(transaction.snapshot(), draft.id,
                      [&](const DeadLetter& letter) { PutDeadLetter(batch, transfer_.id, letter); });
    TransferState state = ReadTransferState(transaction.snapshot(), draft);
    state.skipped.clear();
    WriteTransferState(batch, transfer_, state);
    WritePosition(batch, ConsumerOf(transaction.schema(), transfer_), backlog_.end);
    transaction.Commit();
  }

  static constexpr size_t kBatchBytes = size_t{8} << 20;

  const Upkeep& upkeep_;
  const TransferServices& services_;
  const TransferDef& transfer_;
  SourceScan* const scan_;
  const Snapshot& snapshot_;
  const SchemaPtr schema_;
  const TopicDef& topic_;
  const Backlog backlog_;
  const bool topic_is_whole_;
};

std::unique_ptr<SourceScan> ScanToRebuild(const Upkeep& upkeep) {
  if (upkeep.scan_outside) return upkeep.scan_outside();
  const TransferServices& services = upkeep.services;
  const SchemaPtr schema = services.catalog().Latest();
  const TableDef* source = schema->FindTable(schema->Topic(upkeep.transfer.source).table);
  if (source == nullptr) return nullptr;
  // The scan is stamped while nobody writes the source. Stamped any later, it would outrank the changes that
  // follow its snapshot.
  const Transaction writers_wait(services.tables, {.locked_tables = {source->path}});
  return std::make_unique<LocalScan>(services.tables, upkeep.transfer.source, services.clock.NowMicros());
}

}  // namespace

void Rebuild(const Upkeep& upkeep) {
  if (upkeep.transfer.outside_target)
    RefuseRebuild(upkeep.transfer, "Its target is in another system, where no one commit can replace it.");
  if (upkeep.transfer.outside_source)
    RefuseRebuild(upkeep.transfer,
                  "Retention and compaction may have removed any message of its Kafka topic.");
  upkeep.services.tables.FinishInitialScans(upkeep.cancellation);
  const std::unique_ptr<SourceScan> scan = ScanToRebuild(upkeep);
  if (scan) return Rebuilder(upkeep, scan.get(), scan->snapshot()).Run();
  const Snapshot snapshot = upkeep.services.store().Read();
  Rebuilder(upkeep, nullptr, snapshot).Run();
}

}  // namespace freshet
