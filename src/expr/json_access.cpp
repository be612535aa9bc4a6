#include "expr/json_access.h"

#include <fmt/format.h>

#include "expr/convert.h"
#include "expr/graph.h"
#include "expr/kernel.h"
#include "json/node.h"
#include "types/json_limits.h"
#include "types/text.h"

namespace freshet::expr {
namespace {

using MaybeText = std::optional<std::string_view>;

}  // namespace

NodePtr MakeParseJson(const NodePtr& text, const Span& span) {
  const Kernel kernel = Scalar([](CurrentRow current, MaybeText source) {
    if (!source || IsValidJson(*source)) return source;
    CheckJsonValueCount(*source);
    current.call.NoteMalformed(current.row);
    return MaybeText();
  });
  return MakeNode({.op = Op::kParseJson,
                   .type = Type::Optional(Kind::kJson),
                   .args = {Flatten(text)},
                   .span = span,
                   .kernel = kernel});
}

NodePtr MakeJsonRoot(NodePtr json) {
  json = Flatten(json);
  if (json->type.base().kind() == Kind::kJsonNode) return json;
  return MakeNode({.op = Op::kJsonRoot,
                   .type = json->type.is_optional() ? Type::Optional(Kind::kJsonNode) : Kind::kJsonNode,
                   .args = {json},
                   .span = json->span,
                   .kernel = Scalar([](MaybeText text) { return text.transform(TrimJson); })});
}

NodePtr MakeJsonMember(NodePtr node, std::string key, const Span& span) {
  Kernel kernel =
      Scalar([key](MaybeText parent) { return parent ? json::Lookup(*parent, key) : MaybeText(); });
  return MakeUncheckedNode({.op = Op::kJsonMember,
                            .type = Type::Optional(Kind::kJsonNode),
                            .args = {std::move(node)},
                            .span = span,
                            .name = std::move(key),
                            .kernel = std::move(kernel)});
}

NodePtr MakeJsonLookup(NodePtr json, const NodePtr& key, const Span& span) {
  const Type result = Type::Optional(Kind::kJsonNode);
  const Kind kind = key->type.base().kind();
  if (kind == Kind::kNull || json->type.base().kind() == Kind::kNull) return MakeNull(result, span);
  if (!IsText(kind) && !IsInteger(kind)) {
    ThrowMismatch(fmt::format("a JSON key is a string or an integer, not {}", key->type.ToString()),
                  key->span);
  }
  NodePtr node = MakeJsonRoot(std::move(json));
  if (key->op == Op::kConstant && key->value->HasValue(0)) {
    return MakeNode(*MakeJsonMember(std::move(node), DisplayText(*key->value, 0), span));
  }
  const Kernel kernel = Scalar([](MaybeText parent, MaybeText name) {
    return parent && name ? json::Lookup(*parent, *name) : MaybeText();
  });
  return MakeCall("json lookup", result, {std::move(node), MakeCast(key, Kind::kString, span)}, kernel, span);
}

}  // namespace freshet::expr
