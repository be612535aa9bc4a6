#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "expr/compiler.h"
#include "query/planner.h"

namespace freshet::query {

// Compiles the expressions of one SELECT: finds their columns and runs their subqueries.
class Binder {
 public:
  Binder(Planner& planner, const expr::Scope& scope, std::vector<NamedColumn> columns = {});
  Binder(const Binder&) = delete;
  Binder& operator=(const Binder&) = delete;

  Planner& planner() const { return planner_; }
  const std::vector<NamedColumn>& columns() const { return columns_; }

  expr::NodePtr Compile(const ast::ExprPtr& expression) { return compiler_.Compile(expression); }
  // What follows IN.
  expr::NodePtr CompileCollection(const ast::ExprPtr& collection);
  // The column `table.name` or, without a table, `name`; null if there is none.
  const NamedColumn* FindColumn(std::string_view table, std::string_view name, const Span& span) const;
  // The column that `expression` is nothing but the name of; else null.
  const NamedColumn* ColumnNamedBy(const ast::Expr& expression) const;
  [[noreturn]] void ThrowUnknownColumn(std::string_view table, std::string_view name, const Span& span) const;

  // Bare names that come before the columns.
  using Aliases = std::map<std::string, expr::NodePtr, std::less<>>;
  Aliases aliases;
  // Answers for the expressions that the clause at hand treats specially, such as aggregates; else null.
  std::function<expr::NodePtr(const ast::Expr&)> special;

 private:
  expr::NodePtr Resolve(std::string_view table, std::string_view name, const Span& span) const;
  expr::NodePtr Intercept(const ast::ExprPtr& expression, const expr::Scope& scope);

  Planner& planner_;
  const std::vector<NamedColumn> columns_;
  std::unordered_multimap<std::string_view, const NamedColumn*> by_name_;
  std::unordered_set<ast::ExprPtr> collections_;  // The expressions seen after IN.
  std::unordered_set<std::string> lambda_names_;  // They may hide the script's named queries.
  expr::Compiler compiler_;
};

// The terms of the condition in `clause`, which must be a Bool.
std::vector<Predicate> AnalyzeCondition(Binder& binder, const ast::ExprPtr& condition,
                                        std::string_view clause);
// A Bool that is true where `condition` is.
expr::NodePtr AsCondition(const expr::NodePtr& condition, std::string_view clause);

// `value`, pointing at `span` if it is a plain read of a slot.
expr::NodePtr At(const expr::NodePtr& value, const Span& span);
expr::Nodes ValuesOf(const std::vector<NamedColumn>& columns);
// Gives those of the columns that share a name their table as a prefix.
void QualifyRepeatedNames(std::vector<NamedColumn>& columns);
// The columns as one struct.
expr::NodePtr RowStruct(std::vector<NamedColumn> columns, const Span& span);
std::string UnnamedColumn(size_t position);
// Whether the two are written alike, apart from spacing, parentheses and the case of functions' names.
bool SameSyntax(const ast::Expr& left, const ast::Expr& right);
// A call's name in lower case and without underscores; empty for a module's function.
std::string BuiltinName(const ast::Call& call);

void RequireEquatable(const expr::NodePtr& value, std::string_view clause);
void RequireOrdered(const expr::NodePtr& value, std::string_view clause);

}  // namespace freshet::query
