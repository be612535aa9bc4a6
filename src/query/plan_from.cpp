// FROM: tables, subqueries, AS_TABLE, FLATTEN and joins.

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "expr/convert.h"
#include "expr/operators.h"
#include "query/binder.h"

namespace freshet::query {
namespace {

using ast::JoinKind;
using expr::NodePtr;

[[noreturn]] void ThrowWrongType(const NodePtr& value, std::string_view clause, std::string_view expected) {
  throw Error{.code = SqlState::kDatatypeMismatch,
              .message = fmt::format("{} needs {}, not {}", clause, expected, value->type.ToString()),
              .span = value->span};
}

void RequireNewName(const std::vector<NamedColumn>& columns, const ast::Name& name) {
  if (!std::ranges::contains(columns, name.text, &NamedColumn::name)) return;
  throw Error{.code = SqlState::kDuplicateColumn,
              .message = fmt::format("there is already a column \"{}\"", name.text),
              .span = name.span};
}

// Whether the query gives its source's columns as they are, so that the source can take the wanted types.
bool PassesSourceThrough(const ast::SelectCore& core) {
  return core.items.size() == 1 && !core.items.front().value && core.without.empty() && core.joins.empty() &&
         !core.from->flatten && !core.where && core.group_by.empty();
}

bool IsLeftOnlyOrSemi(JoinKind kind) { return kind == JoinKind::kLeftSemi || kind == JoinKind::kLeftOnly; }

class FromPlanner {
 public:
  FromPlanner(Planner& planner, const expr::Scope& scope)
      : planner_(planner), slots_(planner.slots()), scope_(scope) {}

  Relation PlanSource(const ast::TableSource& source, const WantedColumns& wanted) {
    std::string table = source.alias.text;
    Relation relation = PlanInput(source, wanted, table);
    if (!source.column_names.empty()) Rename(relation.columns, source);
    for (NamedColumn& column : relation.columns) column.table = table;
    Materialize(relation, slots_, Constants::kKeep);
    if (source.flatten && source.flatten->mode == ast::Flatten::Mode::kColumns) {
      FlattenColumns(relation, source.flatten->span);
    } else if (source.flatten) {
      FlattenBy(relation, *source.flatten, table);
    }
    if (!table.empty() && !tables_.insert(table).second) {
      throw Error{.code = SqlState::kDuplicateObject,
                  .message = fmt::format("two tables of the join are called \"{}\"", table),
                  .hint = "Give each a name of its own with AS.",
                  .span = source.alias.text.empty() ? source.span : source.alias.span};
    }
    return relation;
  }

  Relation PlanJoin(Relation left, bool left_is_any, const ast::Join& syntax) {
    planner_.CountJoin(syntax.span);
    Relation right = PlanSource(syntax.source, {});
    Join join{.kind = syntax.kind == JoinKind::kCross ? JoinKind::kInner : syntax.kind,
              .left = SideOf(left, left_is_any),
              .right = SideOf(right, syntax.source.any)};
    const std::vector<Predicate> terms = Conditions(syntax, left.columns, right.columns);
    if (syntax.kind == JoinKind::kRightSemi || syntax.kind == JoinKind::kRightOnly) {
      join.kind = syntax.kind == JoinKind::kRightSemi ? JoinKind::kLeftSemi : JoinKind::kLeftOnly;
      std::swap(join.left, join.right);
      std::swap(left, right);
    }
    const bool is_full = join.kind == JoinKind::kFull || join.kind == JoinKind::kExclusion;
    if (is_full || join.kind == JoinKind::kRight) MakeNullable(left.columns, join);
    if (is_full || join.kind == JoinKind::kLeft) MakeNullable(right.columns, join);
    Relation result{std::move(left.plan),
                    IsLeftOnlyOrSemi(join.kind) ? left.columns : Merge(left.columns, right.columns, syntax)};
    ast::CheckColumnCount(result.columns.size(), syntax.span);

    Stack(result.plan, std::move(join));
    result.plan->inputs.push_back(std::move(right.plan));
    for (const Predicate& term : terms) AddJoinCondition(*result.plan, term, slots_);
    if ((left_is_any || syntax.source.any) && result.plan->As<Join>()->left.keys.empty()) {
      throw Error{.code = SqlState::kSyntaxError,
                  .message = "ANY needs a join on an equality between the two sides",
                  .span = syntax.span};
    }
    Materialize(result, slots_, Constants::kKeep);
    return result;
  }

