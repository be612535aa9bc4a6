#pragma once

// The syntax tree of expressions. Nodes are immutable and shared. The parser keeps every tree within
// limits::kNestingDepth, so code may recurse over one; it balances long chains of AND, OR and ||.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/source.h"
#include "types/type.h"

namespace freshet::ast {

struct Expr;
struct Select;  // In yql/select.h.
struct Window;  // In yql/select.h.
using ExprPtr = std::shared_ptr<const Expr>;
using SelectPtr = std::shared_ptr<const Select>;

// An identifier or path without its backticks, or a `$name` without its dollar. Empty if it was left out.
struct Name {
  std::string text;
  Span span;
};

// `value [AS name]`: an argument, or a member of a struct.
struct NamedExpr {
  Name name;
  ExprPtr value;
};

struct NullLiteral {};
struct BoolLiteral {
  bool value = false;
};
// The value fits `kind`, which comes from the suffix or else is the first of Int32, Int64 and Uint64 that
// holds it. A minus sign directly before the digits is part of the literal.
struct IntegerLiteral {
  uint64_t magnitude = 0;
  bool negative = false;
  Kind kind = Kind::kInt32;
};
struct RealLiteral {
  double value = 0;
  Kind kind = Kind::kDouble;  // Or kFloat.
};
// Escapes are resolved. A Utf8 literal is valid UTF-8; a Json literal has not been checked.
struct StringLiteral {
  std::string value;
  Kind kind = Kind::kString;  // Or kUtf8, kJson.
  bool untyped = false;       // As in PostgreSQL, it is read as whatever type its place wants.
};

// A bare name: a column or a table's alias (`t.c` is a Member of it). As an argument it may name a type.
struct Identifier {
  std::string name;
};
// `$name`, without the dollar.
struct Variable {
  std::string name;
};

// A type, as in `CAST(x AS Int32)` or `Nothing(List<Utf8>?)`. See ResolveType.
struct TypeSyntax {
  Kind kind = Kind::kNull;
  int precision = 0;
  int scale = 0;
  std::vector<NamedExpr> children;  // As Type::fields(); each is a TypeSyntax, a Variable or a Call.
};

enum class UnaryOp { kPlus, kMinus, kBitNot, kNot, kIsNull, kIsNotNull };
struct Unary {
  UnaryOp op = UnaryOp::kPlus;
  ExprPtr operand;
};

enum class BinaryOp {
  kConcat,
  kMultiply,
  kDivide,
  kModulo,
  kAdd,
  kSubtract,
  kCoalesce,
  kShiftLeft,
  kShiftRight,
  kRotateLeft,
  kRotateRight,
  kBitAnd,
  kBitOr,
  kBitXor,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kEqual,
  kNotEqual,
  kIsDistinctFrom,
  kIsNotDistinctFrom,
  kXor,
  kAnd,
  kOr,
};
struct Binary {
  BinaryOp op = BinaryOp::kAdd;
  ExprPtr left;
  ExprPtr right;
};

// NOT BETWEEN, NOT IN and NOT LIKE are a Unary kNot around these three.
struct Between {
  ExprPtr value;
  ExprPtr low;
  ExprPtr high;
};
// `x IN (a, b)` and `x IN (a)` have a TupleLiteral as their collection; `x IN (SELECT ...)` has a Subquery.
struct In {
  ExprPtr value;
  ExprPtr collection;
};
enum class LikeOp { kLike, kIlike, kRegexp, kMatch };
struct Like {
  LikeOp op = LikeOp::kLike;
  ExprPtr value;
  ExprPtr pattern;
  ExprPtr escape;  // May be null.
};

struct Case {
  struct Branch {
    ExprPtr when;
    ExprPtr then;
  };
  ExprPtr subject;  // Null in the form `CASE WHEN condition`.
  std::vector<Branch> branches;
  ExprPtr otherwise;
};

enum class CastOp {
  kCast,
  kBitcast,
  kPostgres,  // `value::type`, which fails rather than give NULL. Its type is as pg::YqlTypeOf() gives it.
};
struct Cast {
  CastOp op = CastOp::kCast;
  ExprPtr value;
  ExprPtr type;
};

// `object.name`; for `tuple.0` the name is the digits.
struct Member {
  ExprPtr object;
  Name name;
};
// `object[index]`.
struct Index {
  ExprPtr object;
  ExprPtr index;
};

// `Name(...)` or `Module::Name(...)`, typed literals such as `Date("2024-05-06")` included.
// `COUNT(*)` has no arguments and sets `star`.
struct Call {
  Name module;
  Name function;
  std::vector<NamedExpr> arguments;  // Named ones come last.
  bool star = false;
  bool distinct = false;
  bool ignore_nulls = false;
  std::shared_ptr<const Window> over;  // Null without OVER.
};
// `Module::Name` without a call, as in `ListMap(l, String::Strip)`.
struct FunctionName {
  Name module;
  Name function;
};
// A call of a value: `$f(x)`, `Re2::Match(p)(s)`.
struct Invoke {
  ExprPtr callee;
  std::vector<NamedExpr> arguments;
};

// `$a = value`, or `$a, $_, $c = tuple`. `$q = SELECT ...` has a Subquery as its value.
struct Assignment {
  std::vector<Name> names;
  ExprPtr value;
};
struct Lambda {
  std::vector<Name> parameters;
  size_t required_parameters = 0;  // The rest were written `$name?`.
  std::vector<Assignment> locals;
  ExprPtr result;
};

struct ListLiteral {
  std::vector<ExprPtr> items;
};
struct TupleLiteral {
  std::vector<ExprPtr> items;
};
struct StructLiteral {
  std::vector<NamedExpr> members;  // In written order; no name repeats.
};
// A set has no payloads; `{}` has no keys either.
struct DictLiteral {
  std::vector<ExprPtr> keys;
  std::vector<ExprPtr> payloads;
};

// JSON_VALUE, JSON_EXISTS and JSON_QUERY. The parser admits only the clauses that the function has.
struct SqlJson {
  enum class Function { kValue, kExists, kQuery };
  enum class Wrapper { kNone, kConditional, kUnconditional };
  // UNKNOWN is kNull. The defaults are filled in: kFalse on error for JSON_EXISTS, else kNull.
  enum class Action { kNull, kError, kDefault, kTrue, kFalse, kEmptyArray, kEmptyObject };
  struct Handler {
    Action action = Action::kNull;
    ExprPtr value;  // For kDefault.
  };

