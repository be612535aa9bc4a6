// Whole queries: VALUES, set operations, LIMIT and subqueries.

#include "query/planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.h"
#include "expr/compiler.h"
#include "expr/convert.h"
#include "expr/postgres.h"
#include "query/binder.h"

namespace freshet::query {
namespace {

using expr::NodePtr;
using SetOp = ast::SetOperation::Op;

Error TooLarge(std::string message, const Span& span) {
  return {.code = SqlState::kProgramLimitExceeded,
          .message = std::move(message),
          .detail = "A named query counts once for each use.",
          .hint = "Write an intermediate result to a table.",
          .span = span};
}

std::string ColumnPlace(std::string_view name) { return fmt::format("column \"{}\"", name); }

Relation PlanValues(Planner& planner, const ast::Values& values, const expr::Scope& scope,
                    const WantedColumns& wanted) {
  Binder binder(planner, scope);
  MemoryTable table{.rows = {.rows = values.rows.size()}};
  for (size_t position = 0; position < values.rows.front().size(); ++position) {
    const std::string name = UnnamedColumn(position);
    expr::Nodes cells;
    cells.reserve(values.rows.size());
    for (const auto& row : values.rows)
      cells.push_back(Fit(binder.Compile(row[position]), name, position, wanted));
    const Type type = expr::CommonType(cells, fmt::format("the values of column {}", position + 1));
    const ColumnPtr column = Column::Make(type, cells.size());
    for (size_t row = 0; row < cells.size(); ++row) {
      planner.runtime().ThrowIfCancelled();
      const bool is_copyable = cells[row]->type.base() == type.base() && type.optional_depth() <= 1;
      column->CopyRow(row, *planner.Evaluate(is_copyable ? cells[row] : expr::Convert(cells[row], type)), 0);
    }
    column->OwnText();
    table.fields.push_back({name, type});
    table.rows.columns.push_back(column);
  }
  return planner.PlanTable(table);
}

// Later inputs of a set operation find their columns by the names that the first gave to the positions.
WantedColumns WantedByName(const WantedColumns& wanted, const Relation& first) {
  if (wanted.match == WantedColumns::Match::kByName) return wanted;
  WantedColumns by_name;
  for (size_t i = 0; i < std::min(wanted.fields.size(), first.columns.size()); ++i) {
    by_name.fields.push_back({first.columns[i].name, wanted.fields[i].type});
  }
  return by_name;
}

// Columns match by name, and one that an input lacks is NULL there.
Relation Concatenated(std::vector<Relation> inputs, Slots& slots, const Span& span) {
  std::vector<std::string> names;
  std::map<std::string, expr::Nodes> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const NamedColumn& column : inputs[i].columns) {
      const auto [entry, is_new] = values.try_emplace(column.name, inputs.size(), expr::MakeNull({}, span));
      if (is_new) names.push_back(column.name);
      entry->second[i] = column.value;
    }
    ast::CheckColumnCount(names.size(), span);
  }
  Relation result;
  for (const std::string& name : names) {
    values[name] = expr::Unify(values[name], fmt::format("the values of {}", ColumnPlace(name)));
    result.columns.push_back(
        {.name = name, .value = slots.Read(slots.Add(values[name].front()->type), span)});
  }
  Concatenate concatenate{.first = result.columns.front().value->index};
  for (size_t i = 0; i < inputs.size(); ++i) {
    Projection projection(slots);
    std::vector<Slot>& sources = concatenate.sources.emplace_back();
    for (const std::string& name : names) sources.push_back(projection.Add(values[name][i]));
    projection.StackOn(inputs[i].plan);
  }
  Stack(result.plan, std::move(concatenate));
  for (Relation& input : inputs) result.plan->inputs.push_back(std::move(input.plan));
  return result;
}

