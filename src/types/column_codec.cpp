// A column is its row count, a block with a 1 for each NULL, and the values of the other rows as numbers or
// as texts.

#include "types/column_codec.h"

#include <algorithm>
#include <vector>

#include "types/block_codec.h"

namespace freshet {
namespace {

// Calls `visit` with a value of the type that a slot of the column is stored as.
template <typename Visitor>
void VisitSlot(const Column& column, Visitor visit) {
  if (column.layout() == Layout::kBytes) return visit(std::string_view());
  switch (column.slot_bytes()) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    case 8:
      return visit(uint64_t{});
    default:
      return visit(Uint128{});
  }
}

bool AreLeading(Rows rows) {
  uint32_t differences = 0;
  for (uint32_t i = 0; i < static_cast<uint32_t>(rows.size()); ++i) differences |= rows[i] ^ i;
  return differences == 0;
}

// Leaves out the NULLs, and flags them. Returns the end of the values.
template <typename Slot>
Slot* GatherValues(const Column& column, Rows rows, Slot* values, uint8_t* nulls) {
  const Slot* const slots = column.Values<Slot>().data();
  if (!column.may_have_nulls())
    return std::ranges::transform(rows, values, [slots](uint32_t row) { return slots[row]; }).out;
  for (const uint8_t* const levels = column.null_levels().data(); const uint32_t row : rows) {
    const bool is_null = levels[row] != 0;
    *nulls++ = is_null;
    *values = slots[row];
    values += !is_null;
  }
  return values;
}

}  // namespace

void EncodeColumn(std::string& out, const Column& column, Rows rows, Effort effort) {
  AppendVarint(out, rows.size());
  std::vector<uint8_t> nulls(rows.size());
  VisitSlot(column, [&]<typename Slot>(Slot) {
    std::span<const Slot> values = column.Values<Slot>();
    std::vector<Slot> gathered;
    if (column.may_have_nulls() || !AreLeading(rows)) {
      gathered.resize(rows.size());
      values = {gathered.data(), GatherValues(column, rows, gathered.data(), nulls.data())};
    } else {
      values = values.first(rows.size());
    }
    AppendNumbers<uint8_t>(out, nulls);
    if constexpr (std::is_same_v<Slot, std::string_view>) {
      AppendTexts(out, values, effort);
    } else {
      AppendNumbers<Slot>(out, values);
    }
  });
}

ColumnPtr DecodeColumn(ByteReader& in, const Type& type, size_t rows, Rows chosen) {
  if (in.Varint() != rows) ThrowCorrupted("a column with the wrong number of rows");
  std::vector<uint8_t> nulls(rows);
  ReadNumbers<uint8_t>(in, nulls);
  uint8_t any_null = 0;
  for (const uint8_t null : nulls) any_null |= null;
  ColumnPtr column = Column::Make(type, chosen.size());

  size_t stored = rows;
  std::vector<uint32_t> places = AllRows(chosen.size());
  std::vector<uint32_t> numbers;
  Moves moves{chosen, places};
  if (any_null != 0) {
    std::vector<uint32_t> number_of(rows);
    stored = 0;
    for (size_t row = 0; row < rows; stored += nulls[row++] == 0 ? 1 : 0) number_of[row] = stored;
    numbers.resize(chosen.size());
    size_t count = 0;
    for (uint32_t i = 0; i < chosen.size(); ++i) {
      const uint8_t level = nulls[chosen[i]] == 0 ? 0 : 1;
      column->SetNullLevel(i, level);
      numbers[count] = number_of[chosen[i]];
      places[count] = i;
      count += 1 - level;
    }
    moves = {Rows(numbers).first(count), Rows(places).first(count)};
  }

  VisitSlot(*column, [&]<typename Slot>(Slot) {
    if constexpr (std::is_same_v<Slot, std::string_view>) {
      ReadTexts(in, stored, moves, *column);
    } else {
      const std::span<Slot> slots = column->Values<Slot>();
      if (any_null == 0 && chosen.size() == rows && AreLeading(chosen)) return ReadNumbers<Slot>(in, slots);
      const auto values = std::make_unique_for_overwrite<Slot[]>(stored);
      ReadNumbers<Slot>(in, {values.get(), stored});
      for (size_t i = 0; i < moves.from.size(); ++i) slots[moves.to[i]] = values[moves.from[i]];
    }
  });
  return column;
}

}  // namespace freshet
