#include "database/parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "base/names.h"
#include "types/decimal.h"
#include "types/json_limits.h"
#include "types/json_reader.h"
#include "types/key_encoding.h"
#include "types/text.h"

namespace freshet {
namespace {

class ParameterReader {
 public:
  ParameterReader(const ast::Declare& declaration, std::string_view text)
      : declaration_(declaration), text_(text) {}

  ColumnPtr Read() {
    ColumnPtr value = Column::Make(declaration_.type, 1);
    if (value->type().is_optional() && !IsText(value->kind()) && EqualsIgnoringCase(text_, "null")) {
      value->SetNull(0);
    } else if (IsPrimitive(value->kind())) {
      ReadPrimitive(text_, *value, 0);
    } else {
      CheckJsonValueCount(text_);
      outline_ = json_.Outline(text_);
      if (outline_.empty()) Fail("Its text is not valid JSON.");
      ReadJson(0, *value, 0);
    }
    return value;
  }

 private:
  [[noreturn]] void Fail(std::string detail) const {
    const bool primitive = IsPrimitive(declaration_.type.base().kind());
    throw Error{.code = SqlState::kInvalidTextRepresentation,
                .message = fmt::format("the value of parameter ${} is not a valid {}", declaration_.name.text,
                                       declaration_.type.ToString()),
                .detail = std::move(detail),
                .hint = primitive
                            ? "Write it as CAST reads it from a string."
                            : "Write a list or tuple as a JSON array, and a struct or dict as an object.",
                .span = declaration_.name.span};
  }

  [[noreturn]] void Mismatch(std::string_view text, const Column& column) const {
    Fail(fmt::format("{:.60?} cannot be read as {}.", text, column.type().ToString()));
  }

  void ReadPrimitive(std::string_view text, Column& column, size_t row) const {
    if (!ParseText(text, column, row)) Mismatch(text, column);
    const bool overflowed = column.kind() == Kind::kDecimal &&
                            !decimal::IsFinite(column.Values<Int128>()[row]) &&
                            text.find_first_of("0123456789") != std::string_view::npos;
    if (overflowed) Mismatch(text, column);
  }

  // The positions in the outline of an array's items or an object's members.
  std::vector<size_t> Children(size_t at) const {
    std::vector<size_t> children;
    for (size_t child = at + 1; child < outline_[at].next; child = outline_[child].next)
      children.push_back(child);
    return children;
  }

  std::string MemberName(size_t at) const {
    std::string scratch;
    return std::string(UnquoteJson(outline_[at].QuotedName(text_), scratch));
  }

  void ReadJson(size_t at, Column& column, size_t row) const {
    const std::string_view value = outline_[at].Value(text_);
    const Kind kind = column.kind();
    std::string scratch;
    if (value == "null" && column.type().is_nullable()) {
      column.SetNull(row);
    } else if (IsJson(kind) || (!IsText(kind) && IsPrimitive(kind) && !value.starts_with('"'))) {
      ReadPrimitive(value, column, row);
    } else if (IsPrimitive(kind) && value.starts_with('"')) {
      ReadPrimitive(UnquoteJson(value, scratch), column, row);
    } else if (kind == Kind::kList && value.starts_with('[')) {
      const std::vector<size_t> items = Children(at);
      const ItemRange range = column.AddItems(row, items.size());
      for (size_t i = 0; i < items.size(); ++i) ReadJson(items[i], *column.child(0), range.begin + i);
    } else if (kind == Kind::kTuple && value.starts_with('[') &&
               Children(at).size() == column.child_count()) {
      const std::vector<size_t> items = Children(at);
      for (size_t i = 0; i < items.size(); ++i) ReadJson(items[i], *column.child(i), row);
    } else if (kind == Kind::kStruct && value.starts_with('{')) {
      ReadStruct(at, column, row);
    } else if (kind == Kind::kDict && value.starts_with('{') && IsPrimitive(column.child(0)->kind())) {
      ReadDict(at, column, row);
    } else {
      Mismatch(value, column);
    }
  }

  void ReadStruct(size_t at, Column& column, size_t row) const {
    const Type& type = column.type().base();
    std::vector<bool> given(column.child_count());
    for (const size_t member : Children(at)) {
      const std::string name = MemberName(member);
      const auto field = type.FindField(name);
      if (!field) Fail(fmt::format("The struct has no member {:.60?}.", name));
      if (given[*field]) Fail(fmt::format("The member {:.60?} is given twice.", name));
      given[*field] = true;
      ReadJson(member, *column.child(*field), row);
    }
    for (size_t field = 0; field < given.size(); ++field) {
      if (given[field]) continue;
      if (!type.child(field).is_nullable())
        Fail(fmt::format("The member {:?} is missing.", type.fields()[field].name));
      column.child(field)->SetNull(row);
    }
  }

  void ReadDict(size_t at, Column& column, size_t row) const {
    const std::vector<size_t> members = Children(at);
    const ItemRange range = column.AddItems(row, members.size());
    std::unordered_set<std::string> keys;
    for (size_t i = 0; i < members.size(); ++i) {
      const std::string name = MemberName(members[i]);
      ReadPrimitive(name, *column.child(0), range.begin + i);
      std::string key;
      AppendKey(key, *column.child(0), range.begin + i);
      if (!keys.insert(std::move(key)).second) Fail(fmt::format("The key {:.60?} is given twice.", name));
      ReadJson(members[i], *column.child(1), range.begin + i);
    }
  }

  const ast::Declare& declaration_;
  std::string_view text_;
  JsonReader json_;
  std::span<const JsonExtent> outline_;
};

}  // namespace

ColumnPtr ParseParameter(const ast::Declare& declaration, std::string_view text) {
  return ParameterReader(declaration, text).Read();
}

}  // namespace freshet
