#include "cdc/debezium/target_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/names.h"
#include "cdc/debezium/decoder.h"
#include "cdc/debezium/members.h"
#include "cdc/debezium/values.h"
#include "types/calendar.h"
#include "types/exact_numbers.h"

namespace freshet::debezium {
namespace {

using json::Node;

bool HoldsIntegers(Kind column, Kind values) {
  if (IsSignedInteger(column) == IsSignedInteger(values)) return WidthOf(column) >= WidthOf(values);
  return IsSignedInteger(column) && WidthOf(column) > WidthOf(values);
}

Type WidenExact(const Type& column, const Type& values) {
  if (IsInteger(column.kind()) && IsInteger(values.kind())) {
    for (const Kind kind : {column.kind(), values.kind(), Kind::kInt32, Kind::kInt64}) {
      if (HoldsIntegers(kind, column.kind()) && HoldsIntegers(kind, values.kind())) return kind;
    }
  }
  const int scale = std::max(column.scale(), values.scale());
  const int precision = std::max(WholeDigits(column), WholeDigits(values)) + scale;
  return precision <= Type::kMaxDecimalPrecision ? Type::Decimal(precision, scale) : Type(Kind::kUtf8);
}

// The narrowest type of the column's family that holds both; the column's own if there is none.
Type Widen(const Type& column, const Type& values) {
  const Kind from = column.kind();
  const Kind to = values.kind();
  if (IsExactNumber(from) && IsExactNumber(to)) return WidenExact(column, values);
  if ((IsInteger(from) && IsReal(to)) || (from == Kind::kFloat && to == Kind::kDouble)) return Kind::kDouble;
  if (IsInstant(from) && IsInstant(to))
    return MicrosPerUnit(to) < MicrosPerUnit(from) ? values : CopiedType(column);
  return IsInterval(from) && IsInterval(to) ? CopiedType(column) : column;
}

// Whether a captured column has taken a type that only text holds together with the column's.
bool NeedsText(const Type& column, const FieldType& field) {
  const Kind from = column.kind();
  const Kind to = field.type.kind();
  if (!field.is_captured || IsText(from) || from == to || Widen(column, field.type) != column) return false;
  return std::ranges::none_of(
      std::initializer_list<bool (*)(Kind)>{IsExactNumber, IsReal, IsInstant, IsInterval, IsJson},
      [&](auto is_of_family) { return is_of_family(from) && is_of_family(to); });
}

bool Fits(Node value, const FieldType& field, const Type& type) {
  try {
    StoreValue(value, field, *Column::Make(Type::Optional(type), 1), 0);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// A null or a placeholder tells nothing of its field's type.
bool ShowsType(Node value) { return HasValue(value) && !IsPlaceholder(value); }

Type TypeFor(const Type& column, const FieldType& field, Node value) {
  if (NeedsText(column, field)) return Kind::kUtf8;
  Type declared = IsTooNarrow(column, field) ? Widen(column, field.type) : column;
  if (!ShowsType(value) || Fits(value, field, declared)) return declared;
  Type wider = Widen(declared, field.encoding == Encoding::kUndeclared ? InferType(value) : field.type);
  if (Fits(value, field, wider)) return wider;
  const bool is_decimal = field.encoding == Encoding::kDecimal ||
                          (field.encoding == Encoding::kUndeclared && declared.kind() == Kind::kDecimal &&
                           Is(value, json::NodeKind::kNumber));
  return is_decimal && IsExactNumber(declared.kind()) ? Kind::kUtf8 : declared;
}

// A transfer remembers keys by their encoding, which only these changes keep.
bool KeepsKeys(const Type& column, const Type& wider) {
  if (IsInteger(column.kind())) return IsInteger(wider.kind()) && wider.kind() != Kind::kUint64;
  return column.kind() == Kind::kDecimal && wider.kind() == Kind::kDecimal && column.scale() == wider.scale();
}

// Null if nothing tells yet.
Type NewColumnType(const FieldType& field, Node value) {
  if (field.encoding != Encoding::kUndeclared) return TypeFor(field.type, field, value);
  return ShowsType(value) ? InferType(value) : Type();
}

void AddColumn(const TransferDef& transfer, TableDef& table, const std::string& name, Type type) {
  if (IsMaintained(transfer, LowerCase(name))) RefuseMaintained(name);
  if (name.empty() || name.size() > limits::kNameBytes || name.contains('\0')) {
    throw Error{.code = SqlState::kInvalidName,
                .message = fmt::format("a field's name is empty, has a zero byte or is over {} bytes long",
                                       limits::kNameBytes),
                .hint = "Create the target without that field, and leave SCHEMA_CHANGES at 'IGNORE'."};
  }
  // This leaves room for the columns that a transfer adds.
  constexpr size_t kMostFields = limits::kColumns - 4;
  if (table.columns.size() >= kMostFields) {
    throw Error{.code = SqlState::kProgramLimitExceeded,
                .message = fmt::format("table \"{}\" would have over {} columns", table.path, kMostFields),
                .hint = "Create it with the columns that you need, and leave SCHEMA_CHANGES at 'IGNORE'."};
  }
  table.AddColumn(name, std::move(type));
}

void AddKeyColumn(TableDef& table, const std::string& name) {
  const std::optional<size_t> position = ColumnMatcher(table).Match(name);
  if (!position) {
    const std::string near = DidYouMean(name, table.ColumnNames());
    throw Error{.code = SqlState::kUndefinedColumn,
                .message = fmt::format("the source has no value for key column \"{}\"", name),
                .hint = near.empty() ? "Name the source's key fields in KEY." : near};
  }
  ColumnDef& column = table.columns[*position];
  column.type = Type(column.type.base());
  if (IsReal(column.type.kind()) || IsJson(column.type.kind())) {
    throw Error{
        .code = SqlState::kInvalidTableDefinition,
        .message = fmt::format("key column \"{}\" cannot be of type {}", name, column.type.ToString()),
        .hint = "Name another key in KEY, or create the target with a Decimal or text key."};
  }
  if (!table.IsKey(*position)) table.key.push_back(column.id);
}

// In their order, and one of each name. What Debezium added to a flattened row or a key is left out.
std::vector<json::Member> SourceFields(Node object, bool has_added_fields) {
  std::vector<json::Member> fields;
  if (!IsObject(object)) return fields;
  std::set<std::string> names;
  for (json::Cursor cursor(object); cursor.Next();) {
    if (has_added_fields && IsAddedField(cursor.name())) continue;
    if (names.emplace(cursor.name()).second) fields.emplace_back(std::string(cursor.name()), cursor.value());
  }
  return fields;
}

}  // namespace

ColumnMatcher::ColumnMatcher(const TableDef& table) {
  for (size_t position = 0; position < table.columns.size(); ++position) {
    const std::string& name = table.columns[position].name;
    by_lowered_name_.emplace(LowerCase(name), std::pair(name, position));
  }
}

std::optional<size_t> ColumnMatcher::Match(std::string_view field) const {
  const auto [first, end] = by_lowered_name_.equal_range(LowerCase(field));
  if (first == end) return std::nullopt;
  for (auto column = first; column != end; ++column) {
    if (column->second.first == field) return column->second.second;
  }
  if (std::next(first) == end) return first->second.second;
  throw Error{.code = SqlState::kAmbiguousColumn,
              .message = fmt::format(R"(field "{}" may be column "{}" or column "{}")", field,
                                     first->second.first, std::next(first)->second.first),
              .hint = "Give one column exactly the field's name."};
}

std::vector<size_t> BusinessKey(const TransferDef& transfer, const TableDef& target) {
  std::vector<size_t> key = target.KeyPositions();
  if (transfer.scd == 2) std::erase(key, target.FindColumn(kValidFromColumn));
  return key;
}

bool IsMaintained(const TransferDef& transfer, std::string_view column) {
  if (transfer.scd == 2)
    return column == kValidFromColumn || column == kValidToColumn || column == kIsCurrentColumn;
  return transfer.on_delete == OnDelete::kSoft && column == kIsDeletedColumn;
}

void RefuseMaintained(std::string_view field) {
  throw Error{.code = SqlState::kDuplicateColumn,
              .message = fmt::format(
                  "the source has a field \"{}\", but the transfer maintains a column of that name", field),
              .hint = "Rename or exclude the field at the source, or use a lambda in place of FORMAT."};
}

bool IsTooNarrow(const Type& column, const FieldType& field) {
  if (NeedsText(column, field)) return true;
  if (field.encoding == Encoding::kLong && column.kind() == Kind::kUint64) return false;
  if (!IsNumber(field.type.kind()) && field.type.kind() != Kind::kDecimal) return false;
  // A column becomes text only for a value that needs it.
  const Type wider = Widen(column, field.type);
  return wider != column && wider.kind() != Kind::kUtf8;
}

bool KeyIsTooNarrow(const Type& column, const FieldType& field) {
  // Two texts, such as "1" and "01", may be one value of the column's type.
  if (NeedsText(column, field)) return IsText(field.type.kind());
  return IsTooNarrow(column, field) && KeepsKeys(column, Widen(column, field.type));
}

TableDef MakeTarget(const TransferDef& transfer, std::span<const Field> fields,
                    std::span<const std::string> key) {
  if (key.empty()) {
    throw Error{.code = SqlState::kInvalidTableDefinition,
                .message = fmt::format("cannot create table \"{}\": nothing says what its key is",
                                       transfer.TargetName()),
                .detail = "The message has no key that names its fields.",
                .hint = "Name the key columns in the transfer's options, as KEY = 'id'."};
  }
  TableDef table{.path = transfer.TargetName(), .store = StoreKind::kColumn};
  for (const Field& field : fields) AddColumn(transfer, table, field.name, field.type.Nullable());
  for (const std::string& name : key) AddKeyColumn(table, name);
  const Type time = Type::Optional(Kind::kTimestamp64);
  const Type flag = Type::Optional(Kind::kBool);
  if (!ColumnMatcher(table).Match(kUpdateTimeColumn)) table.AddColumn(std::string(kUpdateTimeColumn), time);
  if (transfer.scd == 2) {
    table.key.push_back(table.AddColumn(std::string(kValidFromColumn), Kind::kTimestamp64).id);
    table.AddColumn(std::string(kValidToColumn), time);
    table.AddColumn(std::string(kIsCurrentColumn), flag);
  } else if (transfer.on_delete == OnDelete::kSoft) {
    table.AddColumn(std::string(kIsDeletedColumn), flag);
  }
  return table;
}

TableDef TargetFromEvent(const TransferDef& transfer, FieldTypes& types, const Event& event,
                         std::string_view message_key) {
  const NamedTypes* schema = types.Schema(event.schema);
  const std::vector<json::Member> row =
      SourceFields(event.is_write() ? event.after : event.before, event.shape == Shape::kFlattened);
  std::set<std::string> in_row;
  for (const json::Member& member : row) in_row.insert(LowerCase(member.name));

  std::vector<Field> fields;
  const auto add = [&](const json::Member& member, const NamedTypes* declared) {
    Type type = NewColumnType(types.Of(declared, member.name), member.value);
    // A table that will not evolve has no later chance at the column, and text holds any value.
    if (type.kind() == Kind::kNull && transfer.schema_changes != SchemaChanges::kEvolve) type = Kind::kUtf8;
    if (type.kind() != Kind::kNull) fields.push_back({member.name, type});
  };
  std::vector<std::string> key_names = transfer.key;
  std::set<std::string> missing;
  for (const std::string& name : key_names) {
    if (!in_row.contains(LowerCase(name))) missing.insert(LowerCase(name));
  }
  // A key that is not needed may be in any format.
  const MessageKey key(key_names.empty() || !missing.empty() ? message_key : "");
  for (const json::Member& member : SourceFields(key.value(), true)) {
    const std::string lowered = LowerCase(member.name);
    if (transfer.key.empty()) key_names.push_back(member.name);
    if (transfer.key.empty() ? !in_row.contains(lowered) : missing.contains(lowered)) {
      add(member, key.schema().empty() ? schema : types.Schema(key.schema()));
    }
  }
  for (const json::Member& member : row) add(member, schema);
  return MakeTarget(transfer, fields, key_names);
}

std::optional<TableDef> EvolveTarget(const TransferDef& transfer, FieldTypes& types, const TableDef& target,
                                     const Event& event) {
  const NamedTypes* schema = types.Schema(event.schema);
  const std::vector<json::Member> row = SourceFields(event.after, event.shape == Shape::kFlattened);
  std::set<std::string_view> names;
  for (const json::Member& member : row) names.insert(member.name);

  const ColumnMatcher matcher(target);
  TableDef evolved = target;
  for (const auto& [name, value] : row) {
    const FieldType field = types.Of(schema, name);
    std::optional<size_t> position = matcher.Match(name);
    if (position && target.columns[*position].name != name &&
        names.contains(target.columns[*position].name)) {
      position.reset();
    }
    if (!position) {
      const Type type = NewColumnType(field, value);
      if (type.kind() != Kind::kNull) AddColumn(transfer, evolved, name, type.Nullable());
    } else {
      Type& type = evolved.columns[*position].type;
      const Type wider = TypeFor(type.base(), field, value);
      if (target.IsKey(*position) && !KeepsKeys(type.base(), wider)) continue;
      type = type.is_optional() ? wider.Nullable() : wider;
    }
  }
  return evolved.Fields() == target.Fields() ? std::nullopt : std::optional(std::move(evolved));
}

}  // namespace freshet::debezium