// Every operation but UNION ALL groups equal rows. For INTERSECT and EXCEPT each row carries the number of
// its input, and those numbers decide whether the group stays.
Relation PlanSetOperation(Planner& planner, const ast::SetOperation& operation, const Span& span,
                          const expr::Scope& scope, WantedColumns wanted) {
  const bool is_union = operation.op == SetOp::kUnion;
  const char* const name = is_union ? "UNION" : operation.op == SetOp::kIntersect ? "INTERSECT" : "EXCEPT";
  if (operation.all && !is_union) {
    throw Error{.code = SqlState::kFeatureNotSupported,
                .message = fmt::format("{} ALL is not supported", name),
                .span = span};
  }
  Slots& slots = planner.slots();
  std::vector<Relation> inputs;
  for (const ast::SelectPtr& select : operation.inputs) {
    Relation& input = inputs.emplace_back(planner.PlanSelect(*select, scope, wanted));
    wanted = WantedByName(wanted, input);
    if (is_union) continue;
    // No user's column has the empty name.
    input.columns.insert(input.columns.begin(),
                         {.value = expr::MakeFixed<uint64_t>(Kind::kUint64, inputs.size())});
  }
  Relation result = Concatenated(std::move(inputs), slots, span);
  if (operation.all) return result;

  const Slot origin = result.columns.front().value->index;
  if (!is_union) result.columns.erase(result.columns.begin());
  Projection keys(slots);
  Aggregate groups = GroupBy(ValuesOf(result.columns), keys, name);
  keys.StackOn(result.plan);
  const Slot stays = slots.Add(Kind::kBool);
  if (!is_union) {
    groups.arguments = groups.arguments | SlotSet({origin});
    groups.results[stays] = {
        operation.op == SetOp::kIntersect
            ? fmt::format("count(DISTINCT {}) = {}", SqlName(origin), operation.inputs.size())
            : fmt::format("max({}) = 1", SqlName(origin))};
  }
  Stack(result.plan, std::move(groups));
  if (!is_union) Stack(result.plan, Filter{{slots.Read(stays)}});
  return result;
}

void AddLimit(Planner& planner, PlanPtr& plan, const ast::Select& select, const expr::Scope& scope) {
  if (!select.limit && !select.offset) return;
  Binder binder(planner, scope);
  const auto read = [&](const ast::ExprPtr& expression, std::string_view clause, uint64_t if_absent) {
    const NodePtr value = expression ? binder.Compile(expression) : expr::MakeNull();
    const bool is_absent = value->type.is_nullable() && planner.Evaluate(value)->IsNull(0);
    return is_absent ? if_absent : planner.EvaluateCount(value, clause);
  };
  Stack(plan, Limit{read(select.offset, "OFFSET", 0), read(select.limit, "LIMIT", UINT64_MAX)});
}

// A row of a subquery as one value.
NodePtr RowValue(const std::vector<NamedColumn>& columns, SubqueryUse use) {
  if (use == SubqueryUse::kHasRows) return expr::MakeBool(true);
  if (columns.size() == 1) return columns.front().value;
  return use == SubqueryUse::kAllRows ? expr::MakeTuple(ValuesOf(columns)) : RowStruct(columns, {});
}

}  // namespace

Planner::Planner(const QueryContext& context)
    : context_(context),
      clock_(context.clock->NowMicros()),
      runtime_{context.engine,
               context.transaction,
               slots_,
               {.clock = &clock_, .cancellation = context.cancellation}} {}

