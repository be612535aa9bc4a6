// The rewrite that reads each JSON text once. `IF(c, $j.before, $j.after).id` becomes
// `IF(c, <column before.id>, <column after.id>)`, over one node that fills every such column of `$j`.

#include <map>
#include <unordered_map>

#include "expr/frame.h"
#include "expr/graph.h"
#include "expr/json_access.h"
#include "expr/kernel.h"
#include "expr/rewrite.h"
#include "expr/stored_input.h"
#include "types/json_limits.h"

namespace freshet::expr {
namespace {

// Branches multiply paths. Past this many steps the rest are looked up one by one.
constexpr size_t kMaxSteps = 10'000;

// A text that paths are read from.
struct Source {
  std::map<json::Path, size_t> fields;  // Of `shredded`.
  NodePtr shredded;
};
// By a kParseJson, or by another node of a Json type.
using Sources = std::unordered_map<const Node*, Source>;

NodePtr MakeShredded(const NodePtr& text, const Source& source, size_t number) {
  std::vector<json::Path> paths(source.fields.size());
  for (const auto& [path, field] : source.fields) paths[field - 1] = path;
  std::vector<Type> types(paths.size() + 1, Type::Optional(Kind::kJsonNode));
  types[0] = Type::Optional(Kind::kJson);
  return MakeUncheckedNode({.type = Type::Tuple(std::move(types)),
                            .args = {text},
                            .span = text->span,
                            .name = "shred " + std::to_string(number),
                            .kernel = ShredKernel{paths, std::make_shared<const json::Shredder>(paths)}});
}

// Runs twice over one graph, taking the same steps: first to learn the paths, and then to build on them.
class Rewriter {
 public:
  enum class Pass { kCollect, kBuild };

  Rewriter(Pass pass, Sources& sources) : pass_(pass), sources_(sources) {}

  Nodes Rewrite(const Nodes& nodes) {
    Nodes result;
    result.reserve(nodes.size());
    for (const NodePtr& node : nodes) result.push_back(Rewrite(node));
    return result;
  }

 private:
  NodePtr Rewrite(const NodePtr& node) {
    NodePtr& result = rewritten_[node.get()];
    if (result) return result;
    if (node->op == Op::kJsonMember) return result = Follow(node->args[0], {node->name});
    result = WithArgs(node, Rewrite(node->args));
    if (node->op == Op::kParseJson && pass_ == Pass::kBuild && sources_.contains(node.get()))
      result = Field(node, 0);
    return result;
  }

  // The JsonNode? that `path` leads to from `node`, which is a Json or a node, optional or not.
  NodePtr Follow(const NodePtr& node, const json::Path& path) {
    NodePtr& result = followed_[{node.get(), path}];
    if (!result) result = ++steps_ > kMaxSteps ? LookUp(node, path) : Step(node, path);
    return result;
  }

  NodePtr Step(const NodePtr& node, json::Path path) {
    const Nodes& args = node->args;
    switch (node->op) {
      case Op::kJsonMember:
        path.insert(path.begin(), node->name);
        return Follow(args[0], path);
      case Op::kJsonRoot:
      case Op::kJust:
        return Follow(args[0], path);
      case Op::kUnwrap:  // It must still fail where it did.
        return Choice(Op::kIfPresent, {Follow(args[0], path), MakeJust(Rewrite(node))});
      case Op::kIf:
      case Op::kIfPresent:
      case Op::kCoalesce:
        return FollowBranches(*node, path);
      default:
        return IsJson(node->type.base().kind()) && node->op != Op::kConstant &&
                       node->type.optional_depth() < 2
                   ? FromSource(node, path)
                   : LookUp(node, path);
    }
  }

  NodePtr FollowBranches(const Node& choice, const json::Path& path) {
    Nodes args;
    for (size_t i = 0; i < choice.args.size(); ++i) {
      const NodePtr& arg = choice.args[i];
      const bool is_last = i + 1 == choice.args.size();
      if (choice.op == Op::kCoalesce && !is_last) args.push_back(MakeNot(MakeIsNull(Rewrite(arg), {}), {}));
      args.push_back(IsResultOf(choice, i) ? Follow(arg, path) : Rewrite(arg));
    }
    return Choice(choice.op == Op::kCoalesce ? Op::kIf : choice.op, std::move(args));
  }

  NodePtr FromSource(const NodePtr& node, const json::Path& path) {
    auto& fields = sources_[node.get()].fields;
    const size_t field = fields.try_emplace(path, fields.size() + 1).first->second;
    const NodePtr rewritten = Rewrite(node);
    return pass_ == Pass::kBuild ? Field(node, field) : rewritten;
  }

  NodePtr Field(const NodePtr& node, size_t field) {
    Source& source = sources_.at(node.get());
    if (!source.shredded) {
      const NodePtr text = Rewrite(node->op == Op::kParseJson ? node->args[0] : node);
      source.shredded = MakeShredded(text, source, ++shredded_);
    }
    return MakeUncheckedNode({.op = Op::kMember,
                              .type = source.shredded->type.child(field),
                              .args = {source.shredded},
                              .index = static_cast<uint32_t>(field)});
  }

  NodePtr LookUp(const NodePtr& node, const json::Path& path) {
    NodePtr result = Rewrite(node);
    if (pass_ == Pass::kCollect) return result;
    result = MakeJsonRoot(std::move(result));
    for (const std::string& key : path) result = MakeJsonMember(std::move(result), key, node->span);
    return result;
  }

  static NodePtr Choice(Op op, Nodes args) {
    return MakeUncheckedNode({.op = op, .type = Type::Optional(Kind::kJsonNode), .args = std::move(args)});
  }

  Pass pass_;
  Sources& sources_;
  std::unordered_map<const Node*, NodePtr> rewritten_;
  std::map<std::pair<const Node*, json::Path>, NodePtr> followed_;
  size_t steps_ = 0;
  size_t shredded_ = 0;
};

}  // namespace

void ShredKernel::operator()(KernelCall& call) const {
  json::Shredded shredded = shredder->Shred(call.arg(0), call.rows());
  const ColumnPtr valid = call.arg(0).As(call.type().child(0));
  for (const uint32_t row : shredded.malformed) {
    valid->SetNull(row);
    if (std::optional<Error> error = TooManyJsonValues(call.arg(0).Bytes(row))) {
      call.Fail(row, *std::move(error));
    } else {
      call.NoteMalformed(row);
    }
  }
  call.Charge(call.size() * shredded.columns.size(), sizeof(std::string_view));
  shredded.columns.insert(shredded.columns.begin(), valid);
  call.SetResult(RecordColumn(call.type(), call.size(), std::move(shredded.columns)));
}

Nodes ShredJson(const Nodes& roots) {
  Sources sources;
  Rewriter(Rewriter::Pass::kCollect, sources).Rewrite(roots);
  return sources.empty() ? roots : Rewriter(Rewriter::Pass::kBuild, sources).Rewrite(roots);
}

}  // namespace freshet::expr
