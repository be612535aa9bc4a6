// JSON_VALUE, JSON_EXISTS and JSON_QUERY: the clauses around a path of json/sql_path.h.

#include <fmt/format.h>

#include <cmath>

#include "expr/convert.h"
#include "expr/json_access.h"
#include "expr/modules/modules.h"
#include "expr/modules/yson_values.h"
#include "json/convert.h"
#include "json/sql_path.h"
#include "types/calendar.h"
#include "types/text.h"

namespace freshet::expr {
namespace {

using json::NodeKind;
using Action = ast::SqlJson::Action;
using Function = ast::SqlJson::Function;
using Wrapper = ast::SqlJson::Wrapper;

// The kernel's arguments are the document, the variables, and two for each DEFAULT: the value cast to the
// result's type, and whether it was NULL before that.
struct Handler {
  Action action = Action::kNull;
  size_t default_arg = 0;
};

struct Plan {
  Function function;
  json::SqlPath path;
  std::vector<std::string> variables;
  bool any_scalar_as_text = false;
  Wrapper wrapper = Wrapper::kNone;
  Handler on_empty;
  Handler on_error;
};

bool IsContainer(json::Node node) {
  return json::KindOf(node) == NodeKind::kArray || json::KindOf(node) == NodeKind::kObject;
}

// As a CAST of the number, except that a date takes only an integer.
bool StoreNumber(json::Node number, Column& out, uint32_t row) {
  if (IsInstant(out.kind())) {
    const std::optional<Int128> count = json::IntegerOf(number);
    const TimeRange range = TimeRangeOf(out.kind());
    return count && *count >= range.min && *count <= range.max &&
           SetMicros(out, row, static_cast<int64_t>(*count) * MicrosPerUnit(out.kind()));
  }
  if (IsInteger(out.kind()) && !json::IntegerOf(number)) {
    // Adding zero turns -0 into 0.
    return ParseText(fmt::format("{:.0f}", std::trunc(*ParseDouble(number)) + 0.0), out, row);
  }
  return (IsNumber(out.kind()) || out.kind() == Kind::kDecimal) && ParseText(number, out, row);
}

class RowEvaluator {
 public:
  RowEvaluator(const Plan& plan, KernelCall& call, uint32_t row)
      : plan_(plan), call_(call), out_(call.out()), row_(row) {}

  void Run() {
    if (!call_.arg(0).HasValue(row_)) return out_.SetNull(row_);
    std::vector<json::Variable> variables;
    for (const std::string& name : plan_.variables) {
      std::string value;
      AppendNode(value, call_.arg(variables.size() + 1), row_);
      variables.emplace_back(name, std::move(value));
    }
    const json::PathResult result = plan_.path.Evaluate(call_.arg(0).Bytes(row_), variables);
    if (!result.error.empty()) return OnError(result.error);
    if (plan_.function == Function::kExists) return SetBool(!result.values.empty());
    if (plan_.wrapper == Wrapper::kUnconditional ||
        (plan_.wrapper == Wrapper::kConditional &&
         (result.values.size() != 1 || !IsContainer(result.values[0])))) {
      return SetWrapped(result.values);
    }
    if (result.values.empty()) return OnEmpty();
    if (result.values.size() > 1)
      return OnError(fmt::format("it gives {} values, not one", result.values.size()));
    plan_.function == Function::kValue ? SetScalar(result.values[0]) : SetContainer(result.values[0]);
  }

 private:
  void SetBool(bool value) { out_.Values<uint8_t>()[row_] = value ? 1 : 0; }

  void SetScalar(json::Node node) {
    const NodeKind kind = json::KindOf(node);
    if (kind == NodeKind::kNull) return out_.SetNull(row_);
    if (IsContainer(node)) return OnError(fmt::format("it gives {}, not a scalar", json::Describe(node)));
    if (IsText(out_.kind()) && (kind == NodeKind::kString || plan_.any_scalar_as_text)) {
      std::string scratch;
      return call_.SetText(out_, row_, *json::ToString(node, json::Conversion::kAuto, scratch));
    }
    if (out_.kind() == Kind::kBool && kind == NodeKind::kBool) return SetBool(node == "true");
    if (kind == NodeKind::kNumber && StoreNumber(node, out_, row_)) return;
    OnError(fmt::format("it gives {}, which is no {}", json::Describe(node), out_.type().base().ToString()));
  }

  void SetContainer(json::Node node) {
    if (!IsContainer(node))
      return OnError(fmt::format("it gives {}, not an array or object", json::Describe(node)));
    std::string text;
    json::Serialize(text, node);
    call_.SetText(out_, row_, text);
  }

  void SetWrapped(std::span<const json::Node> nodes) {
    std::string array = "[";
    for (const json::Node node : nodes) {
      call_.Charge(node.size() + 1);
      array.append(array.size() > 1 ? "," : "").append(node);
    }
    CheckJsonLimits(array += ']');
    SetContainer(array);
  }

