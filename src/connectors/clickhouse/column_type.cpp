#include "connectors/clickhouse/column_type.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "connectors/clickhouse/sql_text.h"
#include "types/decimal.h"
#include "types/text.h"
#include "types/text_time.h"

namespace freshet::clickhouse {
namespace {

constexpr std::string_view kTypeCommentPrefix = "YQL ";
constexpr int64_t kNanosPerMicro = 1000;

struct Pairing {
  Kind kind;
  std::string_view name;
  std::string_view name_in_18;  // Where it differs.
};

// Without a comment, a type is read as the first kind that has its name.
constexpr std::array<Pairing, 24> kPairings = {{
    {Kind::kInt8, "Int8"},
    {Kind::kInt16, "Int16"},
    {Kind::kInt32, "Int32"},
    {Kind::kInt64, "Int64"},
    {Kind::kUint8, "UInt8"},
    {Kind::kUint16, "UInt16"},
    {Kind::kUint32, "UInt32"},
    {Kind::kUint64, "UInt64"},
    {Kind::kFloat, "Float32"},
    {Kind::kDouble, "Float64"},
    {Kind::kBool, "Bool", "UInt8"},
    {Kind::kString, "String"},
    {Kind::kUtf8, "String"},
    {Kind::kJson, "String"},
    {Kind::kJsonDocument, "String"},
    {Kind::kUuid, "UUID"},
    {Kind::kDate, "Date"},
    {Kind::kDatetime, "DateTime('UTC')"},
    {Kind::kDate32, "Date32", "Int32"},
    {Kind::kDatetime64, "DateTime64(0, 'UTC')", "Int64"},
    {Kind::kTimestamp64, "DateTime64(6, 'UTC')", "Int64"},
    {Kind::kTimestamp, "DateTime64(6, 'UTC')", "Int64"},
    {Kind::kInterval, "Int64"},
    {Kind::kInterval64, "Int64"},
}};

bool Unwrap(std::string_view& name, std::string_view opening) {
  return absl::ConsumePrefix(&name, opening) && absl::ConsumeSuffix(&name, ")");
}

// -1 if there is none.
int NumberAt(std::string_view name, size_t position) {
  const std::vector<Expression> arguments = ArgumentsOf(name);
  int number = 0;
  const bool found = position < arguments.size() && arguments[position].size() == 1 &&
                     absl::SimpleAtoi(arguments[position][0].text, &number);
  return found ? number : -1;
}

std::optional<ColumnType> DecimalType(int precision, int scale) {
  if (precision < 1 || precision > 38 || scale < 0 || scale > Type::kMaxDecimalPrecision) return std::nullopt;
  return ColumnType{.type = Type::Decimal(std::min(precision, Type::kMaxDecimalPrecision), scale),
                    .storage = Storage::kDecimal,
                    .width = precision <= 9    ? sizeof(int32_t)
                             : precision <= 18 ? sizeof(int64_t)
                                               : sizeof(Int128)};
}

ColumnType CalendarType(Kind kind, size_t width, int64_t tick_ns, TimeRange range_us) {
  if (tick_ns < kNanosPerMicro) {
    const int64_t most_us = INT64_MAX / (kNanosPerMicro / tick_ns);
    range_us = {.min = std::max(range_us.min, -most_us), .max = std::min(range_us.max, most_us)};
  }
  return {
      .type = kind, .storage = Storage::kCalendar, .width = width, .tick_ns = tick_ns, .range_us = range_us};
}

std::optional<ColumnType> BareType(std::string_view name, const Features& features) {
  if (name.starts_with("Decimal(")) return DecimalType(NumberAt(name, 0), NumberAt(name, 1));
  if (name == "Date32")
    return CalendarType(Kind::kDate32, sizeof(int32_t), kMicrosPerDay * kNanosPerMicro, features.calendar_us);
  if (name.starts_with("DateTime64(")) {
    const int digits = NumberAt(name, 0);
    if (digits < 0 || digits > 9) return std::nullopt;
    return CalendarType(digits == 0 ? Kind::kDatetime64 : Kind::kTimestamp64, sizeof(int64_t),
                        static_cast<int64_t>(decimal::PowerOfTen(9 - digits)), features.calendar_us);
  }
  // A time zone changes only how values print.
  if (name == "DateTime" || name.starts_with("DateTime(")) name = "DateTime('UTC')";
  const auto pairing = std::ranges::find(kPairings, name, &Pairing::name);
  if (pairing == kPairings.end()) return std::nullopt;
  if (pairing->kind == Kind::kString) return ColumnType{.type = Kind::kString, .storage = Storage::kString};
  return ColumnType{.type = pairing->kind,
                    .storage = pairing->kind == Kind::kUuid ? Storage::kUuid : Storage::kSame,
                    .width = WidthOf(pairing->kind)};
}

// The kind that the comment names, if the type can stand for it.
std::optional<Kind> CommentedKind(std::string_view name, std::string_view comment) {
  if (!absl::ConsumePrefix(&comment, kTypeCommentPrefix)) return std::nullopt;
  const std::optional<Kind> kind = FindPrimitive(comment.substr(0, comment.find_first_of(" .,:;")));
  const auto pairing = std::ranges::find(kPairings, kind, &Pairing::kind);
  return pairing != kPairings.end() && (pairing->name == name || pairing->name_in_18 == name) ? kind
                                                                                              : std::nullopt;
}

std::string DateText(int64_t micros) {
  std::string text;
  AppendInstant(text, micros, InstantForm::kDate);
  return text;
}

}  // namespace

int64_t ColumnType::ToTicks(int64_t micros) const {
  micros = std::clamp(micros, range_us.min, range_us.max);
  return tick_ns < kNanosPerMicro ? micros * (kNanosPerMicro / tick_ns)
                                  : FloorDivide(micros, tick_ns / kNanosPerMicro);
}

int64_t ColumnType::ToMicros(int64_t ticks) const {
  if (tick_ns < kNanosPerMicro) return FloorDivide(ticks, kNanosPerMicro / tick_ns);
  return std::clamp(ticks, ToTicks(range_us.min), ToTicks(range_us.max)) * (tick_ns / kNanosPerMicro);
}

std::optional<ColumnType> ParseType(std::string_view name, std::string_view comment,
                                    const Features& features) {
  Unwrap(name, "LowCardinality(");
  std::string_view bare = name;
  const bool is_nullable = Unwrap(bare, "Nullable(");
  std::optional<ColumnType> parsed = BareType(bare, features);
  if (!parsed) return std::nullopt;
  parsed->name = name;
  if (const auto kind = CommentedKind(bare, comment)) parsed->type = *kind;
  if (is_nullable) parsed->type = parsed->type.Nullable();
  return parsed;
}

std::optional<ColumnType> ParseVersionType(std::string_view name) {
  if (name != "UInt64" && name != "UInt128") return std::nullopt;
  return ColumnType{.name = std::string(name),
                    .type = Kind::kUuid,
                    .storage = Storage::kVersion,
                    .width = name == "UInt64" ? sizeof(uint64_t) : sizeof(Uint128)};
}

std::string TypeNameFor(const Type& type, const Features& features) {
  if (type.is_optional()) return fmt::format("Nullable({})", TypeNameFor(type.base(), features));
  if (type.kind() == Kind::kDecimal) return fmt::format("Decimal({}, {})", type.precision(), type.scale());
  const auto pairing = std::ranges::find(kPairings, type.kind(), &Pairing::kind);
  Check(pairing != kPairings.end(), "every column type has one in ClickHouse");
  return std::string(features.is_modern || pairing->name_in_18.empty() ? pairing->name : pairing->name_in_18);
}

std::string CommentFor(const Type& type, const Features& features) {
  if (ParseType(TypeNameFor(type, features), "", features)->type == type) return "";
  return fmt::format("{}{}", kTypeCommentPrefix, type.base().ToString());
}

bool IsInfiniteTime(const Column& column, size_t row) {
  if (!IsWideTime(column.kind())) return false;
  const TimeRange range = TimeRangeOf(column.kind());
  const int64_t value = MicrosAt(column, row) / MicrosPerUnit(column.kind());
  return value == range.min || value == range.max;
}

std::string Misfit(const ColumnType& type, const Column& column, size_t row) {
  if (type.storage == Storage::kDecimal && !decimal::IsFinite(column.Values<Int128>()[row]))
    return "has no NaN or infinity";
  if (type.storage != Storage::kCalendar) return "";
  const int64_t micros = MicrosAt(column, row);
  if (!type.range_us.Contains(micros))
    return fmt::format("reaches from {} to {}", DateText(type.range_us.min), DateText(type.range_us.max));
  return type.ToMicros(type.ToTicks(micros)) == micros ? "" : "has too few digits for it";
}

std::string LiteralOf(const ColumnType& type, const Column& column, size_t row) {
  std::string_view name = type.name;
  Unwrap(name, "Nullable(");
  if (type.storage == Storage::kString) return StringLiteral(column.Bytes(row));
  if (type.storage == Storage::kCalendar && column.kind() != Kind::kDate32) {
    return fmt::format("CAST(fromUnixTimestamp64Micro(toInt64({}), 'UTC') AS {})", MicrosAt(column, row),
                       name);
  }
  if (type.storage != Storage::kSame || column.kind() == Kind::kDate)
    return fmt::format("CAST('{}' AS {})", DisplayText(column, row), name);
  return VisitFixed(column.kind(), [&]<typename T>() {
    return fmt::format("CAST({} AS {})", static_cast<Int128>(column.Values<T>()[row]), name);
  });
}

}  // namespace freshet::clickhouse
