#pragma once

// Declaring functions. One call gives the name, the signature, the documentation line and the kernel:
//
//   registry.Add("String::Strip(text: String) -> String", "Removes white space from both ends.",
//                Scalar([](std::string_view text) { return absl::StripAsciiWhitespace(text); }));
//
// A signature is `Name(parameters) -> Type`, or `Name(parameters)(parameters) -> Type` for a two-step call,
// whose parameters are numbered straight through. A parameter is `name: Type`, then `= default` (NULL, true,
// false, an integer or a "string") or `...` (the last may repeat; `...?` if it may be absent). Callers may
// pass any of them by name, as in `3 AS Limit`. A parameter's type is one of:
//
//   String, List<Utf8>, TM,   The argument is converted to it; see TryConvertArgument. If the argument is
//   JsonNode, JsonOptions     optional, NULL gives NULL without a call, and the result becomes optional.
//   String?                   Converted too, but the function sees the NULLs.
//   T, List<T>, Dict<K,V>,    A type with any other word in it is open: only a leading List, Dict, Struct or
//   Struct, Number            Tuple is checked. NULL gives NULL as above, unless the type ends in `?`.
//   Any                       Any value, as it is.
//   Type                      A type; see Binding::TypeArg.
//   Lambda, Lambda(T)->U      A function; see Binding::Lambda.
//
// A name may be declared several times: the first signature that takes the arguments is used. Names match in
// any letter case, and those without a module also ignore underscores.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "expr/kernel.h"
#include "expr/node.h"
#include "expr/scope.h"

namespace freshet::expr {

// A call that is being compiled, with its arguments matched to the parameters and converted.
class Binding {
 public:
  virtual ~Binding() = default;

  virtual const Span& span() const = 0;
  virtual const Pragmas& pragmas() const = 0;
  // As declared, as "String::Strip".
  virtual const std::string& name() const = 0;
  // One for each parameter or repeat, defaults filled in. Null for a Type or Lambda.
  virtual const Nodes& args() const = 0;
  const NodePtr& arg(size_t index) const { return args()[index]; }
  // False if the argument is the default.
  virtual bool IsGiven(size_t index) const = 0;
  // The names of the repeats, for a signature that ends in `...`; empty for those without `AS name`.
  virtual const ast::Name& NameOf(size_t index) const = 0;

  // The one-row value of an argument; throws unless it is constant.
  virtual ColumnPtr Constant(size_t index) = 0;
  virtual Type TypeArg(size_t index) = 0;
  // The Op::kLambda of a Lambda argument over parameters of those types; its type is its result's.
  virtual NodePtr Lambda(size_t index, std::vector<Type> parameters) = 0;
  // The result of calling a Lambda argument once for each row.
  virtual NodePtr Inline(size_t index, Nodes arguments) = 0;

  // A node that runs `kernel` on `args`. Besides those, the kernel may depend on the pragmas, the argument
  // types, and what IsGiven(), Constant() and TypeArg() gave.
  virtual NodePtr Call(Type result, Nodes args, Kernel kernel) = 0;
  // The same with the declared result type, which must not be open.
  virtual NodePtr Call(Nodes args, Kernel kernel) = 0;

  // Throws "argument N of F must be <expected>, not <its type>" at the argument.
  [[noreturn]] virtual void Reject(size_t index, std::string_view expected) const = 0;
};

// Compiles a call, for a function that chooses its type, prepares a constant or builds on other nodes. An
// Error without a span gets the call's.
//
//   [](Binding& call) {
//     auto pattern = std::make_shared<RE2>(call.Constant(0)->Bytes(0));
//     return call.Call({call.arg(1)}, Scalar([pattern](std::string_view text) { ... }));
//   }
using Binder = std::function<NodePtr(Binding&)>;

// JSON_VALUE, JSON_EXISTS or JSON_QUERY, with its parts compiled but not converted.
struct SqlJsonCall {
  const ast::SqlJson& syntax;
  Span span;
  NodePtr json;
  std::vector<NamedNode> passing;
  std::optional<Type> returning;
  NodePtr default_on_empty;  // Null without DEFAULT.
  NodePtr default_on_error;
};
using SqlJsonBinder = std::function<NodePtr(const SqlJsonCall&)>;

// Where a file declares its functions. See expr/library.cpp for the list of those files.
class Registry {
 public:
  virtual ~Registry() = default;

  // Starts a section of the function reference. `introduction` is Markdown and may be empty.
  virtual void Section(std::string_view title, std::string_view introduction) = 0;
  // A declaration without documentation is left out of the reference.
  // The kernel gets every argument; the signature has no open result, Type or Lambda.
  virtual void Add(std::string_view signature, std::string_view documentation, Kernel kernel) = 0;
  virtual void AddCustom(std::string_view signature, std::string_view documentation, Binder binder) = 0;
  // Another name for a declared function, or with "Json::" and "Yson::" for a whole module. A function's own
  // declaration or alias comes before its module's alias.
  virtual void Alias(std::string_view alias, std::string_view target) = 0;
  // A function, or with "Name::" a module, that YQL has and Freshet refuses by name. `hint` may be empty.
  virtual void Refuse(std::string_view name, std::string_view hint) = 0;
  virtual void SetSqlJson(SqlJsonBinder binder) = 0;
};

// docs/functions.md.
std::string FunctionReference();

}  // namespace freshet::expr
