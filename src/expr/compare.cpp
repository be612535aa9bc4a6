#include <algorithm>
#include <compare>

#include "expr/convert.h"
#include "expr/graph.h"
#include "expr/numbers.h"
#include "expr/operators.h"
#include "types/decimal.h"
#include "types/key_encoding.h"

namespace freshet::expr {
namespace {

using ast::BinaryOp;
// Nothing where a NULL leaves it open.
using Order = std::optional<std::partial_ordering>;

bool IsEquality(BinaryOp op) { return op >= BinaryOp::kEqual; }

bool Holds(BinaryOp op, std::partial_ordering order) {
  switch (op) {
    case BinaryOp::kLess:
      return order < 0;
    case BinaryOp::kLessOrEqual:
      return order <= 0;
    case BinaryOp::kGreater:
      return order > 0;
    case BinaryOp::kGreaterOrEqual:
      return order >= 0;
    default:
      return (order == 0) == (op == BinaryOp::kEqual);
  }
}

bool HaveOneKey(const Column& left, size_t left_row, const Column& right, size_t right_row) {
  std::string left_key;
  std::string right_key;
  AppendKey(left_key, left, left_row);
  AppendKey(right_key, right, right_row);
  return left_key == right_key;
}

// Compares values of one type, part by part.
struct Comparer {
  // For equality a later difference settles what an earlier NULL left open.
  bool for_equality;

  Order Compare(const Column& left, size_t left_row, const Column& right, size_t right_row) const {
    if (!left.HasValue(left_row) || !right.HasValue(right_row)) return std::nullopt;
    if (left.layout() == Layout::kBytes) return left.Bytes(left_row) <=> right.Bytes(right_row);
    if (left.layout() == Layout::kFixed) {
      return VisitFixed(left.kind(), [&]<typename T>() -> std::partial_ordering {
        const T first = left.Values<T>()[left_row];
        const T second = right.Values<T>()[right_row];
        if constexpr (std::is_same_v<T, Int128>) {
          if (decimal::IsNan(first) || decimal::IsNan(second)) return std::partial_ordering::unordered;
        }
        return first <=> second;
      });
    }
    if (left.kind() == Kind::kDict) {
      return HaveOneKey(left, left_row, right, right_row) ? std::partial_ordering::equivalent
                                                          : std::partial_ordering::unordered;
    }
    if (left.layout() == Layout::kFields) {
      return FirstDifference(left.child_count(), [&](size_t i) {
        return Compare(*left.child(i), left_row, *right.child(i), right_row);
      });
    }
    const ItemRange first = left.Values<ItemRange>()[left_row];
    const ItemRange second = right.Values<ItemRange>()[right_row];
    if (for_equality && first.size != second.size) return std::partial_ordering::unordered;
    const Order order = FirstDifference(std::min(first.size, second.size), [&](size_t i) {
      return Compare(*left.child(0), first.begin + i, *right.child(0), second.begin + i);
    });
    return order && *order == 0 ? first.size <=> second.size : order;
  }

