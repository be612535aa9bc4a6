// A batch that outgrows memory is staged: its parts are written, unapplied, to the scratch space. One small
// synced write, the marker, then commits it, and the parts are applied in order. A crash before the marker
// leaves parts that the next opening deletes; after it, the next opening applies them all again.
//
// The parts are written without a sync, and may lie in an earlier log file than the write that follows them.
// A power cut could keep that write and lose the parts, so the log is synced before the marker is set or
// removed.

#include <utility>

#include "base/error.h"
#include "store/state.h"

namespace freshet {
namespace {

constexpr const char* kHalfAppliedHint =
    "Mend the disk or free some space, and start Freshet again. It then completes that commit or drops it "
    "whole, so look before you repeat it.";

}  // namespace

struct WriteBatch::Impl {
  explicit Impl(StoreState& store) : state(store) {}

  void StagePart() {
    if (staged_commit == kNoObject) staged_commit = state.NextId();
    ThrowIfFailed(state.db->Put({}, state.family(Space::kScratch),
                                StoreKey(staged_commit, Tag::kScratchEntry, staged_parts++), changes.Data()));
    freed_bytes[static_cast<size_t>(Space::kScratch)] += changes.GetDataSize();
    changes.Clear();
  }

  // Once staging has begun, small parts keep memory low.
  void Added(const rocksdb::Status& status) {
    ThrowIfFailed(status);
    if (changes.GetDataSize() > state.options.spill_bytes / (staged_parts > 0 ? 8 : 1)) StagePart();
  }

  void PutWithBlobs(Space space, std::string_view key, std::string_view value) {
    if (value.size() >= kSmallestBlobBytes) {
      const BlobRef ref = (space == Space::kChunks ? chunk_blobs : segment_blobs).Append(value);
      return Added(changes.Put(state.family(space), key, EncodeBlobRef(ref)));
    }
    const rocksdb::Slice whole_key(key);
    const std::array<rocksdb::Slice, 2> parts = {kInlineMark, value};
    Added(changes.Put(state.family(space), {&whole_key, 1}, {parts.data(), parts.size()}));
  }

  void CommitWhole() {
    const std::shared_lock gate(state.commit_gate);
    state.ThrowIfHalfApplied();
    state.WriteSynced(changes);
  }

  void CommitStaged() {
    StagePart();
    ThrowIfFailed(state.db->SyncWAL());
    std::string id;
    AppendBigEndian(id, staged_commit);
    rocksdb::WriteBatch marker;
    ThrowIfFailed(marker.Put(state.family(Space::kMeta), StoreKey(kNoObject, Tag::kStagedCommit), id));

    const std::scoped_lock gate(state.commit_gate);
    state.ThrowIfHalfApplied();
    Pin(state.TakeSnapshot());
    // From here on the marker may be on disk, so the parts must stay.
    const ObjectId commit = std::exchange(staged_commit, kNoObject);
    try {
      state.WriteSynced(marker);
      state.ApplyStaged(commit);
    } catch (Error& error) {
      error.hint = kHalfAppliedHint;
      error.retry = Retry::kNever;
      throw;
    }
    Pin(std::nullopt);
  }

  void Pin(std::optional<Snapshot> snapshot) {
    const std::scoped_lock lock(state.pinned_mutex);
    state.pinned = std::move(snapshot);
  }

