#include "transfer/transfers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "topic/reader.h"
#include "transfer/graph.h"
#include "transfer/outside_goal.h"
#include "transfer/worker.h"

namespace freshet {
namespace {

using std::chrono::microseconds;
using std::chrono::steady_clock;

// How often a wait looks whether it was cancelled.
constexpr std::chrono::milliseconds kCancelPoll{50};
// How often a wait looks at an outside topic.
constexpr std::chrono::milliseconds kOutsidePoll{5};

bool Reached(const Position& position, const Position& goal) {
  return position.size() >= goal.size() &&
         std::equal(goal.begin(), goal.end(), position.begin(), std::less_equal());
}

Error TimedOut(const std::string& path, const CatchUpOptions& options) {
  return {
      .code = SqlState::kQueryCanceled,
      .message = fmt::format("transfer \"{}\" {} {} seconds", path,
                             options.total_timeout_us ? "did not catch up within" : "made no progress for",
                             options.total_timeout_us.value_or(options.timeout_us) / 1e6),
      .hint = "Nothing is lost. Wait again, with a longer timeout.",
      .retry = Retry::kMayHelp};
}

}  // namespace

class Transfers::Impl {
 public:
  explicit Impl(const TransferServices& given) : services(given) {
    const SchemaPtr schema = services.catalog().Latest();
    for (const auto& [path, transfer] : schema->transfers) Start(path);
  }

  // The workers report to this object until they end.
  ~Impl() {
    std::unique_lock lock(mutex_);
    const auto ending_watches = std::move(watches_);
    const auto ending = std::move(running_);
    lock.unlock();
  }

  void Hold(const std::string& path) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return held_.insert(path).second; });
    const auto ending_watch = watches_.extract(path);
    const auto ending = running_.extract(path);
    lock.unlock();
  }

  void Release(const std::string& path) {
    try {
      Start(path);
    } catch (...) {
      services.log.WriteOfTransfer(
          path, Severity::kError,
          fmt::format("transfer \"{}\" cannot start: {}", path, CurrentError().OneLine()));
    }
    const std::scoped_lock lock(mutex_);
    held_.erase(path);
    ++changes_;
    changed_.notify_all();
  }

  // Returns once the transfer has committed what its source holds now, or no longer runs.
  void WaitFor(const std::string& path, const CatchUpOptions& options, steady_clock::time_point start) {
    std::optional<Position> goal;
    Position reached;
    steady_clock::time_point deadline;
    for (uint64_t seen = Changes();; seen = WaitForChange(seen, deadline, path, options)) {
      const Snapshot snapshot = services.store().Read();
      const SchemaPtr schema = services.catalog().At(snapshot);
      const TransferDef* transfer = schema->FindTransfer(path);
      if (transfer == nullptr) return;
      const Backlog backlog = ReadBacklog(snapshot, *schema, *transfer);
      if (!goal) goal = backlog.end;
      if (backlog.messages == 0 || Reached(backlog.position, *goal) || !Hurry(path)) return;
      if (std::exchange(reached, backlog.position) != backlog.position) {
        deadline = options.total_timeout_us ? start + microseconds(*options.total_timeout_us)
                                            : steady_clock::now() + microseconds(options.timeout_us);
      }
    }
  }

  // The same for a transfer with an outside end, whose setbacks may pass while it waits.
  void WaitForOutside(const std::string& path, const CatchUpOptions& options,
                      steady_clock::time_point start) {
    OutsideGoal goal;
    steady_clock::time_point progressed = steady_clock::now();
    for (;;) {
      const uint64_t seen = Changes();
      const OutsideGlance glance = Glance(path);
      const Snapshot snapshot = services.store().Read();
      const SchemaPtr schema = services.catalog().At(snapshot);
      const TransferDef* transfer = schema->FindTransfer(path);
      if (transfer == nullptr) return;
      const OutsideGoal::Verdict verdict = goal.Judge(snapshot, *schema, *transfer, glance);
      if (verdict.is_over) return;
      if (verdict.has_progressed) progressed = steady_clock::now();
      if (verdict.wants_batch) Nudge(path);
      if (options.cancellation != nullptr) options.cancellation->ThrowIfRequested();
      const bool is_late = options.total_timeout_us
                               ? steady_clock::now() >= start + microseconds(*options.total_timeout_us)
                               : steady_clock::now() >= progressed + microseconds(options.timeout_us);
      const std::optional<Error> setback = is_late ? glance.Setback() : goal.FreshSetback(glance);
      if (is_late ||
          (setback && (setback->retry == Retry::kNever || options.outside == OutsideWait::kIfReachable)))
        return GiveUp(path, options, is_late, setback);
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kOutsidePoll, [&] { return changes_ != seen; });
    }
  }

  OutsideGlance Glance(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    OutsideGlance glance{.runs = held_.contains(path)};
    if (const auto found = watches_.find(path); found != watches_.end()) {
      glance.watch = found->second;
      glance.news = found->second->news();
    }
    if (const auto found = running_.find(path); found != running_.end() && !found->second->stopped) {
      glance.runs = true;
      glance.status = found->second->worker->OutsideStatus();
      glance.pieces_read = found->second->worker->pieces_read();
    }
    return glance;
  }

  uint64_t stop_count() const { return stop_count_; }

  const TransferServices services;

 private:
  struct Running {
    bool stopped = false;
    std::unique_ptr<Worker> worker;
  };

  void GiveUp(const std::string& path, const CatchUpOptions& options, bool is_late,
              std::optional<Error> setback) const {
    if (setback && !options.names_outside_systems)
      setback = Error{.code = setback->code, .message = "an external data source is out of reach"};
    Error error = is_late ? TimedOut(path, options) : *setback;
    if (is_late && setback) {
      error.message += ": " + setback->message;
      if (!setback->hint.empty()) error.hint = "Nothing is lost. " + setback->hint;
    }
    if (options.outside == OutsideWait::kAlways) throw Error(std::move(error));
    services.log.WriteOfTransfer(
        path, Severity::kWarning,
        fmt::format("going on before transfer \"{}\" has caught up: {}", path, error.message));
  }

  void Nudge(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = running_.find(path); found != running_.end()) found->second->worker->Nudge();
  }

  void Start(const std::string& path) {
    const Snapshot snapshot = services.store().Read();
    const SchemaPtr schema = services.catalog().At(snapshot);
    const TransferDef* transfer = schema->FindTransfer(path);
    if (transfer == nullptr) return;
    std::shared_ptr<TopicWatch> watch;
    if (transfer->outside_source) {
      watch = std::make_shared<TopicWatch>(services, *transfer);
      const std::scoped_lock lock(mutex_);
      watches_[path] = watch;
    }
    if (transfer->paused || ReadTransferState(snapshot, *transfer).failure) return;
    auto running = std::make_unique<Running>();
    const auto report = [this, &stopped = running->stopped](bool has_stopped) {
      return [this, &stopped, has_stopped] {
        const std::scoped_lock lock(mutex_);
        stopped = has_stopped;
        stop_count_ += has_stopped ? 1 : 0;
        ++changes_;
        changed_.notify_all();
      };
    };
    running->worker =
        std::make_unique<Worker>(services, *transfer, std::move(watch),
                                 Worker::Reports{.progressed = report(false), .stopped = report(true)});
    const std::scoped_lock lock(mutex_);
    running_[path] = std::move(running);
  }

  uint64_t Changes() {
    const std::scoped_lock lock(mutex_);
    return changes_;
  }

  // False if the transfer is paused or has stopped.
  bool Hurry(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const auto found = running_.find(path);
    if (found == running_.end()) return held_.contains(path);
    if (found->second->stopped) return false;
    if (std::optional<Error> setback = found->second->worker->TakeSetback()) throw Error(std::move(*setback));
    found->second->worker->Hurry();
    return true;
  }

  // The mutex must be held.
  uint64_t PiecesRead(const std::string& path) const {
    const auto found = running_.find(path);
    return found == running_.end() ? 0 : found->second->worker->pieces_read();
  }

  // Work within a batch counts as progress, and puts the deadline off.
  uint64_t WaitForChange(uint64_t seen, steady_clock::time_point& deadline, const std::string& path,
                         const CatchUpOptions& options) {
    std::unique_lock lock(mutex_);
    uint64_t pieces = PiecesRead(path);
    do {
      if (const uint64_t now = PiecesRead(path);
          std::exchange(pieces, now) != now && !options.total_timeout_us)
        deadline = steady_clock::now() + microseconds(options.timeout_us);
      if (options.cancellation != nullptr) options.cancellation->ThrowIfRequested();
      if (steady_clock::now() < deadline) continue;
      throw TimedOut(path, options);
    } while (!changed_.wait_for(lock, kCancelPoll, [&] { return changes_ != seen; }));
    return changes_;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t changes_ = 0;
  std::atomic<uint64_t> stop_count_ = 0;
  std::set<std::string> held_;
  std::map<std::string, std::shared_ptr<TopicWatch>> watches_;
  std::map<std::string, std::unique_ptr<Running>> running_;
};

