#include "table/column_writer.h"

#include <future>
#include <utility>

#include "base/hash.h"
#include "table/rows.h"

namespace freshet {

static_assert(kSegmentRows <= UINT16_MAX + 1, "the key index holds a row number in 16 bits");

ColumnWriter::ColumnWriter(const Snapshot& snapshot, const TableDef& table, FilterCache& filters)
    : filters_(filters) {
  for (SegmentInfo& info : ListSegments(snapshot, table.id)) {
    DeadRows dead = DeadRows::Read(snapshot, table.id, info);
    live_rows_ += info.rows - dead.count();
    AddSegment(std::move(info), std::move(dead));
  }
}

KeyIndex& ColumnWriter::IndexFor(const Snapshot& snapshot, const TableDef& table, const EncodedKeys& keys) {
  PrepareIndex(snapshot, table, keys);
  IndexOpenRows();
  return index_;
}

// Searching for a key reads about one segment, so after as many keys as segments it pays to read them all.
void ColumnWriter::PrepareIndex(const Snapshot& snapshot, const TableDef& table, const EncodedKeys& keys) {
  if (index_is_whole_) return;
  IndexOpenRows();
  searched_keys_ += keys.size();
  if (searched_keys_ >= slot_of_.size()) return IndexAllKeys(snapshot, table);
  EncodedKeys unknown;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!index_.Find(keys[i], StableHash(keys[i]))) unknown.Add(keys[i]);
  }
  const std::vector<RowAddress> stored = LocateRows(snapshot, table, unknown, filters_);
  for (size_t i = 0; i < unknown.size(); ++i) {
    if (!stored[i].found()) continue;
    const std::optional<uint32_t> slot = SlotIfAlive(stored[i]);  // It may have been erased since.
    if (slot) index_.Put(unknown[i], StableHash(unknown[i]), {*slot, static_cast<uint16_t>(stored[i].row)});
  }
}

void ColumnWriter::IndexOpenRows() {
  if (!open_ || open_->unindexed.size() == 0) return;
  const EncodedKeys keys = std::exchange(open_->unindexed, {});
  const std::vector<KeyIndex::Place> replaced =
      index_.PutAll(keys, open_->builder.hashes().last(keys.size()),
                    {open_->slot, static_cast<uint16_t>(open_->rows.rows - keys.size())});
  constexpr size_t kAhead = 16;
  for (size_t i = 0; i < replaced.size(); ++i) {
    if (i + kAhead < replaced.size())
      segments_[replaced[i + kAhead].segment]->dead.Prefetch(replaced[i + kAhead].row);
    Kill(replaced[i]);
  }
}

void ColumnWriter::IndexAllKeys(const Snapshot& snapshot, const TableDef& table) {
  for (const SegmentInfo& info : ListSegments(snapshot, table.id)) {
    if (!slot_of_.contains(info.id)) continue;  // All its rows have died since.
    const uint32_t slot = slot_of_.at(info.id);
    const std::vector<uint32_t> live = segments_[slot]->dead.LiveRows(info.rows);
    const EncodedKeys keys(ReadSegment(snapshot, table, info, table.KeyPositions(), live).columns,
                           live.size());
    index_.ForEachKey(keys, AllRows(live.size()), [&](size_t i, std::string_view key, uint64_t hash) {
      const auto known = index_.Put(key, hash, {slot, static_cast<uint16_t>(live[i])});
      if (known && (known.segment != slot || known.row != live[i])) ThrowCorrupted("two rows with one key");
    });
  }
  index_is_whole_ = true;
}

