#include "expr/numbers.h"

#include <algorithm>

#include "types/calendar.h"

namespace freshet::expr {

IntegerRange RangeOf(Kind kind) {
  if (kind == Kind::kBool) return {.min = 0, .max = 1};
  if (!IsInteger(kind)) return {.min = TimeRangeOf(kind).min, .max = TimeRangeOf(kind).max};
  const Int128 values = Int128{1} << (8 * WidthOf(kind));
  const Int128 min = IsSignedInteger(kind) ? -values / 2 : 0;
  return {.min = min, .max = min + values - 1};
}

Kind ArithmeticKind(Kind left, Kind right) {
  const auto rank = [](Kind kind) { return std::tuple(IsReal(kind), WidthOf(kind), IsSignedInteger(kind)); };
  return std::ranges::max(left, right, {}, rank);
}

bool Widens(const Type& from_type, const Type& to_type) {
  const Kind from = from_type.kind();
  const Kind to = to_type.kind();
  if (IsInteger(from) && IsInteger(to)) return RangeOf(to).Contains(RangeOf(from));
  if (IsNumber(from) && IsReal(to)) return from != Kind::kDouble;
  if (IsExactNumber(from) && to == Kind::kDecimal) {
    return to_type.scale() >= from_type.scale() && WholeDigits(to_type) >= WholeDigits(from_type);
  }
  if (IsInstant(from) && IsInstant(to)) {
    return MicrosPerUnit(to) <= MicrosPerUnit(from) && IsWideTime(to) >= IsWideTime(from);
  }
  return (from == Kind::kUtf8 && to == Kind::kString) || (from == Kind::kInterval && to == Kind::kInterval64);
}

template <typename Wide>
std::vector<Wide> Widen(const Column& column, Rows rows) {
  std::vector<Wide> wide(rows.size());
  VisitFixed(column.kind(), [&]<typename T>() {
    const T* const values = column.Values<T>().data();
    Wide* next = wide.data();
    for (const uint32_t row : rows) *next++ = static_cast<Wide>(values[row]);
  });
  return wide;
}

template <typename Wide>
void Narrow(const std::vector<Wide>& values, Column& column, Rows rows) {
  VisitFixed(column.kind(), [&]<typename T>() {
    T* const out = column.Values<T>().data();
    const Wide* next = values.data();
    for (const uint32_t row : rows) out[row] = static_cast<T>(*next++);
  });
}

template std::vector<Int128> Widen(const Column&, Rows);
template std::vector<double> Widen(const Column&, Rows);
template void Narrow(const std::vector<Int128>&, Column&, Rows);
template void Narrow(const std::vector<double>&, Column&, Rows);

}  // namespace freshet::expr