Transfers::Transfers(const TransferServices& services) : impl_(std::make_unique<Impl>(services)) {}

Transfers::~Transfers() = default;

void Transfers::CatchUp(const CatchUpOptions& options, std::string_view only) {
  const auto start = steady_clock::now();
  const Cancellation never;
  impl_->services.tables.FinishInitialScans(options.cancellation != nullptr ? *options.cancellation : never);
  const SchemaPtr schema = impl_->services.catalog().Latest();
  for (const TransferDef* transfer : InDependencyOrder(*schema, only)) {
    if (!transfer->has_outside_end()) {
      impl_->WaitFor(transfer->path, options, start);
    } else if (options.outside != OutsideWait::kNever) {
      impl_->WaitForOutside(transfer->path, options, start);
    }
  }
}

const TransferServices& Transfers::services() const { return impl_->services; }

Lag Transfers::LagOf(const Snapshot& snapshot, const Schema& schema, const TransferDef& transfer,
                     int64_t now_us) const {
  const OutsideGlance glance = transfer.has_outside_end() ? impl_->Glance(transfer.path) : OutsideGlance{};
  Lag lag{.setback = glance.Setback()};
  int64_t since_us = now_us;
  if (!transfer.outside_source) {
    const Backlog backlog = ReadBacklog(snapshot, schema, transfer);
    const TopicReader unread(snapshot, schema.Topic(transfer.source), backlog.position);
    lag.messages = backlog.messages;
    if (unread.Peek() != nullptr) since_us = unread.Peek()->write_time_us;
  } else if (const auto& sighting = glance.news.sighting) {
    lag.messages =
        Distance(transfer.shares_source() ? sighting->position : ReadOutsidePosition(snapshot, transfer),
                 sighting->end);
    if (lag.messages > 0) since_us = glance.status.oldest_time_us.value_or(sighting->behind_since_us);
  }
  if (since_us != 0) lag.age_us = std::max<int64_t>(0, now_us - since_us);
  return lag;
}

uint64_t Transfers::stop_count() const { return impl_->stop_count(); }

Transfers::Hold::Hold(Transfers& transfers, std::string path)
    : transfers_(transfers), path_(std::move(path)) {
  transfers_.impl_->Hold(path_);
}

Transfers::Hold::~Hold() { transfers_.impl_->Release(path_); }

}  // namespace freshet
