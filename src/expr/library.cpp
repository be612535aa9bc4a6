#include "expr/library.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <map>

#include "base/names.h"
#include "expr/modules/modules.h"

namespace freshet::expr {
namespace {

std::string LookupKey(std::string_view name) {
  std::string key = LowerCase(name);
  if (!key.contains(':')) std::erase(key, '_');
  return key;
}

// For one who knows SQL, in which functions have no modules. Empty if `name` is none of theirs.
std::string HintAtOurName(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kOurNames[] = {
      {"lower", "Unicode::ToLower"},
      {"upper", "Unicode::ToUpper"},
      {"initcap", "Unicode::ToTitle"},
      {"trim", "Unicode::Strip"},
      {"replace", "Unicode::ReplaceAll"},
      {"char_length", "Unicode::GetLength"},
      {"round", "Math::Round"},
      {"floor", "Math::Floor"},
      {"ceil", "Math::Ceil"},
      {"sqrt", "Math::Sqrt"},
      {"power", "Math::Pow"},
      {"md5", "Digest::Md5Hex"},
      {"now", "CurrentUtcTimestamp"},
      {"to_char", "DateTime::Format"},
      {"gen_random_uuid", "RandomUuid"},
      {"concat", "the operator ||"}};
  for (const auto& [theirs, ours] : kOurNames) {
    if (EqualsIgnoringCase(name, theirs)) return fmt::format("This statement is YQL: use {}.", ours);
  }
  return "";
}

void RefuseWhatIsLacking(Registry& registry) {
  const auto refuse = [&registry](std::string_view names, std::string_view hint) {
    for (const std::string_view name : absl::StrSplit(names, ' ')) registry.Refuse(name, hint);
  };
  refuse(
      "TzDate TzDatetime TzTimestamp TzDate32 TzDatetime64 TzTimestamp64 AddTimezone RemoveTimezone "
      "CurrentTzDate CurrentTzDatetime CurrentTzTimestamp",
      "Times are in UTC: use Date, Datetime or Timestamp.");
  refuse("Yson", "Use Json.");
  refuse("DyNumber", "Use Decimal.");
  refuse(
      "Variant AsVariant Enum AsEnum Visit VisitOrDefault VariantItem Way AsTagged Untag Callable Udf "
      "Pickle StablePickle Unpickle EvaluateExpr EvaluateAtom EvaluateCode EvaluateType FileContent FilePath "
      "FolderPath ParseFile SecureParam WeakField TablePath TableName TableRecordIndex ListAggregate "
      "DictAggregate ListFoldMap ListFold1Map StaticFold StaticFold1 StaticZip ListSample ListSampleN "
      "ListShuffle",
      "");
  refuse(
      "AssumeStrict AssumeNonStrict JoinTableRow SystemMetadata Version CurrentOperationId "
      "CurrentAuthenticatedUser CurrentLanguageVersion AggregationFactory AggregateTransformInput "
      "AggregateFlatten SessionStart SessionState HopStart HopEnd DynamicVariant InstanceOf FormatTypeDiff "
      "DataType TupleType TupleElementType StructType StructMemberType CallableType StreamType VoidType "
      "UnitType NullType TypeHandle EmptyList EmptyDict Void ListToTuple DictInsert DictUpsert DictUpdate "
      "DictRemove SetSymmetricDifference ToSortedDict ToHashedDict FlattenMembers RenameMembers "
      "ForceRenameMembers SpreadMembers ForceSpreadMembers StructUnion StructIntersection StructDifference "
      "StructSymmetricDifference String::ReverseBytes String::ReverseBits Unicode::IsAscii Unicode::IsSpace "
      "Unicode::IsUpper Unicode::IsLower Unicode::IsAlpha Unicode::IsAlnum Unicode::IsHex Unicode::IsDigit "
      "Unicode::IsUnicodeSet Re2::PatternFromLike Re2::IsValidRegexp Math::SwapBytes DateTime::Convert",
      "");
  refuse("Concat", "Use the operator ||.");
  refuse("Pire:: Hyperscan:: Pcre::", "Use the Re2 module.");
  refuse("Url:: Ip:: Knn:: Histogram:: Python:: Python3:: Pg:: Protobuf:: Compress:: Decompress:: Roaring::",
         "");
}

class Library final : public Registry {
 public:
  Library() {
    AddBasicFunctions(*this);
    AddTypeFunctions(*this);
    AddListFunctions(*this);
    AddListLambdaFunctions(*this);
    AddDictFunctions(*this);
    AddStructFunctions(*this);
    AddModules(*this);
    RefuseWhatIsLacking(*this);
  }

  void Section(std::string_view title, std::string_view introduction) override {
    sections_.push_back({.title = std::string(title), .introduction = std::string(introduction)});
  }

  void Add(std::string_view signature, std::string_view documentation, Kernel kernel) override {
    AddCustom(signature, documentation,
              [kernel = std::move(kernel)](Binding& call) { return call.Call(call.args(), kernel); });
  }

