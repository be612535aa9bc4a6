#pragma once

// A column table is a set of segments. A segment's columns and key filter never change; its bitmap of dead
// rows does. A key is alive in at most one segment.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "catalog/definitions.h"
#include "store/store.h"
#include "table/scan.h"
#include "types/key_encoding.h"
#include "types/text_codec.h"

namespace freshet {

// A look-up reads the whole of a segment's columns.
inline constexpr size_t kSegmentRows = 32768;
inline constexpr size_t kSegmentBytes = size_t{16} << 20;  // Passed by at most one row.

struct SegmentInfo {
  ObjectId id = kNoObject;
  uint32_t rows = 0;
  uint64_t bytes = 0;  // What its columns take in memory.
  uint64_t stored_bytes = 0;
  KeyRange bounds;  // Holds all its keys.
  std::vector<ColumnId> columns;

  bool Overlaps(const KeyRange& range) const;
};

struct RowAddress {
  ObjectId segment = kNoObject;  // kNoObject: the key has no row.
  uint32_t row = 0;
  bool found() const { return segment != kNoObject; }
};

class DeadRows {
 public:
  explicit DeadRows(size_t rows) : bits_((rows + 7) / 8, '\0') {}
  static DeadRows Read(const Snapshot& snapshot, ObjectId table, const SegmentInfo& segment);
  // Mostly just the rows added since the last call, whose batch must commit first.
  void Write(WriteBatch& batch, ObjectId table, const SegmentInfo& segment);

  size_t count() const { return count_; }
  bool Has(size_t row) const { return (bits_[row / 8] >> (row % 8) & 1) != 0; }
  [[gnu::always_inline]] void Prefetch(size_t row) const { __builtin_prefetch(&bits_[row / 8]); }
  // The row must be alive.
  void Add(size_t row) {
    bits_[row / 8] = static_cast<char>(bits_[row / 8] | 1 << (row % 8));
    ++count_;
    if (increments_left_ > 0) added_.push_back(static_cast<uint16_t>(row));
  }
  std::vector<uint32_t> LiveRows(size_t rows) const;

 private:
  std::string bits_;
  size_t count_ = 0;
  size_t increments_left_ = 0;  // Before the whole bitmap is written again.
  std::vector<uint16_t> added_;
};

// Collects a segment's bounds and filter from its keys.
class SegmentBuilder {
 public:
  explicit SegmentBuilder(Effort effort) : effort_(effort) {}

  // Every key's StableHash is added. The bounds need to cover only the least and the greatest.
  void AddHash(uint64_t hash) { hashes_.push_back(hash); }
  void Cover(std::string_view key);
  // Both, for `count` keys from `begin`.
  void AddKeys(const EncodedKeys& keys, size_t begin, size_t count);
  // What RowSizes() gives for the rows.
  void AddBytes(size_t bytes) { bytes_ += bytes; }

  std::span<const uint64_t> hashes() const { return hashes_; }
  bool HasRoom() const { return hashes_.size() < kSegmentRows && bytes_ < kSegmentBytes; }
  size_t bytes() const { return bytes_; }

  // Writes the given rows of `rows`, which has all the table's columns: one for each key added, in that
  // order.
  SegmentInfo Write(WriteBatch& batch, const TableDef& table, ObjectId id, const Batch& rows,
                    Rows chosen) const;

 private:
  Effort effort_;
  std::vector<uint64_t> hashes_;
  size_t bytes_ = 0;
  std::string least_;
  std::string greatest_;
  Uint128 least_head_ = 0;
  Uint128 greatest_head_ = 0;
};

// In the order of their ids.
std::vector<SegmentInfo> ListSegments(const Snapshot& snapshot, ObjectId table);
SegmentInfo ReadSegmentInfo(const Snapshot& snapshot, ObjectId table, ObjectId segment);
// The `chosen` rows, or else all, dead ones too. Only the columns at `positions` are read from the store.
Batch ReadSegment(const Snapshot& snapshot, const TableDef& table, const SegmentInfo& segment,
                  std::span<const size_t> positions, std::optional<Rows> chosen = std::nullopt);
void DeleteSegment(WriteBatch& batch, ObjectId table, const SegmentInfo& segment);

// A Bloom filter over the StableHash of the segment's keys. It is wrong about 1 absent key in 200.
std::string ReadKeyFilter(const Snapshot& snapshot, ObjectId table, const SegmentInfo& segment);
bool FilterMayHold(std::string_view filter, uint64_t hash);

}  // namespace freshet
