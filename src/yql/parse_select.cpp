// SELECT, VALUES and set operations.

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/limits.h"
#include "yql/grammar.h"

namespace freshet::yql {
namespace {

using ast::JoinKind;
using ast::SelectPtr;
using SetOp = ast::SetOperation::Op;

constexpr auto kJoinKinds = std::to_array<std::pair<std::string_view, JoinKind>>({
    {"INNER", JoinKind::kInner},
    {"CROSS", JoinKind::kCross},
    {"EXCLUSION", JoinKind::kExclusion},
    {"LEFT SEMI", JoinKind::kLeftSemi},
    {"LEFT ONLY", JoinKind::kLeftOnly},
    {"LEFT OUTER", JoinKind::kLeft},
    {"LEFT", JoinKind::kLeft},
    {"RIGHT SEMI", JoinKind::kRightSemi},
    {"RIGHT ONLY", JoinKind::kRightOnly},
    {"RIGHT OUTER", JoinKind::kRight},
    {"RIGHT", JoinKind::kRight},
    {"FULL OUTER", JoinKind::kFull},
    {"FULL", JoinKind::kFull},
});

// Takes a comma, and says whether another item follows it: the lists of a query may end in one.
bool ListGoesOn(Cursor& in) {
  if (!in.Accept(",")) return false;
  for (const char* end :
       {")", ";", "FROM", "WITHOUT", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT", "UNION"}) {
    if (in.At(end)) return false;
  }
  return in.kind() != TokenKind::kEnd;
}

std::vector<ast::NamedExpr> ParseNamedExprs(Cursor& in) {
  std::vector<ast::NamedExpr> items;
  do {
    in.RefuseAny({"GROUPING SETS"});
    if (in.At("(", 1)) in.RefuseAny({"ROLLUP", "CUBE", "HOP", "HoppingWindow", "SessionWindow"});
    items.push_back(ParseNamedExpr(in));
  } while (ListGoesOn(in));
  return items;
}

std::vector<ast::SortKey> AcceptOrderBy(Cursor& in) {
  std::vector<ast::SortKey> keys;
  if (!in.Accept("ORDER")) return keys;
  in.Expect("BY");
  do {
    ast::ExprPtr value = ParseExpr(in);
    keys.push_back({std::move(value), !in.Accept("ASC") && in.Accept("DESC")});
    if (in.At("NULLS"))
      in.Refuse("NULLS FIRST or LAST", "NULL sorts as the least value; sort by x IS NULL first.");
  } while (ListGoesOn(in));
  return keys;
}

ast::FrameBound ParseFrameBound(Cursor& in) {
  using Edge = ast::FrameBound::Edge;
  if (in.Accept("UNBOUNDED PRECEDING")) return {Edge::kUnboundedPreceding};
  if (in.Accept("UNBOUNDED FOLLOWING")) return {Edge::kUnboundedFollowing};
  if (in.Accept("CURRENT ROW")) return {Edge::kCurrentRow};
  ast::ExprPtr distance = ParseOperand(in);
  if (in.Accept("PRECEDING")) return {Edge::kPreceding, distance};
  if (!in.Accept("FOLLOWING")) in.Fail("PRECEDING or FOLLOWING");
  return {Edge::kFollowing, distance};
}

std::optional<ast::Frame> AcceptFrame(Cursor& in) {
  using Edge = ast::FrameBound::Edge;
  const uint32_t begin = in.offset();
  in.RefuseAny({"GROUPS"});
  ast::Frame frame;
  if (in.Accept("RANGE")) {
    frame.unit = ast::Frame::Unit::kRange;
  } else if (!in.Accept("ROWS")) {
    return std::nullopt;
  }
  const bool has_two_bounds = in.Accept("BETWEEN");
  frame.first = ParseFrameBound(in);
  if (has_two_bounds) {
    in.Expect("AND");
    frame.last = ParseFrameBound(in);
  }
  if (frame.first.edge > frame.last.edge || frame.first.edge == Edge::kUnboundedFollowing ||
      frame.last.edge == Edge::kUnboundedPreceding) {
    ThrowSyntaxError("the frame ends before it starts", in.SpanFrom(begin));
  }
  in.RefuseAny({"EXCLUDE"});
  return frame;
}

std::optional<ast::Flatten> AcceptFlatten(Cursor& in) {
  using Mode = ast::Flatten::Mode;
  ast::Flatten flatten{.span = in.span()};
  if (!in.Accept("FLATTEN")) return std::nullopt;
  if (in.Accept("COLUMNS")) {
    flatten.mode = Mode::kColumns;
    return flatten;
  }
  if (in.Accept("LIST")) {
    flatten.mode = Mode::kList;
  } else if (in.Accept("DICT")) {
    flatten.mode = Mode::kDict;
  } else if (in.Accept("OPTIONAL")) {
    flatten.mode = Mode::kOptional;
  }
  in.Expect("BY");
  if (in.Accept("(")) {
    flatten.items = ParseNamedExprs(in);
    in.Expect(")");
  } else {
    flatten.items.push_back(ParseNamedExpr(in));
  }
  return flatten;
}

ast::TableSource ParseTableSource(Cursor& in) {
  ast::TableSource source;
  source.any = (in.AtName(1) || in.At("(", 1) || in.kind(1) == TokenKind::kVariable) && in.Accept("ANY");
  const uint32_t begin = in.offset();
  if (in.Accept("(")) {
    source.input = ParseSelect(in);
    in.Expect(")");
  } else if (in.kind() == TokenKind::kVariable) {
    source.input = ast::Variable{in.ExpectVariable().text};
  } else if (in.kind() == TokenKind::kWord && in.At("(", 1)) {
    if (!in.Accept("AS_TABLE")) in.Refuse(fmt::format("the table function {}", in.text()));
    in.Expect("(");
    source.input = ast::TableSource::AsTable{ParseExpr(in)};
    in.Expect(")");
  } else {
    source.input = ParsePath(in, "a table");
  }
  source.span = in.SpanFrom(begin);
  if (in.At("VIEW")) in.Refuse("reading through a secondary index (VIEW)");
  if (in.At("WITH")) in.Refuse("a table hint (WITH)");
  source.alias = in.AcceptAlias();
  if (!source.alias.text.empty() && in.At("(") && in.AtName(1)) source.column_names = ParseColumnList(in);
  in.RefuseAny({"SAMPLE", "TABLESAMPLE", "MATCH_RECOGNIZE"});
  source.flatten = AcceptFlatten(in);
  return source;
}

std::optional<JoinKind> AcceptJoinKind(Cursor& in) {
  in.RefuseAny({"NATURAL JOIN"});
  if (in.Accept(",")) return JoinKind::kCross;
  if (in.Accept("JOIN")) return JoinKind::kInner;
  for (const auto& [phrase, kind] : kJoinKinds) {
    if (!in.Accept(phrase)) continue;
    in.Expect("JOIN");
    return kind;
  }
  return std::nullopt;
}

void ParseFrom(Cursor& in, ast::SelectCore& core) {
  core.from = ParseTableSource(in);
  while (true) {
    const uint32_t begin = in.offset();
    const std::optional<JoinKind> kind = AcceptJoinKind(in);
    if (!kind) return;
    ast::Join join{.kind = *kind, .source = ParseTableSource(in), .span = in.SpanFrom(begin)};
    if (kind != JoinKind::kCross) {
      if (in.Accept("USING")) {
        join.using_columns = in.At("(") ? ParseColumnList(in) : std::vector{in.ExpectName("a column")};
      } else {
        if (!in.Accept("ON")) in.Fail("ON or USING");
        join.on = ParseExpr(in);
      }
    }
    core.joins.push_back(std::move(join));
  }
}

std::vector<ast::WithoutColumn> ParseWithout(Cursor& in) {
  std::vector<ast::WithoutColumn> columns;
  const bool if_exists = in.Accept("IF EXISTS");
  do {
    ast::WithoutColumn column{.column = in.ExpectName("a column"), .if_exists = if_exists};
    if (in.Accept(".")) column.table = std::exchange(column.column, in.ExpectName("a column"));
    columns.push_back(std::move(column));
  } while (ListGoesOn(in));
  return columns;
}

ast::SelectCore ParseCore(Cursor& in) {
  ast::SelectCore core;
  if (in.Accept("FROM")) ParseFrom(in, core);
  in.Expect("SELECT");
  core.distinct = in.Accept("DISTINCT");
  if (!core.distinct && !in.At(",", 1) && !in.At("FROM", 1)) in.Accept("ALL");
  core.items = ParseSelectItems(in);
  if (in.Accept("WITHOUT")) core.without = ParseWithout(in);
  if (!core.from && in.Accept("FROM")) ParseFrom(in, core);
  if (in.Accept("WHERE")) core.where = ParseExpr(in);
  if (in.Accept("GROUP")) {
    in.Accept("COMPACT");  // A hint, without effect on results.
    in.Expect("BY");
    core.group_by = ParseNamedExprs(in);
  }
  if (in.Accept("HAVING")) core.having = ParseExpr(in);
  if (in.Accept("WINDOW")) {
    UniqueNames names("window");
    do {
      ast::Name name = in.ExpectName("a window's name");
      names.Add(name);
      in.Expect("AS");
      core.windows.emplace_back(ParseWindowDefinition(in)).name = std::move(name);
    } while (ListGoesOn(in));
  }
  return core;
}

ast::Values ParseValueRows(Cursor& in) {
  ast::Values values;
  do {
    const uint32_t begin = in.offset();
    std::vector<ast::ExprPtr>& row = values.rows.emplace_back();
    in.Expect("(");
    if (in.At(")")) in.Fail("a value");
    in.ListUntil(")", [&] {
      if (in.At("DEFAULT")) in.Refuse("DEFAULT in VALUES", "Leave the column out of the list instead.");
      row.push_back(ParseExpr(in));
    });
    if (row.size() != values.rows.front().size()) {
      ThrowSyntaxError(fmt::format("the rows of VALUES differ in length: {} here, {} in the first",
                                   row.size(), values.rows.front().size()),
                       in.SpanFrom(begin));
    }
  } while (ListGoesOn(in));
  return values;
}

SelectPtr ParseSetInput(Cursor& in) {
  const uint32_t begin = in.offset();
  if (in.Accept("(")) {
    SelectPtr inner = ParseSelect(in);
    in.Expect(")");
    return inner;
  }
  auto select = std::make_shared<ast::Select>();
  if (in.Accept("VALUES")) {
    select->body = ParseValueRows(in);
  } else {
    select->body = ParseCore(in);
  }
  select->span = in.SpanFrom(begin);
  return select;
}

// The set operations that follow `left`; with `tightest`, only INTERSECT, which binds tighter than the
// others.
SelectPtr ParseSetOperations(Cursor& in, SelectPtr left, bool tightest) {
  const uint32_t begin = left->span.begin;
  std::shared_ptr<ast::Select> open;  // The operation that further inputs can join.
  for (size_t levels = 0;;) {
    ast::SetOperation next;
    if (in.Accept("INTERSECT")) {
      next.op = SetOp::kIntersect;
    } else if (!tightest && in.Accept("EXCEPT")) {
      next.op = SetOp::kExcept;
    } else if (tightest || !in.Accept("UNION")) {
      return left;
    }
    next.all = !in.Accept("DISTINCT") && in.Accept("ALL");
    const auto* current = open ? &std::get<ast::SetOperation>(open->body) : nullptr;
    if (current == nullptr || current->op != next.op || current->all != next.all) {
      if (++levels > limits::kNestingDepth) ThrowTooDeep(in.span());
      next.inputs = {left};
      left = open = std::make_shared<ast::Select>(next);
    }
    SelectPtr right = ParseSetInput(in);
    if (next.op != SetOp::kIntersect) right = ParseSetOperations(in, right, true);
    std::get<ast::SetOperation>(open->body).inputs.push_back(std::move(right));
    open->span = in.SpanFrom(begin);
  }
}

// `SELECT * FROM (inner)`, to hold clauses that `inner` already has.
ast::Select Wrap(const SelectPtr& inner) {
  return {.body = ast::SelectCore{.items = {{.span = inner->span}},
                                  .from = ast::TableSource{.input = inner, .span = inner->span}}};
}

SelectPtr ParseRestOfSelect(Cursor& in, SelectPtr first) {
  SelectPtr body = ParseSetOperations(in, std::move(first), false);
  in.RefuseAny({"ASSUME ORDER BY", "INTO RESULT"});
  ast::Select tail{.order_by = AcceptOrderBy(in)};
  if (in.Accept("LIMIT")) {
    tail.limit = ParseExpr(in);
    if (in.Accept(",")) tail.offset = std::exchange(tail.limit, ParseExpr(in));
  }
  if (!tail.offset && in.Accept("OFFSET")) tail.offset = ParseExpr(in);
  if (tail.order_by.empty() && !tail.limit && !tail.offset) return body;
  if (in.At("UNION")) {
    in.Fail("the end of the query", "Put an input that has its own ORDER BY or LIMIT in parentheses.");
  }
  const bool has_own_tail = !body->order_by.empty() || body->limit || body->offset;
  tail.body = has_own_tail ? Wrap(body).body : body->body;
  tail.span = in.SpanFrom(body->span.begin);
  return std::make_shared<const ast::Select>(std::move(tail));
}

}  // namespace

bool AtSelect(const Cursor& in, size_t ahead) {
  return in.At("SELECT", ahead) || in.At("FROM", ahead) || (in.At("VALUES", ahead) && in.At("(", ahead + 1));
}

SelectPtr ParseSelect(Cursor& in) {
  const Cursor::Nesting nesting(in);
  return ParseRestOfSelect(in, ParseSetInput(in));
}

ast::ExprPtr ParseExprOrSelect(Cursor& in) {
  const uint32_t begin = in.offset();
  if (AtSelect(in)) return in.MakeEnclosing(begin, [&] { return ast::Subquery{ParseSelect(in)}; });
  ast::ExprPtr expr = ParseExpr(in);
  const auto* subquery = expr->As<ast::Subquery>();
  if (subquery == nullptr || !(in.At("UNION") || in.At("INTERSECT") || in.At("EXCEPT"))) return expr;
  return in.MakeEnclosing(begin, [&] { return ast::Subquery{ParseRestOfSelect(in, subquery->select)}; });
}

std::vector<ast::SelectItem> ParseSelectItems(Cursor& in) {
  std::vector<ast::SelectItem> items;
  do {
    const uint32_t begin = in.offset();
    ast::SelectItem item;
    if (in.AtName() && in.At(".", 1) && in.At("*", 2)) {
      item.star_of = in.ExpectName("a table");
      in.Advance(2);
    } else if (!in.Accept("*")) {
      item.value = ParseExpr(in);
      item.alias = in.AcceptAlias();
    }
    item.span = in.SpanFrom(begin);
    ast::CheckColumnCount(items.size() + 1, item.span);
    items.push_back(std::move(item));
  } while (ListGoesOn(in));
  return items;
}

ast::Window ParseWindowDefinition(Cursor& in) {
  ast::Window window;
  in.Expect("(");
  if (in.Accept("PARTITION")) {
    in.Accept("COMPACT");  // A hint, without effect on results.
    in.Expect("BY");
    window.partition_by = ParseNamedExprs(in);
  }
  window.order_by = AcceptOrderBy(in);
  window.frame = AcceptFrame(in);
  in.Expect(")");
  return window;
}

ast::Name ParsePath(Cursor& in, std::string_view what) {
  constexpr const char* kHint =
      "A path with a slash, a dot or a dash goes in backticks, as in `sales/orders`.";
  if (in.At(".") || in.At("/")) in.Fail(what, kHint);
  if (in.reservation() == Reservation::kFull)
    in.Fail(what, "To use a keyword as a name, put it in backticks.");
  ast::Name path = in.ExpectName(what);
  if (in.At(".") && in.for_postgres()) path = ParseInSchema(in, path);
  if (in.At(".")) in.Refuse("naming a cluster or an external data source", kHint);
  if (in.At("/") || in.At("-")) in.Fail("the end of the name", kHint);
  return path;
}

std::vector<ast::Name> ParseColumnList(Cursor& in) {
  std::vector<ast::Name> columns;
  UniqueNames names("column");
  in.Expect("(");
  if (in.At(")")) in.Fail("a column");
  in.ListUntil(")", [&] { names.Add(columns.emplace_back(in.ExpectName("a column"))); });
  return columns;
}

}  // namespace freshet::yql
