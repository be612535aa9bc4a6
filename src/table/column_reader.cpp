#include "table/column_reader.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "base/hash.h"
#include "base/limits.h"
#include "base/short_text.h"

namespace freshet {
namespace {

class SegmentScan final : public Scan {
 public:
  SegmentScan(Snapshot snapshot, std::shared_ptr<const TableDef> table, ScanRequest request)
      : snapshot_(std::move(snapshot)),
        table_(std::move(table)),
        columns_(std::move(request.columns)),
        segments_(ListSegments(snapshot_, table_->id)) {
    std::erase_if(segments_, [&](const SegmentInfo& segment) {
      return std::ranges::none_of(request.ranges,
                                  [&](const KeyRange& range) { return segment.Overlaps(range); });
    });
  }

  std::optional<Batch> Next() override {
    const size_t index = next_++;
    if (index >= segments_.size()) return std::nullopt;
    const SegmentInfo& segment = segments_[index];
    const DeadRows dead = DeadRows::Read(snapshot_, table_->id, segment);
    return ReadSegment(snapshot_, *table_, segment, columns_, dead.LiveRows(segment.rows));
  }

 private:
  Snapshot snapshot_;
  std::shared_ptr<const TableDef> table_;
  std::vector<size_t> columns_;
  std::vector<SegmentInfo> segments_;
  std::atomic<size_t> next_ = 0;
};

}  // namespace

std::shared_ptr<const std::string> FilterCache::Get(const Snapshot& snapshot, ObjectId table,
                                                    const SegmentInfo& segment) {
  constexpr size_t kCapacityBytes = 64 * limits::kMiB;
  constexpr size_t kEntryBytes = 128;
  const std::scoped_lock lock(mutex_);
  if (const auto found = filters_.find(segment.id); found != filters_.end()) return found->second;
  if (bytes_ > kCapacityBytes) {
    filters_.clear();
    bytes_ = 0;
  }
  auto filter = std::make_shared<const std::string>(ReadKeyFilter(snapshot, table, segment));
  bytes_ += filter->size() + kEntryBytes;
  return filters_[segment.id] = filter;
}

std::vector<RowAddress> LocateRows(const Snapshot& snapshot, const TableDef& table, const EncodedKeys& keys,
                                   FilterCache& filters) {
  std::vector<RowAddress> addresses(keys.size());
  std::vector<uint32_t> missing = AllRows(keys.size());
  std::vector<uint64_t> hashes(keys.size());
  for (const uint32_t row : missing) hashes[row] = StableHash(keys[row]);

  // A key that was replaced is alive in a later segment, so the newest are searched first.
  const std::vector<SegmentInfo> segments = ListSegments(snapshot, table.id);
  for (auto segment = segments.rbegin(); segment != segments.rend() && !missing.empty(); ++segment) {
    std::shared_ptr<const std::string> filter;
    std::unordered_multimap<std::string_view, uint32_t> candidates;
    for (const uint32_t row : missing) {
      if (keys[row] < segment->bounds.from || keys[row] >= segment->bounds.to) continue;
      if (!filter) filter = filters.Get(snapshot, table.id, *segment);
      if (FilterMayHold(*filter, hashes[row])) candidates.emplace(keys[row], row);
    }
    if (candidates.empty()) continue;

    const std::vector<uint32_t> live = DeadRows::Read(snapshot, table.id, *segment).LiveRows(segment->rows);
    const EncodedKeys stored(ReadSegment(snapshot, table, *segment, table.KeyPositions(), live).columns,
                             live.size());
    const std::string_view one_key = candidates.begin()->first;
    for (size_t i = 0; i < live.size(); ++i) {
      if (candidates.size() == 1 && !SameText(stored[i], one_key)) continue;  // Quicker than hashing.
      for (auto [match, end] = candidates.equal_range(stored[i]); match != end; ++match) {
        addresses[match->second] = {segment->id, live[i]};
      }
    }
    std::erase_if(missing, [&](uint32_t row) { return addresses[row].found(); });
  }
  return addresses;
}

FoundRows ReadRows(const Snapshot& snapshot, const TableDef& table, std::span<const RowAddress> addresses,
                   std::span<const size_t> columns) {
  struct Picks {
    std::vector<uint32_t> from;
    std::vector<uint32_t> to;
  };
  FoundRows found;
  std::map<ObjectId, Picks> by_segment;
  for (uint32_t i = 0; i < addresses.size(); ++i) {
    if (!addresses[i].found()) continue;
    Picks& picks = by_segment[addresses[i].segment];
    picks.from.push_back(addresses[i].row);
    picks.to.push_back(found.asked.size());
    found.asked.push_back(i);
  }
  found.rows = Batch::Make(table.Fields(columns), found.asked.size());
  if (columns.empty()) return found;
  for (const auto& [id, picks] : by_segment) {
    const Batch picked =
        ReadSegment(snapshot, table, ReadSegmentInfo(snapshot, table.id, id), columns, picks.from);
    const std::vector<uint32_t> all = AllRows(picked.rows);
    for (size_t i = 0; i < columns.size(); ++i) {
      picked.columns[i]->OwnText();  // Or the result would keep every segment that it touched in memory.
      found.rows.columns[i]->CopyRows(picks.to, *picked.columns[i], all);
    }
  }
  return found;
}

std::unique_ptr<Scan> ScanSegments(Snapshot snapshot, std::shared_ptr<const TableDef> table,
                                   ScanRequest request) {
  return std::make_unique<SegmentScan>(std::move(snapshot), std::move(table), std::move(request));
}

}  // namespace freshet
