#include "expr/modules/yson_values.h"

#include <fmt/format.h>

#include "base/limits.h"
#include "base/names.h"
#include "json/convert.h"
#include "types/json_limits.h"
#include "types/json_text.h"
#include "types/text.h"

namespace freshet::expr {
namespace {

using json::NodeKind;

constexpr std::string_view kLenientHint =
    "Pass Yson::Options(false AS Strict) to get NULL, or Yson::Options(true AS AutoConvert) to convert "
    "anyway.";

class NodeWriter {
 public:
  NodeWriter(KernelCall& call, JsonOptions options)
      : call_(call),
        options_(options),
        conversion_(options.auto_convert ? json::Conversion::kAuto : json::Conversion::kExact) {}

  bool Store(json::Node node, const Type& type, Column& column, size_t row) {
    if (!type.is_optional()) return StoreValue(node, type, column, row);
    if (json::KindOf(node) == NodeKind::kNull || !StoreValue(node, type.base(), column, row))
      column.SetNull(row);
    return true;
  }

 private:
  bool StoreValue(json::Node node, const Type& type, Column& column, size_t row) {
    const Kind kind = type.kind();
    if (kind == Kind::kNull) return true;
    if (column.layout() == Layout::kBytes || column.layout() == Layout::kFixed) {
      return StoreScalar(node, column, row) || Mismatch(kind, node);
    }
    const bool wants_array = kind == Kind::kList || kind == Kind::kTuple;
    if (json::KindOf(node) != (wants_array ? NodeKind::kArray : NodeKind::kObject)) {
      if (!options_.auto_convert) return Mismatch(kind, node);
      node = wants_array ? "[]" : "{}";
    }
    if (kind == Kind::kList) return StoreList(node, type, column, row);
    if (kind == Kind::kDict) return StoreDict(node, type, column, row);
    return StoreFields(node, type, column, row);
  }

  bool Mismatch(Kind wanted, json::Node node) const {
    if (options_.strict) ThrowMismatch(wanted, node);
    return false;
  }

  bool StoreScalar(json::Node node, Column& column, size_t row) {
    const Kind kind = column.kind();
    if (kind == Kind::kJsonNode) {
      column.Values<std::string_view>()[row] = node;
    } else if (IsJson(kind)) {
      scratch_.clear();
      AppendCanonicalJson(scratch_, node, kind == Kind::kJson ? JsonNumbers::kExact : JsonNumbers::kDoubles);
      call_.SetText(column, row, scratch_);
    } else if (IsText(kind)) {
      const std::optional<std::string_view> text = json::ToString(node, conversion_, scratch_);
      if (!text) return false;
      column.Values<std::string_view>()[row] = *text;
      if (text->data() == scratch_.data()) call_.SetText(column, row, *text);
    } else {
      return StoreFixed(node, column, row);
    }
    return true;
  }

  bool StoreFixed(json::Node node, Column& column, size_t row) const {
    const auto store = [&](auto value) {
      if (value)
        VisitFixed(column.kind(), [&]<typename T>() { column.Values<T>()[row] = static_cast<T>(*value); });
      return value.has_value();
    };
    if (column.kind() == Kind::kBool) return store(json::ToBool(node, conversion_));
    if (IsReal(column.kind())) return store(json::ToDouble(node, conversion_));
    return store(json::ToInteger(node, column.kind(), conversion_));
  }

  // Items are added one by one, since some may be dropped.
  void StoreItem(json::Node node, const Type& type, Column& items, ItemRange& range) {
    call_.Charge(items.slot_bytes() + sizeof(json::Node) * items.child_count());
    items.Resize(range.begin + range.size + 1);
    if (Store(node, type, items, range.begin + range.size)) {
      ++range.size;
    } else {
      items.Resize(range.begin + range.size);
    }
  }

  bool StoreList(json::Node array, const Type& type, Column& column, size_t row) {
    ItemRange range = call_.AddItems(column, row, 0);
    for (json::Cursor cursor(array); cursor.Next();)
      StoreItem(cursor.value(), type.item(), *column.child(0), range);
    column.Values<ItemRange>()[row] = range;
    return true;
  }

  bool StoreDict(json::Node object, const Type& type, Column& column, size_t row) {
    Column& keys = *column.child(0);
    if (keys.kind() == Kind::kNull) return true;
    // An earlier row that failed may have left one payload too many.
    column.child(1)->Resize(keys.size());
    ItemRange range = call_.AddItems(column, row, 0);
    for (const json::Member& member : json::Members(object)) {
      const size_t item = range.begin + range.size;
      StoreItem(member.value, type.child(1), *column.child(1), range);
      keys.Resize(range.begin + range.size);
      if (item < keys.size()) call_.SetText(keys, item, member.name);
    }
    column.Values<ItemRange>()[row] = range;
    return true;
  }

