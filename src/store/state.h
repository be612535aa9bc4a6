#pragma once

// The inside of a Store, shared by the files of this directory only.

#include <rocksdb/db.h>

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "store/blob_files.h"
#include "store/commit_gate.h"
#include "store/directory.h"
#include "store/errors.h"
#include "store/log_watch.h"
#include "store/store.h"

namespace freshet {

inline constexpr std::array kSpaces = {Space::kMeta, Space::kRows, Space::kChunks, Space::kSegments,
                                       Space::kScratch};

// ReclaimDisk() flushes and compacts, which is worth its cost only after so much was freed.
inline constexpr size_t kReclaimAfterBytes = size_t{256} << 20;

struct StoreState {
  StoreState(const std::string& path, const StoreOptions& store_options)
      : directory(path), options(store_options) {}
  ~StoreState();

  rocksdb::ColumnFamilyHandle* family(Space space) const { return families[static_cast<size_t>(space)]; }
  // Null for a space whose values all lie in RocksDB.
  BlobFiles* blobs(Space space) const {
    return space == Space::kChunks ? &chunk_blobs : space == Space::kSegments ? &segment_blobs : nullptr;
  }
  // The caller holds the commit gate.
  void ThrowIfHalfApplied() const;
  void WriteSynced(rocksdb::WriteBatch& batch) const;
  void ThrowIfResumingIsStuck(const rocksdb::Status& written) const;
  ObjectId NextId();
  // The present, even while a staged commit is half applied.
  Snapshot TakeSnapshot() const;
  // Applies the parts of the staged commit and removes them. Applying them twice does no harm.
  void ApplyStaged(ObjectId staged_commit) const;
  // Never fails: what it leaves, the next opening deletes.
  void DiscardScratch(ObjectId owner);

  DataDirectory directory;
  StoreOptions options;
  mutable BlobFiles chunk_blobs{directory.store_path(), "chunks", BlobFiles::Caching::kRecent};
  mutable BlobFiles segment_blobs{directory.store_path(), "segments", BlobFiles::Caching::kAll};
  LogWatch logs;
  std::unique_ptr<rocksdb::DB> db;
  std::vector<rocksdb::ColumnFamilyHandle*> families;

  // A staged commit is applied piece by piece. Meanwhile it holds the gate against other commits, and readers
  // get the snapshot from before it. If it fails half-way the snapshot stays, and commits are refused.
  CommitGate commit_gate;
  std::mutex pinned_mutex;
  std::optional<Snapshot> pinned;

  mutable std::mutex times_mutex;
  mutable CommitTimes commit_times;

  mutable std::mutex refusal_mutex;
  // Since when writes have been refused for lack of room, though there is room.
  mutable std::optional<std::chrono::steady_clock::time_point> refused_since;

  std::mutex id_mutex;
  ObjectId next_id = 1;
  ObjectId leased_until = 1;

  std::array<std::atomic<size_t>, kSpaces.size()> freed_bytes{};
  std::string recalled_freed_bytes;
  std::mutex reclaim_mutex;
  std::atomic<int> copies_under_way = 0;  // Meanwhile no blob file is deleted.
};

}  // namespace freshet