  void AddCustom(std::string_view signature, std::string_view documentation, Binder binder) override {
    Overload overload{.signature = ParseSignature(signature), .binder = std::move(binder)};
    Function& function = functions_[LookupKey(overload.signature.name)];
    if (function.empty()) names_.push_back(overload.signature.name);
    function.push_back(std::move(overload));
    if (documentation.empty()) return;
    const auto cell = [](std::string_view text) { return absl::StrReplaceAll(text, {{"|", "\\|"}}); };
    sections_.back().rows += fmt::format("| `{}` | {} |\n", cell(signature), cell(documentation));
  }

  void Alias(std::string_view alias, std::string_view target) override {
    aliases_[LookupKey(alias)] = LookupKey(target);
    if (!alias.ends_with(':')) names_.emplace_back(alias);
    std::string& aliases = sections_.back().aliases;
    aliases += fmt::format("{}`{}` for `{}`", aliases.empty() ? "" : ", ", alias, target);
  }

  void Refuse(std::string_view name, std::string_view hint) override { refusals_[LookupKey(name)] = hint; }
  void SetSqlJson(SqlJsonBinder binder) override { sql_json_ = std::move(binder); }

  const Function& Find(const ast::Name& module, const ast::Name& name) const {
    const std::string prefix = module.text.empty() ? "" : module.text + "::";
    const std::string written = prefix + name.text;
    Span span = name.span;
    if (!prefix.empty()) span.begin = module.span.begin;
    const auto refuse_if_listed = [&](const std::string& key) {
      if (const auto refusal = refusals_.find(key); refusal != refusals_.end()) {
        throw Error{.code = SqlState::kFeatureNotSupported,
                    .message = fmt::format("{} is not supported", written),
                    .hint = refusal->second,
                    .span = span};
      }
    };
    const std::string real_prefix = Resolve(LookupKey(prefix));
    for (const std::string& key : {LookupKey(written), LookupKey(real_prefix + name.text)}) {
      if (const auto found = functions_.find(Resolve(key)); found != functions_.end()) return found->second;
      refuse_if_listed(key);
    }
    refuse_if_listed(real_prefix);
    std::string hint = HintAtOurName(written);
    if (hint.empty()) hint = DidYouMean(written, names_);
    if (hint.empty()) hint = DidYouMean(real_prefix + name.text, names_);
    throw Error{.code = SqlState::kUndefinedFunction,
                .message = fmt::format("unknown function {}", written),
                .hint = std::move(hint),
                .span = span};
  }

  std::string Reference() const {
    std::string text(kReferenceHeading);
    for (const Chapter& section : sections_) {
      text += fmt::format("\n## {}\n", section.title);
      if (!section.introduction.empty()) text += fmt::format("\n{}\n", section.introduction);
      if (!section.rows.empty()) text += "\n| Function | Result |\n|---|---|\n" + section.rows;
      if (!section.aliases.empty()) text += fmt::format("\nOther names: {}.\n", section.aliases);
    }
    return text;
  }

  const SqlJsonBinder& sql_json() const { return sql_json_; }

 private:
  static constexpr std::string_view kReferenceHeading = R"(# Functions

<!-- Generated from the declarations in src/expr. To refresh it, run expr_test with FRESHET_UPDATE_DOCS=1. -->

[The language](yql.md) has the operators and casts, and [queries](queries.md) the aggregate and window functions.
Names match in any letter case, and those without a module ignore underscores.

| In a signature | Meaning |
|---|---|
| `text: String` | An optional argument is accepted too. NULL then gives NULL, and the result is optional |
| `text: String?`, `value: Any` | The function itself deals with NULL |
| `Limit: Uint64 = 1` | May be left out, or passed by name: `3 AS Limit` |
| `values: T...`, `values: T...?` | One or more; any number |
| `F(pattern)(text)` | Called in two steps. The first takes constants and can be named: `$f = F("a+");` |
)";

  struct Chapter {
    std::string title;
    std::string introduction;
    std::string rows;
    std::string aliases;
  };

  std::string Resolve(const std::string& key) const {
    const auto alias = aliases_.find(key);
    return alias == aliases_.end() ? key : alias->second;
  }

  std::map<std::string, Function> functions_;
  std::map<std::string, std::string> aliases_;
  std::map<std::string, std::string> refusals_;
  std::vector<std::string> names_;
  std::vector<Chapter> sections_;
  SqlJsonBinder sql_json_;
};

const Library& TheLibrary() {
  static const Library library;
  return library;
}

}  // namespace

const Function& FindFunction(const ast::Name& module, const ast::Name& name) {
  return TheLibrary().Find(module, name);
}

NodePtr BindSqlJson(const SqlJsonCall& call) { return TheLibrary().sql_json()(call); }

std::string FunctionReference() { return TheLibrary().Reference(); }

}  // namespace freshet::expr