  template <typename ComparePart>
  Order FirstDifference(size_t parts, ComparePart compare) const {
    Order result = std::partial_ordering::equivalent;
    for (size_t i = 0; i < parts && (result || for_equality); ++i) {
      const Order order = compare(i);
      if (order && *order != 0) return order;
      if (!order) result = std::nullopt;
    }
    return result;
  }
};

bool AreEqual(auto left, auto right) { return left == right; }

// Most texts that differ do so in their first byte, which spares a call.
bool AreEqual(std::string_view left, std::string_view right) {
  return left.size() == right.size() && (left.empty() || (left[0] == right[0] && left == right));
}

template <typename T>
void ComparePlain(BinaryOp op, KernelCall& call) {
  const bool swaps = op == BinaryOp::kGreater || op == BinaryOp::kGreaterOrEqual;
  const T* const left = call.arg(swaps ? 1 : 0).Values<T>().data();
  const T* const right = call.arg(swaps ? 0 : 1).Values<T>().data();
  uint8_t* const out = call.out().Values<uint8_t>().data();
  if (IsEquality(op)) {
    const bool wanted = op == BinaryOp::kEqual;
    for (const uint32_t row : call.rows()) out[row] = AreEqual(left[row], right[row]) == wanted;
  } else if (op == BinaryOp::kLess || op == BinaryOp::kGreater) {
    for (const uint32_t row : call.rows()) out[row] = left[row] < right[row];
  } else {
    for (const uint32_t row : call.rows()) out[row] = left[row] <= right[row];
  }
}

void CompareKernel(BinaryOp op, KernelCall& call) {
  const Column& left = call.arg(0);
  if (left.layout() == Layout::kBytes) return ComparePlain<std::string_view>(op, call);
  if (left.layout() == Layout::kFixed && left.kind() != Kind::kDecimal) {
    return VisitFixed(left.kind(), [&]<typename T>() { ComparePlain<T>(op, call); });
  }
  Column& out = call.out();
  for (const uint32_t row : call.rows()) {
    if (const Order order = Comparer{IsEquality(op)}.Compare(left, row, call.arg(1), row)) {
      out.Values<uint8_t>()[row] = Holds(op, *order);
    } else {
      out.SetNull(row);
    }
  }
}

bool HoldsNull(const Type& type) {
  return type.is_nullable() ||
         (type.kind() != Kind::kDict && std::ranges::any_of(type.fields(), HoldsNull, &Field::type));
}

Nodes ComparableOperands(BinaryOp op, const NodePtr& left, const NodePtr& right, const Span& span) {
  const bool are_numbers =
      IsExactNumber(left->type.base().kind()) && IsExactNumber(right->type.base().kind());
  const std::optional<Type> common = CommonType(left->type, right->type);
  if (!are_numbers && (!common || !(IsEquality(op) ? IsEquatable : IsOrdered)(*common))) {
    RejectOperands(op, *left, *right, span);
  }
  return UnifyExactly({left, right}, "the operands");
}

}  // namespace

bool IsEquatable(const Type& type) {
  const Kind kind = type.kind();
  if (kind < Kind::kOptional) return kind == Kind::kNull || (IsPrimitive(kind) && !IsJson(kind));
  return std::ranges::all_of(type.fields(), IsEquatable, &Field::type);
}

bool IsOrdered(const Type& type) {
  if (type.kind() < Kind::kOptional) return IsEquatable(type);
  return type.kind() != Kind::kStruct && type.kind() != Kind::kDict &&
         std::ranges::all_of(type.fields(), IsOrdered, &Field::type);
}

Nodes UnifyExactly(Nodes values, std::string_view place) {
  const auto kind_of = [](const NodePtr& value) { return value->type.base().kind(); };
  const auto may_be_negative = [&](const NodePtr& value) {
    return IsSignedInteger(kind_of(value)) &&
           (value->op != Op::kConstant || !TryConvert(value, Type::Optional(Kind::kUint64)));
  };
  const auto is_whole = [](Kind kind) { return IsInteger(kind) || kind == Kind::kNull; };
  if (std::ranges::contains(values, Kind::kUint64, kind_of) &&
      std::ranges::all_of(values, is_whole, kind_of)) {
    // No integer type holds both a Uint64 and a negative number.
    const Type type = std::ranges::any_of(values, may_be_negative)
                          ? Type::Decimal(WholeDigits(Kind::kUint64), 0)
                          : Type(Kind::kUint64);
    for (NodePtr& value : values)
      value = Convert(Flatten(value), value->type.is_nullable() ? type.Nullable() : type);
  }
  return Unify(std::move(values), place);
}

NodePtr MakeComparison(BinaryOp op, NodePtr left, NodePtr right, const Span& span) {
  const std::string name(ast::Spelling(op));
  if (op == BinaryOp::kIsDistinctFrom || op == BinaryOp::kIsNotDistinctFrom) {
    const auto kernel = [wanted = op == BinaryOp::kIsNotDistinctFrom](KernelCall& call) {
      const auto out = call.out().Values<uint8_t>();
      for (const uint32_t row : call.rows())
        out[row] = HaveOneKey(call.arg(0), row, call.arg(1), row) == wanted;
    };
    return MakeCall(name, Kind::kBool, ComparableOperands(op, left, right, span), kernel, span);
  }
  const NodePtr result = PropagateNull({std::move(left), std::move(right)}, span, [&](Nodes args) {
    args = ComparableOperands(op, args[0], args[1], span);
    const Type type = HoldsNull(args[0]->type) ? Type::Optional(Kind::kBool) : Kind::kBool;
    return MakeCall(name, type, std::move(args), [op](KernelCall& call) { CompareKernel(op, call); }, span);
  });
  return result->type.kind() == Kind::kNull ? MakeNull(Type::Optional(Kind::kBool), span) : result;
}

}  // namespace freshet::expr