Relation Planner::PlanSelect(const ast::Select& select, const expr::Scope& scope,
                             const WantedColumns& wanted) {
  if (++depth_ > limits::kQueryDepth) {
    throw TooLarge(fmt::format("queries are nested more than {} deep", limits::kQueryDepth), select.span);
  }
  if (++selects_ > limits::kSelects) {
    throw TooLarge(fmt::format("the statement has more than {} SELECTs", limits::kSelects), select.span);
  }
  runtime_.ThrowIfCancelled();
  Relation result;
  if (const auto* core = std::get_if<ast::SelectCore>(&select.body)) {
    result = PlanClauses(*this, PlanFrom(*this, *core, scope, wanted), *core, select.order_by, scope, wanted);
  } else {
    const auto* values = std::get_if<ast::Values>(&select.body);
    result = values != nullptr ? PlanValues(*this, *values, scope, wanted)
                               : PlanSetOperation(*this, std::get<ast::SetOperation>(select.body),
                                                  select.span, scope, wanted);
    if (!select.order_by.empty()) {
      result = PlanClauses(*this, std::move(result), {.items = {{.span = select.span}}}, select.order_by,
                           scope, {});
    }
  }
  AddLimit(*this, result.plan, select, scope);
  --depth_;
  return result;
}

Relation Planner::PlanTable(const ResolvedTable& table) {
  const auto* memory = std::get_if<MemoryTable>(&table);
  const TableDef* stored = memory == nullptr ? std::get<const TableDef*>(table) : nullptr;
  Relation relation;
  for (const Field& field : memory != nullptr ? memory->fields : stored->Fields()) {
    relation.columns.push_back({.name = field.name, .value = slots_.Read(slots_.Add(field.type))});
  }
  const Slot first = relation.columns.empty() ? 0 : relation.columns.front().value->index;
  if (memory == nullptr) {
    Stack(relation.plan, ReadTable{stored, first, context_.transaction.EstimateRows(*stored)});
    for (const Slot slot : relation.plan->As<ReadTable>()->KeySlots()) slots_.MarkKey(slot);
  } else {
    Stack(relation.plan,
          ReadBatch{memory->rows.rows > 0 ? memory->rows : Batch::Make(memory->fields, 0), first});
  }
  return relation;
}

void Planner::CountJoin(const Span& span) {
  if (++joins_ > limits::kJoins)
    throw TooLarge(fmt::format("the statement has more than {} joins", limits::kJoins), span);
}

NodePtr Planner::RunSubquery(const ast::SelectPtr& select, const expr::Scope& scope, SubqueryUse use,
                             const Span& span) {
  ColumnPtr& result = subqueries_[{select, use}];
  if (result) return expr::MakeConstant(result, span);
  ++subquery_depth_;
  Relation relation = PlanSelect(*select, scope);
  --subquery_depth_;
  if (use != SubqueryUse::kAllRows) Stack(relation.plan, Limit{.count = 1});
  const NodePtr value = RowValue(relation.columns, use);
  const ColumnPtr rows = Column::Make(value->type, 0);
  size_t bytes = 0;
  Run(*relation.plan, {value}, [&](const Batch& batch) {
    bytes += batch.ByteSize();
    if (bytes > limits::kEvaluationBytes) {
      throw Error{
          .code = SqlState::kProgramLimitExceeded,
          .message = fmt::format("the subquery gives over {} MiB", limits::kEvaluationBytes / limits::kMiB),
          .hint = "Use LEFT SEMI JOIN or LEFT ONLY JOIN instead.",
          .span = span};
    }
    rows->Append(*batch.columns.front());
  });
  if (use == SubqueryUse::kHasRows) {
    result = expr::MakeBool(rows->size() > 0)->value;
  } else if (use == SubqueryUse::kFirstRow) {
    result =
        rows->size() > 0 ? rows->As(value->type.Nullable()) : Column::MakeNull(value->type.Nullable(), 1);
  } else {
    result = Column::Make(Type::List(value->type), 1);
    result->Values<ItemRange>()[0].size = rows->size();
    result->SetChild(0, rows);
  }
  return expr::MakeConstant(result, span);
}

ColumnPtr Planner::Evaluate(const NodePtr& value) const { return expr::EvaluateConstant(value, clock_); }

uint64_t Planner::EvaluateCount(const NodePtr& value, std::string_view what) const {
  if (value->is_constant() && IsInteger(value->type.base().kind())) {
    const ColumnPtr count = Evaluate(expr::MakeCast(value, Kind::kUint64, value->span));
    if (count->HasValue(0)) return count->Values<uint64_t>()[0];
  }
  throw Error{.code = SqlState::kInvalidParameterValue,
              .message = fmt::format("{} must be a constant whole number that is not negative", what),
              .span = value->span};
}

