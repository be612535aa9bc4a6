#include "connectors/postgres/stream.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "connectors/postgres/feed_columns.h"
#include "connectors/postgres/slot.h"

namespace freshet::capture {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMessagesPerRound = 4096;
constexpr size_t kGroupBytes = size_t{4} << 20;
// The least time between commits: when the server has nothing more, when it has, and when only the position
// moves.
constexpr auto kPromptCommit = 5ms;
constexpr auto kBacklogCommit = 100ms;
constexpr auto kIdleCommit = 1s;
// How often the server is asked where it is, while somebody waits for that and otherwise.
constexpr auto kEagerPing = 50ms;
constexpr auto kIdlePing = 1s;

// The server would fail at the same place in its log every time: the publication was gone by then, or a value
// is not valid text.
bool BlocksTheLog(const Error& error) {
  return error.code == SqlState::kUndefinedObject || error.code == SqlState::kCharacterNotInRepertoire ||
         error.code == SqlState::kDataException;
}

[[noreturn]] void ThrowOutOfOrder(const Connection& connection, std::string_view what) {
  throw Error{.code = SqlState::kProtocolViolation,
              .message = fmt::format("source \"{}\" sent {}", connection.source(), what)};
}

}  // namespace

Stream::Stream(Ledger& ledger, Connection& queries, const ConnectionOptions& options, Lsn end)
    : ledger_(ledger),
      queries_(queries),
      cancellation_(options.cancellation),
      connection_(options, Connection::Kind::kReplication),
      end_(end),
      read_to_(ledger.position().value()) {
  for (Feed& feed : ledger.feeds()) {
    if (feed.live()) routes_[feed.state.table].push_back({.feed = &feed});
  }
  // The server starts at the slot's own position, in silence, if that is later. Only once the slot is ours
  // can nobody move it.
  CheckSlot();
  OnceSlotIsFree([&] {
    connection_.StartCopy(
        fmt::format("START_REPLICATION SLOT {0} LOGICAL {1} (proto_version '1', publication_names '{0}')",
                    ledger.name(), LsnText(read_to_)));
  });
  CheckSlot();
}

Stream::~Stream() { connection_.EndCopy(); }

void Stream::CheckSlot() {
  if (std::optional<Error> gap = FindGap(LookAtSlot(queries_, ledger_.name()), ledger_.name(), read_to_))
    throw SlotFault{*std::move(gap)};
}

void Stream::Advance(Lsn wanted) {
  if (cancellation_ != nullptr) cancellation_->ThrowIfRequested();
  const bool is_awaited = wanted > ledger_.position();
  if (std::chrono::steady_clock::now() - confirmed_at_ >= (is_awaited ? kEagerPing : kIdlePing)) Confirm();
  Pause(wanted);
  const Lsn before = read_to_;
  flow_ = ReadSome();
  if (read_to_ > before || (transaction_ && flow_ != Flow::kNothing)) ledger_.board().NoteProgress();
  owes_commit_ = CommitIsDue(wanted, std::chrono::steady_clock::now());
  if (owes_commit_ && !transaction_) CommitGroup();
  if (owes_reply_) Confirm();
}

void Stream::Pause(Lsn wanted) {
  if (flow_ == Flow::kNothing || server_waits_) pace_.NoteIdleServer();
  if (flow_ == Flow::kDrained) std::this_thread::sleep_for(pace_.NextPause());
  if (flow_ != Flow::kNothing) return;
  const bool has_group = group_bytes_ > 0 && !transaction_;
  connection_.WaitForInput(has_group                     ? kPromptCommit
                           : wanted > ledger_.position() ? kEagerPing
                                                         : kIdlePing,
                           ledger_.board().alarm());
  ledger_.board().Sleep(0ms);
}

Stream::Flow Stream::ReadSome() {
  for (size_t count = 0; count < kMessagesPerRound && read_to_ < end_; ++count) {
    std::optional<std::string_view> data;
    try {
      data = connection_.ReadCopy();
    } catch (Error& error) {
      if (!BlocksTheLog(error)) throw;
      DropSlotIfAny(queries_, ledger_.name());  // It would hold the log for ever.
      throw SlotFault{std::move(error)};
    }
    if (!data) {
      throw Error{.code = SqlState::kConnectionFailure,
                  .message = fmt::format("source \"{}\" ended replication", connection_.source()),
                  .retry = Retry::kMayHelp};
    }
    if (data->empty()) return count == 0 && flow_ != Flow::kMore ? Flow::kNothing : Flow::kDrained;
    std::visit([this](const auto& message) { Take(message); }, ParseStreamMessage(*data, cells_));
    pace_.NoteMessage(SentMicros(*data));
  }
  return Flow::kMore;
}

// A server that is shutting down asks for replies until all is confirmed.
bool Stream::CommitIsDue(Lsn wanted, Time now) const {
  if (read_to_ == ledger_.position()) return false;
  if (owes_reply_ || (wanted > ledger_.position() && read_to_ >= wanted)) return true;
  return now - committed_at_ >= (group_bytes_ == 0 ? kIdleCommit
                                 : server_waits_   ? kPromptCommit
                                                   : kBacklogCommit);
}

void Stream::CommitGroup() {
  auto routes = routes_ | std::views::values | std::views::join;
  for (Route& route : routes) Flush(route);
  ledger_.Commit(read_to_);
  committed_at_ = std::chrono::steady_clock::now();
  group_bytes_ = 0;
  owes_commit_ = false;
  ledger_.board().With([&](Activity& activity) {
    for (Route& route : routes) {
      if (route.uncommitted.changes == 0) continue;
      FeedActivity& feed = activity.feeds[route.feed->topic.id];
      feed.changes += std::exchange(route.uncommitted.changes, 0);
      feed.last_commit_us = route.uncommitted.last_commit_us;
    }
  });
  for (const auto& [feed, warning] : std::exchange(warnings_, {})) ledger_.Warn(*feed, warning);
  connection_.WriteCopy(StatusUpdate(read_to_, SystemClock().NowMicros(), false));
}

