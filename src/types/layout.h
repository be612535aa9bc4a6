#pragma once

// How the values of each kind lie in memory.

#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "types/type.h"

namespace freshet {

using Int128 = __int128;
using Uint128 = unsigned __int128;

// The items of one list or dict: rows [begin, begin + size) of the column's children.
struct ItemRange {
  uint32_t begin = 0;
  uint32_t size = 0;
};

enum class Layout {
  kFixed,   // One number per row; VisitFixed names its type.
  kBytes,   // A std::string_view per row: String, Utf8, Json, JsonDocument, JsonNode.
  kItems,   // An ItemRange per row. A list has one child, a dict two: keys and payloads.
  kFields,  // A child per field, row for row: tuples and structs. Null has no children.
};

// `kind` is never kOptional: optional levels do not change the layout.
constexpr Layout LayoutOf(Kind kind) {
  if (IsText(kind) || IsJson(kind) || kind == Kind::kJsonNode) return Layout::kBytes;
  if (kind == Kind::kList || kind == Kind::kDict) return Layout::kItems;
  if (kind == Kind::kTuple || kind == Kind::kStruct || kind == Kind::kNull) return Layout::kFields;
  return Layout::kFixed;
}

// Calls `visit.template operator()<T>()` with the C++ type of a fixed-layout kind.
// Bool is 0 or 1. A Decimal is its value times 10^scale. A Uuid is its 32 hex digits read as one number.
// Dates count days, datetimes seconds, timestamps and intervals microseconds.
template <typename Visitor>
decltype(auto) VisitFixed(Kind kind, Visitor&& visit) {
  switch (kind) {
    case Kind::kInt8:
      return visit.template operator()<int8_t>();
    case Kind::kInt16:
      return visit.template operator()<int16_t>();
    case Kind::kInt32:
    case Kind::kDate32:
      return visit.template operator()<int32_t>();
    case Kind::kInt64:
    case Kind::kInterval:
    case Kind::kDatetime64:
    case Kind::kTimestamp64:
    case Kind::kInterval64:
    case Kind::kTm:
      return visit.template operator()<int64_t>();
    case Kind::kBool:
    case Kind::kUint8:
    case Kind::kJsonOptions:
      return visit.template operator()<uint8_t>();
    case Kind::kUint16:
    case Kind::kDate:
      return visit.template operator()<uint16_t>();
    case Kind::kUint32:
    case Kind::kDatetime:
      return visit.template operator()<uint32_t>();
    case Kind::kUint64:
    case Kind::kTimestamp:
      return visit.template operator()<uint64_t>();
    case Kind::kFloat:
      return visit.template operator()<float>();
    case Kind::kDouble:
      return visit.template operator()<double>();
    case Kind::kDecimal:
      return visit.template operator()<Int128>();
    case Kind::kUuid:
      return visit.template operator()<Uint128>();
    default:
      FailCheck("the kind has a fixed layout", std::source_location::current());
  }
}

inline size_t WidthOf(Kind fixed) {
  return VisitFixed(fixed, []<typename T>() { return sizeof(T); });
}

}  // namespace freshet
