// Calls of functions, aggregates and window functions.

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/names.h"
#include "query/sql/function_rules.h"
#include "query/sql/translator.h"

namespace freshet::sql {
namespace {

constexpr auto kUserNames =
    std::to_array<std::string_view>({"current_user", "current_role", "session_user", "user"});

struct ClockName {
  std::string_view keyword;
  std::string_view sql;
  pg::Oid type;
};

constexpr auto kClockNames = std::to_array<ClockName>({
    {"current_date", "today()", pg::Oid::kDate},
    {"current_time", "get_current_time()", pg::Oid::kUnspecified},
    {"current_timestamp", "now()", pg::Oid::kTimestampTz},
    {"localtime", "current_localtime()", pg::Oid::kTime},
    {"localtimestamp", "current_localtimestamp()", pg::Oid::kTimestamp},
});

// DuckDB plans each copy anew, and cannot be cancelled meanwhile. So a short query gets few.
constexpr size_t kRepeatedBytes = size_t{32} << 10;
constexpr size_t kRepeatsPerByte = 32;
constexpr size_t kMostRepeatedBytes = kQueryBytes;

// DuckDB 1.5's macros that use an argument more than once, and how many copies they add at most.
constexpr auto kRepeatingMacros = std::to_array<std::string_view>(
    {"array_pop_back", "array_to_string", "fmod", "json_group_", "map_contains_entry", "nullif", "round_even",
     "roundbankers", "split_part", "wavg", "weighted_avg"});
constexpr size_t kMacroCopies = 2;

bool CallsRepeatingMacro(std::string_view sql) {
  return std::ranges::any_of(kRepeatingMacros, [&](std::string_view macro) { return sql.contains(macro); });
}

// PostgreSQL's name for what the parser has made into a call.
std::string CalledName(Node node) {
  const std::string name = LowerCase(node["function_name"].text());
  const bool is_from_keywords = node["schema"].text() == "main";
  if (name == "date_part" && is_from_keywords) return "extract";
  if (name == "trim" && is_from_keywords) return "btrim";
  if (name == "regexp_full_match" && node["schema"].text().empty()) return "similar";
  return std::string(OriginalOperator(name));
}

std::string ColumnNameOfCall(const std::string& name) {
  if (name == "similar" || name.ends_with("like_escape")) return "";
  if (name == "quantile_disc") return "percentile_disc";
  if (name.starts_with("to_") && name.ends_with('s') && name != "to_regclass") return "interval";
  return name == "count_star" ? "count" : name;
}

std::string FrameEdge(std::string_view kind, const std::string& offset) {
  if (kind.starts_with("CURRENT_ROW")) return "CURRENT ROW";
  return (kind.starts_with("UNBOUNDED") ? "UNBOUNDED" : offset) +
         (kind.contains("PRECEDING") ? " PRECEDING" : " FOLLOWING");
}

}  // namespace

std::optional<Translator::Term> Translator::SessionValue(std::string_view name) {
  const auto text = [&](std::string_view value, pg::Oid type) {
    return Term{fmt::format("CAST({} AS VARCHAR)", QuoteText(value)), {type}, std::string(name)};
  };
  if (std::ranges::contains(kUserNames, name)) return text(context_.user, pg::Oid::kName);
  if (name == "current_catalog") return text(context_.database, pg::Oid::kName);
  if (name == "current_schema") return CatalogCall(*FindCatalogFunction(name), {});
  for (const auto& [keyword, sql, type] : kClockNames) {
    if (keyword == name) return Term{std::string(sql), {type}, std::string(name)};
  }
  return std::nullopt;
}

Translator::Term Translator::CatalogCall(const CatalogFunction& function, std::vector<Term> arguments) {
  if (arguments.size() < function.least_arguments || arguments.size() > function.most_arguments) {
    throw Error{
        .code = SqlState::kUndefinedFunction,
        .message = fmt::format("function {} does not take {} arguments", function.name, arguments.size())};
  }
  const bool takes_oids =
      (function.name.starts_with("pg_") && function.name != "pg_has_role") || function.name == "format_type";
  ++catalog_calls_;
  std::vector<std::string> texts;
  for (Term& argument : arguments) {
    Coerce(argument, takes_oids && texts.empty() ? pg::Oid::kOid : pg::Oid::kText);
    texts.push_back(fmt::format("CAST({} AS VARCHAR)", argument.sql));
  }
  const CatalogType& result = *FindCatalogType(function.result);
  const std::string call = inputs_.Call(function, texts);
  return {fmt::format("CAST(CAST({} AS {}) AS {})", call, result.category == 'A' ? "JSON" : "VARCHAR",
                      result.duck_name),
          {result.oid},
          std::string(function.name)};
}

Translator::Term Translator::Call(Node node) {
  const std::string name = CalledName(node);
  std::vector<Term> arguments = Expressions(node["children"]);
  if (const std::string_view schema = node["schema"].text();
      node["export_state"].flag() ||
      (!schema.empty() && schema != kCatalogSchema && schema != "information_schema" && schema != "main")) {
    Refuse(node, fmt::format("the function {}.{}", schema, name));
  }
  if (node["is_operator"].flag()) return Infix(node, name, std::move(arguments));
  if (name == "quantile_cont" && arguments.size() == 1) return Percentile(node, arguments);
  const Clauses clauses{OrderList(node["order_bys"]["orders"]), Filter(node["filter"]),
                        node["distinct"].flag()};
  const bool is_plain = clauses.inside.empty() && clauses.after.empty() && !clauses.is_distinct;
  std::optional<Term> term = is_plain ? SpecialCall(name, arguments) : std::nullopt;
  if (!term && name == "generate_series") {
    const pg::WireType type = TypeSeries(arguments);
    term = Typed(Apply(node, name, std::move(arguments), clauses).sql, type);
  } else if (!term) {
    term = Apply(node, name, std::move(arguments), clauses);
  }
  term->name = ColumnNameOfCall(name);
  return std::move(*term);
}

std::optional<Translator::Term> Translator::SpecialCall(const std::string& name,
                                                        std::vector<Term>& arguments) {
  if (const CatalogFunction* function = FindCatalogFunction(name))
    return CatalogCall(*function, std::move(arguments));
  if (arguments.empty()) {
    if (name == "version")
      return Typed(QuoteText(fmt::format("PostgreSQL {} (Freshet)", kServerVersion)), {pg::Oid::kText});
    return SessionValue(name == "current_database" ? "current_catalog" : name);
  }
  if (name == "greatest" || name == "least") {
    const pg::WireType type = Unify(arguments);
    return Typed(Fill("$0($*)", arguments, name), type);
  }
  if (name == "nullif" && arguments.size() == 2) {
    Unify(arguments);
    return Term{Fill("CASE WHEN $1 = $2 THEN NULL ELSE $1 END", arguments), Computed(arguments[0].type)};
  }
  if (name == "mod" && arguments.size() == 2) return Infix({}, "%", std::move(arguments));
  if (name == "pg_typeof" && arguments.size() == 1 && FindCatalogType(arguments[0].type.oid) != nullptr) {
    // The argument stays, for it may be an aggregate.
    return Typed(
        fmt::format("if({0} IS NULL, {1}, {1})", arguments[0].sql, std::to_underlying(arguments[0].type.oid)),
        {kRegType});
  }
  return std::nullopt;
}

// DuckDB would cut the result to the scale of a decimal.
Translator::Term Translator::Percentile(Node node, std::span<const Term> arguments) {
  const std::vector<Node> orders = node["order_bys"]["orders"].items();
  if (orders.size() != 1) Refuse(node, "a percentile without one ORDER BY key");
  const Term key = Expression(orders[0]["expression"]);
  const bool is_number = CategoryOf(key.type.oid) == 'N';
  return {fmt::format("quantile_cont({} ORDER BY {}{}){}", arguments[0].sql,
                      is_number ? Typed(key.sql, {pg::Oid::kFloat8}).sql : key.sql,
                      orders[0].type() == "DESCENDING" ? " DESC" : "", Filter(node["filter"])),
          {is_number && CategoryOf(arguments[0].type.oid) == 'N' ? pg::Oid::kFloat8 : pg::Oid::kUnspecified},
          "percentile_cont"};
}

std::string Translator::Filter(Node condition) {
  return condition ? fmt::format(" FILTER (WHERE {})", Expression(condition).sql) : "";
}

Translator::Term Translator::Apply(Node node, const std::string& name, std::vector<Term> arguments,
                                   const Clauses& clauses) {
  std::vector<Offered> offered;
  offered.reserve(arguments.size());
  for (const Term& argument : arguments)
    offered.push_back({argument.type, argument.is_untyped, argument.Literal()});
  const std::vector<Node> children = node["children"].items();
  const bool has_labels =
      std::ranges::any_of(children, [](Node child) { return !child["alias"].text().empty(); });
  const std::optional<FunctionRule> found = has_labels ? std::nullopt : FindFunctionRule(name, offered);
  if (!found && IsWithheld(name)) {
    throw Error{.code = SqlState::kUndefinedFunction,
                .message = fmt::format("function {} does not exist", name),
                .span = tree_.SpanOf(node)};
  }
  const FunctionRule rule = found.value_or(FunctionRule());
  for (size_t i = 0; i < rule.arguments.size(); ++i) {
    Coerce(arguments[i], rule.arguments[i].type);
    if (rule.arguments[i].is_shown) arguments[i].sql = AsText(arguments[i]);
  }
  for (size_t i = 0; has_labels && i < children.size(); ++i) {
    const std::string_view label = children[i]["alias"].text();
    if (!label.empty()) arguments[i].sql.insert(0, QuoteName(label) + " := ");
  }
  if (rule.sql.empty()) return Typed(Fill("$0$($*$)", arguments, QuoteName(name), clauses), rule.result);
  if (clauses.is_distinct && !rule.sql.contains("$("))
    Refuse(node, fmt::format("DISTINCT in this {}()", name));
  if ((!clauses.inside.empty() || !clauses.after.empty()) && !rule.sql.contains("$)")) {
    throw Error{.code = SqlState::kWrongObjectType,
                .message = fmt::format("{} is not an aggregate or a window function", name),
                .span = tree_.SpanOf(node)};
  }
  return Typed(Fill(rule.sql, arguments, name, clauses), rule.result);
}

std::string Translator::Fill(std::string_view pattern, std::span<const Term> arguments, std::string_view name,
                             const Clauses& clauses) {
  std::string sql;
  std::string written;  // The marks so far.
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char mark = pattern[at] == '$' && at + 1 < pattern.size() ? pattern[at + 1] : ' ';
    const size_t before = sql.size();
    if (mark == '0') {
      sql += name;
    } else if (mark >= '1' && mark <= '9') {
      sql += arguments[static_cast<size_t>(mark - '1')].sql;
    } else if (mark == '*' || mark == '+') {
      sql += List(arguments.subspan(mark == '+' ? 1 : 0));
    } else if (mark == '(') {
      sql += clauses.is_distinct ? "(DISTINCT " : "(";
    } else if (mark == ')') {
      sql += clauses.inside + ")" + clauses.after;
    } else {
      sql += pattern[at];
      continue;
    }
    ++at;
    if (written.contains(mark)) CountCopies(sql.size() - before);
    written += mark;
  }
  if (CallsRepeatingMacro(pattern) || CallsRepeatingMacro(name))
    ReserveCopies(sql, kMacroCopies * sql.size());
  return sql;
}

