#pragma once

// Writes DuckDB's SQL for the syntax tree of a client's query.
//
// This is the sandbox. The client's text never runs: only what is written here does, in which every text and
// name is quoted, every table is one of our inputs or a generated name, and the only table functions are a
// few that compute their rows. A part of the tree that is not known here is refused.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "query/sql/catalog_types.h"
#include "query/sql/inputs.h"
#include "query/sql/scope.h"
#include "query/sql/tree.h"

namespace freshet::sql {

struct Parameters {
  // The translator adds those that the query uses, and fills in the types that it can tell.
  std::vector<pg::Oid> oids;
  // What stands for each. One that has none is left to DuckDB, as ParameterName() after a dollar sign.
  std::vector<std::string> sql;
};

std::string ParameterName(size_t index);

struct SqlRows {
  std::string sql;
  KnownColumns columns;
};

class Translator {
 public:
  Translator(const Context& context, const Tree& tree, const TimeZone& zone, Parameters& parameters,
             Inputs& inputs)
      : context_(context), tree_(tree), zone_(zone), parameters_(parameters), inputs_(inputs) {}

  SqlRows Translate() { return QueryOf(tree_.query()); }
  // SQL for the text that PostgreSQL shows for a type that only the catalog has; nothing for other types.
  std::optional<std::string> Shown(const std::string& sql, pg::Oid type);

 private:
  // A translated expression.
  struct Term {
    std::string sql;
    pg::WireType type;                 // Unspecified unless it is certain.
    std::string name;                  // PostgreSQL's for it as a result column, if it has one.
    std::vector<KnownColumn> columns;  // What it names, if it is only a name.
    bool is_name = false;
    bool is_named_by_form = false;   // After a type or a keyword, so that a cast names it anew.
    std::optional<Operand> operand;  // If it is only a literal or a parameter.
    bool is_untyped = false;         // A quoted literal or a parameter that takes the type it meets.
    KeyFilter filter;                // Holds whenever it is true.

    // Its text, if it is only a literal.
    std::optional<std::string> Literal() const;
  };

  // What an aggregate or a window function has besides its arguments.
  struct Clauses {
    std::string inside;  // ORDER BY and IGNORE NULLS.
    std::string after;   // FILTER and OVER.
    bool is_distinct;
  };

  struct NamedQuery {
    std::string name;
    std::string generated_name;
    KnownColumns columns;
  };

  // Counts a level of nesting while it lives.
  class Level {
   public:
    explicit Level(Translator& translator);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    size_t& depth_;
  };

  // translate_query.cpp
  SqlRows QueryOf(Node node);
  std::string With(Node node);
  SqlRows NamedRows(Node definition, const NamedQuery& named);
  SqlRows Select(Node node);
  SqlRows SelectList(Node list, std::vector<Term>& terms);
  SqlRows StarItem(Node item, const std::string& sql);
  std::string Grouping(Node node, std::span<const Term> selected);
  std::vector<std::string> DependentColumns(std::span<const KnownColumn> grouped) const;
  std::string Modifiers(Node node);
  std::string OrderList(Node orders);
  std::string From(Node node);
  std::string Join(Node node);
  SqlRows NamedTable(Node node);
  SqlRows Values(Node node);

  // translate_table_function.cpp
  SqlRows TableFunction(Node node, const std::string& alias);
  SqlRows CalledRows(Node call, const std::string& alias);
  // Gives generate_series()'s arguments their types, and returns that of its values.
  pg::WireType TypeSeries(std::span<Term> arguments);

  // translate_expression.cpp
  Term Expression(Node node);
  std::vector<Term> Expressions(Node list);
  Term Constant(Node node);
  Term ParameterTerm(Node node);
  Term ColumnTerm(Node node);
  Term Star(Node node);
  Term Comparison(Node node);
  Term Between(Node node);
  Term Conjunction(Node node);
  Term Operator(Node node);
  Term In(Node node);
  Term Case(Node node);
  Term Subquery(Node node);
  Term AnyItem(Node node, Node list);
  Term Lambda(Node node);
  Term Position(Node node);
  Term Collate(Node node);
  static KeyFilter FilterOf(const Term& column, std::string_view comparison, std::span<const Term> values);
  static std::string List(std::span<const Term> terms);

  // translate_cast.cpp
  Term Cast(Node node);
  Term CastTo(Term term, const CatalogType& type, Node written);
  std::string AsText(const Term& term);
  // Makes sure that DuckDB computes that type, if it is known.
  static Term Typed(const std::string& sql, pg::WireType type, std::string name = {});
  std::string TypeName(Node type) const;
  // Gives an untyped term that type.
  void Coerce(Term& term, pg::Oid type);
  // Gives the untyped ones the common type of the others, and returns it.
  pg::WireType Unify(std::span<Term> terms);

  // translate_call.cpp
  Term Call(Node node);
  std::optional<Term> SpecialCall(const std::string& name, std::vector<Term>& arguments);
  Term Percentile(Node node, std::span<const Term> arguments);
  Term Apply(Node node, const std::string& name, std::vector<Term> arguments, const Clauses& clauses = {});
  // As FunctionRule::sql describes.
  std::string Fill(std::string_view pattern, std::span<const Term> arguments, std::string_view name = {},
                   const Clauses& clauses = {});
  // Throws once the query has too many.
  void CountCopies(size_t bytes);
  // For `sql` that DuckDB will make longer by copying parts of it. It gets as many blanks, so that whatever
  // copies it in turn counts them too.
  void ReserveCopies(std::string& sql, size_t bytes);
  Term CatalogCall(const CatalogFunction& function, std::vector<Term> arguments);
  std::optional<Term> SessionValue(std::string_view name);
  std::string Filter(Node condition);
  Term Window(Node node);
  std::string Frame(Node node);

  // translate_infix.cpp
  Term Infix(Node node, const std::string& symbol, std::vector<Term> operands);
  Term Arithmetic(std::string_view symbol, std::span<const Term> operands);

  [[noreturn]] void Refuse(Node node, std::string_view what) const;

  const Context& context_;
  const Tree& tree_;
  const TimeZone& zone_;
  Parameters& parameters_;
  Inputs& inputs_;
  std::vector<Scope> scopes_;  // The innermost last, as are the named queries.
  std::vector<NamedQuery> named_queries_;
  size_t generated_names_ = 0;
  size_t depth_ = 0;
  size_t repeated_bytes_ = 0;  // Of what Fill() or DuckDB writes more than once.
  size_t catalog_calls_ = 0;
  std::set<std::pair<size_t, int16_t>> named_columns_;  // By input and number.
  size_t stars_ = 0;                                    // Met so far, outside the subqueries of expressions.
};

}  // namespace freshet::sql