 private:
  // An unnamed `table` takes the path, if the input is a table.
  Relation PlanInput(const ast::TableSource& source, const WantedColumns& wanted, std::string& table) {
    if (const auto* select = std::get_if<ast::SelectPtr>(&source.input)) {
      return planner_.PlanSelect(**select, scope_, WantedBeforeRenaming(wanted, source));
    }
    if (const auto* as_table = std::get_if<ast::TableSource::AsTable>(&source.input)) {
      return PlanList(as_table->list, WantedBeforeRenaming(wanted, source));
    }
    const auto* variable = std::get_if<ast::Variable>(&source.input);
    const auto input = variable != nullptr ? ResolveNamedSource(*variable, source.span, scope_)
                                           : std::get<ast::Name>(source.input);
    if (const auto* named = std::get_if<ScopedSelect>(&input)) {
      return planner_.PlanSelect(*named->select, named->scope, WantedBeforeRenaming(wanted, source));
    }
    const auto& path = std::get<ast::Name>(input);
    if (table.empty()) table = path.text;
    const QueryContext& context = planner_.context();
    return planner_.PlanTable(context.resolve_table
                                  ? context.resolve_table(path)
                                  : &context.transaction.schema().Table(path.text, path.span));
  }

  static WantedColumns WantedBeforeRenaming(const WantedColumns& wanted, const ast::TableSource& source) {
    if (source.column_names.empty() || wanted.match == WantedColumns::Match::kByPosition) return wanted;
    WantedColumns by_position{.match = WantedColumns::Match::kByPosition};
    for (const ast::Name& name : source.column_names) {
      const auto field = std::ranges::find(wanted.fields, name.text, &Field::name);
      if (field == wanted.fields.end()) break;
      by_position.fields.push_back(*field);
    }
    return by_position;
  }

  static void Rename(std::vector<NamedColumn>& columns, const ast::TableSource& source) {
    if (source.column_names.size() != columns.size()) {
      throw Error{.code = SqlState::kSyntaxError,
                  .message = fmt::format("\"{}\" has {} columns, but {} are named", source.alias.text,
                                         columns.size(), source.column_names.size()),
                  .span = source.alias.span};
    }
    for (size_t i = 0; i < columns.size(); ++i) columns[i].name = source.column_names[i].text;
  }

  Relation PlanList(const ast::ExprPtr& expression, const WantedColumns& wanted) {
    NodePtr list = Binder(planner_, scope_).Compile(expression);
    if (list->type.base().kind() != Kind::kList || list->type.base().item().kind() != Kind::kStruct) {
      ThrowWrongType(list, "AS_TABLE", "a list of structs");
    }
    std::vector<Field> fields;
    for (Field field : list->type.base().item().fields()) {
      if (const Field* target = FindWanted(wanted, field.name, fields.size()))
        field.type = FittedType(field.type, *target);
      fields.push_back(std::move(field));
    }
    ast::CheckColumnCount(fields.size(), expression->span);
    const ColumnPtr value = planner_.Evaluate(expr::ConvertRecords(list, Type::Struct(fields)));
    const ItemRange items = value->HasValue(0) ? value->Values<ItemRange>()[0] : ItemRange();
    Batch rows;
    for (size_t i = 0; i < fields.size(); ++i) rows.columns.push_back(value->child(0)->child(i));
    return planner_.PlanTable(MemoryTable{fields, rows.Slice(items.begin, items.size)});
  }

  void FlattenColumns(Relation& relation, const Span& span) {
    std::vector<NamedColumn> columns;
    const auto add = [&](const std::string& table, const std::string& name, NodePtr value) {
      RequireNewName(columns, {name, span});
      columns.push_back({table, name, std::move(value)});
      ast::CheckColumnCount(columns.size(), span);
    };
    for (const NamedColumn& column : relation.columns) {
      const Type& type = column.value->type.base();
      if (type.kind() != Kind::kStruct) {
        add(column.table, column.name, column.value);
        continue;
      }
      for (const Field& field : type.fields())
        add(column.table, field.name, expr::MakeMember(column.value, field.name, span));
    }
    relation.columns = std::move(columns);
    Materialize(relation, slots_, Constants::kKeep);
  }

  // The item of `container`, in a plan that now has a row for each.
  NodePtr Unnest(PlanPtr& plan, const NodePtr& container, ast::Flatten::Mode mode) {
    using Mode = ast::Flatten::Mode;
    const Type& type = container->type.base();
    Projection projection(slots_);
    const Slot slot = projection.Add(container);
    projection.StackOn(plan);
    if (mode != Mode::kOptional && mode != Mode::kDict && type.kind() == Kind::kList) {
      Stack(plan, Flatten{slot, slots_.Add(type.item())});
    } else if (mode != Mode::kOptional && mode != Mode::kList && type.kind() == Kind::kDict) {
      Stack(plan, Flatten{slot, slots_.Add(Type::Tuple({type.child(0), type.child(1)}))});
    } else if (mode == Mode::kOptional || (mode == Mode::kAuto && container->type.is_optional())) {
      const NodePtr value = slots_.Read(slot, container->span);
      Stack(plan, Filter{{expr::MakeUnary(ast::UnaryOp::kIsNotNull, value, value->span)}});
      return expr::MakeUnwrap(value, nullptr, value->span);
    } else {
      ThrowWrongType(container, "FLATTEN BY",
                     mode == Mode::kList   ? "a list"
                     : mode == Mode::kDict ? "a dict"
                                           : "a list, dict or optional");
    }
    return slots_.Read(plan->As<Flatten>()->item, container->span);
  }

