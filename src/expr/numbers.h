#pragma once

// Working on numbers of any kind without a loop for each pair of kinds: a kernel widens its arguments,
// computes, and narrows the result.

#include <optional>
#include <vector>

#include "expr/kernel.h"
#include "types/exact_numbers.h"
#include "yql/ast.h"

namespace freshet::expr {

struct IntegerRange {
  Int128 min = 0;
  Int128 max = 0;

  bool Contains(Int128 value) const { return value >= min && value <= max; }
  bool Contains(const IntegerRange& other) const { return Contains(other.min) && Contains(other.max); }
};

// The stored values of Bool, an integer, a date or an interval.
IntegerRange RangeOf(Kind kind);
// Whether every value of one primitive has an equal, or for a real a nearest, in the other.
bool Widens(const Type& from_type, const Type& to_type);
// The kind of `left + right` for two numbers.
Kind ArithmeticKind(Kind left, Kind right);

// What those rows of a fixed-layout column store, in the order of `rows`. Wide is Int128 or double.
template <typename Wide>
std::vector<Wide> Widen(const Column& column, Rows rows);
// The reverse. An integer that is too large wraps.
template <typename Wide>
void Narrow(const std::vector<Wide>& values, Column& column, Rows rows);

// A kernel of `function`, which takes the widened values of one or two arguments and returns a wide value, or
// an optional one for NULL.
template <typename From, typename To = From, typename Function>
Kernel WideKernel(const Function& function) {
  return [function](KernelCall& call) {
    const Rows rows = call.rows();
    const std::vector<From> left = Widen<From>(call.arg(0), rows);
    const std::vector<From> right =
        call.arg_count() > 1 ? Widen<From>(call.arg(1), rows) : std::vector<From>();
    std::vector<To> results(rows.size());
    Column& out = call.out();
    for (size_t i = 0; i < rows.size(); ++i) {
      std::optional<To> result;
      if constexpr (std::is_invocable_v<Function, From>) {
        result = function(left[i]);
      } else {
        result = function(left[i], right[i]);
      }
      if (result) {
        results[i] = *result;
      } else {
        out.SetNull(rows[i]);
      }
    }
    Narrow(results, out, rows);
  };
}

// The operators of expr/operators.h by family. The operands of the first two are not optional.
NodePtr MakeArithmetic(ast::BinaryOp op, const NodePtr& left, const NodePtr& right, const Span& span);
NodePtr MakeBitwise(ast::BinaryOp op, const NodePtr& left, const NodePtr& right, const Span& span);
NodePtr MakeComparison(ast::BinaryOp op, NodePtr left, NodePtr right, const Span& span);
[[noreturn]] void RejectOperands(ast::BinaryOp op, const Node& left, const Node& right, const Span& span);

// The values as one type that keeps every one of them exactly, as comparisons need.
Nodes UnifyExactly(Nodes values, std::string_view place);

}  // namespace freshet::expr
