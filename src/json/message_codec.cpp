#include "json/message_codec.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "base/short_text.h"
#include "json/shapes.h"
#include "types/block_codec.h"
#include "types/column_codec.h"

namespace freshet::json {
namespace {

constexpr size_t kFewestMessagesInGroup = 8;
constexpr size_t kLessonsPerCall = 16;
constexpr size_t kNullBytes = 4;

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

// False at the first value that may be a null, which it tells without reading the text.
bool ListUnlessNull(Rows rows, GapValues values, std::string_view* listed) {
  for (const uint32_t row : rows) {
    *listed = values[row];
    if (listed++->size() == kNullBytes) return false;
  }
  return true;
}

// Writes each row's filling, and the values that are the gap's own. Returns the end of those. Nulls and
// repeats come at random, so nothing branches on them.
template <typename IsRepeat>
std::string_view* SortOutFillings(Rows rows, GapValues values, IsRepeat is_repeat, uint8_t* filling,
                                  std::string_view* own) {
  static_assert(kOwnText == 0 && kJsonNull == 1 && kAsNamesake == 2);
  for (const uint32_t row : rows) {
    const std::string_view value = values[row];
    const unsigned repeats = is_repeat(row, value);
    const unsigned kind = 2 * repeats + (unsigned{value[0] == 'n'} & ~repeats);
    *filling++ = static_cast<uint8_t>(kind);
    *own = value;
    own += kind == kOwnText;
  }
  return own;
}

// `own` and `fillings` have room for every row.
std::string EncodeGap(const ShapeGroup& group, uint32_t gap, std::string_view* own,
                      std::span<uint8_t> fillings) {
  const uint32_t namesake = group.shape.namesakes[gap];
  const GapValues values(group, gap);
  const GapValues earlier(group, std::min(namesake, gap));
  const bool compares = namesake != Shape::kNoNamesake && OftenAgree(group.rows, values, earlier);
  const auto sort_out = [&](auto is_repeat) {
    return SortOutFillings(group.rows, values, is_repeat, fillings.data(), own);
  };
  std::string_view* end = own + group.rows.size();
  if (compares) {
    end = sort_out([earlier](uint32_t row, auto value) { return SameText(value, earlier[row]); });
  } else if (ListUnlessNull(group.rows, values, own)) {
    std::ranges::fill(fillings, kOwnText);
  } else {
    end = sort_out([](uint32_t, auto) { return false; });
  }
  std::string stored;
  AppendVarint(stored, compares ? namesake + 1 : 0);
  AppendNumbers<uint8_t>(stored, fillings);
  AppendTexts(stored, {own, end}, Effort::kQuick);
  return stored;
}

// Its literals, and then each gap.
using GroupParts = std::vector<std::string>;

GroupParts EncodeGroup(const ShapeGroup& group) {
  GroupParts parts(group.shape.literals.size());
  Texts own(group.shape.literals.begin(), group.shape.literals.end());
  AppendTexts(parts[0], own, Effort::kThorough);
  own.resize(group.rows.size());
  std::vector<uint8_t> fillings(group.rows.size());
  for (uint32_t gap = 0; gap + 1 < parts.size(); ++gap)
    parts[gap + 1] = EncodeGap(group, gap, own.data(), fillings);
  return parts;
}

void AppendGroups(std::string& out, const std::vector<GroupParts>& groups) {
  constexpr size_t kSpareBytesPerPart = 32;  // For its length, and for the little that usually follows.
  size_t bytes = out.size();
  for (const std::string& part : std::views::join(groups)) bytes += part.size() + kSpareBytesPerPart;
  out.reserve(bytes);
  for (const GroupParts& parts : groups) {
    AppendVarint(out, parts.size() - 1);
    for (const std::string& part : parts) AppendSized(out, part);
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
  std::vector<GroupParts> groups;
  size_t grouped = 0;
  std::vector<uint8_t> group_of(rows.size());
  if (rows.size() >= kFewestMessagesInGroup) {
    Texts texts(rows.size());
    const std::string_view* const values = bodies.Values<std::string_view>().data();
    for (size_t i = 0; i < rows.size(); ++i) texts[i] = bodies.HasValue(rows[i]) ? values[rows[i]] : "";
    TakeLessons(shapes, texts, shapes.Match(texts, [&](const ShapeGroup& group) {
      if (group.rows.size() < kFewestMessagesInGroup || groups.size() == kMaxGroups) return;
      groups.push_back(EncodeGroup(group));
      grouped += group.rows.size();
      const auto number = static_cast<uint8_t>(groups.size());
      for (uint8_t* const numbers = group_of.data() + group.first; const uint32_t row : group.rows)
        numbers[row] = number;
    }));
  }
  AppendVarint(out, groups.size());
  if (groups.empty()) return EncodeColumn(out, bodies, rows);
  AppendNumbers<uint8_t>(out, group_of);
  AppendGroups(out, groups);
  std::vector<uint32_t> others;
  for (size_t i = 0; grouped + others.size() < rows.size(); ++i) {
    if (group_of[i] == 0) others.push_back(rows[i]);
  }
  EncodeColumn(out, bodies, others);
}

}  // namespace freshet::json
