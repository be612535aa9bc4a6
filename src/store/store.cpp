#include "store/store.h"

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/file_checksum.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/table_properties.h>
#include <rocksdb/utilities/table_properties_collectors.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "store/bit_merger.h"
#include "store/blob_sweep.h"
#include "store/log_check.h"
#include "store/state.h"

namespace freshet {
namespace {

using limits::kMiB;

// Ids are reserved on disk this many at a time, so that giving one out rarely costs a sync.
constexpr ObjectId kIdLease = ObjectId{1} << 20;

// A commit whose sync failed may be whole in the log, and absent from memory. After a full disk RocksDB
// resumes by flushing one family at a time, and a crash meanwhile would replay that commit into only some of
// them. So this asks for a restart instead. The option atomic_flush is no way out: it hangs if a folder's
// sync fails.
class FailedSyncIsFatal final : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    const std::string text = error->ToString();
    if (reason == rocksdb::BackgroundErrorReason::kWriteCallback &&
        (text.contains("While fdatasync") || text.contains("While fsync"))) {
      *error = rocksdb::Status(*error, rocksdb::Status::kFatalError);
    }
  }

  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason, rocksdb::Status error, bool* resumes) override {
    if (error.severity() >= rocksdb::Status::kFatalError) *resumes = false;
  }
};

