#pragma once

#include <limits>

#include "types/layout.h"

namespace freshet {

constexpr bool IsExactNumber(Kind kind) { return IsInteger(kind) || kind == Kind::kDecimal; }

// The most digits that such a number has before its point.
inline int WholeDigits(const Type& type) {
  if (type.kind() == Kind::kDecimal) return type.precision() - type.scale();
  return VisitFixed(type.kind(), []<typename T>() { return std::numeric_limits<T>::digits10 + 1; });
}

}  // namespace freshet
