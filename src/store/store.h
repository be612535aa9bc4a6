#pragma once

// One RocksDB database holds everything, or for a large value its place in a blob file. So whatever goes into
// one WriteBatch is atomic.
// RocksDB shows a synced write to readers only after the sync, and the layers above keep nothing that readers
// see outside the store. So nothing is visible before it is durable.

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "store/keys.h"

namespace freshet {

struct StoreState;

// Walks a range of keys in order. key() and value() last until the cursor moves.
class Cursor {
 public:
  struct Impl;
  explicit Cursor(std::unique_ptr<Impl> impl);
  Cursor(Cursor&&) noexcept;
  Cursor& operator=(Cursor&&) noexcept;
  ~Cursor();

  // False past the end. Throws if the walk ended on an error.
  bool valid() const;
  void Next();
  // Moves to the last key of the range that is not above `key`.
  void SeekAtOrBefore(std::string_view key);
  std::string_view key() const;
  std::string_view value() const;

 private:
  std::unique_ptr<Impl> impl_;
};

// The store as of one moment. Thread-safe and cheap to copy; it blocks nobody. It must not outlive the store.
class Snapshot {
 public:
  struct Impl;
  explicit Snapshot(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::optional<std::string> Get(Space space, std::string_view key) const;
  // The keys in [from, to).
  Cursor Range(Space space, std::string_view from, std::string_view to) const;
  Cursor Prefixed(Space space, std::string_view prefix) const {
    return Range(space, prefix, PrefixEnd(prefix));
  }

 private:
  std::shared_ptr<const Impl> impl_;
};

struct StoreOptions {
  // A batch or a ScratchMap that outgrows this moves to disk.
  size_t spill_bytes = size_t{48} << 20;
};

// How long the synced writes since opening took.
struct CommitTimes {
  static constexpr std::array<int64_t, 12> kUpperBoundsMicros = {
      250, 500, 1'000, 2'500, 5'000, 10'000, 25'000, 50'000, 100'000, 250'000, 1'000'000, 5'000'000};
  // Each write counts under the first bound that it does not pass, or else last.
  std::array<uint64_t, kUpperBoundsMicros.size() + 1> counts{};
  int64_t total_us = 0;
};

// Thread-safe.
class Store {
 public:
  // Opens the data directory, creating it if needed, and holds it against other processes.
  explicit Store(const std::string& directory, const StoreOptions& options = {});
  ~Store();

  Snapshot Read() const;
  // Above every id given before, by this process or an earlier one.
  ObjectId NextId();
  // Gives back the disk that deleted values hold, if much was freed since the last time. It may take long.
  void ReclaimDisk();

  CommitTimes commit_times() const;
  // The size of the store's files.
  uint64_t DiskBytes() const;

 private:
  friend class WriteBatch;
  friend class ScratchMap;
  friend class LiveFiles;
  std::unique_ptr<StoreState> state_;
};

// Changes that take effect together or not at all, in any amount: a large batch is staged on disk out of
// readers' sight. Dropping it uncommitted changes nothing. Not thread-safe.
class WriteBatch {
 public:
  explicit WriteBatch(Store& store);
  ~WriteBatch();

  void Put(Space space, std::string_view key, std::string_view value);
  // Sets those bits, counted from the lowest of the first byte, in a value of Space::kMeta that has them all.
  // Reading the value takes longer with each such call since its last Put().
  void SetBits(std::string_view key, std::span<const uint16_t> bits);
  void Delete(Space space, std::string_view key);
  void DeleteRange(Space space, std::string_view from, std::string_view to);
  void DeletePrefixed(Space space, std::string_view prefix) { DeleteRange(space, prefix, PrefixEnd(prefix)); }
  // Deletes every key of the object.
  void DeleteObject(ObjectId object);
  // Tells ReclaimDisk() that the commit frees about so many bytes; SIZE_MAX makes it look in any case.
  void NoteFreed(Space space, size_t bytes);
  // Runs after a successful commit, on the committing thread.
  void OnCommit(std::function<void()> action);

  // Does now the part of Commit() that makes the large values so far durable, which another thread may do
  // while this one has other work. If it throws, the batch must be dropped.
  void SyncBlobs();
  // On return the changes survive a power failure. After an error they are wholly there or wholly absent once
  // the store is opened again. Concurrent commits share a sync. Call it once.
  void Commit();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
