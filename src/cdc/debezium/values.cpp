#include "cdc/debezium/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/names.h"
#include "base/short_text.h"
#include "cdc/debezium/members.h"
#include "cdc/debezium/numbers.h"
#include "cdc/debezium/times.h"
#include "json/convert.h"
#include "types/calendar.h"
#include "types/decimal.h"
#include "types/text.h"

namespace freshet::debezium {
namespace {

using json::Node;
using json::NodeKind;

constexpr std::string_view kPlaceholderSpellings[] = {
    kPlaceholder,
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
    "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
    // An hstore, when it is sent as JSON text.
    R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})",
};
// The version 3 UUID of the placeholder's bytes.
constexpr std::string_view kPlaceholderUuid = R"("b68a35a7-17ad-35b3-af2a-ae46edb4545a")";

[[noreturn]] void Refuse(SqlState code, std::string reason, std::string hint = "") {
  throw Error{.code = code, .message = std::move(reason), .hint = std::move(hint)};
}

[[noreturn]] void RefuseKind() {
  Refuse(SqlState::kDatatypeMismatch, "it is another kind of value",
         "Give the column a type that holds it, or say how it is encoded in COLUMN_ENCODINGS.");
}

[[noreturn]] void RefuseRange() {
  Refuse(SqlState::kNumericValueOutOfRange, "it is out of the type's range", "Give the column a wider type.");
}

[[noreturn]] void RefuseRounding() {
  Refuse(SqlState::kDataException, "it would have to be rounded", "Give the column a more precise type.");
}

// The spelling that CAST reads, for NaN and the infinities as Debezium, Jackson and YDB spell them.
std::optional<std::string_view> SpecialNumber(std::string_view text) {
  if (text.empty() || absl::ascii_isdigit(text.back())) return std::nullopt;
  const std::string word = LowerCase(text);
  if (word == "nan") return "nan";
  if (word == "inf" || word == "infinity" || word == "+infinity" || word == "positive_infinity") return "inf";
  if (word == "-inf" || word == "-infinity" || word == "negative_infinity") return "-inf";
  return std::nullopt;
}

