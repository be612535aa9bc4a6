#include "table/compaction.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/hash.h"
#include "table/rows.h"

namespace freshet {
namespace {

// One merge holds at most about this many full segments in memory.
constexpr double kMergeCapacity = 4;
// Small segments merge when so many are of like size, so a row is rewritten once per size class.
constexpr size_t kSegmentsPerClass = 8;
constexpr uint64_t kDeadRowsPerLiveUnderLoad = 3;
constexpr uint64_t kLiveRowsPerDeadWhenCalm = 5;

// The share of a full segment that it takes, dead rows included.
double Fullness(const SegmentInfo& segment) {
  return std::max(static_cast<double>(segment.rows) / kSegmentRows,
                  static_cast<double>(segment.bytes) / kSegmentBytes);
}

double LiveShare(const SegmentState* segment) {
  return static_cast<double>(segment->live_rows()) / segment->info.rows;
}

std::vector<SegmentInfo> AsManyAsFit(const std::vector<const SegmentState*>& candidates) {
  std::vector<SegmentInfo> chosen;
  double fullness = 0;
  for (const SegmentState* segment : candidates) {
    fullness += Fullness(segment->info) * LiveShare(segment);
    if (fullness > kMergeCapacity && !chosen.empty()) break;
    chosen.push_back(segment->info);
  }
  return chosen;
}

// Comparing eight bytes from where the keys start to differ settles most comparisons.
std::vector<uint32_t> SortedRows(const EncodedKeys& keys) {
  std::string_view common = keys[0];
  for (size_t row = 1; row < keys.size(); ++row) {
    common = common.substr(0, std::ranges::mismatch(common, keys[row]).in1 - common.begin());
  }
  std::vector<std::pair<uint64_t, uint32_t>> heads(keys.size());
  for (uint32_t row = 0; row < keys.size(); ++row) {
    uint64_t head = 0;
    keys[row].copy(reinterpret_cast<char*>(&head), sizeof head, common.size());
    heads[row] = {std::byteswap(head), row};
  }
  std::ranges::sort(heads, [&](const auto& left, const auto& right) {
    return left.first != right.first ? left.first < right.first : keys[left.second] < keys[right.second];
  });
  std::vector<uint32_t> rows(keys.size());
  std::ranges::transform(heads, rows.begin(), [](const auto& head) { return head.second; });
  return rows;
}

}  // namespace

bool HasTooManyDeadRows(uint64_t live_rows, uint64_t dead_rows, Pace pace) {
  return pace == Pace::kCalm ? dead_rows * kLiveRowsPerDeadWhenCalm > live_rows
                             : dead_rows > kDeadRowsPerLiveUnderLoad * live_rows;
}

std::vector<SegmentInfo> PlanCompaction(const ColumnWriter& writer, Pace pace) {
  std::array<std::vector<const SegmentState*>, 6> small_by_class;
  std::vector<const SegmentState*> wasteful;
  uint64_t dead_rows = 0;
  for (const auto& segment : writer.segments()) {
    if (!segment) continue;
    dead_rows += segment->dead.count();
    if (HasTooManyDeadRows(segment->live_rows(), segment->dead.count(), pace))
      wasteful.push_back(segment.get());
    if (Fullness(segment->info) < 0.25)
      small_by_class.at(std::bit_width(segment->live_rows()) / 3).push_back(segment.get());
  }
  if (HasTooManyDeadRows(writer.live_rows(), dead_rows, pace)) {
    std::ranges::sort(wasteful, {}, LiveShare);
    return AsManyAsFit(wasteful);
  }
  for (const auto& small : small_by_class) {
    if (small.size() >= kSegmentsPerClass) return AsManyAsFit(small);
  }
  return {};
}

Merge MergeSegments(const ColumnCommit& commit, std::span<const SegmentInfo> sources) {
  const std::vector<size_t> positions = commit.table.AllPositions();
  Batch rows;
  std::vector<RowAddress> origins;
  for (const SegmentInfo& source : sources) {
    const std::vector<uint32_t> live =
        DeadRows::Read(commit.snapshot, commit.table.id, source).LiveRows(source.rows);
    const Batch live_rows = ReadSegment(commit.snapshot, commit.table, source, positions, live);
    for (const ColumnPtr& column : live_rows.columns) column->OwnText();
    rows.Append(live_rows);
    for (const uint32_t row : live) origins.push_back({source.id, row});
  }

  Merge merge{.keys = KeysOf(commit.table, positions, rows)};
  const std::vector<uint32_t> order = SortedRows(merge.keys);
  const std::vector<size_t> sizes = RowSizes(rows);
  std::vector<uint64_t> hashes(order.size());
  for (size_t row = 0; row < hashes.size(); ++row) hashes[row] = StableHash(merge.keys[row]);
  for (auto next = order.begin(); next != order.end();) {
    MergedSegment& segment = merge.segments.emplace_back();
    SegmentBuilder builder(Effort::kThorough);
    for (; next != order.end() && builder.HasRoom(); ++next) {
      builder.AddBytes(sizes[*next]);
      builder.AddHash(hashes[*next]);
      segment.origins.push_back(origins[*next]);
      segment.key_rows.push_back(*next);
    }
    builder.Cover(merge.keys[segment.key_rows.front()]);
    builder.Cover(merge.keys[segment.key_rows.back()]);
    segment.info = builder.Write(commit.batch, commit.table, commit.store.NextId(), rows, segment.key_rows);
  }
  return merge;
}

}  // namespace freshet