void Stream::Confirm() {
  connection_.WriteCopy(StatusUpdate(ledger_.position().value(), SystemClock().NowMicros(), !owes_reply_));
  confirmed_at_ = std::chrono::steady_clock::now();
  owes_reply_ = false;
}

void Stream::Take(const Keepalive& keepalive) {
  owes_reply_ |= keepalive.wants_reply;
  if (transaction_) return;
  server_waits_ = true;
  read_to_ = std::clamp(keepalive.sent, read_to_, end_);
}

void Stream::Take(const Begin& begin) {
  server_waits_ = false;
  if (begin.commit >= end_) {
    read_to_ = end_;
    return;
  }
  transaction_ = begin;
  stamp_.Set(begin);
}

void Stream::Take(const Commit& commit) {
  transaction_.reset();
  read_to_ = commit.end;
  if (owes_commit_ || group_bytes_ >= kGroupBytes) CommitGroup();
}

template <typename Action>
void Stream::ForEachRoute(Oid table, Action action) {
  const auto found = routes_.find(table);
  if (found == routes_.end()) return;
  if (!transaction_) ThrowOutOfOrder(connection_, "a change outside a transaction");
  const Lsn commit = transaction_->commit;
  for (Route& route : found->second) {
    try {
      action(route);
    } catch (Error& error) {
      if (error.retry == Retry::kMayHelp || error.code == SqlState::kQueryCanceled) throw;
      throw FeedFault{route.feed, commit, std::move(error)};
    }
  }
}

template <typename Write>
void Stream::AddRecords(Oid table, Write write) {
  const auto is_described = [](const Route& route) { return route.writer.has_value(); };
  if (const auto found = routes_.find(table);
      found != routes_.end() && !std::ranges::all_of(found->second, is_described))
    ThrowOutOfOrder(connection_, "a change before the description of its table");
  ForEachRoute(table, [&](Route& route) {
    RecordWriter& writer = *route.writer;
    const size_t before = writer.bytes();
    write(writer);
    group_bytes_ += writer.bytes() - before;
    ++route.uncommitted.changes;
    route.uncommitted.last_commit_us = transaction_->commit_us;
    if (writer.full()) Flush(route);
  });
}

void Stream::Take(const Change& change) {
  AddRecords(change.relation, [&](RecordWriter& writer) { writer.AddChange(change, stamp_); });
}

void Stream::Take(const Truncate& truncate) {
  for (const Oid table : truncate.relations)
    AddRecords(table, [&](RecordWriter& writer) { writer.AddTruncate(stamp_); });
}

void Stream::Take(const Relation& relation) {
  if (!routes_.contains(relation.oid) && relation.replica_identity != 'f') WarnOfPartition(relation.oid);
  ForEachRoute(relation.oid, [&](Route& route) {
    CheckKeyIsKept(queries_, route.feed->def, route.feed->state, relation);
    if (route.relation != relation) Reshape(route, relation);
  });
}

// A new partition does not take its parent's replica identity. Its old rows then pass for whole ones, and no
// change says which partition it is of.
void Stream::WarnOfPartition(Oid partition) {
  for (const Route& route : routes_ | std::views::values | std::views::join) {
    if (route.feed->def.mode != ChangefeedMode::kNewAndOldImages) continue;
    for (const TextRow& name :
         queries_.Query(fmt::format("SELECT {0}::regclass FROM pg_partition_ancestors({0}) WHERE relid = {1}",
                                    partition, route.feed->state.table))) {
      warnings_.emplace_back(
          route.feed, fmt::format("the old images of partition {0} have NULL for all but the key; on the "
                                  "source, run ALTER TABLE {0} REPLICA IDENTITY FULL;",
                                  name[0]));
    }
  }
}

void Stream::Reshape(Route& route, const Relation& relation) {
  Flush(route);
  Feed& feed = *route.feed;
  const std::vector<SourceColumn> before =
      std::exchange(feed.state.columns, CapturedColumns(queries_, feed.def, feed.state, relation.columns));
  route.writer.emplace(ShapeOf(queries_, feed.def, feed.state, relation.columns));
  route.relation = relation;
  if (before == feed.state.columns) return;
  ledger_.SaveState(feed);
  ledger_.SaveTable(feed, route.writer->description());
  for (const std::string& change : SilentChanges(before, feed.state.columns))
    warnings_.emplace_back(&feed, fmt::format("{}, run {}", change, ledger_.ResyncStatement(feed)));
}

void Stream::Flush(Route& route) {
  if (route.writer && route.writer->bytes() > 0) ledger_.Append(*route.feed, route.writer->Take());
}

void StreamUntil(Ledger& ledger, Connection& queries, const ConnectionOptions& options, Lsn point) {
  while (ledger.position() && ledger.position() < point) {
    StopOnFault(ledger, queries, options, [&] {
      Stream stream(ledger, queries, options, point);
      while (ledger.position() < point) stream.Advance(point);
    });
  }
}

void StopOnFault(Ledger& ledger, Connection& queries, const ConnectionOptions& options,
                 const std::function<void()>& read) {
  try {
    read();
  } catch (const SlotFault& fault) {
    ledger.LosePosition(fault.error);
  } catch (const FeedFault& fault) {
    ledger.Discard();
    StreamUntil(ledger, queries, options, fault.commit);
    if (fault.feed->live()) ledger.StopStreaming(*fault.feed, fault.error);
  }
}

}  // namespace freshet::capture