// Nothing unless the text is padded, as Debezium's always is.
std::optional<std::string> DecodeBase64(std::string_view text) {
  std::string bytes;
  if (text.size() % 4 != 0 || text.contains('.') || text.contains(' ')) return std::nullopt;
  if (absl::Base64Unescape(text, &bytes) || absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
  return std::nullopt;
}

std::string DecodeBytes(Node value, Encoding encoding) {
  if (!IsString(value)) RefuseKind();
  std::string scratch;
  const std::string_view text = TextOf(value, scratch);
  if (encoding == Encoding::kHex) {
    std::string bytes;
    if (!absl::HexStringToBytes(text, &bytes)) Refuse(SqlState::kInvalidTextRepresentation, "it is not hex");
    return bytes;
  }
  std::optional<std::string> bytes = DecodeBase64(text);
  if (!bytes) Refuse(SqlState::kInvalidTextRepresentation, "it is not base64");
  return *std::move(bytes);
}

void StoreInteger(Int128 value, Column& column, size_t row) {
  if (column.kind() == Kind::kBool && value != 0 && value != 1) RefuseRange();
  VisitFixed(column.kind(), [&]<typename T>() {
    const T narrowed = static_cast<T>(value);
    if (static_cast<Int128>(narrowed) != value) RefuseRange();
    column.Values<T>()[row] = narrowed;
  });
}

// Whether `text` is how the decimal prints after a trip through a binary float, as 3.140000104904175 is 3.14.
bool IsFloatOf(std::string_view text, Int128 value, int scale) {
  const double given = *ParseDouble(text);
  const double exact = decimal::ToDouble(value, scale);
  constexpr size_t kDoubleDigits = 17;
  return ExactNumber::Parse(text)->digits.size() <= kDoubleDigits && value != 0 &&
         (given == exact || given == static_cast<double>(static_cast<float>(exact)));
}

enum class Numeral { kExact, kMaybeFloat };

void StoreDecimal(std::string_view text, const ExactNumber& number, Numeral numeral, Column& column,
                  size_t row) {
  const Type& type = column.type().base();
  std::optional<Int128> value = number.Scaled(type.precision(), type.scale());
  if (!number.FitsScale(type.scale())) {
    value = decimal::Parse(text, type.precision(), type.scale());
    if (numeral == Numeral::kExact || !value || !IsFloatOf(text, *value, type.scale())) RefuseRounding();
  }
  if (!value || !decimal::IsFinite(*value)) RefuseRange();
  column.Values<Int128>()[row] = *value;
}

void StoreNumber(std::string_view text, Numeral numeral, Column& column, size_t row) {
  const Kind kind = column.kind();
  const bool integral = IsInteger(kind) || kind == Kind::kBool;
  if (integral) {
    if (const std::optional<Int128> integer = ParseInteger(text)) return StoreInteger(*integer, column, row);
  }
  if (kind == Kind::kDecimal) {
    const Type& type = column.type().base();
    if (const std::optional<int64_t> value = ScaledShortNumber(text, type.precision(), type.scale())) {
      column.Values<Int128>()[row] = *value;
      return;
    }
  }
  if (column.layout() == Layout::kBytes) {
    if (!ParseText(text, column, row)) RefuseKind();
    return;
  }
  if (!integral && !IsReal(kind) && kind != Kind::kDecimal) RefuseKind();
  if (const std::optional<std::string_view> special = SpecialNumber(text)) {
    if (integral || !ParseText(*special, column, row)) RefuseRange();
    return;
  }
  if (IsReal(kind)) {
    if (!ParseText(text, column, row)) Refuse(SqlState::kInvalidTextRepresentation, "it is not a number");
    if (std::isinf(kind == Kind::kFloat ? column.Values<float>()[row] : column.Values<double>()[row]))
      RefuseRange();
    return;
  }
  const std::optional<ExactNumber> number = ExactNumber::Parse(text);
  if (!number) Refuse(SqlState::kInvalidTextRepresentation, "it is not a number");
  if (!integral) return StoreDecimal(text, *number, numeral, column, row);
  if (!number->FitsScale(0)) RefuseRounding();
  const std::optional<Int128> integer = number->Scaled(Type::kMaxDecimalPrecision, 0);
  if (!integer) RefuseRange();
  StoreInteger(*integer, column, row);
}

// Not a view, as the column may be a JsonDocument.
void StoreJson(std::string_view text, Column& column, size_t row) {
  if (column.layout() != Layout::kBytes) RefuseKind();
  if (!ParseText(text, column, row)) Refuse(SqlState::kInvalidTextRepresentation, "it does not hold JSON");
}

void StoreEncodedDecimal(Node value, std::optional<int> scale, Column& column, size_t row) {
  if (IsScaledDecimal(value)) {
    const std::optional<Int128> own_scale = json::IntegerOf(MemberOf(value, "scale"));
    if (!own_scale || !IsUsableScale(*own_scale))
      Refuse(SqlState::kProgramLimitExceeded, "its scale is unusable");
    scale = static_cast<int>(*own_scale);
    value = MemberOf(value, "value");
  } else if (const std::string text = TextOf(value);
             !IsString(value) || text.contains('.') || (SpecialNumber(text) && !DecodeBase64(text))) {
    if (!SpecialNumber(text) && !ExactNumber::Parse(text)) RefuseKind();
    return StoreNumber(text, Numeral::kExact, column, row);
  }
  const std::string bytes = DecodeBytes(value, Encoding::kBase64);
  if (bytes.empty()) Refuse(SqlState::kInvalidTextRepresentation, "it has no digits");
  if (!scale) {
    Refuse(SqlState::kDatatypeMismatch, "nothing says what its scale is",
           "Give the scale in COLUMN_ENCODINGS, as 'price:Decimal(2)'.");
  }
  StoreNumber(UnscaledToText(bytes, *scale), Numeral::kExact, column, row);
}

void StoreBytes(Node value, Encoding encoding, Column& column, size_t row) {
  const std::string bytes = DecodeBytes(value, encoding);
  if (column.layout() != Layout::kBytes) RefuseKind();
  if (!ParseText(bytes, column, row)) {
    Refuse(SqlState::kInvalidTextRepresentation, "its bytes are not such text", "Use a String column.");
  }
}

void StoreBits(Node value, int length, Column& column, size_t row) {
  if (column.kind() == Kind::kString) return StoreBytes(value, Encoding::kBase64, column, row);
  const std::string bytes = DecodeBytes(value, Encoding::kBase64);
  std::string bits;
  for (size_t i = bytes.size(); i-- > 0;) bits += fmt::format("{:08b}", static_cast<uint8_t>(bytes[i]));
  bits.erase(0, bits.find('1'));
  if (column.kind() == Kind::kUtf8) {
    // A string of varying length declares the greatest that it may have.
    constexpr int kLongestPadded = 256;
    const size_t width =
        length > 0 && length <= kLongestPadded ? static_cast<size_t>(length) : bytes.size() * 8;
    return column.SetBytes(row, fmt::format("{:0>{}}", bits, width));
  }
  if (bits.size() > 64) RefuseRange();
  uint64_t number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  StoreNumber(fmt::to_string(number), Numeral::kExact, column, row);
}

Loss StoreTimeAsText(const Time& time, Kind kind, Column& column, size_t row) {
  std::string text = time.state == Time::State::kInfinity ? "infinity" : "-infinity";
  if (time.state == Time::State::kFinite) {
    const ColumnPtr cell = Column::Make(kind, 1);
    if (time.micros < INT64_MIN || time.micros > INT64_MAX ||
        !SetMicros(*cell, 0, static_cast<int64_t>(time.micros))) {
      RefuseRange();
    }
    text.clear();
    AppendText(text, *cell, 0);
  }
  column.SetBytes(row, text);
  return time.had_nanos ? Loss::kNanoseconds : Loss::kNone;
}

Loss StoreTime(const Time& time, Column& column, size_t row) {
  const Kind kind = column.kind();
  const int64_t unit_us = MicrosPerUnit(kind);
  const TimeRange range = TimeRangeOf(kind);
  if (time.state == Time::State::kZeroDate) {
    column.SetNull(row);
    return Loss::kNone;
  }
  if (time.state != Time::State::kFinite) {
    SetMicros(column, row, (time.state == Time::State::kInfinity ? range.max : range.min) * unit_us);
    return IsWideTime(kind) ? Loss::kNone : Loss::kInfinity;
  }
  if (time.micros < INT64_MIN || time.micros > INT64_MAX) RefuseRange();
  const auto micros = static_cast<int64_t>(time.micros);
  if (!SetMicros(column, row, micros)) RefuseRange();
  if (micros % unit_us != 0) RefuseRounding();
  return time.had_nanos ? Loss::kNanoseconds : Loss::kNone;
}

void StoreString(Node value, Encoding encoding, Column& column, size_t row) {
  const Kind kind = column.kind();
  std::string scratch;
  const std::string_view text = UnquoteJson(value, scratch);
  if (IsText(kind)) return column.SetBytes(row, text);
  if (IsJson(kind)) return StoreJson(text, column, row);
  if (kind == Kind::kUuid || kind == Kind::kBool) {
    if (ParseText(text, column, row)) return;
    if (kind == Kind::kUuid) Refuse(SqlState::kInvalidTextRepresentation, "it is not a UUID");
  }
  if (encoding == Encoding::kUndeclared && !text.starts_with('-') && !SpecialNumber(text) &&
      DecodeBase64(text)) {
    Refuse(SqlState::kInvalidTextRepresentation,
           ExactNumber::Parse(text) ? "it may be digits or the base64 of a decimal" : "it is not a number",
           "Say how it is encoded in COLUMN_ENCODINGS: 'price:Decimal(2)' for base64 with a scale of 2, or "
           "'price:Text' for digits.");
  }
  StoreNumber(text, Numeral::kExact, column, row);
}

void StorePlainNumber(Node value, Encoding encoding, Column& column, size_t row) {
  const bool is_unsigned =
      encoding == Encoding::kUnsigned ||
      (column.kind() == Kind::kUint64 && (encoding == Encoding::kLong || encoding == Encoding::kUndeclared));
  if (is_unsigned && value.starts_with('-')) {
    if (const std::optional<Int128> wrapped = json::IntegerOf(value)) {
      return StoreNumber(fmt::to_string(static_cast<uint64_t>(*wrapped)), Numeral::kExact, column, row);
    }
  }
  StoreNumber(value, Numeral::kMaybeFloat, column, row);
}

Loss StorePlain(Node value, Encoding encoding, Column& column, size_t row) {
  const Kind kind = column.kind();
  const NodeKind node_kind = json::KindOf(value);
  if (IsInstant(kind)) return StoreTime(ReadTime(value, Encoding::kInstant, 0), column, row);
  if (IsInterval(kind)) {
    const bool is_clock = IsString(value) ? value.contains(':') : !MemberOf(value, "hour").empty();
    return StoreTime(ReadTime(value, is_clock ? Encoding::kTimeOfDay : Encoding::kDuration, 0), column, row);
  }
  if (node_kind == NodeKind::kString) {
    StoreString(value, encoding, column, row);
  } else if (node_kind == NodeKind::kNumber) {
    StorePlainNumber(value, encoding, column, row);
  } else if (node_kind == NodeKind::kBool && (kind == Kind::kBool || IsInteger(kind))) {
    StoreInteger(value == "true" ? 1 : 0, column, row);
  } else if (!IsJson(kind) && IsScaledDecimal(value)) {
    StoreEncodedDecimal(value, std::nullopt, column, row);
  } else {
    StoreJson(value, column, row);
  }
  return Loss::kNone;
}

// A column that is not of a time type takes the value as it was sent, except that text spells out a count
// and shortens a duration.
Loss StoreDeclaredTime(Node value, const FieldType& field, Column& column, size_t row) {
  const Kind kind = column.kind();
  if (IsInstant(kind) || IsInterval(kind)) {
    if (IsInstant(kind) != (field.encoding == Encoding::kInstant)) RefuseKind();
    return StoreTime(ReadTime(value, field.encoding, field.unit_ns), column, row);
  }
  if (IsText(kind) && Is(value, NodeKind::kNumber)) {
    return StoreTimeAsText(ReadTime(value, field.encoding, field.unit_ns), field.type.kind(), column, row);
  }
  if (IsText(kind) && IsString(value) && field.encoding == Encoding::kDuration) {
    column.SetBytes(row, WithoutZeroParts(TextOf(value)));
    return Loss::kNone;
  }
  if (!IsJson(kind)) return StorePlain(value, Encoding::kPlain, column, row);
  StoreJson(value, column, row);
  return Loss::kNone;
}

bool IsPlaceholderString(Node value) {
  // Each spelling starts with one of these, which spares most strings the comparison.
  if (value.size() < kPlaceholder.size() || !std::string_view("_X5{").contains(value[1])) return false;
  std::string scratch;
  return std::ranges::contains(kPlaceholderSpellings, UnquoteJson(value, scratch));
}

// A number, or a decimal with its scale.
bool IsByte(Node item, char byte) {
  if (IsScaledDecimal(item)) return TextOf(MemberOf(item, "value")) == absl::Base64Escape({&byte, 1});
  return Is(item, NodeKind::kNumber) && ParseDouble(item) == byte;
}

bool IsPlaceholderArray(Node array) {
  json::Cursor items(array);
  if (!items.Next()) return false;
  if (IsString(items.value())) {
    return (IsPlaceholderString(items.value()) || items.value() == kPlaceholderUuid) && !items.Next();
  }
  for (size_t i = 0; i < kPlaceholder.size(); ++i) {
    if (!IsByte(items.value(), kPlaceholder[i]) || items.Next() != (i + 1 < kPlaceholder.size()))
      return false;
  }
  return true;
}

[[gnu::always_inline]] inline bool ParseShortInteger(Node value, int64_t& integer) {
  const int64_t negative = value.front() == '-' ? 1 : 0;
  uint64_t magnitude = 0;
  if (!ParseShortDigits({value.data() + negative, value.size() - negative}, magnitude)) return false;
  integer = (static_cast<int64_t>(magnitude) ^ -negative) + negative;
  return true;
}

// The next two store the usual values, each decided at a glance. False leaves the rest to StoreAnyValue().
[[gnu::always_inline]] inline bool StoreUsualPlain(Node value, Column& column, size_t row) {
  const auto store_integer = [&]<typename T>(T) {
    int64_t integer = 0;
    if (!ParseShortInteger(value, integer) || !std::in_range<T>(integer)) return false;
    column.Values<T>()[row] = static_cast<T>(integer);
    return true;
  };
  switch (column.kind()) {
    case Kind::kString:
    case Kind::kUtf8:
      if (value.front() != '"' || Contains(value, '\\')) return false;
      column.Values<std::string_view>()[row] = {value.data() + 1, value.size() - 2};
      return true;
    case Kind::kBool:
      column.Values<uint8_t>()[row] = value.front() == 't' ? 1 : 0;
      return value.front() == 't' || value.front() == 'f';
    case Kind::kInt16:
      return store_integer(int16_t{});
    case Kind::kInt32:
      return store_integer(int32_t{});
    case Kind::kInt64:
      return store_integer(int64_t{});
    case Kind::kUint32:
      return store_integer(uint32_t{});
    case Kind::kUint64:
      return store_integer(uint64_t{});
    case Kind::kDouble:
      return std::from_chars(value.data(), value.data() + value.size(), column.Values<double>()[row]).ec ==
             std::errc();
    default:
      return false;
  }
}

// A count of the column's own unit. The marks for infinity lie outside its range.
[[gnu::always_inline]] inline bool StoreUsualInstant(Node value, int64_t unit_ns, Column& column,
                                                     size_t row) {
  const auto store_count = [&]<Kind kKind, typename T>() {
    constexpr TimeRange kRange = TimeRangeOf(kKind);
    int64_t count = 0;
    if (unit_ns != MicrosPerUnit(kKind) * 1000 || !ParseShortInteger(value, count) || !kRange.Contains(count))
      return false;
    column.Values<T>()[row] = static_cast<T>(count);
    return true;
  };
  if (column.kind() == Kind::kDate32) return store_count.operator()<Kind::kDate32, int32_t>();
  return column.kind() == Kind::kTimestamp64 && store_count.operator()<Kind::kTimestamp64, int64_t>();
}

[[gnu::noinline]] Loss StoreAnyValue(Node value, const FieldType& field, Column& column, size_t row) {
  switch (field.encoding) {
    case Encoding::kUndeclared:
    case Encoding::kPlain:
    case Encoding::kLong:
    case Encoding::kUnsigned:
    case Encoding::kJsonText:
      return StorePlain(value, field.encoding, column, row);
    case Encoding::kJsonValue:
      StoreJson(value, column, row);
      break;
    case Encoding::kBase64:
    case Encoding::kHex:
      StoreBytes(value, field.encoding, column, row);
      break;
    case Encoding::kBits:
      StoreBits(value, field.bits, column, row);
      break;
    case Encoding::kDecimal:
      StoreEncodedDecimal(value, field.scale, column, row);
      break;
    case Encoding::kInstant:
    case Encoding::kTimeOfDay:
    case Encoding::kDuration:
      return StoreDeclaredTime(value, field, column, row);
  }
  return Loss::kNone;
}

}  // namespace

Loss StoreValue(Node value, const FieldType& field, Column& column, size_t row) {
  const bool is_usual =
      field.encoding <= Encoding::kLong
          ? StoreUsualPlain(value, column, row)
          : field.encoding == Encoding::kInstant && StoreUsualInstant(value, field.unit_ns, column, row);
  return is_usual ? Loss::kNone : StoreAnyValue(value, field, column, row);
}

bool IsSpellingOfPlaceholder(Node value) {
  if (IsString(value)) return IsPlaceholderString(value);
  if (Is(value, NodeKind::kArray)) return IsPlaceholderArray(value);
  json::Cursor members(value);
  return members.Next() && members.name() == kPlaceholder && IsPlaceholderString(members.value()) &&
         !members.Next();
}

}  // namespace freshet::debezium