  void FlattenBy(Relation& relation, const ast::Flatten& flatten, const std::string& table) {
    Binder binder(planner_, scope_, relation.columns);
    for (const auto& [alias, expression] : flatten.items) {
      planner_.CountJoin(expression->span);
      const NodePtr item = Unnest(relation.plan, binder.Compile(expression), flatten.mode);
      const NamedColumn* column = binder.ColumnNamedBy(*expression);
      if (column != nullptr && (alias.text.empty() || alias.text == column->name)) {
        relation.columns[column - binder.columns().data()].value = item;
      } else if (alias.text.empty()) {
        throw Error{.code = SqlState::kSyntaxError,
                    .message = "an expression after FLATTEN BY needs a name",
                    .hint = "Write FLATTEN BY (expression AS name).",
                    .span = expression->span};
      } else {
        RequireNewName(relation.columns, alias);
        relation.columns.push_back({table, alias.text, item});
      }
    }
    Materialize(relation, slots_, Constants::kKeep);
  }

  Join::Side SideOf(Relation& relation, bool any) {
    Materialize(relation, slots_, Constants::kMaterialize);
    return {.slots = SlotSet::ReadBy(ValuesOf(relation.columns)), .any = any};
  }

  size_t UsingPosition(const std::vector<NamedColumn>& columns, const ast::Name& name) {
    const Binder binder(planner_, scope_, columns);
    const NamedColumn* column = binder.FindColumn({}, name.text, name.span);
    if (column == nullptr) binder.ThrowUnknownColumn({}, name.text, name.span);
    return column - binder.columns().data();
  }

  std::vector<Predicate> Conditions(const ast::Join& syntax, std::vector<NamedColumn> left,
                                    const std::vector<NamedColumn>& right) {
    std::vector<Predicate> terms;
    for (const ast::Name& name : syntax.using_columns) {
      const expr::Nodes sides = {At(left[UsingPosition(left, name)].value, name.span),
                                 At(right[UsingPosition(right, name)].value, name.span)};
      const NodePtr equal = expr::MakeBinary(ast::BinaryOp::kEqual, sides[0], sides[1], name.span);
      terms.push_back(
          {.condition = expr::MakeIsTrue(equal), .slots = SlotSet::ReadBy(sides), .equal = sides});
    }
    if (!syntax.on) return terms;
    left.insert(left.end(), right.begin(), right.end());
    Binder binder(planner_, scope_, std::move(left));
    return AnalyzeCondition(binder, syntax.on, "ON");
  }

  void MakeNullable(std::vector<NamedColumn>& columns, Join& join) {
    for (NamedColumn& column : columns) {
      const Slot slot = slots_.Add(column.value->type.Nullable());
      join.nullable[slot] = column.value->index;
      column.value = slots_.Read(slot, column.value->span);
    }
  }

  // The columns of both sides, and before them one for each pair that USING names.
  std::vector<NamedColumn> Merge(std::vector<NamedColumn> left, std::vector<NamedColumn> right,
                                 const ast::Join& syntax) {
    std::vector<NamedColumn> columns;
    for (const ast::Name& name : syntax.using_columns) {
      NamedColumn& from_left = left[UsingPosition(left, name)];
      NamedColumn& from_right = right[UsingPosition(right, name)];
      from_left.needs_qualifier = from_right.needs_qualifier = true;
      NodePtr value = syntax.kind == JoinKind::kRight ? from_right.value : from_left.value;
      if (syntax.kind == JoinKind::kFull || syntax.kind == JoinKind::kExclusion) {
        value = expr::MakeCoalesce({from_left.value, from_right.value}, name.span);
      }
      columns.push_back({.name = name.text, .value = value});
    }
    columns.insert(columns.end(), left.begin(), left.end());
    columns.insert(columns.end(), right.begin(), right.end());
    return columns;
  }

  Planner& planner_;
  Slots& slots_;
  const expr::Scope& scope_;
  std::unordered_set<std::string> tables_;
};

}  // namespace

Relation PlanFrom(Planner& planner, const ast::SelectCore& core, const expr::Scope& scope,
                  const WantedColumns& wanted) {
  if (!core.from) return planner.PlanTable(MemoryTable{.rows = {.rows = 1}});
  if (core.from->any && core.joins.empty()) {
    throw Error{.code = SqlState::kSyntaxError, .message = "ANY needs a join", .span = core.from->span};
  }
  FromPlanner from(planner, scope);
  Relation relation = from.PlanSource(*core.from, PassesSourceThrough(core) ? wanted : WantedColumns());
  for (const ast::Join& join : core.joins) {
    relation = from.PlanJoin(std::move(relation), core.from->any && &join == core.joins.data(), join);
  }
  return relation;
}

}  // namespace freshet::query
