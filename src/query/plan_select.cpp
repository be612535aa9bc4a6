// The clauses of one SELECT. They run in this order: WHERE, GROUP BY, HAVING, windows, the select list,
// DISTINCT, ORDER BY.

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/names.h"
#include "query/reductions.h"

namespace freshet::query {
namespace {

using expr::NodePtr;

// An expression whose value a slot already holds.
struct Computed {
  ast::ExprPtr expression;
  NodePtr value;
};

// What stands in for columns and expressions at one stage of the query.
struct Names {
  Binder::Aliases aliases;
  std::vector<Computed> computed;
};

// Which functions over several rows the expression at hand may call.
enum class Allowed { kNeither, kAggregates, kBoth };

Error GroupingError(std::string message, const Span& span, std::string hint = {}) {
  return {
      .code = SqlState::kGroupingError, .message = std::move(message), .hint = std::move(hint), .span = span};
}

void RequireVarying(const ast::Expr& key, std::string_view clause) {
  if (key.As<ast::IntegerLiteral>() == nullptr && key.As<ast::StringLiteral>() == nullptr) return;
  throw Error{
      .code = SqlState::kSyntaxError,
      .message = fmt::format("{} needs a column or an expression, not a constant", clause),
      .hint = "Name the column, in backticks if need be; it cannot be given by its position or in quotes.",
      .span = key.span};
}

class ClausePlanner {
 public:
  ClausePlanner(Planner& planner, Relation source, const ast::SelectCore& core, const expr::Scope& scope,
                Reducing reducing)
      : core_(core),
        reducing_(reducing),
        slots_(planner.slots()),
        plan_(std::move(source.plan)),
        binder_(planner, scope, std::move(source.columns)),
        groups_(slots_),
        windows_(binder_, core.windows) {
    binder_.special = [this](const ast::Expr& expression) { return Special(expression); };
  }

  Relation Run(const std::vector<ast::SortKey>& order_by, const WantedColumns& wanted) {
    CompileGroupKeys();
    if (core_.where) {
      place_ = "WHERE";
      for (const Predicate& term : AnalyzeCondition(binder_, core_.where, place_))
        AddFilter(plan_, term, slots_);
    }
    Aggregate aggregate = BindGroupKeys();
    NameWindowKeys();
    const NodePtr having =
        core_.having ? AsCondition(Compile(core_.having, Allowed::kAggregates, "HAVING"), "HAVING") : nullptr;
    std::vector<NamedColumn> columns = CompileItems(wanted);
    expr::Nodes results = ValuesOf(columns);
    Projection outputs(slots_);
    if (core_.distinct || !order_by.empty()) ComputeOutputs(columns, outputs);
    const expr::Nodes sort_values = CompileSortKeys(order_by);

    if (!core_.group_by.empty() || !groups_.results().empty() || having) {
      for (const expr::Nodes& more : {sort_values, windows_.Inputs()})
        results.insert(results.end(), more.begin(), more.end());
      if (having) results.push_back(having);
      StackGroups(std::move(aggregate), results, outputs.added());
      if (having) Stack(plan_, Filter{{having}});
    }
    windows_.StackOn(plan_);
    outputs.StackOn(plan_);
    if (core_.distinct) StackDistinct(columns, sort_values);
    StackSort(order_by, sort_values);
    return {std::move(plan_), std::move(columns)};
  }

 private:
  // Runs `compile` for an expression that stands in `place`.
  template <typename Compile>
  NodePtr Within(Allowed allowed, std::string_view place, const Compile& compile) {
    const Allowed outer_allowed = std::exchange(allowed_, allowed);
    const std::string_view outer_place = std::exchange(place_, place);
    NodePtr value = compile();
    allowed_ = outer_allowed;
    place_ = outer_place;
    return value;
  }

  NodePtr Compile(const ast::ExprPtr& expression, Allowed allowed, std::string_view place) {
    return Within(allowed, place, [&] { return binder_.Compile(expression); });
  }

