#include "types/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <type_traits>

#include "base/names.h"
#include "base/short_text.h"
#include "types/calendar.h"
#include "types/decimal.h"
#include "types/json_limits.h"
#include "types/json_reader.h"
#include "types/json_text.h"
#include "types/text_time.h"

namespace freshet {
namespace {

constexpr std::array<size_t, 4> kUuidDashes = {8, 13, 18, 23};

template <typename Real>
std::optional<Real> ParseReal(std::string_view text) {
  // Abseil would skip the spaces and read hexadecimal and "nan(...)".
  if (text != absl::StripAsciiWhitespace(text) || text.find_first_of("xX(") != std::string_view::npos) {
    return std::nullopt;
  }
  Real value = 0;
  if constexpr (std::is_same_v<Real, float>) {
    return absl::SimpleAtof(text, &value) ? std::optional(value) : std::nullopt;
  } else {
    return absl::SimpleAtod(text, &value) ? std::optional(value) : std::nullopt;
  }
}

template <typename Real>
void AppendShortest(std::string& out, Real value) {
  if (std::isnan(value)) {
    out += "nan";
    return;
  }
  const Real magnitude = std::abs(value);
  const bool plain = magnitude == 0 || (magnitude >= Real(1e-6) && magnitude < Real(1e21));
  std::array<char, 48> buffer;
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  out.append(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, format).ptr);
}

std::optional<uint8_t> ParseBool(std::string_view text) {
  if (EqualsIgnoringCase(text, "true")) return 1;
  if (EqualsIgnoringCase(text, "false")) return 0;
  return std::nullopt;
}

std::optional<Uint128> ParseUuid(std::string_view text) {
  if (text.size() != 36) return std::nullopt;
  Uint128 value = 0;
  for (size_t i = 0, dashes = 0; i < text.size(); ++i) {
    if (dashes < kUuidDashes.size() && i == kUuidDashes[dashes]) {
      if (text[i] != '-') return std::nullopt;
      ++dashes;
      continue;
    }
    uint8_t digit = 0;
    if (std::from_chars(&text[i], &text[i] + 1, digit, 16).ec != std::errc{}) return std::nullopt;
    value = value << 4 | digit;
  }
  return value;
}

void AppendUuid(std::string& out, Uint128 value) {
  std::string digits = fmt::format("{:032x}", value);
  for (const size_t position : kUuidDashes) digits.insert(position, 1, '-');
  out += digits;
}

template <typename T>
bool Store(std::optional<T> value, Column& column, size_t row) {
  if (value) column.Values<T>()[row] = *value;
  return value.has_value();
}

bool StoreInteger(std::optional<Int128> value, Column& column, size_t row) {
  return value && VisitFixed(column.kind(), [&]<typename T>() {
           const T narrowed = static_cast<T>(*value);
           if (static_cast<Int128>(narrowed) != *value) return false;
           column.Values<T>()[row] = narrowed;
           return true;
         });
}

bool ParseBytes(std::string_view text, Column& column, size_t row) {
  if (column.kind() == Kind::kUtf8 && !IsValidUtf8(text)) return false;
  if (IsJson(column.kind()) && !IsValidJson(text)) {
    CheckJsonValueCount(text);
    return false;
  }
  std::string document;
  if (column.kind() == Kind::kJsonDocument) {
    AppendCanonicalJson(document, text, JsonNumbers::kDoubles);
    text = document;
  }
  column.SetBytes(row, text);
  return true;
}

void AppendInteger(std::string& out, const Column& column, size_t row) {
  const Int128 value =
      VisitFixed(column.kind(), [&]<typename T>() { return static_cast<Int128>(column.Values<T>()[row]); });
  const fmt::format_int digits = value < 0 ? fmt::format_int(static_cast<int64_t>(value))
                                           : fmt::format_int(static_cast<uint64_t>(value));
  out.append(digits.data(), digits.size());
}

// 1 for the last value of a wide instant kind, -1 for the first, 0 for anything else.
int InfinitySign(const Column& column, size_t row) {
  const Kind kind = column.kind();
  if (!IsInstant(kind) || !IsWideTime(kind)) return 0;
  const int64_t units = MicrosAt(column, row) / MicrosPerUnit(kind);
  return units == TimeRangeOf(kind).max ? 1 : units == TimeRangeOf(kind).min ? -1 : 0;
}

}  // namespace

