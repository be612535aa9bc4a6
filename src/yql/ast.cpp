#include "yql/ast.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <type_traits>

#include "base/error.h"
#include "base/limits.h"
#include "base/names.h"
#include "yql/select.h"

namespace freshet::ast {
namespace {

template <typename T, typename... Candidates>
constexpr bool kIsOneOf = (std::is_same_v<T, Candidates> || ...);

// Calls `visit` with each ExprPtr that `node` holds, null ones included.
template <typename T, typename Visit>
void VisitSlots(const T& node, const Visit& visit) {
  if constexpr (std::is_same_v<T, TypeSyntax>) {
    for (auto& child : node.children) visit(child.value);
  } else if constexpr (std::is_same_v<T, Unary>) {
    visit(node.operand);
  } else if constexpr (std::is_same_v<T, Binary>) {
    for (auto* slot : {&node.left, &node.right}) visit(*slot);
  } else if constexpr (std::is_same_v<T, Between>) {
    for (auto* slot : {&node.value, &node.low, &node.high}) visit(*slot);
  } else if constexpr (std::is_same_v<T, In>) {
    for (auto* slot : {&node.value, &node.collection}) visit(*slot);
  } else if constexpr (std::is_same_v<T, Like>) {
    for (auto* slot : {&node.value, &node.pattern, &node.escape}) visit(*slot);
  } else if constexpr (std::is_same_v<T, Case>) {
    visit(node.subject);
    for (auto& branch : node.branches) {
      for (auto* slot : {&branch.when, &branch.then}) visit(*slot);
    }
    visit(node.otherwise);
  } else if constexpr (std::is_same_v<T, Cast>) {
    for (auto* slot : {&node.value, &node.type}) visit(*slot);
  } else if constexpr (std::is_same_v<T, Member>) {
    visit(node.object);
  } else if constexpr (std::is_same_v<T, Index>) {
    for (auto* slot : {&node.object, &node.index}) visit(*slot);
  } else if constexpr (kIsOneOf<T, Call, Invoke>) {
    if constexpr (std::is_same_v<T, Invoke>) visit(node.callee);
    for (auto& argument : node.arguments) visit(argument.value);
  } else if constexpr (std::is_same_v<T, Lambda>) {
    for (auto& local : node.locals) visit(local.value);
    visit(node.result);
  } else if constexpr (kIsOneOf<T, ListLiteral, TupleLiteral>) {
    for (auto& item : node.items) visit(item);
  } else if constexpr (std::is_same_v<T, StructLiteral>) {
    for (auto& member : node.members) visit(member.value);
  } else if constexpr (std::is_same_v<T, DictLiteral>) {
    for (size_t i = 0; i < node.keys.size(); ++i) {
      visit(node.keys[i]);
      if (!node.payloads.empty()) visit(node.payloads[i]);
    }
  } else if constexpr (std::is_same_v<T, SqlJson>) {
    visit(node.json);
    for (auto& variable : node.passing) visit(variable.value);
    for (auto* slot : {&node.returning, &node.on_empty.value, &node.on_error.value}) visit(*slot);
  }
}

Type ResolveContainer(const TypeSyntax& syntax, const std::function<Type(const Expr&)>& other) {
  std::vector<Type> children;
  children.reserve(syntax.children.size());
  for (const NamedExpr& child : syntax.children) children.push_back(ResolveType(*child.value, other));
  switch (syntax.kind) {
    case Kind::kOptional:
      return Type::Optional(children[0]);
    case Kind::kList:
      return Type::List(children[0]);
    case Kind::kDict:
      return Type::Dict(children[0], children[1]);
    case Kind::kTuple:
      return Type::Tuple(std::move(children));
    default:
      std::vector<Field> fields;
      fields.reserve(children.size());
      for (size_t i = 0; i < children.size(); ++i)
        fields.push_back({syntax.children[i].name.text, children[i]});
      return Type::Struct(std::move(fields));
  }
}

void VisitCore(const SelectCore& core, const std::function<void(const ExprPtr&)>& expr,
               const std::function<void(const TableSource&)>& on_source) {
  const auto source = [&](const TableSource& table) {
    if (on_source) on_source(table);
    if (const auto* as_table = std::get_if<TableSource::AsTable>(&table.input)) expr(as_table->list);
    if (!table.flatten) return;
    for (const NamedExpr& item : table.flatten->items) expr(item.value);
  };
  for (const SelectItem& item : core.items) expr(item.value);
  if (core.from) source(*core.from);
  for (const Join& join : core.joins) {
    source(join.source);
    expr(join.on);
  }
  expr(core.where);
  for (const NamedExpr& key : core.group_by) expr(key.value);
  expr(core.having);
  for (const Window& window : core.windows) ForEachWindowExpr(window, expr);
}

}  // namespace

ExprPtr MakeExpr(Expr::Node node, Span span) {
  auto expr = std::make_shared<Expr>(std::move(node), std::move(span));
  ForEachChild(*expr,
               [&](const ExprPtr& child) { expr->height = std::max(expr->height, child->height + 1); });
  return expr;
}

void ForEachChild(const Expr& expr, const std::function<void(const ExprPtr&)>& visit) {
  const auto unless_null = [&](const ExprPtr& child) {
    if (child) visit(child);
  };
  std::visit([&](const auto& node) { VisitSlots(node, unless_null); }, expr.node);
}

void CheckColumnCount(size_t count, const Span& span) {
  if (count <= limits::kColumns) return;
  throw Error{.code = SqlState::kProgramLimitExceeded,
              .message = fmt::format("the query has more than {} columns", limits::kColumns),
              .span = span};
}

Type ResolveType(const Expr& expr, const std::function<Type(const Expr&)>& other) {
  if (const auto* syntax = expr.As<TypeSyntax>()) {
    if (syntax->precision > 0) return Type::Decimal(syntax->precision, syntax->scale);
    return syntax->kind < Kind::kOptional ? Type(syntax->kind) : ResolveContainer(*syntax, other);
  }
  const auto* identifier = expr.As<Identifier>();
  if (identifier != nullptr) {
    const std::optional<Kind> kind = FindPrimitive(identifier->name);
    if (kind && kind != Kind::kDecimal) return *kind;
  }
  if (other) return other(expr);
  throw Error{.code = SqlState::kSyntaxError,
              .message = "expected a type",
              .hint = identifier != nullptr ? DidYouMean(identifier->name, PrimitiveNames())
                                            : "Spell the type out, as in Utf8, Decimal(22,9) or List<Int32>.",
              .span = expr.span};
}

std::string_view Spelling(UnaryOp op) {
  static constexpr std::array kSpellings = {"+", "-", "~", "NOT", "IS NULL", "IS NOT NULL"};
  return kSpellings[static_cast<size_t>(op)];
}

std::string_view Spelling(BinaryOp op) {
  static constexpr std::array kSpellings = {"||",
                                            "*",
                                            "/",
                                            "%",
                                            "+",
                                            "-",
                                            "??",
                                            "<<",
                                            ">>",
                                            "|<<",
                                            ">>|",
                                            "&",
                                            "|",
                                            "^",
                                            "<",
                                            "<=",
                                            ">",
                                            ">=",
                                            "=",
                                            "!=",
                                            "IS DISTINCT FROM",
                                            "IS NOT DISTINCT FROM",
                                            "XOR",
                                            "AND",
                                            "OR"};
  static_assert(kSpellings.size() == static_cast<size_t>(BinaryOp::kOr) + 1);
  return kSpellings[static_cast<size_t>(op)];
}

void ForEachPart(const Select& select, const SelectVisitor& visit) {
  const auto expr = [&](const ExprPtr& part) {
    if (part && visit.expr) visit.expr(part);
  };
  if (const auto* core = std::get_if<SelectCore>(&select.body)) {
    VisitCore(*core, expr, visit.source);
  } else if (const auto* values = std::get_if<Values>(&select.body)) {
    for (const auto& row : values->rows) std::ranges::for_each(row, expr);
  } else if (visit.input) {
    for (const SelectPtr& input : std::get<SetOperation>(select.body).inputs) visit.input(*input);
  }
  for (const SortKey& key : select.order_by) expr(key.value);
  expr(select.limit);
  expr(select.offset);
}

void ForEachWindowExpr(const Window& window, const std::function<void(const ExprPtr&)>& visit) {
  for (const NamedExpr& key : window.partition_by) visit(key.value);
  for (const SortKey& key : window.order_by) visit(key.value);
  if (!window.frame) return;
  for (const FrameBound* bound : {&window.frame->first, &window.frame->last}) {
    if (bound->distance) visit(bound->distance);
  }
}

}  // namespace freshet::ast
