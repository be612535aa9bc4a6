#include "json/message_codec.h"

#include <algorithm>
#include <vector>

#include "base/short_text.h"
#include "json/shapes.h"
#include "types/block_codec.h"
#include "types/column_codec.h"

namespace freshet::json {
namespace {

constexpr size_t kFewestMessagesInGroup = 8;
constexpr size_t kLessonsPerCall = 16;

using Texts = std::vector<std::string_view>;

// What fills one gap, by row.
class GapValues {
 public:
  GapValues(const ShapeGroup& group, uint32_t gap)
      : texts_(group.texts.data()),
        last_ends_(group.gap_ends + gap * group.texts.size()),
        ends_(last_ends_ + group.texts.size()),
        literal_bytes_(group.shape.literals[gap].size()) {}

  std::string_view operator[](uint32_t row) const {
    const size_t begin = last_ends_[row] + literal_bytes_;
    return {texts_[row].data() + begin, ends_[row] - begin};
  }

 private:
  const std::string_view* texts_;
  const uint32_t* last_ends_;
  const uint32_t* ends_;
  size_t literal_bytes_;
};

// Judged by a sample, since comparing costs time and mixed fillings cost more.
bool OftenAgree(Rows rows, GapValues values, GapValues others) {
  constexpr size_t kSample = 16;
  const Rows sample = rows.first(std::min(kSample, rows.size()));
  const size_t agreeing =
      std::ranges::count_if(sample, [&](uint32_t row) { return values[row] == others[row]; });
  return agreeing * 2 >= sample.size();
}

// Writes each row's filling, and the values that are the gap's own. Returns the end of those.
template <typename IsRepeat>
std::string_view* SortOutFillings(Rows rows, GapValues values, IsRepeat is_repeat, uint8_t* filling,
                                  std::string_view* own) {
  for (const uint32_t row : rows) {
    const std::string_view value = values[row];
    const uint8_t unrepeated = value[0] == 'n' ? kJsonNull : kOwnText;
    const uint8_t kind = is_repeat(row, value) ? uint8_t{kAsNamesake} : unrepeated;
    *filling++ = kind;
    *own = value;
    own += kind == kOwnText ? 1 : 0;
  }
  return own;
}

void AppendGroup(std::string& out, const ShapeGroup& group) {
  const Shape& shape = group.shape;
  AppendVarint(out, shape.namesakes.size());
  std::string part;
  Texts own(shape.literals.begin(), shape.literals.end());
  AppendTexts(part, own, Effort::kThorough);
  AppendSized(out, part);
  own.resize(group.rows.size());
  std::vector<uint8_t> fillings(group.rows.size());
  for (uint32_t gap = 0; gap < shape.namesakes.size(); ++gap) {
    const uint32_t namesake = shape.namesakes[gap];
    const GapValues values(group, gap);
    const GapValues earlier(group, std::min(namesake, gap));
    const bool compares = namesake != Shape::kNoNamesake && OftenAgree(group.rows, values, earlier);
    const auto sort_out = [&](auto is_repeat) {
      return SortOutFillings(group.rows, values, is_repeat, fillings.data(), own.data());
    };
    const std::string_view* const end =
        compares ? sort_out([earlier](uint32_t row, auto value) { return SameText(value, earlier[row]); })
                 : sort_out([](uint32_t, auto) { return false; });
    part.clear();
    AppendVarint(part, compares ? namesake + 1 : 0);
    AppendNumbers<uint8_t>(part, fillings);
    AppendTexts(part, {own.data(), static_cast<size_t>(end - own.data())}, Effort::kQuick);
    AppendSized(out, part);
  }
}

void TakeLessons(Shapes& shapes, const Texts& texts, Rows missed) {
  if (missed.empty()) return;
  JsonReader reader;
  for (size_t i = 0; i < missed.size() && shapes.WantsLesson(); i += missed.size() / kLessonsPerCall + 1) {
    const std::string_view text = texts[missed[i]];
    if (text.size() > UINT16_MAX) continue;
    if (const auto outline = reader.Outline(text); !outline.empty()) shapes.Learn(text, outline, {});
  }
}

}  // namespace

void EncodeMessages(std::string& out, const Column& bodies, Rows rows) {
  // A thread mostly writes one topic, and what it has learned only affects the size of the result.
  thread_local Shapes shapes;
  std::string groups;
  size_t group_count = 0;
  std::vector<uint8_t> group_of(rows.size());
  if (rows.size() >= kFewestMessagesInGroup) {
    Texts texts(rows.size());
    const std::string_view* const values = bodies.Values<std::string_view>().data();
    for (size_t i = 0; i < rows.size(); ++i) texts[i] = bodies.HasValue(rows[i]) ? values[rows[i]] : "";
    TakeLessons(shapes, texts, shapes.Match(texts, [&](const ShapeGroup& group) {
      if (group.rows.size() < kFewestMessagesInGroup || group_count == kMaxGroups) return;
      const auto number = static_cast<uint8_t>(++group_count);
      for (uint8_t* const numbers = group_of.data() + group.first; const uint32_t row : group.rows)
        numbers[row] = number;
      AppendGroup(groups, group);
    }));
  }
  AppendVarint(out, group_count);
  if (group_count == 0) return EncodeColumn(out, bodies, rows);
  AppendNumbers<uint8_t>(out, group_of);
  out.append(groups);
  std::vector<uint32_t> others;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (group_of[i] == 0) others.push_back(rows[i]);
  }
  EncodeColumn(out, bodies, others);
}

}  // namespace freshet::json
