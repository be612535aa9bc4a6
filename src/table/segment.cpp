#include "table/segment.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <future>

#include "base/hash.h"
#include "base/short_text.h"
#include "store/record.h"
#include "table/rows.h"
#include "types/column_codec.h"

namespace freshet {

auto StoredFields(SegmentInfo& s) {
  return std::tie(s.id, s.rows, s.bytes, s.stored_bytes, s.bounds.from, s.bounds.to, s.columns);
}

namespace {

constexpr ColumnId kFilterColumn = 0;
constexpr size_t kBoundBytes = 64;
constexpr size_t kKeysPerFilterWord = 4;

std::string ColumnKey(ObjectId table, ObjectId segment, ColumnId column) {
  return StoreKey(table, Tag::kSegmentColumn, segment, column);
}

std::string Require(std::optional<std::string> stored) {
  if (!stored) ThrowCorrupted("a column table with part of a segment missing");
  return std::move(*stored);
}

SegmentInfo DecodeSegmentInfo(std::string_view stored) {
  auto info = DecodeRecord<SegmentInfo>(stored);
  if (info.rows > kSegmentRows) ThrowCorrupted("a segment of too many rows");
  return info;
}

// The writer holds the table's lock meanwhile, so a large segment is compressed on two threads.
std::vector<std::string> EncodeColumns(const Batch& rows, Rows chosen, Effort effort) {
  std::vector<std::string> encoded(rows.columns.size());
  std::atomic<size_t> next = 0;
  const auto encode = [&] {
    for (size_t i = next++; i < encoded.size(); i = next++)
      EncodeColumn(encoded[i], *rows.columns[i], chosen, effort);
  };
  auto helper = std::async(
      chosen.size() * encoded.size() >= 8 * kSegmentRows ? std::launch::async : std::launch::deferred,
      encode);
  encode();
  helper.get();
  return encoded;
}

// Keys whose heads differ compare as those do.
Uint128 HeadOf(std::string_view key) {
  Uint128 head = 0;
  if (key.size() >= sizeof head) {
    std::memcpy(&head, key.data(), sizeof head);
  } else if (!key.empty() && MayReadAhead(key.data(), sizeof head)) {
    std::memcpy(&head, key.data(), sizeof head);
    head &= (Uint128{1} << (8 * key.size())) - 1;
  } else {
    key.copy(reinterpret_cast<char*>(&head), sizeof head);
  }
  return std::byteswap(head);
}

// A key sets five bits of one 64-bit word.
size_t FilterWord(uint64_t hash, size_t words) { return (hash >> 32) * words >> 32; }

uint64_t FilterBits(uint64_t hash) {
  uint64_t bits = 0;
  for (int shift = 0; shift < 30; shift += 6) bits |= uint64_t{1} << (hash >> shift & 63);
  return bits;
}

}  // namespace

bool SegmentInfo::Overlaps(const KeyRange& range) const {
  return (range.to.empty() || bounds.from < range.to) && (bounds.to.empty() || range.from < bounds.to);
}

DeadRows DeadRows::Read(const Snapshot& snapshot, ObjectId table, const SegmentInfo& segment) {
  DeadRows dead(segment.rows);
  if (auto stored = snapshot.Get(Space::kMeta, StoreKey(table, Tag::kDeadRows, segment.id))) {
    if (stored->size() != dead.bits_.size()) ThrowCorrupted("a deletion bitmap of the wrong size");
    dead.bits_ = std::move(*stored);
    for (size_t row = segment.rows; row % 8 != 0; ++row) {
      if (dead.Has(row)) ThrowCorrupted("a deletion of a row that its segment lacks");
    }
    for (const unsigned char byte : dead.bits_) dead.count_ += std::popcount(byte);
  }
  return dead;
}

// A batch of random keys touches every segment, so whole bitmaps would cost in proportion to the table.
void DeadRows::Write(WriteBatch& batch, ObjectId table, const SegmentInfo& segment) {
  constexpr size_t kIncrementsPerBitmap = 31;
  const std::string key = StoreKey(table, Tag::kDeadRows, segment.id);
  const std::string_view bitmap = std::string_view(bits_).substr(0, (segment.rows + 7) / 8);
  if (increments_left_ > 0 && std::span(added_).size_bytes() < bitmap.size() / 2) {
    batch.SetBits(key, added_);
    --increments_left_;
  } else {
    batch.Put(Space::kMeta, key, bitmap);
    increments_left_ = kIncrementsPerBitmap;
  }
  added_.clear();
}

std::vector<uint32_t> DeadRows::LiveRows(size_t rows) const {
  if (count_ == 0) return AllRows(rows);
  constexpr size_t kWordRows = 64;
  std::vector<uint32_t> live(rows - count_);
  uint32_t* next = live.data();
  for (size_t first = 0; first < rows; first += kWordRows) {
    uint64_t dead = 0;
    bits_.copy(reinterpret_cast<char*>(&dead), sizeof dead, first / 8);
    if (rows - first < kWordRows) dead |= UINT64_MAX << (rows - first);
    for (uint64_t alive = ~dead; alive != 0; alive &= alive - 1) *next++ = first + std::countr_zero(alive);
  }
  return live;
}

void SegmentBuilder::Cover(std::string_view key) {
  const Uint128 head = HeadOf(key);
  key = key.substr(0, kBoundBytes);
  if (least_.empty() || key < least_) std::tie(least_, least_head_) = std::pair(key, head);
  if (key > greatest_) std::tie(greatest_, greatest_head_) = std::pair(key, head);
}

void SegmentBuilder::AddKeys(const EncodedKeys& keys, size_t begin, size_t count) {
  hashes_.resize(hashes_.size() + count);
  uint64_t* next = hashes_.data() + hashes_.size() - count;
  for (size_t row = begin; row < begin + count; ++row) {
    const std::string_view key = keys[row];
    *next++ = StableHash(key);
    if (const Uint128 head = HeadOf(key); head <= least_head_ || head >= greatest_head_) Cover(key);
  }
}

SegmentInfo SegmentBuilder::Write(WriteBatch& batch, const TableDef& table, ObjectId id, const Batch& rows,
                                  Rows chosen) const {
  Check(chosen.size() == hashes_.size(), "a segment has a key for each row");
  SegmentInfo info{.id = id,
                   .rows = static_cast<uint32_t>(chosen.size()),
                   .bytes = bytes_,
                   .bounds = {least_, PrefixEnd(greatest_)}};
  const std::vector<std::string> encoded = EncodeColumns(rows, chosen, effort_);
  for (size_t position = 0; position < table.columns.size(); ++position) {
    const std::string& stored = encoded[position];
    batch.Put(Space::kSegments, ColumnKey(table.id, id, table.columns[position].id), stored);
    info.columns.push_back(table.columns[position].id);
    info.stored_bytes += stored.size();
    if (rows.columns[position]->layout() == Layout::kBytes)
      info.bytes += chosen.size() * sizeof(std::string_view);
  }

  std::vector<uint64_t> filter(hashes_.size() / kKeysPerFilterWord + 1);
  for (const uint64_t hash : hashes_) filter[FilterWord(hash, filter.size())] |= FilterBits(hash);
  const std::string_view filter_bytes(reinterpret_cast<const char*>(filter.data()),
                                      filter.size() * sizeof filter[0]);
  batch.Put(Space::kSegments, ColumnKey(table.id, id, kFilterColumn), filter_bytes);
  info.stored_bytes += filter_bytes.size();

  batch.Put(Space::kMeta, StoreKey(table.id, Tag::kSegmentInfo, id), EncodeRecord(info));
  return info;
}

std::vector<SegmentInfo> ListSegments(const Snapshot& snapshot, ObjectId table) {
  std::vector<SegmentInfo> segments;
  Cursor cursor = snapshot.Prefixed(Space::kMeta, StoreKey(table, Tag::kSegmentInfo));
  for (; cursor.valid(); cursor.Next()) segments.push_back(DecodeSegmentInfo(cursor.value()));
  return segments;
}

SegmentInfo ReadSegmentInfo(const Snapshot& snapshot, ObjectId table, ObjectId segment) {
  return DecodeSegmentInfo(Require(snapshot.Get(Space::kMeta, StoreKey(table, Tag::kSegmentInfo, segment))));
}

Batch ReadSegment(const Snapshot& snapshot, const TableDef& table, const SegmentInfo& segment,
                  std::span<const size_t> positions, std::optional<Rows> chosen) {
  if (!chosen) return ReadSegment(snapshot, table, segment, positions, AllRows(segment.rows));
  Batch rows{.rows = chosen->size()};
  for (const size_t position : positions) {
    const ColumnDef& column = table.columns[position];
    if (!std::ranges::binary_search(segment.columns, column.id)) {
      rows.columns.push_back(column.older_value ? column.older_value->Repeat(0, rows.rows)->As(column.type)
                                                : Column::MakeNull(column.type, rows.rows));
      continue;
    }
    const std::string stored =
        Require(snapshot.Get(Space::kSegments, ColumnKey(table.id, segment.id, column.id)));
    ByteReader in(stored);
    rows.columns.push_back(DecodeColumn(in, column.type, segment.rows, *chosen));
  }
  return rows;
}

void DeleteSegment(WriteBatch& batch, ObjectId table, const SegmentInfo& segment) {
  batch.Delete(Space::kMeta, StoreKey(table, Tag::kSegmentInfo, segment.id));
  batch.Delete(Space::kMeta, StoreKey(table, Tag::kDeadRows, segment.id));
  batch.Delete(Space::kSegments, ColumnKey(table, segment.id, kFilterColumn));
  for (const ColumnId column : segment.columns)
    batch.Delete(Space::kSegments, ColumnKey(table, segment.id, column));
  batch.NoteFreed(Space::kSegments, segment.stored_bytes);
}

std::string ReadKeyFilter(const Snapshot& snapshot, ObjectId table, const SegmentInfo& segment) {
  std::string filter = Require(snapshot.Get(Space::kSegments, ColumnKey(table, segment.id, kFilterColumn)));
  if (filter.size() < sizeof(uint64_t)) ThrowCorrupted("an empty key filter");
  return filter;
}

bool FilterMayHold(std::string_view filter, uint64_t hash) {
  uint64_t word = 0;
  std::memcpy(&word, filter.data() + FilterWord(hash, filter.size() / sizeof word) * sizeof word,
              sizeof word);
  return (~word & FilterBits(hash)) == 0;
}

}  // namespace freshet