std::optional<Int128> ParseInteger(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  uint64_t magnitude = 0;
  if (!ParseShortDigits(text, magnitude)) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), magnitude);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  }
  return negative ? -Int128{magnitude} : Int128{magnitude};
}

std::optional<double> ParseDouble(std::string_view text) { return ParseReal<double>(text); }

void AppendReal(std::string& out, double value) { AppendShortest(out, value); }
void AppendReal(std::string& out, float value) { AppendShortest(out, value); }

bool ParseText(std::string_view text, Column& column, size_t row) {
  const Kind kind = column.kind();
  if (column.layout() == Layout::kBytes) return ParseBytes(text, column, row);
  if (IsInteger(kind)) return StoreInteger(ParseInteger(text), column, row);
  if (IsInstant(kind) && IsWideTime(kind) && (text == "infinity" || text == "-infinity")) {
    const TimeRange range = TimeRangeOf(kind);
    return SetMicros(column, row, (text.starts_with('-') ? range.min : range.max) * MicrosPerUnit(kind));
  }
  if (IsInstant(kind) || IsInterval(kind)) {
    const std::optional<int64_t> micros = IsInstant(kind) ? ParseInstant(text, kind) : ParseInterval(text);
    return micros && SetMicros(column, row, *micros);
  }
  if (kind == Kind::kBool) return Store(ParseBool(text), column, row);
  if (kind == Kind::kFloat) return Store(ParseReal<float>(text), column, row);
  if (kind == Kind::kDouble) return Store(ParseReal<double>(text), column, row);
  if (kind == Kind::kUuid) return Store(ParseUuid(text), column, row);
  Check(kind == Kind::kDecimal, "text is parsed into a primitive type");
  const Type& type = column.type().base();
  return Store(decimal::Parse(text, type.precision(), type.scale()), column, row);
}

void AppendText(std::string& out, const Column& column, size_t row) {
  const Kind kind = column.kind();
  if (column.layout() == Layout::kBytes) {
    out += column.Bytes(row);
  } else if (IsInteger(kind)) {
    AppendInteger(out, column, row);
  } else if (IsInstant(kind)) {
    AppendInstant(out, MicrosAt(column, row),
                  MicrosPerUnit(kind) == kMicrosPerDay ? InstantForm::kDate : InstantForm::kShortest);
  } else if (IsInterval(kind)) {
    AppendInterval(out, MicrosAt(column, row));
  } else if (kind == Kind::kBool) {
    out += column.Values<uint8_t>()[row] != 0 ? "true" : "false";
  } else if (kind == Kind::kFloat) {
    AppendReal(out, column.Values<float>()[row]);
  } else if (kind == Kind::kDouble) {
    AppendReal(out, column.Values<double>()[row]);
  } else if (kind == Kind::kUuid) {
    AppendUuid(out, column.Values<Uint128>()[row]);
  } else {
    Check(kind == Kind::kDecimal, "only primitive values are cast to text");
    decimal::Append(out, column.Values<Int128>()[row], column.type().base().scale());
  }
}

void AppendDisplay(std::string& out, const Column& column, size_t row) {
  const Kind kind = column.kind();
  if (!column.HasValue(row)) {
    out += "NULL";
  } else if (const int sign = InfinitySign(column, row); sign != 0) {
    out += sign > 0 ? "infinity" : "-infinity";
  } else if (kind == Kind::kTimestamp || kind == Kind::kTimestamp64 || kind == Kind::kTm) {
    AppendInstant(out, MicrosAt(column, row), InstantForm::kMicros);
  } else if (IsPrimitive(kind)) {
    AppendText(out, column, row);
  } else {
    AppendJsonValue(out, column, row);
  }
}

std::string DisplayText(const Column& column, size_t row) {
  std::string text;
  AppendDisplay(text, column, row);
  return text;
}

}  // namespace freshet
