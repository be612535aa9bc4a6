#include "query/binder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"
#include "expr/operators.h"
#include "yql/parser.h"

namespace freshet::query {
namespace {

using expr::NodePtr;

std::string Qualified(std::string_view table, std::string_view name) {
  return table.empty() ? std::string(name) : fmt::format("{}.{}", table, name);
}

// What tells a node from another of its kind that has the same children; nothing if that cannot be said.
struct Distinction {
  using Result = std::optional<std::string>;

  static std::string NamesOf(const std::vector<ast::NamedExpr>& items) {
    std::string names;
    for (const ast::NamedExpr& item : items) names += QuoteString(item.name.text);
    return names;
  }

  Result operator()(const ast::BoolLiteral& node) const { return fmt::to_string(node.value); }
  Result operator()(const ast::IntegerLiteral& node) const {
    return fmt::format("{} {} {}", node.negative, node.magnitude, KindName(node.kind));
  }
  Result operator()(const ast::RealLiteral& node) const {
    return fmt::format("{} {}", node.value, KindName(node.kind));
  }
  Result operator()(const ast::StringLiteral& node) const {
    return fmt::format("{} {}", KindName(node.kind), node.value);
  }
  Result operator()(const ast::Identifier& node) const { return node.name; }
  Result operator()(const ast::Variable& node) const { return node.name; }
  Result operator()(const ast::Member& node) const { return node.name.text; }
  Result operator()(const ast::TypeSyntax& node) const {
    return fmt::format("{} {} {} {}", static_cast<int>(node.kind), node.precision, node.scale,
                       NamesOf(node.children));
  }
  Result operator()(const ast::Call& node) const {
    if (node.over) return std::nullopt;
    return fmt::format("{}::{} {} {}", LowerCase(node.module.text), LowerCase(node.function.text),
                       node.distinct, NamesOf(node.arguments));
  }
  Result operator()(const ast::Invoke& node) const { return NamesOf(node.arguments); }
  Result operator()(const ast::StructLiteral& node) const { return NamesOf(node.members); }
  Result operator()(const ast::DictLiteral& node) const { return fmt::to_string(node.payloads.size()); }
  template <typename Node>
  Result operator()(const Node& node) const {
    if constexpr (requires { node.op; }) return fmt::to_string(static_cast<int>(node.op));
    constexpr bool kIsOnlyChildren = std::is_same_v<Node, ast::NullLiteral> ||
                                     std::is_same_v<Node, ast::Between> || std::is_same_v<Node, ast::In> ||
                                     std::is_same_v<Node, ast::Case> || std::is_same_v<Node, ast::Index> ||
                                     requires { node.items; };
    return kIsOnlyChildren ? Result("") : std::nullopt;
  }
};

std::vector<const ast::Expr*> ChildrenOf(const ast::Expr& expression) {
  std::vector<const ast::Expr*> children;
  ast::ForEachChild(expression, [&](const ast::ExprPtr& child) { children.push_back(child.get()); });
  return children;
}

[[noreturn]] void ThrowNotComparable(const NodePtr& value, std::string_view clause) {
  throw Error{
      .code = SqlState::kDatatypeMismatch,
      .message = fmt::format("{} cannot compare values of type {}", clause, value->type.ToString()),
      .hint = IsJson(value->type.base().kind()) ? "CAST the value to String to compare its text." : "",
      .span = value->span};
}

}  // namespace

Binder::Binder(Planner& planner, const expr::Scope& scope, std::vector<NamedColumn> columns)
    : planner_(planner),
      columns_(std::move(columns)),
      compiler_(scope, expr::CompilerHooks{.column = std::bind_front(&Binder::Resolve, this),
                                           .intercept = std::bind_front(&Binder::Intercept, this)}) {
  for (const NamedColumn& column : columns_) by_name_.emplace(column.name, &column);
}

NodePtr Binder::CompileCollection(const ast::ExprPtr& collection) {
  collections_.insert(collection);
  return Compile(collection);
}

const NamedColumn* Binder::FindColumn(std::string_view table, std::string_view name, const Span& span) const {
  const NamedColumn* found = nullptr;
  for (auto [entry, end] = by_name_.equal_range(name); entry != end; ++entry) {
    const NamedColumn& column = *entry->second;
    if (table.empty() ? column.needs_qualifier : column.table != table) continue;
    if (found != nullptr) {
      const auto [first, second] = std::minmax(found->table, column.table);
      throw Error{.code = SqlState::kAmbiguousColumn,
                  .message = fmt::format("column \"{}\" is in more than one table", name),
                  .hint = first.empty() ? "Give each table an alias with AS, and put it before the name."
                                        : fmt::format("Write {0}.{2} or {1}.{2}.", QuoteIdentifier(first),
                                                      QuoteIdentifier(second), QuoteIdentifier(name)),
                  .span = span};
    }
    found = &column;
  }
  return found;
}

const NamedColumn* Binder::ColumnNamedBy(const ast::Expr& expression) const {
  if (const auto* identifier = expression.As<ast::Identifier>()) {
    return aliases.contains(identifier->name) ? nullptr : FindColumn({}, identifier->name, expression.span);
  }
  const auto* member = expression.As<ast::Member>();
  const auto* table = member != nullptr ? member->object->As<ast::Identifier>() : nullptr;
  return table != nullptr ? FindColumn(table->name, member->name.text, expression.span) : nullptr;
}

void Binder::ThrowUnknownColumn(std::string_view table, std::string_view name, const Span& span) const {
  std::vector<std::string> candidates;
  for (const NamedColumn& column : columns_) {
    if (table.empty() || column.table == table) candidates.push_back(column.name);
    if (table.empty()) candidates.push_back(column.table);
  }
  for (const auto& [alias, value] : aliases) candidates.push_back(alias);
  std::erase(candidates, name);
  std::string hint = DidYouMean(name, candidates);
  if (hint.empty() && planner_.context().scope.Find(name)) hint = fmt::format("Did you mean \"${}\"?", name);
  if (hint.empty() && planner_.in_subquery()) {
    hint = "A subquery cannot read the columns of the query around it. Use a JOIN for that.";
  }
  throw Error{.code = SqlState::kUndefinedColumn,
              .message = fmt::format("unknown column \"{}\"", Qualified(table, name)),
              .hint = std::move(hint),
              .span = span};
}

NodePtr Binder::Resolve(std::string_view table, std::string_view name, const Span& span) const {
  if (const auto alias = aliases.find(name); table.empty() && alias != aliases.end())
    return At(alias->second, span);
  if (const NamedColumn* column = FindColumn(table, name, span)) return At(column->value, span);
  // `a.b` may yet be a member of the column a. Without columns, the compiler's own error is the better one.
  const bool is_table = std::ranges::contains(columns_, table, &NamedColumn::table);
  if (!table.empty() && (!is_table || by_name_.contains(table) || aliases.contains(table))) return nullptr;
  if (columns_.empty() && !planner_.in_subquery()) return nullptr;
  ThrowUnknownColumn(table, name, span);
}

NodePtr Binder::Intercept(const ast::ExprPtr& expression, const expr::Scope& scope) {
  if (NodePtr answer = special ? special(*expression) : nullptr) return answer;
  const Span& span = expression->span;
  if (const auto* in = expression->As<ast::In>()) {
    collections_.insert(in->collection);
  } else if (const auto* lambda = expression->As<ast::Lambda>()) {
    for (const ast::Name& parameter : lambda->parameters) lambda_names_.insert(parameter.text);
    for (const ast::Assignment& local : lambda->locals) {
      for (const ast::Name& name : local.names) lambda_names_.insert(name.text);
    }
  } else if (const auto* exists = expression->As<ast::Exists>()) {
    return planner_.RunSubquery(exists->select, scope, SubqueryUse::kHasRows, span);
  } else if (const auto* subquery = expression->As<ast::Subquery>()) {
    const SubqueryUse use =
        collections_.contains(expression) ? SubqueryUse::kAllRows : SubqueryUse::kFirstRow;
    return planner_.RunSubquery(subquery->select, scope, use, span);
  } else if (const auto* variable = expression->As<ast::Variable>()) {
    if (!collections_.contains(expression) || lambda_names_.contains(variable->name)) return nullptr;
    if (const std::optional<ScopedSelect> named = FindSelect(*expression, scope)) {
      return planner_.RunSubquery(named->select, named->scope, SubqueryUse::kAllRows, span);
    }
  } else if (const auto* call = expression->As<ast::Call>()) {
    if (call->arguments.empty() && !columns_.empty() && BuiltinName(*call) == "tablerow")
      return RowStruct(columns_, span);
  }
  return nullptr;
}

NodePtr AsCondition(const NodePtr& condition, std::string_view clause) {
  const Type& type = condition->type;
  if (type.kind() != Kind::kNull && (type.base().kind() != Kind::kBool || type.optional_depth() > 1)) {
    throw Error{.code = SqlState::kDatatypeMismatch,
                .message = fmt::format("{} needs a Bool, not {}", clause, type.ToString()),
                .span = condition->span};
  }
  return expr::MakeIsTrue(condition);
}

NodePtr At(const NodePtr& value, const Span& span) {
  if (value->op == expr::Op::kInput) return expr::MakeInput(value->index, value->type, span);
  return value;
}

expr::Nodes ValuesOf(const std::vector<NamedColumn>& columns) {
  expr::Nodes values;
  for (const NamedColumn& column : columns) values.push_back(column.value);
  return values;
}

void QualifyRepeatedNames(std::vector<NamedColumn>& columns) {
  std::unordered_map<std::string, size_t> uses;
  for (const NamedColumn& column : columns) uses[column.name] += column.table.empty() ? 0 : 1;
  for (NamedColumn& column : columns) {
    if (uses[column.name] > 1) column.name = Qualified(column.table, column.name);
  }
}

NodePtr RowStruct(std::vector<NamedColumn> columns, const Span& span) {
  std::erase_if(columns, [](const NamedColumn& column) { return column.needs_qualifier; });
  QualifyRepeatedNames(columns);
  std::vector<expr::NamedNode> members;
  members.reserve(columns.size());
  for (const NamedColumn& column : columns) members.push_back({column.name, At(column.value, span)});
  return expr::MakeStruct(std::move(members), span);
}

std::string UnnamedColumn(size_t position) { return "column" + std::to_string(position); }

bool SameSyntax(const ast::Expr& left, const ast::Expr& right) {
  if (left.node.index() != right.node.index() || left.height != right.height) return false;
  const std::optional<std::string> distinction = std::visit(Distinction(), left.node);
  if (!distinction) return left.span.text() == right.span.text();
  return distinction == std::visit(Distinction(), right.node) &&
         std::ranges::equal(ChildrenOf(left), ChildrenOf(right),
                            [](const ast::Expr* a, const ast::Expr* b) { return SameSyntax(*a, *b); });
}

std::string BuiltinName(const ast::Call& call) {
  std::string name = call.module.text.empty() ? LowerCase(call.function.text) : "";
  std::erase(name, '_');
  return name;
}

void RequireEquatable(const NodePtr& value, std::string_view clause) {
  if (!expr::IsEquatable(value->type)) ThrowNotComparable(value, clause);
}

void RequireOrdered(const NodePtr& value, std::string_view clause) {
  if (!expr::IsOrdered(value->type)) ThrowNotComparable(value, clause);
}

}  // namespace freshet::query
