#include "transfer/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"
#include "cdc/debezium/decoder.h"

namespace freshet {
namespace {

[[noreturn]] void ThrowUnsuited(const TableDef& table, std::string_view needs, std::string hint) {
  throw Error{.code = SqlState::kInvalidObjectDefinition,
              .message = fmt::format("table \"{}\" does not suit the transfer: {}", table.path, needs),
              .hint = std::move(hint)};
}

std::optional<size_t> FindFlag(const TableDef& table, std::string_view name) {
  const auto position = table.FindColumn(name);
  if (!position) return std::nullopt;
  const Kind kind = table.columns[*position].type.base().kind();
  if ((kind != Kind::kBool && !IsInteger(kind)) || table.IsKey(*position)) {
    ThrowUnsuited(table, fmt::format("{} must be a Bool or an integer outside the key", name),
                  "Change the column's type, or rename it.");
  }
  return position;
}

void FindHistoryColumns(TargetLayout& layout) {
  const TableDef& table = layout.table;
  layout.valid_from = table.FindColumn(kValidFromColumn);
  if (!layout.valid_from || !table.IsKey(*layout.valid_from) || table.key.size() < 2) {
    ThrowUnsuited(table, "under SCD 2 its key is the business key plus valid_from",
                  "Create it with, for example, PRIMARY KEY (id, valid_from).");
  }
  const Type& time = table.columns[*layout.valid_from].type.base();
  if (layout.lambda_gives_valid_from ? !IsInstant(time.kind()) && !IsInteger(time.kind())
                                     : time.kind() != Kind::kTimestamp && time.kind() != Kind::kTimestamp64) {
    ThrowUnsuited(table, "valid_from has the type " + time.ToString(),
                  "Make it a Timestamp or a Timestamp64; with a lambda, a date or an integer will also do.");
  }
  layout.valid_to = table.FindColumn(kValidToColumn);
  if (!layout.valid_to || table.IsKey(*layout.valid_to) ||
      table.columns[*layout.valid_to].type != Type::Optional(time)) {
    ThrowUnsuited(table, "under SCD 2 it needs a column valid_to of valid_from's type, which may be NULL",
                  fmt::format("Run ALTER TABLE `{}` ADD COLUMN valid_to {}.", table.path, time.ToString()));
  }
  layout.is_current = FindFlag(table, kIsCurrentColumn);
}

void FindTracked(TargetLayout& layout, const std::vector<std::string>& track) {
  for (const std::string& name : track) {
    const auto position = layout.table.FindColumn(name);
    if (!position || !std::ranges::contains(layout.values, *position)) {
      const std::string near = position ? "" : DidYouMean(name, layout.table.ColumnNames());
      ThrowUnsuited(layout.table,
                    fmt::format("TRACK names \"{}\", which is no column that messages fill", name),
                    near.empty() ? "List the columns whose change opens a version." : near);
    }
    layout.tracked.push_back(*position);
  }
  std::ranges::sort(layout.tracked);
  layout.tracked.erase(std::ranges::unique(layout.tracked).begin(), layout.tracked.end());
  if (!track.empty()) return;
  layout.tracked = layout.values;
  std::erase(layout.tracked, layout.update_time);
}

}  // namespace

TargetLayout::TargetLayout(const TransferDef& transfer, TableDef target, bool stamps_update_time)
    : table(std::move(target)), lambda_gives_valid_from(transfer.format == TransferFormat::kLambda) {
  if (stamps_update_time) update_time = table.FindColumn(kUpdateTimeColumn);
  if (transfer.scd == 2) FindHistoryColumns(*this);
  if (transfer.on_delete == OnDelete::kSoft) {
    is_deleted = FindFlag(table, kIsDeletedColumn);
    if (!is_deleted) {
      ThrowUnsuited(table, "soft deletes need a column is_deleted",
                    transfer.outside_target
                        ? "In ClickHouse, add the column is_deleted UInt8 to the table."
                        : fmt::format("Run ALTER TABLE `{}` ADD COLUMN is_deleted Bool.", table.path));
    }
  }
  business_key = table.KeyPositions();
  std::erase(business_key, valid_from);
  values = table.AllPositions();
  std::erase_if(values, [&](size_t position) { return IsMaintained(position) || position == valid_from; });
  required = table.AllPositions();
  std::erase_if(required, [&](size_t position) {
    return IsMaintained(position) || position == update_time ||
           (table.columns[position].type.is_optional() && position != valid_from);
  });
  if (transfer.scd == 2) FindTracked(*this, transfer.track);
}

bool TargetLayout::IsCurrent(const Batch& rows, size_t row) const {
  if (valid_to) return !rows.columns[*valid_to]->HasValue(row);
  return !is_deleted || !rows.columns[*is_deleted]->HasValue(row) ||
         rows.columns[*is_deleted]->Bytes(row).find_first_not_of('\0') == std::string_view::npos;
}

std::vector<uint32_t> TargetLayout::CurrentRows(const Batch& rows) const {
  std::vector<uint32_t> current = AllRows(rows.rows);
  std::erase_if(current, [&](uint32_t row) { return !IsCurrent(rows, row); });
  return current;
}

Batch TargetLayout::NullRows(size_t count) const {
  Batch rows{.rows = count};
  for (const ColumnDef& column : table.columns)
    rows.columns.push_back(Column::MakeNull(column.type.Nullable(), count));
  return rows;
}

void SetFlag(Column& column, size_t row, bool value) {
  column.SetNullLevel(row, 0);
  VisitFixed(column.kind(), [&]<typename T>() { column.Values<T>()[row] = value ? 1 : 0; });
}

}  // namespace freshet