  // False for ERROR, and for a DEFAULT that does not fit the result's type.
  bool Apply(const Handler& handler) {
    switch (handler.action) {
      case Action::kError:
        return false;
      case Action::kDefault: {
        const Column& value = call_.arg(handler.default_arg);
        const bool was_null = call_.arg(handler.default_arg + 1).Values<uint8_t>()[row_] != 0;
        if (!value.HasValue(row_) && !was_null) return false;
        out_.CopyRow(row_, value, row_);
        break;
      }
      case Action::kNull:
        out_.SetNull(row_);
        break;
      case Action::kTrue:
      case Action::kFalse:
        SetBool(handler.action == Action::kTrue);
        break;
      case Action::kEmptyArray:
      case Action::kEmptyObject:
        out_.Values<std::string_view>()[row_] = handler.action == Action::kEmptyArray ? "[]" : "{}";
        break;
    }
    return true;
  }

  void OnEmpty() {
    if (Apply(plan_.on_empty)) return;
    if (plan_.on_empty.action == Action::kError) Fail("it gives nothing");
    OnError("it gives nothing, and the DEFAULT ON EMPTY does not fit the result's type");
  }

  void OnError(std::string_view reason) {
    if (Apply(plan_.on_error)) return;
    if (plan_.on_error.action == Action::kError) Fail(reason);
    Fail(fmt::format("{}, and the DEFAULT ON ERROR does not fit the result's type", reason));
  }

  [[noreturn]] static void Fail(std::string_view reason) {
    throw Error{.code = SqlState::kDataException, .message = fmt::format("the JSON path failed: {}", reason)};
  }

  const Plan& plan_;
  KernelCall& call_;
  Column& out_;
  uint32_t row_;
};

[[noreturn]] void ThrowWrongType(const Type& type, std::string_view rule, const Span& span,
                                 std::string hint = {}) {
  throw Error{.code = SqlState::kDatatypeMismatch,
              .message = fmt::format("{}, not {}", rule, type.ToString()),
              .hint = std::move(hint),
              .span = span};
}

Type ResultType(const SqlJsonCall& call) {
  if (call.syntax.function == Function::kExists) return Kind::kBool;
  if (call.syntax.function == Function::kQuery) return Kind::kJson;
  Type type = call.returning.value_or(Kind::kUtf8).base();
  const Kind kind = type.kind();
  if (!IsNumber(kind) && !IsText(kind) && !IsInstant(kind) && kind != Kind::kBool && kind != Kind::kDecimal) {
    ThrowWrongType(type, "RETURNING takes a number, date, text or Bool type", call.span);
  }
  return type;
}

NodePtr BindDocument(const NodePtr& document) {
  const Kind kind = document->type.base().kind();
  if (kind == Kind::kNull) return MakeNull(Type::Optional(Kind::kJsonNode), document->span);
  if (!IsJson(kind) && kind != Kind::kJsonNode) {
    ThrowWrongType(document->type, "the first argument must be Json or JsonDocument", document->span,
                   "Use CAST(... AS Json).");
  }
  return MakeJsonRoot(document);
}

NodePtr BindVariable(const NodePtr& value) {
  const Kind kind = value->type.base().kind();
  if (IsInstant(kind)) return MakeCast(value, Kind::kInt64, value->span);
  if (kind == Kind::kDecimal) return MakeCast(value, Kind::kDouble, value->span);
  if (kind > Kind::kOptional || FindNonJsonType(value->type) != nullptr) {
    ThrowWrongType(value->type, "PASSING takes numbers, dates, text, Bool and Json", value->span);
  }
  return value;
}

json::SqlPath BindPath(const ast::Name& path) {
  try {
    return json::SqlPath(path.text);
  } catch (Error& error) {
    error.span = path.span;
    throw;
  }
}

NodePtr BindSqlJson(const SqlJsonCall& call) {
  const ast::SqlJson& syntax = call.syntax;
  const Type type = Type::Optional(ResultType(call));
  Plan plan{.function = syntax.function,
            .path = BindPath(syntax.path),
            .any_scalar_as_text = !call.returning,
            .wrapper = syntax.wrapper};
  // The name tells this kernel from those of other calls on the same arguments.
  std::string name =
      fmt::format("SQL/JSON {} {:?} {} {} {} {}", std::to_underlying(syntax.function), syntax.path.text,
                  plan.any_scalar_as_text, std::to_underlying(syntax.wrapper),
                  std::to_underlying(syntax.on_empty.action), std::to_underlying(syntax.on_error.action));
  Nodes args = {BindDocument(call.json)};
  for (const NamedNode& variable : call.passing) {
    name += fmt::format(" {:?}", variable.name);
    plan.variables.push_back(variable.name);
    args.push_back(BindVariable(variable.value));
  }
  const auto bind_handler = [&](Action action, const NodePtr& value) {
    const Handler handler{.action = action, .default_arg = args.size()};
    if (value) args.insert(args.end(), {MakeCast(value, type, value->span), MakeIsNull(value, value->span)});
    return handler;
  };
  plan.on_empty = bind_handler(syntax.on_empty.action, call.default_on_empty);
  plan.on_error = bind_handler(syntax.on_error.action, call.default_on_error);
  const auto kernel = [plan = std::move(plan)](KernelCall& run) {
    run.ForEachRow([&](uint32_t row) { RowEvaluator(plan, run, row).Run(); });
  };
  return MakeCall(std::move(name), type, std::move(args), kernel, call.span);
}

}  // namespace

void AddSqlJsonFunctions(Registry& registry) { registry.SetSqlJson(BindSqlJson); }

}  // namespace freshet::expr
