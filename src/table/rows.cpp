#include "table/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.h"
#include "store/record.h"

namespace freshet {

auto StoredFields(TableState& state) { return std::tie(state.version, state.rows); }

EncodedKeys KeysOf(const TableDef& table, std::span<const size_t> positions, const Batch& rows) {
  std::vector<ColumnPtr> columns;
  for (const size_t position : table.KeyPositions()) {
    const auto found = std::ranges::find(positions, position);
    Check(found != positions.end(), "the rows have every key column");
    columns.push_back(rows.columns[found - positions.begin()]);
  }
  return {columns, rows.rows};
}

std::vector<size_t> RowSizes(const Batch& rows) {
  size_t fixed_bytes = 0;
  for (const ColumnPtr& column : rows.columns) {
    if (column->layout() == Layout::kFixed) fixed_bytes += column->slot_bytes();
  }
  std::vector<size_t> sizes(rows.rows, fixed_bytes);
  for (const ColumnPtr& column : rows.columns) {
    if (column->layout() != Layout::kBytes) continue;
    const auto values = column->Values<std::string_view>();
    if (column->may_have_nulls()) {
      for (size_t row = 0; row < sizes.size(); ++row)
        sizes[row] += column->HasValue(row) ? values[row].size() : 0;
    } else {
      for (size_t row = 0; row < sizes.size(); ++row) sizes[row] += values[row].size();
    }
  }
  return sizes;
}

size_t TotalRowSize(const Batch& rows) {
  size_t total = 0;
  for (const ColumnPtr& column : rows.columns) {
    if (column->layout() == Layout::kFixed) total += rows.rows * column->slot_bytes();
    if (column->layout() != Layout::kBytes) continue;
    const auto values = column->Values<std::string_view>();
    for (size_t row = 0; row < rows.rows; ++row) total += column->HasValue(row) ? values[row].size() : 0;
  }
  return total;
}

size_t RowSizeBound(const Batch& rows) {
  size_t bound = 0;
  for (const ColumnPtr& column : rows.columns) {
    size_t bits = column->slot_bytes();
    if (column->layout() == Layout::kBytes) {
      for (const std::string_view text : column->Values<std::string_view>()) bits |= text.size();
    }
    bound += bits;
  }
  return bound;
}

void CheckRowSize(const TableDef& table, size_t row_bytes, size_t key_bytes) {
  const bool key_is_too_long = key_bytes > limits::kKeyBytes;
  if (!key_is_too_long && row_bytes <= limits::kRowBytes) return;
  throw Error{.code = SqlState::kProgramLimitExceeded,
              .message = fmt::format(
                  "a {} of {} bytes for table \"{}\" is over the limit of {} MiB",
                  key_is_too_long ? "key" : "row", key_is_too_long ? key_bytes : row_bytes, table.path,
                  (key_is_too_long ? limits::kKeyBytes : limits::kRowBytes) / limits::kMiB),
              .hint = "Shorten its values, or spread them over several rows."};
}

void ThrowNotNullViolation(const TableDef& table, const ColumnDef& column) {
  throw Error{.code = SqlState::kNotNullViolation,
              .message = fmt::format("column \"{}\" of table \"{}\" is NOT NULL, but got no value",
                                     column.name, table.path),
              .hint = "Give it a value in every row."};
}

TableState ReadTableState(const Snapshot& snapshot, const TableDef& table) {
  return DecodeRecord<TableState>(
      snapshot.Get(Space::kMeta, StoreKey(table.id, Tag::kTableState)).value_or(""));
}

void WriteTableState(WriteBatch& batch, const TableDef& table, const TableState& state) {
  batch.Put(Space::kMeta, StoreKey(table.id, Tag::kTableState), EncodeRecord(state));
}

}  // namespace freshet