rocksdb::DBOptions DatabaseOptions(const LogWatch& logs) {
  rocksdb::DBOptions options;
  options.env = logs.env();
  options.listeners.push_back(std::make_shared<FailedSyncIsFatal>());
  // The default mode opens "successfully" without the commits that follow a damaged byte of the log.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // Blocks have checksums anyway; these cover every byte of a file, for a check or a backup.
  options.file_checksum_gen_factory = rocksdb::GetFileChecksumGenCrc32cFactory();
  options.max_total_wal_size = 96 * kMiB;
  options.max_open_files = 512;  // Under the usual limit of 1,024 descriptors.
  options.max_file_opening_threads = 1;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.keep_log_file_num = 2;
  options.max_log_file_size = kMiB;
  options.db_host_id.clear();  // Or every table file, and so every backup, names the machine.
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> FamilyDescriptors() {
  constexpr std::array kNames = {"default", "rows", "chunks", "segments", "scratch"};
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(48 * kMiB, 2);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters grow with the data, so they too go through the cache, in small parts.
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;

  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
  for (const Space space : kSpaces) {
    rocksdb::ColumnFamilyOptions options;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
    options.compression = rocksdb::kLZ4Compression;
    options.write_buffer_size = (space == Space::kMeta ? 8 : 24) * kMiB;
    options.uncache_aggressiveness = 300;  // Or the cache slowly fills with the blocks of deleted files.
    // Walks over deleted keys stay short only if those are flushed and compacted away early.
    options.memtable_op_scan_flush_trigger = 4096;
    options.memtable_avg_op_scan_flush_trigger = 32;
    options.table_properties_collector_factories.push_back(
        rocksdb::NewCompactOnDeletionCollectorFactory(4096, 2048));
    if (space == Space::kMeta) options.merge_operator = MakeBitMerger();
    descriptors.emplace_back(kNames.at(static_cast<size_t>(space)), options);
  }
  return descriptors;
}

void CreateStore(const DataDirectory& directory) {
  ThrowIfRestoreIsUnfinished(directory.path());
  const LogWatch logs;
  rocksdb::Options options(DatabaseOptions(logs), {});
  // Otherwise this makes the folder first, and takes a full disk for a missing file.
  if (std::filesystem::exists(directory.draft_path()))
    ThrowIfFailed(rocksdb::DestroyDB(directory.draft_path(), options));
  options.create_if_missing = true;
  std::unique_ptr<rocksdb::DB> draft;
  ThrowIfFailed(rocksdb::DB::Open(options, directory.draft_path(), &draft));
  ThrowIfFailed(draft->Close());
  directory.PublishDraft();
}

void Recover(StoreState& state) {
  const Snapshot snapshot = state.TakeSnapshot();
  if (const auto lease = snapshot.Get(Space::kMeta, StoreKey(kNoObject, Tag::kIdLease))) {
    state.next_id = state.leased_until = ByteReader(*lease).BigEndian<ObjectId>();
  }
  if (const auto staged = snapshot.Get(Space::kMeta, StoreKey(kNoObject, Tag::kStagedCommit))) {
    state.ApplyStaged(ByteReader(*staged).BigEndian<ObjectId>());
  }
  const std::string end = StoreKey(state.next_id, Tag::kScratchEntry);
  if (snapshot.Range(Space::kScratch, "", end).valid()) {
    ThrowIfFailed(state.db->DeleteRange({}, state.family(Space::kScratch), "", end));
    state.freed_bytes[static_cast<size_t>(Space::kScratch)] = kReclaimAfterBytes;
  }
}

// What short commands free must add up too. A crash only puts off the next sweep.
std::string FreedBytesKey() { return StoreKey(kNoObject, Tag::kFreedBytes); }

std::string EncodeFreedBytes(const StoreState& state) {
  std::string stored;
  for (const Space space : {Space::kChunks, Space::kSegments})
    AppendVarint(stored, state.freed_bytes[static_cast<size_t>(space)]);
  return stored;
}

void RecallFreedBytes(StoreState& state) {
  const std::optional<std::string> stored = state.TakeSnapshot().Get(Space::kMeta, FreedBytesKey());
  if (stored) {
    ByteReader in(*stored);
    for (const Space space : {Space::kChunks, Space::kSegments})
      state.freed_bytes[static_cast<size_t>(space)] = in.Varint();
  }
  state.recalled_freed_bytes = EncodeFreedBytes(state);
}

// The commits of a log that was taken from the open store are still in memory.
void SaveCommitsOfLostLogs(const StoreState& state) {
  if (state.logs.LostLogs().empty()) return;
  try {
    // A flush gives up the logs only if it has something to write.
    ThrowIfFailed(state.db->Put({}, state.family(Space::kMeta), FreedBytesKey(), EncodeFreedBytes(state)));
    ThrowIfFailed(state.db->Flush({}, state.families));
  } catch (const Error& error) {
    StandardErrorLog().Write(
        Severity::kError,
        "a deleted or emptied .log file held commits, and saving them failed: " + error.message);
  }
}

// Each opening turns the last process's log into small files. RocksDB moves those that overlap nothing down
// as they are, so a command run every minute would leave files without end.
void MergeSmallFiles(const StoreState& state, Space space) {
  constexpr uint64_t kSmallFileBytes = kMiB;
  constexpr size_t kFilesPerMerge = 16;
  rocksdb::ColumnFamilyMetaData family;
  state.db->GetColumnFamilyMetaData(state.family(space), &family);
  for (const rocksdb::LevelMetaData& level : std::span(family.levels).subspan(1)) {
    std::vector<std::string> neighbours;
    const auto end_run = [&] {
      // This may lose a race with a background compaction; the next opening then tries again.
      if (neighbours.size() >= kFilesPerMerge)
        state.db->CompactFiles({}, state.family(space), neighbours, level.level).PermitUncheckedError();
      neighbours.clear();
    };
    for (const rocksdb::SstFileMetaData& file : level.files) {
      if (file.size < kSmallFileBytes) {
        neighbours.push_back(file.name);
      } else {
        end_run();
      }
    }
    end_run();
  }
}

}  // namespace

StoreState::~StoreState() {
  pinned.reset();
  // Closing would first wait for an attempt to resume, which may be stuck.
  if (db) rocksdb::CancelAllBackgroundWork(db.get(), /*wait=*/false);
  // Everything committed is in the synced log, so a failure to close loses nothing.
  for (rocksdb::ColumnFamilyHandle* handle : families)
    db->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
}

// RocksDB looks for room every 5 seconds. Now and then it finds some, and waits for ever for a flush that it
// has not scheduled.
void StoreState::ThrowIfResumingIsStuck(const rocksdb::Status& written) const {
  constexpr std::chrono::seconds kPatience(20);
  constexpr uintmax_t kRoomBytes = 256 * kMiB;
  std::error_code unknown;
  const bool has_room = written.IsNoSpace() &&
                        std::filesystem::space(directory.path(), unknown).available >= kRoomBytes && !unknown;
  const std::scoped_lock lock(refusal_mutex);
  if (!has_room) return refused_since.reset();
  const auto now = std::chrono::steady_clock::now();
  if (!refused_since) refused_since = now;
  if (now < *refused_since + kPatience) return;
  throw Error{.code = SqlState::kDiskFull,
              .message = "the store has taken no writes since the disk was full: " + written.ToString(),
              .hint =
                  "There is room now. Check any quota, and start Freshet again; nothing that was "
                  "acknowledged is lost."};
}