uint32_t ColumnWriter::AddSegment(SegmentInfo info, DeadRows dead) {
  if (free_slots_.empty()) {
    free_slots_.push_back(segments_.size());
    segments_.emplace_back();
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  slot_of_[info.id] = slot;
  segments_[slot] = std::make_unique<SegmentState>(std::move(info), std::move(dead));
  return slot;
}

void ColumnWriter::RemoveSegment(const ColumnCommit& commit, uint32_t slot) {
  DeleteSegment(commit.batch, commit.table.id, segments_[slot]->info);
  slot_of_.erase(segments_[slot]->info.id);
  segments_[slot].reset();
  free_slots_.push_back(slot);
}

void ColumnWriter::Kill(KeyIndex::Place place) {
  if (!place) return;
  SegmentState& segment = *segments_[place.segment];
  segment.dead.Add(place.row);
  if (!std::exchange(segment.dead_rows_changed, true)) changed_slots_.push_back(place.segment);
  --live_rows_;
}

std::optional<uint32_t> ColumnWriter::SlotIfAlive(RowAddress address) const {
  const auto found = slot_of_.find(address.segment);
  if (found == slot_of_.end() || segments_[found->second]->dead.Has(address.row)) return std::nullopt;
  return found->second;
}

RowAddress ColumnWriter::AddressOf(KeyIndex::Place place) const {
  return place ? RowAddress{segments_[place.segment]->info.id, place.row} : RowAddress{};
}

RowAddress ColumnWriter::Locate(const Snapshot& snapshot, const TableDef& table, std::string_view key) {
  IndexOpenRows();
  if (index_is_whole_) return AddressOf(index_.Find(key, StableHash(key)));
  EncodedKeys keys;
  keys.Add(key);
  return Locate(snapshot, table, keys).front();
}

std::vector<RowAddress> ColumnWriter::Locate(const Snapshot& snapshot, const TableDef& table,
                                             const EncodedKeys& keys) {
  const KeyIndex& index = IndexFor(snapshot, table, keys);
  std::vector<RowAddress> addresses(keys.size());
  index.ForEachKey(keys, AllRows(keys.size()), [&](size_t i, std::string_view key, uint64_t hash) {
    addresses[i] = AddressOf(index.Find(key, hash));
  });
  return addresses;
}

void ColumnWriter::Upsert(const ColumnCommit& commit, const Batch& rows, const EncodedKeys& keys) {
  PrepareIndex(commit.snapshot, commit.table, keys);
  uncommitted_ = true;
  const size_t bytes = TotalRowSize(rows);
  std::vector<size_t> sizes;  // Needed only if the rows are divided.
  for (size_t begin = 0, end = 0; begin < rows.rows; begin = end) {
    if (!open_) {
      const uint32_t slot = AddSegment({.id = commit.store.NextId()}, DeadRows(kSegmentRows));
      open_ = OpenSegment{slot, Batch::Make(commit.table.Fields(), 0)};
    }
    OpenSegment& open = *open_;
    const size_t last_end = std::min(rows.rows, begin + kSegmentRows - open.rows.rows);
    if (last_end - begin == rows.rows && open.builder.bytes() + bytes <= kSegmentBytes) {
      open.builder.AddBytes(bytes);
      end = last_end;
    } else {
      if (sizes.empty()) sizes = RowSizes(rows);
      while (end < last_end && open.builder.HasRoom()) open.builder.AddBytes(sizes[end++]);
    }

    for (size_t i = 0; i < rows.columns.size(); ++i)
      open.rows.columns[i]->Append(*rows.columns[i], begin, end - begin);
    open.rows.rows += end - begin;
    live_rows_ += end - begin;
    open.unindexed.Append(keys, begin, end - begin);
    open.builder.AddKeys(keys, begin, end - begin);
    if (!open.builder.HasRoom()) Seal(commit, /*is_last=*/false);
  }
}

void ColumnWriter::Erase(const ColumnCommit& commit, const EncodedKeys& keys) {
  KeyIndex& index = IndexFor(commit.snapshot, commit.table, keys);
  uncommitted_ = true;
  index.ForEachKey(keys, AllRows(keys.size()),
                   [&](size_t, std::string_view key, uint64_t hash) { Kill(index.Erase(key, hash)); });
}

void ColumnWriter::Seal(const ColumnCommit& commit, bool is_last) {
  const OpenSegment& open = *open_;
  SegmentInfo& info = segments_[open.slot]->info;
  // The commit waits for its last segment to be on the disk, so that is begun while the index is at work.
  const bool overlaps = is_last && open.rows.rows >= kSegmentRows / 8;
  auto written = std::async(overlaps ? std::launch::async : std::launch::deferred, [&] {
    SegmentInfo made =
        open.builder.Write(commit.batch, commit.table, info.id, open.rows, AllRows(open.rows.rows));
    if (overlaps) commit.batch.SyncBlobs();
    return made;
  });
  IndexOpenRows();
  info = written.get();
  open_.reset();
}

void ColumnWriter::Replace(const ColumnCommit& commit, std::span<const SegmentInfo> sources,
                           std::span<const MergedSegment> merged, const EncodedKeys& keys) {
  uncommitted_ = true;
  for (const MergedSegment& segment : merged) {
    const uint32_t slot = AddSegment(segment.info, DeadRows(segment.info.rows));
    live_rows_ += segment.info.rows;
    std::vector<uint16_t> live;
    std::vector<uint32_t> live_keys;
    for (uint32_t row = 0; row < segment.info.rows; ++row) {
      if (!SlotIfAlive(segment.origins[row])) {
        Kill({.segment = slot, .row = static_cast<uint16_t>(row), .found = 1});
        continue;
      }
      --live_rows_;
      live.push_back(row);
      live_keys.push_back(segment.key_rows[row]);
    }
    if (!index_is_whole_ && searched_keys_ == 0) continue;  // The index is still empty.
    index_.ForEachKey(keys, live_keys, [&](size_t i, std::string_view key, uint64_t hash) {
      index_.Put(key, hash, {slot, live[i]});
    });
  }
  for (const SegmentInfo& source : sources) {
    if (const auto found = slot_of_.find(source.id); found != slot_of_.end())
      RemoveSegment(commit, found->second);
  }
}

void ColumnWriter::Flush(const ColumnCommit& commit) {
  if (open_) Seal(commit, /*is_last=*/false);
  // The store takes keys more quickly in their order.
  std::ranges::sort(changed_slots_, {}, [this](uint32_t slot) { return segments_[slot]->info.id; });
  for (const uint32_t slot : std::exchange(changed_slots_, {})) {
    SegmentState& segment = *segments_[slot];
    segment.dead_rows_changed = false;
    if (segment.live_rows() == 0) {
      RemoveSegment(commit, slot);
    } else {
      segment.dead.Write(commit.batch, commit.table.id, segment.info);
    }
  }
}

void ColumnWriter::Finish(const ColumnCommit& commit) {
  if (open_) Seal(commit, /*is_last=*/true);
  Flush(commit);
  commit.batch.OnCommit([this] { uncommitted_ = false; });
}

}  // namespace freshet
