#include "query/sql/native_functions.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "query/sql/json_functions.h"
#include "query/sql/patterns.h"
#include "query/sql/replacing.h"
#include "query/sql/spelling.h"
#include "query/sql/values.h"
#include "types/decimal.h"
#include "types/text.h"

namespace freshet::sql {
namespace {

// As many fraction digits as PostgreSQL gives most quotients.
constexpr int kRoundedScale = 16;
constexpr int kDigits = Type::kMaxDecimalPrecision;
// With more, the powers of ten below would not fit.
constexpr int kMostOperandScale = kDigits - kRoundedScale;

using NativeTexts = std::span<const std::optional<std::string_view>>;

template <auto kFunction>
std::optional<std::string> OfOneText(NativeTexts texts) {
  if (!texts[0]) return std::nullopt;
  return kFunction(*texts[0]);
}

template <auto kFunction>
std::optional<std::string> OfTwoTexts(NativeTexts texts) {
  if (!texts[0] || !texts[1]) return std::nullopt;
  return kFunction(*texts[0], *texts[1]);
}

std::optional<std::string> Formatted(NativeTexts texts) {
  if (!texts[0]) return std::nullopt;
  return FormatTexts(*texts[0], texts.subspan(1));
}

std::optional<std::string> Replaced(NativeTexts texts) {
  if (!texts[0] || !texts[1] || !texts[2]) return std::nullopt;
  return ReplaceText(*texts[0], *texts[1], *texts[2]);
}

// The first of regexp_replace()'s arguments, if its result will not be too long.
std::optional<std::string> Rewritable(NativeTexts texts) {
  if (!texts[0] || !texts[1] || !texts[2]) return std::nullopt;
  CheckRegexReplacement(*texts[0], *texts[1], *texts[2], texts[3].value_or(""));
  return std::string(*texts[0]);
}

// From DuckDB's spelling.
std::string FloatText(std::string_view text) {
  if (text.ends_with("inf")) return text.starts_with('-') ? "-Infinity" : "Infinity";
  return std::string(text.ends_with("nan") ? "NaN" : absl::StripSuffix(text, ".0"));
}

std::string RequireInteger(std::string_view text) {
  if (ParseInteger(absl::StripPrefix(absl::StripAsciiWhitespace(text), "+"))) return std::string(text);
  throw Error{.code = SqlState::kInvalidTextRepresentation,
              .message = fmt::format("invalid input syntax for an integer: \"{:.100}\"", text)};
}

std::string NamesAsJson(std::string_view text) { return JsonList(SplitNames(text, '.')); }
std::string ContainsAsText(std::string_view whole, std::string_view part) {
  return JsonContains(whole, part) ? "true" : "false";
}
std::string MicrosAsText(std::string_view micros, std::string_view pattern) {
  return FormatTime(static_cast<int64_t>(ParseInteger(micros).value_or(0)), pattern);
}

struct TextFunction {
  const char* name;
  std::optional<std::string> (*compute)(NativeTexts texts);
};

constexpr auto kTextFunctions = std::to_array<TextFunction>({
    {"freshet_array_text", OfOneText<ArrayTextOfJson>},
    {"freshet_float_text", OfOneText<FloatText>},
    {"freshet_format", Formatted},
    {"freshet_integer", OfOneText<RequireInteger>},
    {"freshet_json_array", OfOneText<RequireJsonArray>},
    {"freshet_json_contains", OfTwoTexts<ContainsAsText>},
    {"freshet_json_names", OfOneText<JsonNames>},
    {"freshet_json_object", OfOneText<RequireJsonObject>},
    {"freshet_jsonb", OfOneText<ComparableJson>},
    {"freshet_number_text", OfTwoTexts<FormatNumber>},
    {"freshet_parse_ident", OfOneText<NamesAsJson>},
    {"freshet_quote_ident", OfOneText<QuoteIfNeeded>},
    {"freshet_quote_literal", OfOneText<QuoteText>},
    {"freshet_replace", Replaced},
    {"freshet_rewritable", Rewritable},
    {"freshet_similar", OfOneText<RegexOfSimilar>},
    {"freshet_time_pattern", OfOneText<StrptimePattern>},
    {"freshet_time_text", OfTwoTexts<MicrosAsText>},
});

void SetNullAt(duckdb_vector vector, size_t row) {
  duckdb_vector_ensure_validity_writable(vector);
  duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vector), row);
}

void ComputeTexts(duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) {
  const auto& function = *static_cast<const TextFunction*>(duckdb_scalar_function_get_extra_info(info));
  std::vector<std::optional<std::string_view>> texts(duckdb_data_chunk_get_column_count(input));
  for (size_t row = 0; row < duckdb_data_chunk_get_size(input); ++row) {
    for (size_t i = 0; i < texts.size(); ++i) {
      duckdb_vector vector = duckdb_data_chunk_get_vector(input, i);
      duckdb_string_t& value = static_cast<duckdb_string_t*>(duckdb_vector_get_data(vector))[row];
      texts[i].reset();
      if (!duckdb_validity_row_is_valid(duckdb_vector_get_validity(vector), row)) continue;
      texts[i].emplace(duckdb_string_t_data(&value), duckdb_string_t_length(value));
    }
    const std::optional<std::string> result = function.compute(texts);
    result ? duckdb_vector_assign_string_element_len(output, row, result->data(), result->size())
           : SetNullAt(output, row);
  }
}

