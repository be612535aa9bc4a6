#pragma once

// A topic's messages mostly differ only in some of their scalar values. A shape is what stays the same: the
// literal text around those gaps. Text that has the literals of a valid message, with a valid scalar in each
// gap, is itself valid and has the same members in the same places. So it needs no parser, only comparisons.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "json/shape_tree.h"
#include "types/column.h"

namespace freshet::json {

// Texts of one shape.
struct ShapeGroup {
  const Shape& shape;
  size_t first;  // Rows count from this one of all the texts.
  Rows rows;     // Ascending.
  std::span<const std::string_view> texts;
  const uint32_t* gap_ends;

  // Calls `visit(row, value)` with what lies there in each text.
  template <typename Visitor>
  void ForEachValue(Placement where, Visitor visit) const {
    const uint32_t* const begins = gap_ends + where.begin.gaps * texts.size();
    const uint32_t* const ends = gap_ends + where.end.gaps * texts.size();
    const std::string_view* const all = texts.data();
    for (const uint32_t row : rows) {
      const size_t begin = begins[row] + where.begin.offset;
      visit(row, std::string_view(all[row].data() + begin, ends[row] + where.end.offset - begin));
    }
  }
};

// The shapes seen so far. Memory and the time spent on learning are bounded whatever the messages. Not
// thread-safe.
class Shapes {
 public:
  using Visitor = std::function<void(const ShapeGroup&)>;

  // Hands over the texts of each known shape, and returns the others in order: they may be invalid, which is
  // for the parser to say. A processor without AVX2 knows no shapes.
  std::vector<uint32_t> Match(std::span<const std::string_view> texts, const Visitor& visit);

  // Otherwise Learn() would do nothing.
  bool WantsLesson() const { return credit_ >= kLessonCost && CanTakeSteps(); }
  // Offers a valid message that did not match, with what PathTree::Resolve found in it. A later Match() uses
  // the lesson, once misses have cost more than taking it in will.
  void Learn(std::string_view text, std::span<const JsonExtent> outline, std::span<const uint32_t> found);

 private:
  // Learning a shape costs several times as much as parsing the message. Matches pay for it quickly, and
  // misses slowly. A topic whose shapes never repeat earns only 1 for a miss.
  static constexpr int64_t kLessonCost = 1024;
  static constexpr int64_t kMatchReward = kLessonCost / 4;
  static constexpr int64_t kMissReward = kLessonCost / 64;
  static constexpr int64_t kMaxCredit = 256 * kLessonCost;

  // Returns how many matched.
  size_t MatchBlock(std::span<const std::string_view> texts, size_t first, const Visitor& visit,
                    std::vector<uint32_t>& missed);
  void MatchTile(std::span<uint32_t> rows, size_t block_size, std::vector<uint32_t>& missed);
  void PadTexts(std::span<const std::string_view> texts);

  ShapeTree tree_;
  ShapeProgram program_;
  bool program_is_stale_ = false;
  size_t missed_bytes_ = 0;  // Since the program was made.
  int64_t credit_ = kMaxCredit;
  size_t texts_to_skip_ = 0;  // While hardly anything matches, trying costs more than it saves.
  size_t last_pause_ = 0;

  std::vector<std::string_view> padded_;
  std::string copies_;
  std::vector<uint32_t> gap_ends_;
  std::vector<uint32_t> spare_rows_;
  std::vector<std::vector<uint32_t>> rows_by_shape_;
  std::vector<uint32_t> shapes_met_;
};

}  // namespace freshet::json