  NodePtr Special(const ast::Expr& expression) {
    for (const Computed& computed : computed_) {
      if (SameSyntax(*computed.expression, expression)) return At(computed.value, expression.span);
    }
    const auto* call = expression.As<ast::Call>();
    if (call == nullptr || (!call->over && !IsAggregate(*call) && !WindowPlanner::IsWindowFunction(*call)))
      return nullptr;
    const std::string name = UpperCase(call->function.text);
    if (!call->over && !IsAggregate(*call)) {
      throw GroupingError(fmt::format("{} needs a window", name), expression.span,
                          "Add OVER (ORDER BY ...).");
    }
    if (allowed_ == Allowed::kNeither || (call->over && allowed_ != Allowed::kBoth)) {
      throw GroupingError(fmt::format("the {} function {} cannot be used in {}",
                                      call->over ? "window" : "aggregate", name, place_),
                          expression.span,
                          !call->over && place_ == "WHERE" ? "To filter groups, use HAVING."
                                                           : "Compute it in a subquery first.");
    }
    // Their arguments are computed before the select list, and cannot see its names.
    std::optional<Names> other = std::exchange(before_outputs_, std::nullopt);
    const auto swap_names = [&] {
      if (!other) return;
      binder_.aliases.swap(other->aliases);
      computed_.swap(other->computed);
    };
    swap_names();
    const NodePtr result = call->over
                               ? Within(Allowed::kAggregates, "a window function",
                                        [&] { return windows_.Bind(*call, expression.span); })
                               : Within(Allowed::kNeither, "an aggregate function", [&] {
                                   return BindAggregate(binder_, *call, expression.span,
                                                        {.may_be_empty = core_.group_by.empty()}, groups_);
                                 });
    swap_names();
    before_outputs_ = std::move(other);
    return result;
  }

  void RefuseOutputName(const ast::Expr& key) const {
    const auto* identifier = key.As<ast::Identifier>();
    if (identifier == nullptr || binder_.ColumnNamedBy(key) != nullptr) return;
    for (const ast::SelectItem& item : core_.items) {
      if (item.alias.text != identifier->name) continue;
      throw Error{.code = SqlState::kUndefinedColumn,
                  .message = fmt::format("GROUP BY cannot see \"{}\", which the select list defines",
                                         identifier->name),
                  .hint = fmt::format("Write GROUP BY expression AS {0}, and select {0}.", identifier->name),
                  .span = key.span};
    }
  }

  // As in YQL, WHERE already sees the names that GROUP BY gives.
  void CompileGroupKeys() {
    for (const auto& [name, expression] : core_.group_by) {
      if (name.text.empty()) RequireVarying(*expression, "GROUP BY");
      RefuseOutputName(*expression);
      group_keys_.push_back(Compile(expression, Allowed::kNeither, "GROUP BY"));
    }
    for (size_t i = 0; i < group_keys_.size(); ++i) {
      const ast::Name& name = core_.group_by[i].name;
      if (name.text.empty() || binder_.aliases.emplace(name.text, group_keys_[i]).second) continue;
      throw Error{.code = SqlState::kDuplicateColumn,
                  .message = fmt::format("two keys of GROUP BY are called \"{}\"", name.text),
                  .span = name.span};
    }
  }

  // From here on, a key's name or a repeat of its expression reads the key's slot.
  Aggregate BindGroupKeys() {
    Aggregate aggregate = GroupBy(group_keys_, groups_.arguments(), "GROUP BY");
    const bool hides_columns = std::ranges::any_of(
        binder_.columns(), [&](const NamedColumn& column) { return binder_.aliases.contains(column.name); });
    for (size_t i = 0; i < group_keys_.size(); ++i) {
      const auto& [name, expression] = core_.group_by[i];
      const bool is_column = group_keys_[i]->op == expr::Op::kInput;
      group_keys_[i] = slots_.Read(groups_.arguments().Add(group_keys_[i]), expression->span);
      if (!name.text.empty()) binder_.aliases[name.text] = group_keys_[i];
      if (!is_column && (name.text.empty() || !hides_columns))
        computed_.push_back({expression, group_keys_[i]});
    }
    return aggregate;
  }

  // `PARTITION BY expression AS name` in a WINDOW clause names a value for the select list.
  void NameWindowKeys() {
    for (const ast::Window& window : core_.windows) {
      for (const auto& [name, expression] : window.partition_by) {
        if (!name.text.empty())
          binder_.aliases.emplace(name.text, Compile(expression, Allowed::kAggregates, "PARTITION BY"));
      }
    }
  }

