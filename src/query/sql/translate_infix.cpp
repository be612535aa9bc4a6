// Operators other than comparisons.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "query/sql/translator.h"

namespace freshet::sql {
namespace {

constexpr auto kArithmetic = std::to_array<std::string_view>({"+", "-", "*", "/", "%"});
constexpr auto kOfLikeOperands = std::to_array<std::string_view>({"@>", "<@", "&&", "||"});
// DuckDB would give NULL or an infinity.
constexpr std::string_view kDivisor = "if($2 = 0 AND $1 IS NOT NULL, error('division by zero'), $2)";

// The type that PostgreSQL gives an untyped operand beside one of type `other`.
pg::Oid OperandBeside(std::string_view symbol, pg::Oid other) {
  const bool joins_its_like =
      CategoryOf(other) == 'A' || other == pg::Oid::kBytea || other == pg::Oid::kJsonb;
  if (symbol == "||" && !joins_its_like) return pg::Oid::kText;
  if (CategoryOf(other) == 'D' && symbol == "+") return pg::Oid::kInterval;
  if (other == pg::Oid::kInterval && (symbol == "*" || symbol == "/")) return pg::Oid::kFloat8;
  return other;
}

}  // namespace

Translator::Term Translator::Infix(Node node, const std::string& symbol, std::vector<Term> operands) {
  const bool is_arithmetic = std::ranges::contains(kArithmetic, symbol);
  if (operands.size() != 2 || (!is_arithmetic && !std::ranges::contains(kOfLikeOperands, symbol))) {
    return Apply(node, symbol, std::move(operands));
  }
  Term& left = operands[0];
  Term& right = operands[1];
  Coerce(left, OperandBeside(symbol, right.type.oid));
  Coerce(right, OperandBeside(symbol, left.type.oid));
  const bool divides = symbol == "/" || symbol == "%";
  if (divides && right.Literal().value_or("").find_first_of("123456789") == std::string::npos) {
    CountCopies(left.sql.size());
    right = Typed(Fill(kDivisor, operands), right.type);
  }
  const auto is_number = [](const Term& term) { return IsExact(term.type.oid) || IsFloat(term.type.oid); };
  if (is_arithmetic && std::ranges::all_of(operands, is_number)) return Arithmetic(symbol, operands);
  // Between its operands, / divides integers as PostgreSQL does, but takes no interval.
  if (symbol == "/" && left.type.oid != pg::Oid::kInterval) return {Fill("($1 / $2)", operands)};
  return Apply(node, symbol, std::move(operands));
}

Translator::Term Translator::Arithmetic(std::string_view symbol, std::span<const Term> operands) {
  pg::WireType type = CommonType(operands[0].type, operands[1].type);
  if (type.oid != pg::Oid::kNumeric) {
    if (type.oid == pg::Oid::kFloat4 && operands[0].type.oid != operands[1].type.oid)
      type = {pg::Oid::kFloat8};
    // DuckDB would narrow a literal to the other operand's type.
    const std::array widened = {Typed(operands[0].sql, type), Typed(operands[1].sql, type)};
    return {Fill("($1 $0 $2)", widened, symbol), type};
  }
  // DuckDB divides decimals as doubles, and gives no product of two short ones more than 18 digits.
  if (symbol == "/") return {Fill("freshet_quotient($*)", operands), kRoundedNumeric};
  if (symbol != "*") return {Fill("($1 $0 $2)", operands, symbol), type};
  return {Fill(type == kRoundedNumeric ? "freshet_product($*)" : "(($1 + CAST(0 AS DECIMAL(19, 0))) * $2)",
               operands),
          type};
}

}  // namespace freshet::sql
