#include "query/sql/function_rules.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/names.h"
#include "query/sql/catalog_types.h"
#include "query/sql/function_texts.h"

namespace freshet::sql {
namespace {

// Of DuckDB 1.5's scalar functions and macros.
constexpr auto kWithheldPrefixes = std::to_array<std::string_view>({"freshet_",
                                                                    "__internal",
                                                                    "pg_",
                                                                    "has_",
                                                                    "inet_",
                                                                    "json_serialize_",
                                                                    "json_deserialize_",
                                                                    "current_query",
                                                                    "current_connection_id",
                                                                    "current_transaction_id",
                                                                    "txid_current",
                                                                    "currval",
                                                                    "nextval",
                                                                    "getvariable",
                                                                    "get_block_size",
                                                                    "in_search_path",
                                                                    "setseed",
                                                                    "write_log",
                                                                    "parse_duckdb_log_message",
                                                                    "format_pg_type",
                                                                    "map_to_pg_oid",
                                                                    "make_type",
                                                                    "finalize",
                                                                    "combine"});

// One call of these can take any amount of memory. Some have a rule, which guards it.
constexpr auto kUnboundedFunctions = std::to_array<std::string_view>(
    {"array_resize", "bitstring", "bitstring_agg", "damerau_levenshtein", "format", "list_resize", "lpad",
     "printf", "range", "regexp_replace", "repeat", "replace", "rpad"});

const std::multimap<std::string_view, const FunctionText*>& TextsByName() {
  static const auto texts = [] {
    std::multimap<std::string_view, const FunctionText*> all;
    for (const FunctionText& text : FunctionTexts()) {
      for (const std::string_view name : absl::StrSplit(text.names, ' ')) all.emplace(name, &text);
    }
    return all;
  }();
  return texts;
}

pg::Oid TypeCalled(std::string_view name) {
  const CatalogType* type = FindCatalogType(name);
  Check(type != nullptr, "a function's rule names a known type");
  return type->oid;
}

bool IsOfClass(const Offered& argument, std::string_view name) {
  const pg::Oid oid = argument.type.oid;
  if (name == "text") return argument.is_untyped || CategoryOf(oid) == 'S';
  if (name == "int") return IsInt(oid);
  if (name == "exact") return IsExact(oid);
  if (name == "float") return IsFloat(oid);
  if (name == "json") return oid == pg::Oid::kJson || oid == pg::Oid::kJsonb;
  if (name == "array") return CategoryOf(oid) == 'A';
  if (name == "vector") return IsVector(oid);
  if (name == "scalar") return CategoryOf(oid) != 'A' && CategoryOf(oid) != 'X';
  return oid == TypeCalled(name);
}

// Nothing if the argument does not fit the word.
std::optional<Wanted> Fit(const Offered& argument, std::string_view word) {
  if (word == "any") return Wanted();
  if (word == "shown") return Wanted{pg::Oid::kText, true};
  if (!word.starts_with('=') && !word.starts_with('\'')) return Wanted{TypeCalled(word)};
  const bool fits = word.starts_with('=')
                        ? IsOfClass(argument, word.substr(1))
                        : EqualsIgnoringCase(argument.literal.value_or(""), word.substr(1, word.size() - 2));
  return fits ? std::optional(Wanted{pg::Oid::kText}) : std::nullopt;
}

std::optional<std::vector<Wanted>> FitAll(std::span<const Offered> arguments, std::string_view pattern) {
  std::vector<std::string_view> words = absl::StrSplit(pattern, ' ', absl::SkipEmpty());
  if (pattern.ends_with("...")) {
    const std::string_view repeated = words[words.size() - 2];
    words.resize(words.size() - 2);
    words.resize(std::max(words.size(), arguments.size()), repeated);
  }
  if (words.size() != arguments.size()) return std::nullopt;
  std::vector<Wanted> all;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::optional<Wanted> wanted = Fit(arguments[i], words[i]);
    if (!wanted) return std::nullopt;
    all.push_back(*wanted);
  }
  return all;
}

pg::WireType ResultOf(std::string_view word, std::span<const Offered> arguments,
                      std::span<const Wanted> wanted) {
  if (word.empty()) return {};
  if (word == "rounded") return kRoundedNumeric;
  if (!word.starts_with('$')) return {TypeCalled(word)};
  const auto index = static_cast<size_t>(word[1] - '1');
  const pg::WireType type =
      arguments[index].is_untyped ? pg::WireType{wanted[index].type} : arguments[index].type;
  if (word.ends_with("[]")) return {pg::ArrayOf(type.oid)};
  if (word.ends_with("[1]")) return {ItemType(type.oid)};
  return Computed(type);
}

}  // namespace

std::optional<FunctionRule> FindFunctionRule(std::string_view name, std::span<const Offered> arguments) {
  for (auto [at, end] = TextsByName().equal_range(name); at != end; ++at) {
    const FunctionText& text = *at->second;
    std::optional<std::vector<Wanted>> wanted = FitAll(arguments, text.arguments);
    if (!wanted) continue;
    if (text.sql == kUnsupported) {
      throw Error{.code = SqlState::kFeatureNotSupported,
                  .message = fmt::format("{} is not supported for {}", name, FormatType(arguments[0].type))};
    }
    const pg::WireType result = ResultOf(text.result, arguments, *wanted);
    return FunctionRule{text.sql, std::move(*wanted), result};
  }
  return std::nullopt;
}

bool IsWithheld(std::string_view name) {
  return std::ranges::contains(kUnboundedFunctions, name) ||
         std::ranges::any_of(kWithheldPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace freshet::sql
