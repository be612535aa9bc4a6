#include "json/shapes.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <utility>

#include "base/prefetch.h"
#include "base/short_text.h"

namespace freshet::json {
namespace {

constexpr size_t kMaxMessageBytes = UINT16_MAX;
constexpr size_t kMaxValues = 2048;
// Once this much has been learned, all is forgotten, so that shapes that no longer occur make room.
constexpr size_t kMaxLearnedBytes = size_t{2} << 20;
constexpr size_t kMaxGapEnds = size_t{1} << 18;

}  // namespace

// A text is copied if the steps could fault beyond its end. A very long one is left to the parser instead.
void Shapes::PadTexts(std::span<const std::string_view> texts) {
  padded_.assign_range(texts);
  std::vector<uint32_t> copied;
  size_t bytes = kStepOverrunBytes;
  for (uint32_t row = 0; row < texts.size(); ++row) {
    std::string_view& text = padded_[row];
    if (text.size() - 1 < INT32_MAX && MayReadAhead(&text.back(), kStepOverrunBytes + 1)) [[likely]]
      continue;
    if (text.size() > kMaxLearnedBytes) text = {};
    copied.push_back(row);
    bytes += text.size();
  }
  copies_.resize(bytes);
  char* next = copies_.data();
  for (const uint32_t row : copied) {
    padded_[row] = {next, padded_[row].copy(next, padded_[row].size())};
    next += padded_[row].size();
  }
}

void Shapes::MatchTile(std::span<uint32_t> rows, size_t block_size, std::vector<uint32_t>& missed) {
  struct Task {
    uint32_t branch;
    std::span<uint32_t> rows;
  };
  absl::InlinedVector<Task, 32> tasks = {{0, rows}};
  while (!tasks.empty()) {
    const Task task = tasks.back();
    tasks.pop_back();
    const ShapeProgram::Branch& branch = program_.branches[task.branch];
    uint32_t* const last_ends = gap_ends_.data() + branch.gaps_before * block_size;
    const size_t passed = TakeStep(branch.step, {padded_.data(), last_ends, last_ends + block_size},
                                   task.rows, spare_rows_.data());
    if (passed < task.rows.size()) {
      branch.alternative == 0 ? missed.append_range(task.rows.subspan(passed))
                              : tasks.push_back({branch.alternative, task.rows.subspan(passed)});
    }
    if (passed == 0) continue;
    if (branch.step.then != Step::Then::kEnd) {
      tasks.push_back({branch.next, task.rows.first(passed)});
      continue;
    }
    if (rows_by_shape_[branch.next].empty()) shapes_met_.push_back(branch.next);
    rows_by_shape_[branch.next].append_range(task.rows.first(passed));
  }
}

// Every step reads every text, so a few are matched at a time, which stay in the processor's first cache.
// With many shapes that would leave each step too few.
size_t Shapes::MatchBlock(std::span<const std::string_view> texts, size_t first, const Visitor& visit,
                          std::vector<uint32_t>& missed) {
  constexpr size_t kTileBytes = size_t{20} << 10;
  constexpr size_t kFewestTextsPerShape = 24;
  const size_t count = texts.size();
  PadTexts(texts);
  gap_ends_.resize(std::max(gap_ends_.size(), (program_.most_gaps + 1) * count));
  std::fill_n(gap_ends_.begin(), count, 0);
  spare_rows_.resize(count);
  rows_by_shape_.resize(program_.shapes.size());
  for (const uint32_t shape : std::exchange(shapes_met_, {})) {
    if (shape < rows_by_shape_.size()) rows_by_shape_[shape].clear();
  }

  std::vector<uint32_t> rows = AllRows(count);
  const size_t missed_before = missed.size();
  for (size_t begin = 0, end = 0; begin < count; begin = end) {
    const size_t fewest = kFewestTextsPerShape * std::max<size_t>(2, shapes_met_.size());
    for (size_t bytes = 0; end < count && (bytes < kTileBytes || end - begin < fewest); ++end) {
      Prefetch(padded_[end].substr(0, kTileBytes));
      bytes += padded_[end].size();
    }
    MatchTile(std::span(rows).subspan(begin, end - begin), count, missed);
  }
  for (uint32_t& row : std::span(missed).subspan(missed_before)) row += first;
  for (const uint32_t shape : shapes_met_)
    visit({program_.shapes[shape], first, rows_by_shape_[shape], texts, gap_ends_.data()});
  return count - (missed.size() - missed_before);
}

std::vector<uint32_t> Shapes::Match(std::span<const std::string_view> texts, const Visitor& visit) {
  constexpr size_t kMissedBytesPerLearnedByte = 8;
  constexpr size_t kPauseTexts = 16'384;
  if (program_is_stale_ && missed_bytes_ >= tree_.bytes() * kMissedBytesPerLearnedByte) {
    program_ = tree_.Compile();
    program_is_stale_ = false;
    missed_bytes_ = 0;
  }
  std::vector<uint32_t> missed;
  if (program_.branches.empty() || texts_to_skip_ > 0) {
    texts_to_skip_ -= std::min(texts_to_skip_, texts.size());
    missed = AllRows(texts.size());
  } else {
    const size_t block = kMaxGapEnds / (program_.most_gaps + 1);
    size_t matches = 0;
    for (size_t first = 0; first < texts.size(); first += block)
      matches +=
          MatchBlock(texts.subspan(first, std::min(block, texts.size() - first)), first, visit, missed);
    std::ranges::sort(missed);
    credit_ += static_cast<int64_t>(matches) * kMatchReward;
    if (matches >= texts.size() / 8) {
      last_pause_ = 0;
    } else if (tree_.bytes() > kMaxLearnedBytes / 8) {
      texts_to_skip_ = last_pause_ = std::clamp(2 * last_pause_, kPauseTexts, 16 * kPauseTexts);
    }
  }
  for (const uint32_t row : missed) missed_bytes_ += texts[row].size();
  credit_ = std::min(credit_ + std::ssize(missed) * (texts_to_skip_ > 0 ? 1 : kMissReward), kMaxCredit);
  return missed;
}

void Shapes::Learn(std::string_view text, std::span<const JsonExtent> outline,
                   std::span<const uint32_t> found) {
  if (!WantsLesson() || text.size() > kMaxMessageBytes || outline.size() > kMaxValues) return;
  if (tree_.bytes() > kMaxLearnedBytes) tree_ = {};
  const ShapeTree::Lesson lesson = tree_.Learn(text, outline, found);
  if (lesson == ShapeTree::Lesson::kKnown) return;
  credit_ -= kLessonCost;
  program_is_stale_ = true;
}

}  // namespace freshet::json
