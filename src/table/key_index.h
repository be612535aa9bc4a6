#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/huge_pages.h"
#include "base/prefetch.h"
#include "types/key_encoding.h"

namespace freshet {

// Maps keys to a pair of small numbers. It holds and compares whole keys, so it never confuses two. A key
// lies in its slot, so that finding it costs one cache miss; slots widen, up to 64 bytes, to fit most keys,
// and the others go to the heap. Every `hash` is the key's StableHash. Not thread-safe.
class KeyIndex {
 public:
  // One word, so that it is returned in a register. A std::optional of it is put together in memory, and
  // reading that back waits for the slot's cache miss.
  struct Place {
    uint32_t segment = 0;
    uint16_t row = 0;
    uint16_t found = 0;  // In an answer: 0 if the key was absent.

    explicit operator bool() const { return found != 0; }
  };

  Place Find(std::string_view key, uint64_t hash) const;
  // These two return where the key was.
  Place Put(std::string_view key, uint64_t hash, Place place);
  Place Erase(std::string_view key, uint64_t hash);
  // Puts the keys at `first` and the rows after it. Returns where those that it had were.
  std::vector<Place> PutAll(const EncodedKeys& keys, std::span<const uint64_t> hashes, Place first);

  // Calls `visit(i, key, hash)` for each keys[rows[i]] in order, having fetched its slot into the cache.
  template <typename Visitor>
  void ForEachKey(const EncodedKeys& keys, Rows rows, Visitor visit) const {
    const std::vector<uint64_t> hashes = Hashes(keys, rows);
    ForEachHash(hashes, [&](size_t i) { visit(i, keys[rows[i]], hashes[i]); });
  }

 private:
  struct Slot;

  template <typename Visitor>
  void ForEachHash(std::span<const uint64_t> hashes, Visitor visit) const {
    constexpr size_t kAhead = 16;
    for (size_t i = 0; i < hashes.size() + kAhead; ++i) {
      if (i < hashes.size()) shards_[ShardOf(hashes[i])].Prefetch(hashes[i]);
      if (i >= kAhead) visit(i - kAhead);
    }
  }

  // Linear probing. Shards grow one at a time, so the index never needs room for two copies of itself.
  class Shard {
   public:
    Shard() = default;
    Shard(const Shard&) = delete;
    Shard& operator=(const Shard&) = delete;
    ~Shard();

    Slot& At(size_t slot) const;
    // The key's slot, or the free one where it would go.
    size_t Probe(std::string_view key, uint32_t hash) const;
    Place Put(std::string_view key, uint32_t hash, Place place);
    void Free(size_t slot);
    size_t bytes() const { return std::span(words_).size_bytes(); }

    [[gnu::always_inline]] void Prefetch(uint64_t hash) const {
      const uint32_t* home = words_.data() + Home(static_cast<uint32_t>(hash)) * slot_words_;
      // Nearly every probe ends within these lines.
      for (size_t word = 0; word <= kSpareWords; word += kWordsPerCacheLine) __builtin_prefetch(home + word);
    }

   private:
    using Words = std::vector<uint32_t, HugePageAllocator<uint32_t>>;

    static constexpr size_t kWordsPerCacheLine = kCacheLineBytes / sizeof(uint32_t);
    static constexpr size_t kSpareWords = 2 * kWordsPerCacheLine;  // For Prefetch() to point into.

    size_t Home(uint32_t hash) const { return uint64_t{hash} * slots_ >> 32; }
    size_t After(size_t slot) const { return slot + 1 == slots_ ? 0 : slot + 1; }
    size_t FittingSlotWords() const;
    void Grow();
    void Fill(Slot& slot, std::string_view key, uint32_t hash);

    size_t slots_ = 4;
    size_t slot_words_ = 6;
    mutable Words words_ = Words(slots_ * slot_words_ + kSpareWords);
    size_t used_ = 0;
    size_t most_used_ = 3;  // Then it grows.
    size_t on_heap_ = 0;
  };

  static constexpr int kShardBits = 3;
  static size_t ShardOf(uint64_t hash) { return hash >> (64 - kShardBits); }
  static std::vector<uint64_t> Hashes(const EncodedKeys& keys, Rows rows);

  std::array<Shard, 1 << kShardBits> shards_;
};

}  // namespace freshet
