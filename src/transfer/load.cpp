#include "transfer/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "table/rows.h"
#include "topic/reader.h"
#include "types/json_limits.h"

namespace freshet {
namespace {

// Decoded rows keep their messages in memory, so no more than this waits to be applied. Waiting spares
// locking the tables early; once they are locked it gains little.
constexpr size_t kWaitingBytes = size_t{48} << 20;
constexpr size_t kLaterWaitingBytes = size_t{12} << 20;
constexpr size_t kRowsWorthApplying = 256;
constexpr size_t kRowBookkeepingBytes = 32;
// Compaction and those who wait for the transfer hear of a run only at its end.
constexpr int64_t kLongestRunUs = 100'000;

}  // namespace

Load::Load(const TransferServices& services, const TransferDef& transfer, TransferPlan& plan,
           Delivery delivery, const std::map<MessageId, Error>& rejected, OwnWrites own_writes,
           OutsideTarget outside)
    : services_(services),
      transfer_(transfer),
      plan_(plan),
      delivery_(delivery),
      rejected_(rejected),
      own_writes_(own_writes),
      outside_(outside),
      state_(ReadTransferState(services.store().Read(), transfer)),
      state_before_(state_) {
  plan_.Recall(state_.learned);
}

Load::~Load() = default;

std::map<uint32_t, std::string> Load::Triage(const Messages& messages, const DecodedMessages& decoded) {
  std::map<uint32_t, std::string> failed;
  for (const MessageError& error : decoded.errors) failed.emplace(error.message, error.error.OneLine());
  for (const uint32_t row : decoded.malformed) {
    if (const auto error = TooManyJsonValues(messages.bodies()->Bytes(row)))
      failed.emplace(row, error->OneLine());
  }
  for (uint32_t row = 0; row < messages.size() && !rejected_.empty(); ++row) {
    if (const auto error = rejected_.find(messages.Id(row)); error != rejected_.end())
      failed.emplace(row, error->second.OneLine());
  }

  const bool stops = transfer_.on_error == OnError::kStop && delivery_ == Delivery::kLog;
  for (const auto& [row, reason] : failed) {
    if (!stops || std::erase(state_.skipped, messages.Id(row)) > 0) continue;
    const std::string_view body = messages.bodies()->HasValue(row) ? messages.bodies()->Bytes(row) : "";
    throw StoppedByMessage{{messages.Id(row), messages.Origin(row).commit},
                           {reason, messages.Id(row), std::string(body)}};
  }
  for (const uint32_t row : decoded.malformed) {
    if (!stops) failed.emplace(row, "the message is not valid JSON");
    if (!first_malformed_) first_malformed_ = messages.Id(row);
  }
  return failed;
}

void Load::Add(DecodedPiece piece) {
  plan_.CheckRows(piece);
  if (auto* wanted = std::get_if<TableDef>(&piece.result)) throw TargetMustChange{std::move(*wanted)};
  auto& decoded = std::get<DecodedMessages>(piece.result);
  const Messages& messages = piece.messages;

  const std::map<uint32_t, std::string> letters = Triage(messages, decoded);
  for (const auto& [row, reason] : letters) waiting_letters_.push_back({messages.Single(row), reason});
  if (delivery_ == Delivery::kLog) {
    state_.learned = std::move(piece.learned);
    state_.messages_read += messages.size();
    state_.malformed_messages += decoded.malformed.size();
    // A group may give a worker the same message twice.
    state_.dead_letters += std::ranges::count_if(letters, [&](const auto& letter) {
      return !transfer_.shares_source() ||
             !HasDeadLetter(services_.store().Read(), transfer_.id, messages.Id(letter.first));
    });
  }
  for (uint32_t row = 0; row < messages.size() && delivery_ == Delivery::kRetry; ++row) {
    if (!letters.contains(row)) Discard(messages.Id(row));
  }

  if (outside_.publisher != nullptr) {
    std::vector<uint32_t>& rows = unpublished_.emplace_back(messages, AllRows(messages.size())).rows;
    std::erase_if(rows, [&](uint32_t row) { return letters.contains(row); });
  }
  std::vector<uint32_t> kept = AllRows(decoded.changes.ops.size());
  if (!letters.empty())
    std::erase_if(kept, [&](uint32_t row) { return letters.contains(decoded.changes.messages[row]); });
  ChangeBatch changes = ChangeBatch::Of(std::move(decoded.changes), messages);
  waiting_bytes_ += messages.bytes();
  if (messages.size() > 0 && messages.Origin(0).starts_resync && transfer_.has_format()) {
    if (outside_.table != nullptr) {
      outside_resync_ = {messages.Id(0), messages.Origin(0).commit, messages.WriteTime(0)};
    } else {
      resync_.emplace(messages.Id(0).offset);
    }
  }
  if (resync_ && changes.size() > 0) resync_->Add(*plan_.layout(), changes);
  if (kept.size() < changes.size()) changes = changes.Gather(kept);
  if (!ReadsNothing() || transfer_.outside_target || changes.size() < kRowsWorthApplying) return Add(changes);
  // Such rows are applied while they are in the processor's cache, and are not copied to wait.
  if (waiting_.size() > 0) Apply(false);
  waiting_ = std::move(changes);
  for (ColumnPtr& column : waiting_.rows.columns) {
    if (column.use_count() > 1) column = column->As(column->type());
  }
  Apply(false);
}

// The target is locked, so another reader sees it as it was before this commit.
void Load::DeleteVanishedKeys() {
  Apply(false);
  const TargetLayout* layout = plan_.layout();
  if (layout == nullptr) return;
  Transaction reader(services_.tables);
  const TableDef& table = reader.schema().Table(transfer_.target);
  for (const auto scan = reader.OpenScan(table, {.columns = table.AllPositions()});
       const auto rows = scan->Next();)
    Add(resync_->Vanished(*layout, *rows));
}

// A history keeps each key's last values in memory, and a resync deletes only keys that it has not written.
bool Load::NeedsOwnWrites() const {
  if (std::ranges::contains(waiting_.ops, RowOp::kTruncate)) return true;
  if (!has_applied_ || transfer_.scd == 2 || resync_) return false;
  return !waiting_.unchanged.empty() ||
         (transfer_.on_delete == OnDelete::kSoft && std::ranges::contains(waiting_.ops, RowOp::kDelete));
}

void Load::Add(const ChangeBatch& changes) {
  waiting_.Append(changes);
  waiting_bytes_ += changes.rows.ByteSize() + changes.size() * kRowBookkeepingBytes;
  if (waiting_bytes_ > (has_applied_ ? kLaterWaitingBytes : kWaitingBytes)) Apply(false);
}

void Load::Discard(MessageId dead_letter) {
  resolved_letters_.push_back(dead_letter);
  --state_.dead_letters;
}

void Load::MoveTo(const ConsumerDef& consumer, Position position) {
  position_.emplace(consumer, std::move(position));
}

// Rules that apply once read before they write, so their rows can stream into a column table.
void Load::Begin(bool applies_once) {
  if (transfer_.outside_target) {
    transaction_ = std::make_unique<Transaction>(services_.tables,
                                                 TransactionOptions{.locked_tables = {transfer_.memory}});
    return;
  }
  streams_on_trial_ = !applies_once && own_writes_ == OwnWrites::kUnreadIfPossible &&
                      plan_.reads_captured_table() && transfer_.format != TransferFormat::kLambda &&
                      !NeedsOwnWrites();
  transaction_ = std::make_unique<Transaction>(
      services_.tables,
      TransactionOptions{.locked_tables = plan_.Tables(),
                         .reads_own_writes = !applies_once && !ReadsNothing() && !streams_on_trial_});
  if (!plan_.Fits(transaction_->schema())) throw DefinitionsChanged{};
  if (const TargetLayout* layout = plan_.layout()) {
    rules_ = plan_.TakeRules(ReadTableState(transaction_->snapshot(), layout->table).version,
                             services_.clock.NowMicros());
  }
}

Target& Load::TargetAt(std::string_view path) {
  const auto [entry, is_new] = targets_.try_emplace(std::string(path));
  if (is_new) {
    const TableDef& table = transaction_->schema().Table(path);
    entry->second =
        LocalTarget(*transaction_, table, path == transfer_.memory ? table : plan_.layout()->table);
  }
  return *entry->second;
}

void Load::WriteOutside() {
  if (const auto pieces = std::exchange(unpublished_, {}); !pieces.empty()) {
    outside_.publisher->Publish(pieces);
    for (const Publisher::Piece& piece : pieces) state_.rows_written += piece.rows.size();
  }
  ChangeBatch changes = std::exchange(waiting_, {});
  if (changes.size() == 0) return;
  StampMissingTimes(*plan_.layout(), changes);
  outside_.table->Write(*plan_.layout(), changes);
  state_.rows_written += changes.size();
}

void Load::Apply(bool is_last) {
  if (transfer_.outside_target) WriteOutside();
  if (is_last && outside_resync_ && plan_.layout() != nullptr)
    outside_.table->DeleteUnwrittenSince(*plan_.layout(), *outside_resync_);
  if (!transaction_) Begin(is_last && !std::ranges::contains(waiting_.ops, RowOp::kTruncate));
  if (streams_on_trial_ && NeedsOwnWrites()) throw MustReadOwnWrites{};
  has_applied_ = true;
  for (const DeadLetter& letter : std::exchange(waiting_letters_, {}))
    PutDeadLetter(transaction_->batch(), transfer_.id, letter);
  for (const MessageId id : std::exchange(resolved_letters_, {}))
    EraseDeadLetter(transaction_->batch(), transfer_.id, id);
  waiting_bytes_ = 0;
  if (!rules_) return;

  // A dead letter may be retried at any age, so nothing is forgotten while there is one.
  const int64_t now_us = services_.clock.NowMicros();
  const bool has_letters = state_.dead_letters > 0 || delivery_ == Delivery::kRetry;
  RuleContext context{
      .target = TargetAt(transfer_.target),
      .memory = TargetAt(transfer_.memory),
      .routed_target = [this](std::string_view path) -> Target& { return TargetAt(path); },
      .counts = state_,
      .store = services_.store(),
      .delivery = delivery_,
      .now_us = now_us,
      .forget_before_us = has_letters ? INT64_MIN : now_us - transfer_.tombstone_retention_us};
  if (delivery_ == Delivery::kTidy) return rules_->Tidy(context);
  rules_->Apply(context, std::exchange(waiting_, {}));
}

void Load::WriteProgress() {
  WriteTransferState(transaction_->batch(), transfer_, state_);
  if (position_) WritePosition(transaction_->batch(), position_->first, position_->second);
}

// A run has one snapshot, so the rules must not read.
bool Load::OverlapsCommits() const {
  return ReadsNothing() && !transfer_.has_outside_end() && plan_.layout()->table.store == StoreKind::kColumn;
}

// A run ends as soon as there is something to warn of, which Commit() does.
bool Load::CommitAndGoOn() {
  const bool has_warning = first_malformed_ || (state_.dead_letters > 0 && state_before_.dead_letters == 0);
  if (!OverlapsCommits() || has_warning || services_.clock.NowMicros() > begun_us_ + kLongestRunUs)
    return false;
  Apply(false);
  if (!transaction_->MayCommitSoFar() ||
      services_.catalog().Latest()->version != transaction_->schema().version)
    return false;
  WriteProgress();
  transaction_->CommitSoFar();
  return true;
}

void Load::WaitForCommit() {
  if (transaction_) transaction_->WaitForCommit();
}

void Load::Commit() {
  if (resync_) DeleteVanishedKeys();
  Apply(true);
  WriteProgress();
  const ObjectId commit = transaction_->Commit();
  plan_.KeepRules(std::move(rules_), commit);

  if (const uint64_t count = state_.malformed_messages - state_before_.malformed_messages;
      count > 0 && plan_.MayWarn()) {
    services_.log.Write(
        Severity::kWarning,
        fmt::format("transfer \"{}\" got no rows from {} malformed {} not valid JSON, the first at partition "
                    "{}, offset {}",
                    transfer_.path, count, count == 1 ? "message that is" : "messages that are",
                    first_malformed_->partition, first_malformed_->offset));
  }
  if (state_.dead_letters > 0 && state_before_.dead_letters == 0) {
    services_.log.Write(
        Severity::kWarning,
        fmt::format("transfer \"{}\" has dead letters: `.sys/dead_letters` lists them", transfer_.path));
  }
}

}  // namespace freshet