void Planner::Run(const Plan& plan, const expr::Nodes& outputs, const BatchSink& sink) const {
  const Evaluator evaluator(outputs, runtime_);
  const StreamPtr stream = OpenResult(plan, evaluator.inputs(), runtime_);
  while (const std::optional<Batch> batch = stream->Next()) {
    runtime_.ThrowIfCancelled();
    sink(evaluator.Evaluate(*batch, evaluator.inputs()));
  }
}

const Field* FindWanted(const WantedColumns& wanted, std::string_view name, size_t position) {
  if (wanted.match == WantedColumns::Match::kByName) {
    position = std::ranges::find(wanted.fields, name, &Field::name) - wanted.fields.begin();
  }
  return position < wanted.fields.size() ? &wanted.fields[position] : nullptr;
}

Type FittedType(const Type& given, const Field& wanted) {
  return given.is_nullable() ? wanted.type.Nullable() : wanted.type.base();
}

NodePtr Fit(const NodePtr& value, std::string_view name, size_t position, const WantedColumns& wanted) {
  const Field* field = FindWanted(wanted, name, position);
  const Type type = field != nullptr ? FittedType(value->type, *field) : value->type;
  return value->type == type ? value : expr::ConvertForColumn(value, type, ColumnPlace(field->name));
}

void Materialize(Relation& relation, Slots& slots, Constants constants) {
  Projection projection(slots);
  for (NamedColumn& column : relation.columns) {
    if (constants == Constants::kKeep && column.value->is_constant()) continue;
    column.value = slots.Read(projection.Add(column.value), column.value->span);
  }
  projection.StackOn(relation.plan);
}

Aggregate GroupBy(const expr::Nodes& keys, Projection& projection, std::string_view clause) {
  Aggregate aggregate;
  std::vector<Slot> compared;
  for (const NodePtr& key : keys) {
    RequireEquatable(key, clause);
    compared.push_back(projection.AddComparable(key));
    const Slot slot = projection.Add(key);
    if (slot != compared.back()) aggregate.results[slot] = {fmt::format("first({})", SqlName(slot))};
  }
  aggregate.keys = SlotSet(std::move(compared));
  aggregate.arguments = projection.slots();
  return aggregate;
}

std::optional<ScopedSelect> FindSelect(const ast::Expr& expression, expr::Scope scope) {
  for (const ast::Expr* at = &expression;;) {
    if (const auto* subquery = at->As<ast::Subquery>()) return ScopedSelect{subquery->select, scope};
    const auto* variable = at->As<ast::Variable>();
    const std::optional<expr::Definition> definition =
        variable != nullptr ? scope.Find(variable->name) : std::nullopt;
    if (!definition || !definition->value || definition->tuple_size != 0) return std::nullopt;
    at = definition->value.get();
    scope = definition->scope;
  }
}

std::variant<ScopedSelect, ast::Name> ResolveNamedSource(const ast::Variable& name, const Span& span,
                                                         const expr::Scope& scope) {
  const ast::ExprPtr expression = ast::MakeExpr(name, span);
  if (std::optional<ScopedSelect> select = FindSelect(*expression, scope)) return *select;
  const NodePtr path = expr::Compiler(scope).Compile(expression);
  if (!IsText(path->type.kind())) {
    throw Error{
        .code = SqlState::kDatatypeMismatch,
        .message = fmt::format("${} is {}, not a query or a table's path", name.name, path->type.ToString()),
        .hint = path->type.base().kind() == Kind::kList
                    ? fmt::format("Read a list with AS_TABLE(${}).", name.name)
                    : "",
        .span = span};
  }
  return ast::Name{std::string(expr::EvaluateConstant(path)->Bytes(0)), span};
}

}  // namespace freshet::query
