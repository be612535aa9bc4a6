// The Yson module, which Json:: also names.

#include <fmt/format.h>

#include <array>

#include "base/short_text.h"
#include "expr/json_access.h"
#include "expr/modules/modules.h"
#include "expr/modules/yson_values.h"
#include "json/convert.h"
#include "types/json_text.h"
#include "types/text.h"

namespace freshet::expr {
namespace {

using json::NodeKind;

// Where a kernel finds its options: in its last argument if the call gave any, else in the pragmas.
class OptionsSource {
 public:
  // `index` is the options parameter, which is added to `args` if given.
  OptionsSource(const Binding& call, size_t index, Nodes& args) : given_(call.IsGiven(index)) {
    if (given_) args.push_back(call.arg(index));
    defaults_ = {.strict = call.pragmas().json_strict, .auto_convert = call.pragmas().json_auto_convert};
  }

  JsonOptions At(const KernelCall& call, uint32_t row) const {
    if (!given_) return defaults_;
    const Column& options = call.arg(call.arg_count() - 1);
    return JsonOptions::Unpack(options.HasValue(row) ? options.Values<uint8_t>()[row] : 0);
  }

 private:
  bool given_;
  JsonOptions defaults_;
};

// A call of `compute(kernel_call, row, options)` for each row, with `args` as the kernel's first arguments.
template <typename Compute>
NodePtr CallWithOptions(Binding& call, size_t options_index, Type type, Nodes args, Compute compute) {
  const OptionsSource source(call, options_index, args);
  return call.Call(std::move(type), std::move(args), [source, compute](KernelCall& run) {
    run.ForEachRow([&](uint32_t row) { compute(run, row, source.At(run, row)); });
  });
}

// The common cases of the common conversions, each decided at a glance. False leaves the rest to StoreNode.
[[gnu::always_inline]] inline bool ConvertPlainly(json::Node node, std::string_view& text) {
  if (node.front() != '"' || Contains(node, '\\')) return false;
  text = {node.data() + 1, node.size() - 2};
  return true;
}

template <typename Integer>
[[gnu::always_inline]] inline bool ConvertPlainly(json::Node node, Integer& value) {
  uint64_t number = 0;
  if (!ParseShortDigits(node, number)) return false;
  value = static_cast<Integer>(number);
  return true;
}

void ConvertScalar(KernelCall& call, uint32_t row, JsonOptions options) {
  const Column& nodes = call.arg(0);
  Column& out = call.out();
  const bool is_null = !nodes.HasValue(row) || (nodes.Bytes(row) == "null" && !options.auto_convert);
  if (is_null || !StoreNode(call, nodes.Bytes(row), options, out.type().base(), out, row)) out.SetNull(row);
}

template <typename T>
Kernel PlainConversion(OptionsSource source) {
  return [source](KernelCall& call) {
    const Column& column = call.arg(0);
    const json::Node* const nodes = column.Values<json::Node>().data();
    Column& out = call.out();
    T* const values = out.Values<T>().data();
    call.ForEachRow([&](uint32_t row) {
      if (!column.HasValue(row)) {
        out.SetNull(row);
      } else if (!ConvertPlainly(nodes[row], values[row])) {
        ConvertScalar(call, row, source.At(call, row));
      }
    });
  };
}

// ConvertToString and its kin, for a node that may be optional.
NodePtr MakeScalarConversion(Binding& call, NodePtr node, Kind kind, size_t options_index) {
  Nodes args = {std::move(node)};
  const Type type = Type::Optional(kind);
  if (kind == Kind::kBool || kind == Kind::kDouble) {
    return CallWithOptions(call, options_index, type, std::move(args), ConvertScalar);
  }
  const OptionsSource source(call, options_index, args);
  return call.Call(type, std::move(args),
                   kind == Kind::kString  ? PlainConversion<std::string_view>(source)
                   : kind == Kind::kInt64 ? PlainConversion<int64_t>(source)
                                          : PlainConversion<uint64_t>(source));
}

// ConvertToList, ConvertToStringDict and their kin. The result is NULL for NULL only if `type` is optional.
NodePtr MakeItemsConversion(Binding& call, NodePtr node, const Type& type, size_t options_index) {
  return CallWithOptions(call, options_index, type, {std::move(node)},
                         [](KernelCall& run, uint32_t row, JsonOptions options) {
                           Column& out = run.out();
                           if (!run.arg(0).HasValue(row)) {
                             if (out.type().is_optional()) out.SetNull(row);
                             return;
                           }
                           const json::Node value = run.arg(0).Bytes(row);
                           if (value.front() == (out.kind() == Kind::kList ? '[' : '{')) {
                             StoreNode(run, value, options, out.type().base(), out, row);
                           } else if (options.strict && value != "null") {
                             ThrowMismatch(out.kind(), value);
                           }
                         });
}

void RequireJsonType(const Type& type, const Binding& call) {
  if (const Type* part = FindNonJsonType(type)) {
    throw Error{
        .code = SqlState::kDatatypeMismatch,
        .message = fmt::format("{} does not convert the type {}", call.name(), part->ToString()),
        .detail = "JSON corresponds to Bool, integers, reals, text and Json, and to containers of those.",
        .hint = "Go through text or a number, with CAST."};
  }
}

NodePtr BindConvertTo(Binding& call) {
  const Type type = call.TypeArg(1);
  RequireJsonType(type, call);
  const Type result = call.arg(0)->type.is_nullable() ? type.Nullable() : type;
  return CallWithOptions(
      call, 2, result, {call.arg(0)}, [type](KernelCall& run, uint32_t row, JsonOptions options) {
        Column& out = run.out();
        if (!run.arg(0).HasValue(row)) return out.SetNull(row);
        const json::Node node = run.arg(0).Bytes(row);
        if (node == "null" && !options.auto_convert && !type.is_optional()) {
          if (out.layout() == Layout::kItems) return;
          const bool holds_null = IsJson(type.kind()) || type.kind() == Kind::kJsonNode;
          if (out.type().is_optional() && !holds_null) return out.SetNull(row);
        }
        if (StoreNode(run, node, options, type, out, row)) return;
        throw Error{.code = SqlState::kDataException,
                    .message = fmt::format("cannot convert {} to {}", json::Describe(node), type.ToString()),
                    .hint = "Make the type optional to get NULL."};
      });
}

// The keys of "/a/0/b", or nothing if that is not its form.
std::optional<std::vector<std::string_view>> SplitYPath(std::string_view path) {
  if (!path.starts_with('/') || path.ends_with('/')) return std::nullopt;
  std::vector<std::string_view> keys;
  for (size_t begin = path.starts_with("//") ? 2 : 1; begin <= path.size(); begin += keys.back().size() + 1) {
    keys.push_back(path.substr(begin, path.find('/', begin) - begin));
  }
  return keys;
}

std::optional<json::Node> FollowYPath(std::optional<json::Node> node, std::string_view path) {
  const auto keys = SplitYPath(path);
  if (!keys) {
    throw Error{.code = SqlState::kInvalidParameterValue,
                .message = fmt::format("invalid YPath \"{}\"", path),
                .hint = "A path starts with a slash and does not end with one, as \"/a/0/b\"."};
  }
  for (const std::string_view key : *keys) {
    if (node) node = json::Lookup(*node, key);
  }
  return node;
}

NodePtr BindYPath(Binding& call) {
  const Node& path = call.arg(1)->origin ? *call.arg(1)->origin : *call.arg(1);
  const bool is_literal = path.op == Op::kConstant && path.value->HasValue(0);
  if (const auto keys = is_literal ? SplitYPath(path.value->Bytes(0)) : std::nullopt) {
    NodePtr node = call.arg(0);
    for (const std::string_view key : *keys)
      node = MakeJsonLookup(node, MakeText(Kind::kString, key), call.span());
    return node;
  }
  return call.Call(
      Type::Optional(Kind::kJsonNode), {call.arg(0), call.arg(1)},
      Scalar([](std::optional<json::Node> node, std::string_view keys) { return FollowYPath(node, keys); }));
}

NodePtr BindLookup(Binding& call) { return MakeJsonLookup(call.arg(0), call.arg(1), call.span()); }

constexpr std::array kScalarKinds = {Kind::kString, Kind::kInt64, Kind::kUint64, Kind::kDouble, Kind::kBool};

std::array<Type, 2> ContainersOf(Kind item) { return {Type::List(item), Type::Dict(Kind::kString, item)}; }

void AddConversions(Registry& registry) {
  for (const Kind kind : kScalarKinds) {
    registry.AddCustom(
        fmt::format("Yson::ConvertTo{0}(node: JsonNode?, options: JsonOptions? = NULL) -> {0}?",
                    KindName(kind)),
        fmt::format("The node as {}; NULL for JSON null.", KindName(kind)),
        [kind](Binding& call) { return MakeScalarConversion(call, call.arg(0), kind, 1); });
  }
  for (const Kind item :
       {Kind::kJsonNode, Kind::kString, Kind::kInt64, Kind::kUint64, Kind::kDouble, Kind::kBool}) {
    for (const Type& type : ContainersOf(item)) {
      registry.AddCustom(
          fmt::format("Yson::ConvertTo{}{}(node: JsonNode?, options: JsonOptions? = NULL) -> {}",
                      item == Kind::kJsonNode ? "" : KindName(item), KindName(type.kind()), type.ToString()),
          fmt::format("{}; empty for NULL and JSON null.",
                      type.kind() == Kind::kList ? "An array's items" : "An object's members"),
          [type](Binding& call) { return MakeItemsConversion(call, call.arg(0), type, 1); });
    }
  }
  registry.AddCustom(
      "Yson::ConvertTo(node: JsonNode?, type: Type, options: JsonOptions? = NULL) -> T",
      "The node as a Bool, number, text or Json, or as optionals, lists, dicts, tuples and structs "
      "of those. A struct ignores members that it does not name.",
      BindConvertTo);
  registry.AddCustom("Yson::From(value: Any) -> JsonNode",
                     "A node made of a value of any type that ConvertTo gives. NULL becomes JSON null.",
                     [](Binding& call) {
                       RequireJsonType(call.arg(0)->type, call);
                       return call.Call(call.args(), [](KernelCall& run) {
                         std::string text;
                         run.ForEachRow([&](uint32_t row) {
                           text.clear();
                           AppendNode(text, run.arg(0), row);
                           CheckJsonLimits(text);
                           run.SetText(run.out(), row, text);
                         });
                       });
                     });
}

// `name` and its typed forms, as LookupString.
void AddAccessors(Registry& registry, std::string_view name, std::string_view parameter,
                  std::string_view documentation, NodePtr (*find)(Binding&)) {
  const auto signature = [&](std::string_view suffix, const Type& result) {
    return fmt::format("Yson::{}{}(node: JsonNode?, {}, options: JsonOptions? = NULL) -> {}?", name, suffix,
                       parameter, result.ToString());
  };
  const auto typed = [&](Kind kind) { return fmt::format("{}, then ConvertTo{}.", name, KindName(kind)); };
  registry.AddCustom(signature("", Kind::kJsonNode), documentation, find);
  for (const Kind kind : kScalarKinds) {
    registry.AddCustom(signature(KindName(kind), kind), typed(kind), [find, kind](Binding& call) {
      return MakeScalarConversion(call, find(call), kind, 2);
    });
  }
  for (const Type& type : ContainersOf(Kind::kJsonNode)) {
    registry.AddCustom(signature(KindName(type.kind()), type), typed(type.kind()),
                       [find, type](Binding& call) {
                         return MakeItemsConversion(call, find(call), Type::Optional(type), 2);
                       });
  }
}

// False, with the row set to NULL, for a scalar that the options allow.
bool RequireContainer(KernelCall& call, uint32_t row, JsonOptions options) {
  const json::Node node = call.arg(0).Bytes(row);
  if (json::KindOf(node) == NodeKind::kArray || json::KindOf(node) == NodeKind::kObject) return true;
  if (options.strict && !options.auto_convert) {
    throw Error{.code = SqlState::kDataException,
                .message = fmt::format("expected an array or an object, not {}", json::Describe(node)),
                .hint = "Pass Yson::Options(false AS Strict) to get NULL."};
  }
  call.out().SetNull(row);
  return false;
}

std::string_view YsonKindOf(json::Node node) {
  constexpr std::array<std::string_view, 6> kNames = {"Entity", "Bool", "Double", "String", "List", "Dict"};
  if (const std::optional<Int128> integer = json::IntegerOf(node))
    return *integer > INT64_MAX ? "Uint64" : "Int64";
  return kNames[static_cast<size_t>(json::KindOf(node))];
}

void AddInspection(Registry& registry) {
  registry.AddCustom(
      "Yson::Contains(node: JsonNode, key: String, options: JsonOptions? = NULL) -> Bool?",
      "Whether an object has the member, even as null, or an array the index.", [](Binding& call) {
        return CallWithOptions(call, 2, Type::Optional(Kind::kBool), {call.arg(0), call.arg(1)},
                               [](KernelCall& run, uint32_t row, JsonOptions options) {
                                 if (!RequireContainer(run, row, options)) return;
                                 run.out().Values<uint8_t>()[row] =
                                     json::Lookup(run.arg(0).Bytes(row), run.arg(1).Bytes(row)).has_value();
                               });
      });
  registry.AddCustom("Yson::GetLength(node: JsonNode, options: JsonOptions? = NULL) -> Uint64?",
                     "The number of an array's items or an object's members.", [](Binding& call) {
                       return CallWithOptions(call, 1, Type::Optional(Kind::kUint64), {call.arg(0)},
                                              [](KernelCall& run, uint32_t row, JsonOptions options) {
                                                if (!RequireContainer(run, row, options)) return;
                                                run.out().Values<uint64_t>()[row] =
                                                    json::Length(run.arg(0).Bytes(row));
                                              });
                     });
  constexpr std::pair<std::string_view, std::string_view> kTests[] = {
      {"Entity", "JSON null"},
      {"Bool", "true or false"},
      {"Int64", "an integer that Int64 holds"},
      {"Uint64", "an integer that only Uint64 holds"},
      {"Double", "any other number, 2.0 included"},
      {"String", "a string"},
      {"List", "an array"},
      {"Dict", "an object"}};
  for (const auto& [kind, meaning] : kTests) {
    registry.Add(fmt::format("Yson::Is{}(node: JsonNode) -> Bool", kind),
                 fmt::format("Whether the node is {}.", meaning),
                 Scalar([kind](json::Node node) { return YsonKindOf(node) == kind; }));
  }
  registry.Add("Yson::Equals(left: JsonNode, right: JsonNode) -> Bool",
               "Deep equality that ignores the order of members.",
               Scalar([](json::Node left, json::Node right) { return json::Equals(left, right); }));
}

NodePtr BindParseJson(Binding& call) {
  const NodePtr root = MakeJsonRoot(MakeParseJson(call.arg(0), call.span()));
  const NodePtr complaint = CallWithOptions(call, 1, root->type, {call.arg(0)},
                                            [](KernelCall& run, uint32_t row, JsonOptions options) {
                                              if (options.strict && run.arg(0).HasValue(row)) {
                                                throw Error{.code = SqlState::kInvalidTextRepresentation,
                                                            .message = "the text is not valid JSON",
                                                            .hint = "CAST(text AS Json) gives NULL instead."};
                                              }
                                              run.out().SetNull(row);
                                            });
  // As a branch of IF, the root still has its members read in the pass that validates it.
  return MakeIf({MakeIsNull(root, call.span()), complaint, root}, call.span());
}

// Takes each byte for the character of that number.
std::string FromLatin1(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += static_cast<char>(0xC0 | byte >> 6);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return text;
}

void AddText(Registry& registry) {
  const auto as_it_is = [](Binding& call) { return call.arg(0); };
  registry.AddCustom("Yson::ParseJson(text: String?, options: JsonOptions? = NULL) -> JsonNode?",
                     "The node that the text holds. Invalid text is an error if strict, else NULL.",
                     BindParseJson);
  registry.AddCustom("Yson::ParseJson(json: JsonNode, options: JsonOptions? = NULL) -> JsonNode",
                     "A Json value as a node.", as_it_is);
  registry.AddCustom("Yson::Parse(json: Any, options: JsonOptions? = NULL) -> JsonNode",
                     "A Json value as a node. Text, which YDB reads as YSON, is refused.", [](Binding& call) {
                       if (IsJson(call.arg(0)->type.base().kind())) return MakeJsonRoot(call.arg(0));
                       throw Error{.code = SqlState::kFeatureNotSupported,
                                   .message = "Yson::Parse of YSON text is not supported",
                                   .hint = "For JSON text, use Yson::ParseJson."};
                     });
  registry.Add(
      "Yson::SerializeJson(node: JsonNode, options: JsonOptions? = NULL, SkipMapEntity: Bool? = NULL, "
      "EncodeUtf8: Bool? = NULL, WriteNanAsString: Bool? = NULL) -> Json?",
      "Compact JSON with members sorted by name. SkipMapEntity drops null members; EncodeUtf8 takes each "
      "byte of a "
      "string for a character. NaN and infinities are always strings.",
      Scalar([](json::Node node, std::optional<uint8_t>, std::optional<bool> skip_nulls,
                std::optional<bool> encode_bytes, std::optional<bool>) {
        std::string text;
        AppendCanonicalJson(text, node, JsonNumbers::kExact,
                            skip_nulls == true ? NullMembers::kDrop : NullMembers::kKeep);
        return encode_bytes == true ? FromLatin1(text) : text;
      }));
  registry.Alias("Json::Parse", "Yson::ParseJson");
  registry.Alias("Json::Serialize", "Yson::SerializeJson");
  for (const std::string_view name : {"Yson::Serialize", "Yson::SerializeText", "Yson::SerializePretty"}) {
    registry.Refuse(name, "It writes YSON text. Use Yson::SerializeJson.");
  }
  for (const std::string_view name :
       {"Yson::Attributes", "Yson::WithAttributes", "Yson::GetHash", "Yson::ParseJsonDecodeUtf8"}) {
    registry.Refuse(name, "");
  }
}

}  // namespace

void AddYsonFunctions(Registry& registry) {
  registry.Section(
      "Yson and Json",
      "`Json::` is another name for `Yson::`. A Json argument becomes a node by itself. A node of the "
      "wrong kind is an error if the options are strict, which is the default, and else gives NULL "
      "or is dropped from a list or dict. See [JSON](json.md).");
  registry.Alias("Json::", "Yson::");
  registry.Add("Yson::Options(AutoConvert: Bool? = NULL, Strict: Bool? = NULL) -> JsonOptions",
               "Options that replace the pragmas for one call. A flag that is left out is false.",
               Scalar([](std::optional<bool> auto_convert, std::optional<bool> strict) {
                 return JsonOptions{.strict = strict == true, .auto_convert = auto_convert == true}.Pack();
               }));
  AddConversions(registry);
  AddAccessors(registry, "Lookup", "key: Any",
               "An object's member or an array's item, as `node[key]`; NULL if there is none.", BindLookup);
  AddAccessors(registry, "YPath", "path: String", "Lookup of each key of a path such as \"/a/0/b\".",
               BindYPath);
  AddInspection(registry);
  AddText(registry);
}

}  // namespace freshet::expr
