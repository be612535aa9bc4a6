#pragma once

// PostgreSQL's functions and operators in DuckDB's terms, and those of DuckDB's that a client may not call.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/postgres_text.h"

namespace freshet::sql {

// What is known of an argument.
struct Offered {
  pg::WireType type;
  bool is_untyped = false;
  std::optional<std::string> literal;
};

// What becomes of it.
struct Wanted {
  pg::Oid type = pg::Oid::kUnspecified;  // The type that it takes if it has none.
  bool is_shown = false;                 // As its text.
};

// How one call is written.
struct FunctionRule {
  // With $0 for the name, $1 to $9 for the arguments, $* for them all and $+ for all but the first. An
  // aggregate's call ends with `$)`, which brings its ORDER BY, FILTER and OVER, and opens with `$(` if it
  // may have DISTINCT. Empty for DuckDB's function of that name.
  std::string_view sql;
  std::vector<Wanted> arguments;
  pg::WireType result;
};

// Nothing if DuckDB's function of that name stands. Throws for one that would not do as PostgreSQL's does.
std::optional<FunctionRule> FindFunctionRule(std::string_view name, std::span<const Offered> arguments);
// For functions that tell of the instance, change it, plan SQL that has not been translated, or take any
// amount of memory.
bool IsWithheld(std::string_view name);

}  // namespace freshet::sql