  std::vector<NamedColumn> GroupKeyColumns() const {
    std::vector<NamedColumn> columns;
    for (const auto& [name, expression] : core_.group_by) {
      const NamedColumn* column = name.text.empty() ? binder_.ColumnNamedBy(*expression) : nullptr;
      NamedColumn key =
          column != nullptr ? NamedColumn{column->table, column->name} : NamedColumn{.name = name.text};
      if (key.name.empty()) key.name = fmt::format("group{}", columns.size());
      key.value = group_keys_[columns.size()];
      columns.push_back(std::move(key));
    }
    return columns;
  }

  void ExpandStar(const ast::SelectItem& item, std::vector<NamedColumn>& columns) {
    const std::string& table = item.star_of.text;
    std::vector<NamedColumn> found = core_.group_by.empty() ? binder_.columns() : GroupKeyColumns();
    std::erase_if(found, [&](const NamedColumn& column) {
      return table.empty() ? column.needs_qualifier : column.table != table;
    });
    if (found.empty()) {
      throw Error{.code = table.empty() ? SqlState::kSyntaxError : SqlState::kUndefinedTable,
                  .message = table.empty() ? "* needs a table with columns after FROM"
                                           : fmt::format("FROM has no table \"{}\"", table),
                  .span = item.span};
    }
    for (const NamedColumn& column : found) {
      const auto excludes = [&](const ast::WithoutColumn& without) {
        return without.column.text == column.name &&
               (without.table.text.empty() || without.table.text == column.table);
      };
      if (std::ranges::none_of(core_.without, excludes))
        columns.push_back({column.table, column.name, At(column.value, item.span)});
    }
  }

  void CheckWithout() const {
    for (const auto& [table, name, if_exists] : core_.without) {
      if (std::ranges::all_of(core_.items,
                              [](const ast::SelectItem& item) { return item.value != nullptr; })) {
        throw Error{.code = SqlState::kSyntaxError,
                    .message = "WITHOUT needs * in the select list",
                    .span = name.span};
      }
      const auto is_named = [&](const NamedColumn& column) {
        return column.name == name.text && (table.text.empty() || column.table == table.text);
      };
      if (!if_exists && !binder_.aliases.contains(name.text) &&
          std::ranges::none_of(binder_.columns(), is_named)) {
        binder_.ThrowUnknownColumn(table.text, name.text, name.span);
      }
    }
  }

  NamedColumn CompileItem(const ast::SelectItem& item) {
    NamedColumn result{
        .name = item.alias.text,
        .value = Compile(item.value, reducing_ == Reducing::kAllowed ? Allowed::kBoth : Allowed::kNeither,
                         "a statement that writes")};
    if (!result.name.empty()) return result;
    if (const NamedColumn* column = binder_.ColumnNamedBy(*item.value))
      return {column->table, column->name, result.value};
    const auto* identifier = item.value->As<ast::Identifier>();
    result.name = identifier != nullptr ? identifier->name : UnnamedColumn(&item - core_.items.data());
    return result;
  }

  std::vector<NamedColumn> CompileItems(const WantedColumns& wanted) {
    CheckWithout();
    std::vector<NamedColumn> columns;
    for (const ast::SelectItem& item : core_.items) {
      item.value ? columns.push_back(CompileItem(item)) : ExpandStar(item, columns);
      ast::CheckColumnCount(columns.size(), item.span);
    }
    if (columns.empty()) {
      throw Error{.code = SqlState::kSyntaxError,
                  .message = "WITHOUT leaves no column",
                  .span = core_.without.back().column.span};
    }
    const std::vector<NamedColumn> as_written = columns;
    QualifyRepeatedNames(columns);
    std::unordered_set<std::string_view> names;
    for (size_t i = 0; i < columns.size(); ++i) {
      // Columns that go into a table by position need no names.
      if (!names.insert(columns[i].name).second && wanted.match == WantedColumns::Match::kByName) {
        throw Error{.code = SqlState::kDuplicateColumn,
                    .message = fmt::format("two columns of the result are called \"{}\"", as_written[i].name),
                    .hint = "Rename one with AS, or leave it out of * with WITHOUT.",
                    .span = columns[i].value->span};
      }
      columns[i].value = Fit(columns[i].value, columns[i].name, i, wanted);
    }
    return columns;
  }

