#pragma once

// The compressed form of a column of a primitive type, as segments and topic chunks store it.

#include <string>

#include "base/bytes.h"
#include "types/column.h"
#include "types/text_codec.h"

namespace freshet {

// Appends the given rows, in that order. The type has at most one optional level.
void EncodeColumn(std::string& out, const Column& column, Rows rows, Effort effort = Effort::kQuick);

// Reads one column of so many rows, which owns its text. `type` may be optional where the encoded one was
// not. Bytes that EncodeColumn did not write throw SqlState::kDataCorrupted.
// The result has the `chosen` rows, in that order; the others cost little.
ColumnPtr DecodeColumn(ByteReader& in, const Type& type, size_t rows, Rows chosen);
inline ColumnPtr DecodeColumn(ByteReader& in, const Type& type, size_t rows) {
  return DecodeColumn(in, type, rows, AllRows(rows));
}

}  // namespace freshet
