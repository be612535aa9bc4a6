#include "query/sql/json_functions.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/limits.h"
#include "query/sql/spelling.h"
#include "query/sql/values.h"

namespace freshet::sql {
namespace {

using nlohmann::json;

// A whole number is the same however it is written.
json ReadJson(std::string_view text) {
  // The tree can take thirty times the text's size.
  if (text.size() > limits::kRowBytes) {
    throw Error{.code = SqlState::kProgramLimitExceeded,
                .message = fmt::format(
                    "a JSON value of over {} MiB cannot be compared or searched, nor such an array made text",
                    limits::kRowBytes / limits::kMiB)};
  }
  constexpr double kExactLimit = 0x1p53;
  const auto on_event = [](int depth, json::parse_event_t, json& value) {
    if (std::cmp_greater(depth, limits::kJsonDepth)) {
      throw Error{.code = SqlState::kProgramLimitExceeded, .message = "a JSON value is nested too deeply"};
    }
    const double real = value.is_number_float() ? value.get<double>() : kExactLimit;
    if (std::abs(real) < kExactLimit && real == std::trunc(real)) value = static_cast<int64_t>(real);
    return true;
  };
  json value = json::parse(text, on_event, /*allow_exceptions=*/false);
  if (!value.is_discarded()) return value;
  throw Error{.code = SqlState::kInvalidTextRepresentation,
              .message = fmt::format("Malformed JSON: {:.100}", text)};
}

bool Contains(const json& whole, const json& part) {
  if (whole.is_object() && part.is_object()) {
    for (const auto& [key, value] : part.items()) {
      if (!whole.contains(key) || !Contains(whole[key], value)) return false;
    }
    return true;
  }
  if (!whole.is_array() || !part.is_array()) return whole == part;
  return std::ranges::all_of(part, [&](const json& wanted) {
    return std::ranges::any_of(whole, [&](const json& item) { return Contains(item, wanted); });
  });
}

std::string RequireOpening(std::string_view text, char opening, std::string_view kind) {
  if (absl::StripLeadingAsciiWhitespace(text).starts_with(opening)) return std::string(text);
  throw Error{.code = SqlState::kInvalidParameterValue,
              .message = fmt::format("a JSON {} is needed, but the value is {:.100}", kind, text)};
}

}  // namespace

bool JsonContains(std::string_view whole, std::string_view part) {
  const json outer = ReadJson(whole);
  const json inner = ReadJson(part);
  return Contains(outer, outer.is_array() && inner.is_primitive() ? json::array({inner}) : inner);
}

std::string JsonNames(std::string_view text) {
  const json value = ReadJson(text);
  std::vector<std::string> names;
  for (const auto& [key, item] : value.items()) {
    if (value.is_object() || item.is_string())
      names.push_back(value.is_object() ? key : item.get<std::string>());
  }
  return JsonList(names);
}

std::string ComparableJson(std::string_view text) { return ReadJson(text).dump(); }
std::string RequireJsonArray(std::string_view text) { return RequireOpening(text, '[', "array"); }
std::string RequireJsonObject(std::string_view text) { return RequireOpening(text, '{', "object"); }

std::string ArrayTextOfJson(std::string_view text) {
  const json items = ReadJson(text);
  const ColumnPtr list = Column::Make(Type::List(Type::Optional(Kind::kUtf8)), 1);
  const ColumnPtr texts = Column::Make(list->type().item(), items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    items[i].is_null() ? texts->SetNull(i) : texts->SetBytes(i, items[i].get_ref<const std::string&>());
  }
  list->SetChild(0, texts);
  list->Values<ItemRange>()[0] = {0, static_cast<uint32_t>(items.size())};
  return PostgresText(*list, 0, pg::ArrayOf(pg::Oid::kText));
}

}  // namespace freshet::sql
