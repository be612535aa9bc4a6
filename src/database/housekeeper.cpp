#include "database/housekeeper.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/allocator.h"
#include "database/expiry.h"
#include "types/calendar.h"

namespace freshet {
namespace {

constexpr std::chrono::milliseconds kTick(100);
constexpr uint64_t kTicksPerRetention = 10;
constexpr uint64_t kTicksPerSweep = 100;

// Searching a table this small for expired rows costs about as much as a statement, so every read does it.
constexpr uint64_t kSmallTableRows = 4096;
// A larger one rests for this long, or for so many times as long as its search took.
constexpr int64_t kLeastExpiryRestMicros = 10 * kMicrosPerSecond;
constexpr int64_t kExpiryRestFactor = 50;
// Above this the rest outlasts the process, or each short command would scan the table to read one key.
constexpr uint64_t kHugeTableRows = 100'000;

std::string RestKey(const TableDef& table) { return StoreKey(table.id, Tag::kScanProgress); }

// A rest names the TTL that was searched for, so that changing the TTL ends it.
std::string EncodeRest(const TtlDef& ttl, int64_t until_us) {
  std::string rest;
  AppendVarint(rest, until_us);
  AppendVarint(rest, ttl.column);
  AppendVarint(rest, ttl.interval_us);
  AppendVarint(rest, std::to_underlying(ttl.unit));
  return rest;
}

bool IsResting(std::string_view rest, const TtlDef& ttl, int64_t now_us) {
  if (rest.empty()) return false;
  const auto until_us = static_cast<int64_t>(ByteReader(rest).Varint());
  return now_us < until_us && rest == EncodeRest(ttl, until_us);
}

void StoreRest(Catalog& catalog, const TableDef& table, std::string_view rest) {
  const ObjectLocks::Guard lock(catalog.locks(), {table.id});
  if (catalog.Latest()->FindTable(table.id) == nullptr) return;
  WriteBatch batch(catalog.store());
  batch.Put(Space::kMeta, RestKey(table), rest);
  batch.Commit();
}

// The store does not know what a process that crashed had freed, or had written and never committed.
void SuspectGarbage(Store& store) {
  WriteBatch batch(store);
  for (const Space space : {Space::kChunks, Space::kSegments}) batch.NoteFreed(space, SIZE_MAX);
  batch.Commit();
}

}  // namespace

Housekeeper::Housekeeper(Tables& tables, const DatabaseOptions& options)
    : tables_(tables), options_(options) {
  if (options_.chores == Chores::kInBackground) thread_ = std::thread([this] { Loop(); });
}

Housekeeper::~Housekeeper() {
  {
    const std::scoped_lock lock(sleep_mutex_);
    stopping_.Request();
  }
  woken_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Housekeeper::RunAll() {
  tables_.FinishInitialScans(stopping_);
  const SchemaPtr schema = tables_.catalog().Latest();
  for (const auto& [path, table] : schema->tables) {
    if (table->ttl) DeleteExpiredRows(tables_, table->id, options_.clock->NowMicros(), stopping_);
  }
  tables_.WriteDueBarriers();
  tables_.topics().ApplyRetention();
  tables_.Compact();
  tables_.catalog().store().ReclaimDisk();
}

void Housekeeper::TendTopics() {
  if (options_.chores == Chores::kOnRequest) return;
  tables_.WriteDueBarriers();
  tables_.topics().ApplyRetention();
}

uint64_t Housekeeper::ExpireRows(const TableDef& table, const Cancellation& cancellation) {
  if (options_.chores == Chores::kOnRequest || !table.ttl) return 0;
  const std::scoped_lock lock(expiry_mutex_);
  const int64_t start_us = options_.clock->NowMicros();
  const Snapshot snapshot = tables_.catalog().store().Read();
  const uint64_t rows = Tables::Stats(snapshot, table).rows;
  if (rows <= kSmallTableRows) return DeleteExpiredRows(tables_, table.id, start_us, cancellation);

  std::string& rest = expiry_rests_[table.id];
  if (rest.empty() && rows > kHugeTableRows) rest = snapshot.Get(Space::kMeta, RestKey(table)).value_or("");
  if (IsResting(rest, *table.ttl, start_us)) return 0;
  const uint64_t deleted = DeleteExpiredRows(tables_, table.id, start_us, cancellation);
  const int64_t end_us = options_.clock->NowMicros();
  rest = EncodeRest(*table.ttl,
                    end_us + std::max(kLeastExpiryRestMicros, (end_us - start_us) * kExpiryRestFactor));
  if (rows > kHugeTableRows) StoreRest(tables_.catalog(), table, rest);
  return deleted;
}

void Housekeeper::ReclaimDisk() {
  if (options_.chores == Chores::kInBackground) tables_.catalog().store().ReclaimDisk();
}

void Housekeeper::Loop() {
  std::string last_failure;
  for (uint64_t tick = 1;; ++tick) {
    {
      std::unique_lock lock(sleep_mutex_);
      if (woken_.wait_for(lock, kTick, [this] { return stopping_.requested(); })) return;
    }
    try {
      DoDueChores(tick);
    } catch (...) {
      const std::string failure =
          "background work failed and will be tried again: " + CurrentError().OneLine();
      if (!stopping_.requested() && failure != last_failure) options_.log->Write(Severity::kWarning, failure);
      last_failure = failure;
    }
  }
}

void Housekeeper::DoDueChores(uint64_t tick) {
  tables_.WriteDueBarriers();
  if (tick % kTicksPerRetention == 0) {
    tables_.topics().ApplyRetention();
    tables_.FinishInitialScans(stopping_);
  }
  if (tick % kTicksPerSweep == 0) {
    const SchemaPtr schema = tables_.catalog().Latest();
    for (const auto& entry : schema->tables) ExpireRows(*entry.second, stopping_);
    tables_.Compact();
    if (tick == kTicksPerSweep) SuspectGarbage(tables_.catalog().store());
    ReclaimDisk();
    ReturnFreeMemory();
  }
}

}  // namespace freshet
