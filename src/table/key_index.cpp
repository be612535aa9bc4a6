#include "table/key_index.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/hash.h"
#include "base/limits.h"
#include "base/short_text.h"

namespace freshet {

// The head of a slot. The key's bytes follow, or for a key on the heap its address and length.
struct [[gnu::may_alias]] KeyIndex::Slot {
  static constexpr uint8_t kOnHeap = 255;
  static constexpr size_t kHeadBytes = 11;
  static constexpr size_t kFewestWords = 6;
  static constexpr size_t kMostWords = 16;

  struct [[gnu::packed]] HeapKey {
    char* bytes;
    uint32_t size;
  };

  static size_t WordsFor(size_t key_bytes) {
    return std::max(kFewestWords, (kHeadBytes + key_bytes + 7) / 8 * 2);
  }

  char* tail() { return reinterpret_cast<char*>(this) + kHeadBytes; }
  Place place() const { return {segment, row, 1}; }

  std::string_view key() {
    if (length != kOnHeap) return {tail(), length};
    HeapKey on_heap{};
    std::memcpy(&on_heap, tail(), sizeof on_heap);
    return {on_heap.bytes, on_heap.size};
  }

  uint32_t hash;
  uint32_t segment;
  uint16_t row;
  uint8_t length;  // 0 for a free slot.
};

KeyIndex::Shard::~Shard() {
  for (size_t slot = 0; slot < slots_ && on_heap_ > 0; ++slot) {
    if (At(slot).length == Slot::kOnHeap) delete[] At(slot).key().data();
  }
}

KeyIndex::Slot& KeyIndex::Shard::At(size_t slot) const {
  return *reinterpret_cast<Slot*>(words_.data() + slot * slot_words_);
}

[[gnu::always_inline]] inline size_t KeyIndex::Shard::Probe(std::string_view key, uint32_t hash) const {
  size_t at = Home(hash);
  while (At(at).length != 0 && (At(at).hash != hash || !SameText(At(at).key(), key))) at = After(at);
  return at;
}

void KeyIndex::Shard::Fill(Slot& slot, std::string_view key, uint32_t hash) {
  slot.hash = hash;
  ++used_;
  if (Slot::WordsFor(key.size()) <= slot_words_) {
    slot.length = static_cast<uint8_t>(key.copy(slot.tail(), key.size()));
    return;
  }
  const Slot::HeapKey on_heap{new char[key.size()], static_cast<uint32_t>(key.size())};
  key.copy(on_heap.bytes, key.size());
  std::memcpy(slot.tail(), &on_heap, sizeof on_heap);
  slot.length = Slot::kOnHeap;
  ++on_heap_;
}

// The narrowest slot that leaves at most one key in eight on the heap; the present one if none does.
size_t KeyIndex::Shard::FittingSlotWords() const {
  std::array<size_t, Slot::kMostWords + 1> keys_by_words{};
  for (size_t slot = 0; slot < slots_ && on_heap_ * 8 > used_; ++slot) {
    if (At(slot).length != Slot::kOnHeap) continue;
    if (const size_t words = Slot::WordsFor(At(slot).key().size()); words <= Slot::kMostWords)
      ++keys_by_words[words];
  }
  for (size_t words = slot_words_, left = on_heap_; words <= Slot::kMostWords; ++words) {
    left -= keys_by_words[words];
    if (left * 8 <= used_) return words;
  }
  return slot_words_;
}

void KeyIndex::Shard::Grow() {
  Shard grown;
  // Growing costs time and spare slots cost memory, so the steps shrink as the index grows. In between, it
  // has outgrown the processor's cache while memory is still no concern, and short probes matter most.
  const auto is_small = [this] { return bytes() < limits::kMiB; };
  const auto is_large = [this] { return bytes() >= 6 * limits::kMiB; };
  grown.slots_ = is_small() ? slots_ * 4 : is_large() ? slots_ * 4 / 3 : slots_ * 2;
  grown.slot_words_ = FittingSlotWords();
  grown.words_.assign(grown.slots_ * grown.slot_words_ + kSpareWords, 0);
  for (size_t slot = 0; slot < slots_; ++slot) {
    Slot& old = At(slot);
    if (old.length == 0) continue;
    size_t at = grown.Home(old.hash);
    while (grown.At(at).length != 0) at = grown.After(at);
    Slot& moved = grown.At(at);
    moved.segment = old.segment;
    moved.row = old.row;
    grown.Fill(moved, old.key(), old.hash);
  }
  std::swap(slots_, grown.slots_);
  std::swap(slot_words_, grown.slot_words_);
  std::swap(words_, grown.words_);
  std::swap(on_heap_, grown.on_heap_);
  most_used_ = is_small() || is_large() ? slots_ * 4 / 5 : slots_ / 2;
}

[[gnu::always_inline]] inline KeyIndex::Place KeyIndex::Shard::Put(std::string_view key, uint32_t hash,
                                                                   Place place) {
  if (used_ == most_used_) [[unlikely]]
    Grow();
  Slot& slot = At(Probe(key, hash));
  Place before;
  if (slot.length != 0) {
    before = slot.place();
  } else {
    Fill(slot, key, hash);
  }
  slot.segment = place.segment;
  slot.row = place.row;
  return before;
}

void KeyIndex::Shard::Free(size_t slot) {
  if (At(slot).length == Slot::kOnHeap) {
    delete[] At(slot).key().data();
    --on_heap_;
  }
  --used_;
  // Later slots of the run move back, unless that would put them before their home.
  const auto distance = [&](size_t from, size_t to) { return to >= from ? to - from : to + slots_ - from; };
  size_t hole = slot;
  for (size_t at = After(hole); At(at).length != 0; at = After(at)) {
    if (distance(Home(At(at).hash), at) < distance(hole, at)) continue;
    std::copy_n(words_.data() + at * slot_words_, slot_words_, words_.data() + hole * slot_words_);
    hole = at;
  }
  At(hole).length = 0;
}

std::vector<uint64_t> KeyIndex::Hashes(const EncodedKeys& keys, Rows rows) {
  std::vector<uint64_t> hashes(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) hashes[i] = StableHash(keys[rows[i]]);
  return hashes;
}

KeyIndex::Place KeyIndex::Find(std::string_view key, uint64_t hash) const {
  const Shard& shard = shards_[ShardOf(hash)];
  const Slot& slot = shard.At(shard.Probe(key, static_cast<uint32_t>(hash)));
  if (slot.length == 0) return {};
  return slot.place();
}

KeyIndex::Place KeyIndex::Put(std::string_view key, uint64_t hash, Place place) {
  return shards_[ShardOf(hash)].Put(key, static_cast<uint32_t>(hash), place);
}

std::vector<KeyIndex::Place> KeyIndex::PutAll(const EncodedKeys& keys, std::span<const uint64_t> hashes,
                                              Place first) {
  std::vector<Place> replaced(hashes.size());
  Place* next = replaced.data();
  ForEachHash(hashes, [&](size_t i) {
    const Place place{first.segment, static_cast<uint16_t>(first.row + i)};
    *next = shards_[ShardOf(hashes[i])].Put(keys[i], static_cast<uint32_t>(hashes[i]), place);
    next += next->found;
  });
  replaced.resize(next - replaced.data());
  return replaced;
}

KeyIndex::Place KeyIndex::Erase(std::string_view key, uint64_t hash) {
  Shard& shard = shards_[ShardOf(hash)];
  const size_t at = shard.Probe(key, static_cast<uint32_t>(hash));
  if (shard.At(at).length == 0) return {};
  const Place before = shard.At(at).place();
  shard.Free(at);
  return before;
}

}  // namespace freshet
