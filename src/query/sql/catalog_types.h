#pragma once

// The rows of pg_type: the types of types/postgres_text.h, their arrays, and those that only the catalog
// uses.

#include <span>
#include <string>
#include <string_view>

#include "types/postgres_text.h"

namespace freshet::sql {

// Lists that count from 0, and are shown with spaces between their items.
inline constexpr pg::Oid kInt2Vector{22};
inline constexpr pg::Oid kOidVector{30};
// A function's name.
inline constexpr pg::Oid kRegProc{24};
// Oids that are read from and shown as the names of their objects.
inline constexpr pg::Oid kRegClass{2205};
inline constexpr pg::Oid kRegType{2206};
inline constexpr pg::Oid kRegNamespace{4089};
inline constexpr pg::Oid kRegRole{4096};

constexpr bool IsVector(pg::Oid oid) { return oid == kInt2Vector || oid == kOidVector; }
constexpr bool IsNamedOid(pg::Oid oid) {
  return oid == kRegClass || oid == kRegType || oid == kRegNamespace || oid == kRegRole;
}

constexpr bool IsInt(pg::Oid oid) {
  return oid == pg::Oid::kInt2 || oid == pg::Oid::kInt4 || oid == pg::Oid::kInt8;
}
constexpr bool IsExact(pg::Oid oid) { return IsInt(oid) || oid == pg::Oid::kNumeric; }
constexpr bool IsFloat(pg::Oid oid) { return oid == pg::Oid::kFloat4 || oid == pg::Oid::kFloat8; }

// A numeric with many fraction digits whatever its value, as a quotient has. Its products are rounded too,
// since the digits of both factors would leave no room before the point. No client sees this modifier.
inline constexpr pg::WireType kRoundedNumeric{pg::Oid::kNumeric, -2};

// The type of a value that is computed from one of this type.
constexpr pg::WireType Computed(pg::WireType type) {
  return type == kRoundedNumeric ? type : pg::WireType{type.oid};
}

struct CatalogType {
  pg::Oid oid;
  std::string name;      // pg_type.typname.
  std::string sql_name;  // As format_type() gives it.
  int16_t size = -1;
  char category = 'U';
  pg::Oid item = pg::Oid::kUnspecified;
  pg::Oid array = pg::Oid::kUnspecified;
  std::string duck_name;  // Empty if DuckDB cannot hold it.
};

std::span<const CatalogType> CatalogTypes();
// Null if there is none. A name is in lower case, without a modifier, and may end in [].
const CatalogType* FindCatalogType(pg::Oid oid);
const CatalogType* FindCatalogType(std::string_view name);
// pg_type.typcategory, as 'N' for numbers, 'S' for strings and 'D' for dates and times; 'X' if unknown.
char CategoryOf(pg::Oid oid);
// Unspecified unless it is an array or a vector.
pg::Oid ItemType(pg::Oid oid);
// The type that PostgreSQL gives values of both together; unspecified if we cannot tell.
pg::WireType CommonType(pg::WireType left, pg::WireType right);

// The parts of a numeric's modifier.
constexpr int PrecisionOf(int32_t modifier) { return (modifier - 4) >> 16; }
constexpr int ScaleOf(int32_t modifier) { return (modifier - 4) & 0xFFFF; }
// As format_type().
std::string FormatType(pg::WireType type);

}  // namespace freshet::sql