  Function function = Function::kValue;
  ExprPtr json;
  Name path;
  std::vector<NamedExpr> passing;
  ExprPtr returning;  // A type; may be null.
  Wrapper wrapper = Wrapper::kNone;
  Handler on_empty;
  Handler on_error;
};

// `(SELECT ...)`.
struct Subquery {
  SelectPtr select;
};
// `EXISTS (SELECT ...)`.
struct Exists {
  SelectPtr select;
};

struct Expr {
  using Node = std::variant<NullLiteral, BoolLiteral, IntegerLiteral, RealLiteral, StringLiteral, Identifier,
                            Variable, TypeSyntax, Unary, Binary, Between, In, Like, Case, Cast, Member, Index,
                            Call, FunctionName, Invoke, Lambda, ListLiteral, TupleLiteral, StructLiteral,
                            DictLiteral, SqlJson, Subquery, Exists>;

  Node node;
  Span span;
  uint32_t height = 1;  // Levels in this tree; set by MakeExpr.

  // The node, if it is a T.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&node);
  }
};

ExprPtr MakeExpr(Expr::Node node, Span span);

// Visits the direct children in written order, a lambda's body included. It enters neither a subquery nor
// an OVER clause.
void ForEachChild(const Expr& expr, const std::function<void(const ExprPtr&)>& visit);

// Throws if a query would have more columns than the limit.
void CheckColumnCount(size_t count, const Span& span);

// The type that a TypeSyntax, or an Identifier that names a primitive type, spells. Any other expression in
// a type's place (`$t`, `TypeOf(x)`) goes to `other`; without `other` it is an error.
Type ResolveType(const Expr& expr, const std::function<Type(const Expr&)>& other = nullptr);

// The operator as it is written, for messages.
std::string_view Spelling(UnaryOp op);
std::string_view Spelling(BinaryOp op);

}  // namespace freshet::ast