  bool StoreFields(json::Node node, const Type& type, Column& column, size_t row) {
    std::vector<json::Node> parts(type.fields().size());
    size_t position = 0;
    for (json::Cursor cursor(node); cursor.Next(); ++position) {
      const size_t index =
          type.kind() == Kind::kTuple ? position : type.FindField(cursor.name()).value_or(parts.size());
      if (index < parts.size() && parts[index].empty()) parts[index] = cursor.value();
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      const Field& field = type.fields()[i];
      if (parts[i].empty() && !field.type.is_optional() && !options_.auto_convert) {
        if (options_.strict) ThrowMissing(node, field.name.empty() ? std::to_string(i) : field.name);
        return false;
      }
      if (!Store(parts[i].empty() ? "null" : parts[i], field.type, *column.child(i), row)) return false;
    }
    return true;
  }

  [[noreturn]] static void ThrowMissing(json::Node node, std::string_view name) {
    throw Error{.code = SqlState::kDataException,
                .message = fmt::format("\"{}\" is missing from {}", name, json::Describe(node)),
                .hint = "Make its type optional to get NULL."};
  }

  KernelCall& call_;
  JsonOptions options_;
  json::Conversion conversion_;
  std::string scratch_;
};

void AppendString(std::string& out, std::string_view text) {
  if (!IsValidUtf8(text)) {
    throw Error{.code = SqlState::kDataException,
                .message = "a String that is not UTF-8 cannot be put into JSON",
                .hint = "Encode it first, as with String::Base64Encode."};
  }
  AppendJsonString(out, text);
}

void AppendContainer(std::string& out, const Column& column, size_t row) {
  const Kind kind = column.kind();
  const bool is_object = kind == Kind::kDict || kind == Kind::kStruct;
  const bool has_items = column.layout() == Layout::kItems;
  const ItemRange items = has_items ? column.Values<ItemRange>()[row] : ItemRange{};
  out += is_object ? '{' : '[';
  for (size_t i = 0; i < (has_items ? items.size : column.child_count()); ++i) {
    if (i > 0) out += ',';
    if (is_object) {
      AppendString(
          out, has_items ? column.child(0)->Bytes(items.begin + i) : column.type().base().fields()[i].name);
      out += ':';
    }
    AppendNode(out, *column.child(has_items ? column.child_count() - 1 : i),
               has_items ? items.begin + i : row);
    if (out.size() > limits::kEvaluationBytes) {
      throw Error{.code = SqlState::kProgramLimitExceeded,
                  .message = fmt::format("the JSON is over {} MiB", limits::kEvaluationBytes / limits::kMiB)};
    }
  }
  out += is_object ? '}' : ']';
}

}  // namespace

const Type* FindNonJsonType(const Type& type) {
  const Kind kind = type.kind();
  if (kind == Kind::kDict && !IsText(type.child(0).kind()) && type.child(0).kind() != Kind::kNull)
    return &type;
  for (const Field& field : type.fields()) {
    if (const Type* part = FindNonJsonType(field.type)) return part;
  }
  const bool fits = kind >= Kind::kOptional || kind == Kind::kNull || kind == Kind::kBool || IsNumber(kind) ||
                    LayoutOf(kind) == Layout::kBytes;
  return fits ? nullptr : &type;
}

void ThrowMismatch(Kind wanted, json::Node node) {
  std::string name = LowerCase(KindName(wanted));
  if (IsText(wanted)) name = "string";
  if (IsInteger(wanted)) name = "integer";
  if (IsReal(wanted)) name = "floating point";
  if (wanted == Kind::kBool) name = "boolean";
  const bool out_of_range = IsInteger(wanted) && json::KindOf(node) == NodeKind::kNumber;
  throw Error{.code = SqlState::kDataException,
              .message = fmt::format("Cannot parse {} value from {}", name, json::Describe(node)),
              .detail = out_of_range
                            ? fmt::format("It has a fraction or exponent, or is out of the range of {}.",
                                          KindName(wanted))
                            : "",
              .hint = std::string(kLenientHint)};
}

bool StoreNode(KernelCall& call, json::Node node, JsonOptions options, const Type& type, Column& column,
               size_t row) {
  return NodeWriter(call, options).Store(node, type, column, row);
}

void AppendNode(std::string& out, const Column& column, size_t row) {
  if (!column.HasValue(row)) {
    out += "null";
  } else if (IsText(column.kind())) {
    AppendString(out, column.Bytes(row));
  } else if (column.layout() == Layout::kItems || column.layout() == Layout::kFields) {
    AppendContainer(out, column, row);
  } else {
    const size_t begin = out.size();
    AppendJsonValue(out, column, row);
    // A whole Double must not turn into an integer.
    if (IsReal(column.kind()) && out.find_first_of(".e\"", begin) == std::string::npos) out += ".0";
  }
}

void CheckJsonLimits(std::string_view text) {
  if (text.size() <= 2 * limits::kJsonDepth || IsValidJson(text)) return;
  CheckJsonValueCount(text);
  throw Error{.code = SqlState::kProgramLimitExceeded,
              .message = fmt::format("the JSON is nested over {} levels deep", limits::kJsonDepth)};
}

}  // namespace freshet::expr