void Translator::CountCopies(size_t bytes) {
  repeated_bytes_ += bytes;
  size_t given_bytes = tree_.text_bytes();
  if (repeated_bytes_ > kRepeatedBytes + kRepeatsPerByte * given_bytes) {
    for (const std::string& parameter : parameters_.sql) given_bytes += parameter.size();
  }
  if (repeated_bytes_ > std::min(kRepeatedBytes + kRepeatsPerByte * given_bytes, kMostRepeatedBytes))
    ThrowTooRepetitive();
}

void Translator::ReserveCopies(std::string& sql, size_t bytes) {
  CountCopies(bytes);
  sql.append(bytes, ' ');
}

Translator::Term Translator::Window(Node node) {
  const std::string name = LowerCase(node["function_name"].text());
  std::vector<Term> arguments = Expressions(node["children"]);
  for (const std::string_view member : {"offset_expr", "default_expr"}) {
    if (node[member]) arguments.push_back(Expression(node[member]));
  }
  Clauses clauses{OrderList(node["arg_orders"]), Filter(node["filter_expr"]), node["distinct"].flag()};
  if (node["ignore_nulls"].flag()) clauses.inside += " IGNORE NULLS";
  const std::string partitions = List(Expressions(node["partitions"]));
  const std::string orders = OrderList(node["orders"]);
  clauses.after += fmt::format(" OVER ({}{}{} {})", partitions.empty() ? "" : "PARTITION BY ", partitions,
                               orders, Frame(node));
  Term term = Apply(node, name, std::move(arguments), clauses);
  term.name = name;
  return term;
}

std::string Translator::Frame(Node node) {
  const std::string edges = fmt::format("{} {}", node["start"].text(), node["end"].text());
  const auto edge = [&](const std::string& which) {
    const Node offset = node[which + "_expr"];
    return FrameEdge(node[which].text(), offset ? Expression(offset).sql : "");
  };
  const std::string start = edge("start");
  std::string sql = fmt::format("{} BETWEEN {} AND {}",
                                edges.contains("GROUPS")  ? "GROUPS"
                                : edges.contains("RANGE") ? "RANGE"
                                                          : "ROWS",
                                start, edge("end"));
  const std::string_view excluded = node["exclude_clause"].text();
  if (excluded != "NO_OTHER") sql += " EXCLUDE " + absl::StrReplaceAll(excluded, {{"_", " "}});
  return sql;
}

}  // namespace freshet::sql