void StoreState::WriteSynced(rocksdb::WriteBatch& batch) const {
  ThrowIfFailed(batch.PutLogData("."));  // Zeros at the end of the log then mean a power cut.
  rocksdb::WriteOptions synced;
  synced.sync = true;
  const auto start = std::chrono::steady_clock::now();
  const rocksdb::Status written = db->Write(synced, &batch);
  ThrowIfResumingIsStuck(written);
  ThrowIfFailed(written);
  const int64_t taken_us = (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
  const auto& bounds = CommitTimes::kUpperBoundsMicros;
  const std::scoped_lock lock(times_mutex);
  ++commit_times.counts[std::ranges::lower_bound(bounds, taken_us) - bounds.begin()];
  commit_times.total_us += taken_us;
}

void StoreState::DiscardScratch(ObjectId owner) {
  const std::string prefix = StoreKey(owner, Tag::kScratchEntry);
  db->DeleteRange({}, family(Space::kScratch), prefix, PrefixEnd(prefix)).PermitUncheckedError();
  freed_bytes[static_cast<size_t>(Space::kScratch)] += kReclaimAfterBytes;
}

ObjectId StoreState::NextId() {
  const std::scoped_lock lock(id_mutex);
  if (next_id == leased_until) {
    std::string value;
    AppendBigEndian(value, next_id + kIdLease);
    rocksdb::WriteBatch batch;
    ThrowIfFailed(batch.Put(family(Space::kMeta), StoreKey(kNoObject, Tag::kIdLease), value));
    WriteSynced(batch);
    leased_until = next_id + kIdLease;
  }
  return next_id++;
}

Store::Store(const std::string& directory, const StoreOptions& options)
    : state_(std::make_unique<StoreState>(directory, options)) {
  if (!state_->directory.HasStore()) CreateStore(state_->directory);
  CheckLogsOfClosedStore(state_->directory.store_path());
  rocksdb::DBOptions database_options = DatabaseOptions(state_->logs);
  database_options.create_missing_column_families = true;
  ThrowIfFailed(rocksdb::DB::Open(database_options, state_->directory.store_path(), FamilyDescriptors(),
                                  &state_->families, &state_->db));
  Recover(*state_);
  RecallFreedBytes(*state_);
  for (const Space space : kSpaces) MergeSmallFiles(*state_, space);
}

Store::~Store() {
  DeleteRetiredBlobs(*state_);
  if (const std::string freed = EncodeFreedBytes(*state_); freed != state_->recalled_freed_bytes)
    state_->db->Put({}, state_->family(Space::kMeta), FreedBytesKey(), freed).PermitUncheckedError();
  SaveCommitsOfLostLogs(*state_);
}

Snapshot Store::Read() const {
  const std::scoped_lock lock(state_->pinned_mutex);
  return state_->pinned ? *state_->pinned : state_->TakeSnapshot();
}

ObjectId Store::NextId() { return state_->NextId(); }

CommitTimes Store::commit_times() const {
  const std::scoped_lock lock(state_->times_mutex);
  return state_->commit_times;
}

uint64_t Store::DiskBytes() const {
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(state_->directory.store_path())) {
    std::error_code deleted_meanwhile;
    const uint64_t size = file.file_size(deleted_meanwhile);
    if (!deleted_meanwhile) bytes += size;
  }
  return bytes;
}

void Store::ReclaimDisk() {
  const std::scoped_lock lock(state_->reclaim_mutex);
  bool flushed = false;
  for (const Space space : kSpaces) {
    std::atomic<size_t>& freed = state_->freed_bytes[static_cast<size_t>(space)];
    if (freed < kReclaimAfterBytes) continue;
    freed = 0;
    try {
      if (state_->blobs(space) != nullptr) SweepBlobs(*state_, space);
      // A log file goes only when every family has flushed what it holds.
      if (!std::exchange(flushed, true)) ThrowIfFailed(state_->db->Flush({}, state_->families));
      ThrowIfFailed(state_->db->CompactRange({}, state_->family(space), nullptr, nullptr));
    } catch (const Error& error) {
      if (error.code != SqlState::kDataCorrupted) freed += kReclaimAfterBytes;
      throw;
    }
  }
  DeleteRetiredBlobs(*state_);
}

}  // namespace freshet