Int128 Quotient(Int128 left, int left_scale, Int128 right, int right_scale) {
  if (right == 0) throw Error{.code = SqlState::kDivisionByZero, .message = "division by zero"};
  const int shift = kRoundedScale - left_scale + right_scale;
  return decimal::Rescale(decimal::Divide(left, right, kDigits, std::max(shift, 0)), std::max(-shift, 0),
                          kDigits, 0);
}

Int128 Product(Int128 left, int left_scale, Int128 right, int right_scale) {
  const int shift = left_scale + right_scale - kRoundedScale;
  return decimal::Rescale(decimal::Multiply(left, right, kDigits, std::max(shift, 0)), 0, kDigits,
                          std::max(-shift, 0));
}

template <auto kOperation>
void ComputeRounded(duckdb_function_info, duckdb_data_chunk input, duckdb_vector output) {
  const size_t rows = duckdb_data_chunk_get_size(input);
  const ExactNumbers left = ReadExact(duckdb_data_chunk_get_vector(input, 0), rows);
  const ExactNumbers right = ReadExact(duckdb_data_chunk_get_vector(input, 1), rows);
  const int left_scale = std::min(left.scale, kMostOperandScale);
  const int right_scale = std::min(right.scale, kMostOperandScale);
  const auto rescaled = [](Int128 value, int from, int to) {
    return from == to ? value : decimal::Rescale(value, from, kDigits, to);
  };
  for (size_t row = 0; row < rows; ++row) {
    const std::optional<Int128>& first = left.values[row];
    const std::optional<Int128>& second = right.values[row];
    if (!first || !second) {
      SetNullAt(output, row);
      continue;
    }
    const Int128 result = !decimal::IsFinite(*first) || !decimal::IsFinite(*second)
                              ? decimal::kInfinity
                              : kOperation(rescaled(*first, left.scale, left_scale), left_scale,
                                           rescaled(*second, right.scale, right_scale), right_scale);
    if (!decimal::IsFinite(result)) {
      throw Error{.code = SqlState::kNumericValueOutOfRange,
                  .message =
                      "a numeric quotient or its product is out of range\n"
                      "It has at most 19 digits before the point. Cast an operand to float8."};
    }
    static_cast<duckdb_hugeint*>(duckdb_vector_get_data(output))[row] = {static_cast<uint64_t>(result),
                                                                         static_cast<int64_t>(result >> 64)};
  }
}

// DuckDB keeps only the message, by which ExplainFailure() classes it again.
template <duckdb_scalar_function_t kCompute>
void Guarded(duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) {
  try {
    kCompute(info, input, output);
  } catch (...) {
    duckdb_scalar_function_set_error(info, CurrentError().message.c_str());
  }
}

void RegisterNative(const duck::Connection& connection, const char* name, duckdb_type arguments,
                    const duck::LogicalType& result, duckdb_scalar_function_t compute,
                    const void* details = nullptr) {
  const duck::Owned<duckdb_scalar_function, duckdb_destroy_scalar_function> owner(
      duckdb_create_scalar_function());
  duckdb_scalar_function function = owner.get();
  duckdb_scalar_function_set_name(function, name);
  duckdb_scalar_function_set_varargs(function,
                                     duck::LogicalType(duckdb_create_logical_type(arguments)).get());
  duckdb_scalar_function_set_return_type(function, result.get());
  duckdb_scalar_function_set_special_handling(
      function);  // Or a NULL argument would cost the result its type.
  if (details != nullptr)
    duckdb_scalar_function_set_extra_info(function, const_cast<void*>(details), nullptr);
  duckdb_scalar_function_set_function(function, compute);
  Check(duckdb_register_scalar_function(connection.get(), function) == DuckDBSuccess,
        "DuckDB takes our function");
}

}  // namespace

void RegisterNativeFunctions(const duck::Connection& connection) {
  const duck::LogicalType text(duckdb_create_logical_type(DUCKDB_TYPE_VARCHAR));
  for (const TextFunction& function : kTextFunctions) {
    RegisterNative(connection, function.name, DUCKDB_TYPE_VARCHAR, text, Guarded<ComputeTexts>, &function);
  }
  const duck::LogicalType rounded(duckdb_create_decimal_type(kDigits, kRoundedScale));
  RegisterNative(connection, "freshet_quotient", DUCKDB_TYPE_ANY, rounded, Guarded<ComputeRounded<Quotient>>);
  RegisterNative(connection, "freshet_product", DUCKDB_TYPE_ANY, rounded, Guarded<ComputeRounded<Product>>);
}

}  // namespace freshet::sql