  // DISTINCT and ORDER BY must see the very values that the query gives.
  void ComputeOutputs(std::vector<NamedColumn>& columns, Projection& outputs) {
    before_outputs_ = {binder_.aliases, computed_};
    const bool has_star =
        std::ranges::any_of(core_.items, [](const ast::SelectItem& item) { return !item.value; });
    for (size_t i = 0; i < columns.size(); ++i) {
      NodePtr& value = columns[i].value;
      const bool is_computed = value->op != expr::Op::kInput && !value->is_constant();
      if (is_computed) value = slots_.Read(outputs.Add(value), value->span);
      if (core_.distinct && is_computed && !has_star) computed_.push_back({core_.items[i].value, value});
      binder_.aliases[columns[i].name] = value;
    }
    // A bare name means the output of that name, whatever that output's own expression is.
    std::erase_if(computed_, [](const Computed& computed) {
      return computed.expression->As<ast::Identifier>() != nullptr;
    });
  }

  expr::Nodes CompileSortKeys(const std::vector<ast::SortKey>& order_by) {
    expr::Nodes values;
    for (const ast::SortKey& key : order_by) {
      RequireVarying(*key.value, "ORDER BY");
      values.push_back(Compile(key.value, Allowed::kBoth, "ORDER BY"));
      RequireOrdered(values.back(), "ORDER BY");
    }
    return values;
  }

  // `readers` are the expressions that run after grouping; `later` are the slots that are added after it.
  void StackGroups(Aggregate aggregate, const expr::Nodes& readers, const SlotSet& later) {
    const SlotSet available =
        SlotSet::ReadBy(group_keys_) | groups_.ResultSlots() | windows_.Outputs() | later;
    for (const expr::Node* input : InputsOf(readers)) {
      if (available.Contains(input->index)) continue;
      const auto column = std::ranges::find_if(binder_.columns(), [&](const NamedColumn& candidate) {
        return candidate.value->op == expr::Op::kInput && candidate.value->index == input->index;
      });
      throw GroupingError(
          fmt::format("column \"{}\" is neither a key of GROUP BY nor inside an aggregate function",
                      column->name),
          input->span, "Add it to GROUP BY, or take one of its values with SOME, MIN or MAX.");
    }
    groups_.arguments().StackOn(plan_);
    aggregate.arguments = groups_.arguments().slots();
    aggregate.results.insert(groups_.results().begin(), groups_.results().end());
    Stack(plan_, std::move(aggregate));
  }

  void StackDistinct(const std::vector<NamedColumn>& columns, const expr::Nodes& sort_values) {
    const expr::Nodes values = ValuesOf(columns);
    const SlotSet kept = SlotSet::ReadBy(values);
    for (const expr::Node* input : InputsOf(sort_values)) {
      if (!kept.Contains(input->index))
        throw GroupingError("with DISTINCT, ORDER BY can use only the selected columns", input->span);
    }
    Projection keys(slots_);
    Aggregate distinct = GroupBy(values, keys, "DISTINCT");
    keys.StackOn(plan_);
    Stack(plan_, std::move(distinct));
  }

  void StackSort(const std::vector<ast::SortKey>& order_by, const expr::Nodes& values) {
    Projection keys(slots_);
    Sort sort;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!values[i]->is_constant())
        sort.keys.push_back({keys.AddComparable(values[i]), order_by[i].descending});
    }
    keys.StackOn(plan_);
    if (!sort.keys.empty()) AddSort(plan_, std::move(sort));
  }

  const ast::SelectCore& core_;
  const Reducing reducing_;
  Slots& slots_;
  PlanPtr plan_;
  Binder binder_;
  Reducer groups_;
  WindowPlanner windows_;
  expr::Nodes group_keys_;
  std::vector<Computed> computed_;
  std::optional<Names> before_outputs_;
  Allowed allowed_ = Allowed::kNeither;
  std::string_view place_;
};

}  // namespace

Relation PlanClauses(Planner& planner, Relation source, const ast::SelectCore& core,
                     const std::vector<ast::SortKey>& order_by, const expr::Scope& scope,
                     const WantedColumns& wanted, Reducing reducing) {
  return ClausePlanner(planner, std::move(source), core, scope, reducing).Run(order_by, wanted);
}

}  // namespace freshet::query
