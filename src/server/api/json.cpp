#include "server/api/json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/confidential.h"
#include "base/limits.h"
#include "json/node.h"
#include "types/json_limits.h"
#include "types/json_text.h"
#include "types/text.h"

namespace freshet::api {
namespace {

constexpr size_t kObjectMembers = 100'000;

std::string PositionJson(const Span& span, ErrorForm form) {
  const std::string_view all = span.source->text;
  const size_t line_begin = all.substr(0, span.begin).rfind('\n') + 1;
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  std::string json = fmt::format(
      R"({{"line":{},"column":{},"begin":{},"end":{},"excerpt":{})",
      std::ranges::count(all.substr(0, line_begin), '\n') + 1,
      std::ranges::count_if(all.substr(line_begin, span.begin - line_begin), starts_character) + 1,
      span.begin, span.end, Quoted(span.Excerpt()));
  if (!span.source->name.empty()) json += R"(,"source":)" + Quoted(span.source->name);
  if (form == ErrorForm::kRestorable) {
    const std::string masked = MaskedText(*span.source);
    json += fmt::format(R"(,"line_begin":{},"line_text":{})", line_begin,
                        Quoted(masked.substr(line_begin, all.find('\n', span.begin) - line_begin)));
  }
  return json + '}';
}

// The states are in the order of their codes, so that the last is XX001.
SqlState FindSqlState(std::string_view code) {
  for (int state = 0; state <= std::to_underlying(SqlState::kDataCorrupted); ++state) {
    if (SqlStateCode(static_cast<SqlState>(state)) == code) return static_cast<SqlState>(state);
  }
  return SqlState::kInternalError;
}

// Empty lines stand in for those before the one that was sent.
Span SpanFromJson(const JsonObject& position) {
  if (!position.Has("line_text")) return {};
  const auto number = [&](std::string_view name) {
    return position.Number(name, limits::kScriptBytes).value_or(0);
  };
  const size_t lines_before = std::max<size_t>(number("line"), 1) - 1;
  SourceText source{.name = position.TextOr("source", ""),
                    .text = std::string(lines_before, '\n') + position.Text("line_text")};
  const auto moved = [&](size_t offset) {
    return static_cast<uint32_t>(
        std::min(lines_before + offset - std::min(offset, number("line_begin")), source.text.size()));
  };
  const uint32_t begin = moved(number("begin"));
  const uint32_t end = std::max(begin, moved(number("end")));
  return {.source = std::make_shared<SourceText>(std::move(source)), .begin = begin, .end = end};
}

}  // namespace

std::string Quoted(std::string_view text) {
  std::string json;
  if (IsValidUtf8(text)) {
    AppendJsonString(json, text);
    return json;
  }
  std::string ascii;
  for (const unsigned char c : text) ascii += c < 0x80 ? fmt::format("{:c}", c) : fmt::format("\\x{:02X}", c);
  AppendJsonString(json, ascii);
  return json;
}

JsonLines::JsonLines(std::span<const Field> fields) {
  for (const Field& field : fields)
    labels_.push_back((labels_.empty() ? "" : ",") + Quoted(field.name) + ':');
}

void JsonLines::Append(std::string& out, const Batch& rows, size_t row) const {
  out += '{';
  for (size_t column = 0; column < labels_.size(); ++column) {
    out += labels_[column];
    AppendJsonValue(out, *rows.columns[column], row);
  }
  out += "}\n";
}

std::string ColumnsJson(std::span<const Field> fields) {
  std::vector<std::string> columns;
  for (const Field& field : fields) {
    columns.push_back(
        fmt::format(R"({{"name":{},"type":{}}})", Quoted(field.name), Quoted(field.type.ToString())));
  }
  return fmt::format("[{}]", fmt::join(columns, ","));
}

void AppendJsonArray(std::string& out, std::span<const ColumnPtr> columns, size_t row) {
  out += '[';
  for (const ColumnPtr& column : columns) {
    if (&column != columns.data()) out += ',';
    AppendJsonValue(out, *column, row);
  }
  out += ']';
}

JsonObject::JsonObject(std::string_view text, std::string what) : what_(std::move(what)) {
  const std::optional<json::Node> object = json::Parse(text);
  if (!object) CheckJsonValueCount(text);
  if (!object || json::KindOf(*object) != json::NodeKind::kObject)
    throw Error{.code = SqlState::kInvalidParameterValue, .message = what_ + " is not a JSON object"};
  for (json::Cursor member(*object); member.Next();) {
    if (members_.size() == kObjectMembers) {
      throw Error{.code = SqlState::kProgramLimitExceeded,
                  .message = fmt::format("{} has more than {} members", what_, kObjectMembers)};
    }
    if (!members_.emplace(member.name(), member.value()).second) Refuse(member.name(), "given only once");
  }
}

void JsonObject::RefuseOthersThan(std::initializer_list<std::string_view> names) const {
  for (const auto& member : members_) {
    if (std::ranges::contains(names, member.first)) continue;
    throw Error{.code = SqlState::kInvalidParameterValue,
                .message = fmt::format("{} has an unknown member {:?}", what_, member.first),
                .hint = fmt::format("Its members are {}.", fmt::join(std::span(names), ", "))};
  }
}

std::string JsonObject::Text(std::string_view name) const {
  const std::string* const member = Find(name);
  if (member == nullptr || !member->starts_with('"')) Refuse(name, "a string");
  std::string scratch;
  return std::string(UnquoteJson(*member, scratch));
}

std::string JsonObject::TextOr(std::string_view name, std::string_view otherwise) const {
  return Has(name) ? Text(name) : std::string(otherwise);
}

std::optional<uint64_t> JsonObject::Number(std::string_view name, uint64_t most) const {
  const std::string* const member = Find(name);
  if (member == nullptr) return std::nullopt;
  const std::optional<Int128> number = ParseInteger(*member);
  if (!number || *number < 0 || *number > most)
    Refuse(name, fmt::format("a whole number from 0 to {}", most));
  return static_cast<uint64_t>(*number);
}

bool JsonObject::IsTrue(std::string_view name) const {
  const std::string* const member = Find(name);
  return member != nullptr && *member == "true";
}

JsonObject JsonObject::Object(std::string_view name) const {
  const std::string* const member = Find(name);
  return {member != nullptr ? std::string_view(*member) : "{}", fmt::format("{:?} in {}", name, what_)};
}

std::vector<std::string> JsonObject::Items(std::string_view name) const {
  const std::string* const member = Find(name);
  if (member == nullptr) return {};
  if (!member->starts_with('[')) Refuse(name, "an array");
  std::vector<std::string> items;
  for (json::Cursor item(*member); item.Next();) items.emplace_back(item.value());
  return items;
}

const std::string* JsonObject::Find(std::string_view name) const {
  const auto member = members_.find(name);
  return member != members_.end() && member->second != "null" ? &member->second : nullptr;
}

void JsonObject::Refuse(std::string_view name, std::string_view expected) const {
  throw Error{.code = SqlState::kInvalidParameterValue,
              .message = fmt::format("{:?} in {} must be {}", name, what_, expected)};
}

std::string ErrorJson(const Error& error, ErrorForm form) {
  std::string json =
      fmt::format(R"({{"code":"{}","message":{})", SqlStateCode(error.code), Quoted(error.message));
  if (!error.detail.empty()) json += R"(,"detail":)" + Quoted(error.detail);
  if (!error.hint.empty()) json += R"(,"hint":)" + Quoted(error.hint);
  if (error.span.source) json += R"(,"position":)" + PositionJson(error.span, form);
  return json + fmt::format(R"(,"retryable":{}}})", error.retry == Retry::kMayHelp);
}

Error ErrorFromJson(const JsonObject& json) {
  return {.code = FindSqlState(json.Text("code")),
          .message = json.Text("message"),
          .detail = json.TextOr("detail", ""),
          .hint = json.TextOr("hint", ""),
          .span = SpanFromJson(json.Object("position")),
          .retry = json.IsTrue("retryable") ? Retry::kMayHelp : Retry::kNever};
}

}  // namespace freshet::api
