#pragma once

// What both kinds of table ask of a batch of rows.

#include <span>
#include <vector>

#include "base/limits.h"
#include "catalog/definitions.h"
#include "store/store.h"
#include "types/key_encoding.h"

namespace freshet {

// The keys of `rows`, whose columns are those at `positions`.
EncodedKeys KeysOf(const TableDef& table, std::span<const size_t> positions, const Batch& rows);

// However its key is encoded, a smaller row is within the limits.
inline constexpr size_t kSmallRowBytes = limits::kKeyBytes / 4;

// The bytes of each row's values.
std::vector<size_t> RowSizes(const Batch& rows);
// Quicker: the sum of those, and a size that none of them passes.
size_t TotalRowSize(const Batch& rows);
size_t RowSizeBound(const Batch& rows);

// A size that the stored form of a whole row, with so many bytes of values, does not pass.
inline size_t StoredRowBound(const TableDef& table, size_t value_bytes) {
  constexpr size_t kBytesPerCell = 8;
  return value_bytes + table.columns.size() * kBytesPerCell;
}

// Throws if a row or a key is past its limit.
void CheckRowSize(const TableDef& table, size_t row_bytes, size_t key_bytes);
[[noreturn]] void ThrowNotNullViolation(const TableDef& table, const ColumnDef& column);

struct TableState {
  ObjectId version = kNoObject;  // The last commit that wrote rows.
  uint64_t rows = 0;
};

TableState ReadTableState(const Snapshot& snapshot, const TableDef& table);
void WriteTableState(WriteBatch& batch, const TableDef& table, const TableState& state);

}  // namespace freshet