  StoreState& state;
  rocksdb::WriteBatch changes;
  BlobFiles::Writer chunk_blobs{state.chunk_blobs};
  BlobFiles::Writer segment_blobs{state.segment_blobs};
  ObjectId staged_commit = kNoObject;
  uint64_t staged_parts = 0;
  std::array<size_t, kSpaces.size()> freed_bytes{};
  std::vector<std::function<void()>> on_commit;
};

void StoreState::ThrowIfHalfApplied() const {
  if (!pinned) return;
  throw Error{.code = SqlState::kIoError,
              .message = "the store takes no writes, because a large commit failed half-way",
              .hint = kHalfAppliedHint};
}

void StoreState::ApplyStaged(ObjectId staged_commit) const {
  const std::string parts = StoreKey(staged_commit, Tag::kScratchEntry);
  for (Cursor part = TakeSnapshot().Prefixed(Space::kScratch, parts); part.valid(); part.Next()) {
    rocksdb::WriteBatch changes{std::string(part.value())};
    ThrowIfFailed(db->Write({}, &changes));
  }
  ThrowIfFailed(db->SyncWAL());
  rocksdb::WriteBatch done;
  ThrowIfFailed(done.Delete(family(Space::kMeta), StoreKey(kNoObject, Tag::kStagedCommit)));
  ThrowIfFailed(done.DeleteRange(family(Space::kScratch), parts, PrefixEnd(parts)));
  WriteSynced(done);
}

WriteBatch::WriteBatch(Store& store) : impl_(std::make_unique<Impl>(*store.state_)) {}

WriteBatch::~WriteBatch() {
  if (impl_->staged_commit != kNoObject) impl_->state.DiscardScratch(impl_->staged_commit);
  impl_->state.freed_bytes[static_cast<size_t>(Space::kChunks)] += impl_->chunk_blobs.unreleased_bytes();
  impl_->state.freed_bytes[static_cast<size_t>(Space::kSegments)] += impl_->segment_blobs.unreleased_bytes();
}

void WriteBatch::Put(Space space, std::string_view key, std::string_view value) {
  if (impl_->state.blobs(space) != nullptr) return impl_->PutWithBlobs(space, key, value);
  impl_->Added(impl_->changes.Put(impl_->state.family(space), key, value));
}

void WriteBatch::SetBits(std::string_view key, std::span<const uint16_t> bits) {
  const rocksdb::Slice operand(reinterpret_cast<const char*>(bits.data()), bits.size_bytes());
  impl_->Added(impl_->changes.Merge(impl_->state.family(Space::kMeta), key, operand));
}

void WriteBatch::Delete(Space space, std::string_view key) {
  impl_->Added(impl_->changes.Delete(impl_->state.family(space), key));
}

void WriteBatch::DeleteRange(Space space, std::string_view from, std::string_view to) {
  impl_->Added(impl_->changes.DeleteRange(impl_->state.family(space), from, to));
}

void WriteBatch::DeleteObject(ObjectId object) {
  std::string prefix;
  AppendBigEndian(prefix, object);
  const Snapshot now = impl_->state.TakeSnapshot();
  for (const Space space : kSpaces) {
    if (!now.Prefixed(space, prefix).valid()) continue;
    DeletePrefixed(space, prefix);
    if (space != Space::kMeta) NoteFreed(space, SIZE_MAX);
  }
}

void WriteBatch::NoteFreed(Space space, size_t bytes) {
  impl_->freed_bytes[static_cast<size_t>(space)] += std::min(bytes, kReclaimAfterBytes);
}

void WriteBatch::OnCommit(std::function<void()> action) { impl_->on_commit.push_back(std::move(action)); }

void WriteBatch::SyncBlobs() {
  impl_->chunk_blobs.Sync();
  impl_->segment_blobs.Sync();
}

void WriteBatch::Commit() {
  SyncBlobs();
  try {
    if (impl_->staged_commit != kNoObject) {
      impl_->CommitStaged();
    } else if (impl_->changes.Count() > 0) {
      impl_->CommitWhole();
    }
  } catch (...) {
    impl_->chunk_blobs.KeepFilesForGood();
    impl_->segment_blobs.KeepFilesForGood();
    throw;
  }
  impl_->chunk_blobs.Release();
  impl_->segment_blobs.Release();
  for (size_t space = 0; space < kSpaces.size(); ++space) {
    impl_->state.freed_bytes[space] += impl_->freed_bytes[space];
  }
  for (const auto& action : impl_->on_commit) action();
}

}  // namespace freshet
