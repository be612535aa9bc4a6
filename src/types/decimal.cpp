#include "types/decimal.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/names.h"

namespace freshet::decimal {
namespace {

Int128 Magnitude(Int128 value) { return value < 0 ? -value : value; }
int Sign(Int128 value) { return (value > 0) - (value < 0); }

bool AllDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

int TakeSign(std::string_view& text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0 || text.starts_with('+')) text.remove_prefix(1);
  return sign;
}

// value * multiplier / divisor, rounded, or at least kInfinity. All three are below 2^120; none is negative.
Int128 MultiplyThenDivide(Int128 value, Int128 multiplier, Int128 divisor) {
  Int128 quotient = 0;
  Int128 remainder = 0;
  if (Int128 product = 0; !__builtin_mul_overflow(value, multiplier, &product)) {
    quotient = product / divisor;
    remainder = product % divisor;
  } else {
    // Long multiplication, a bit at a time, keeping the product as a quotient and a remainder.
    for (int bit = 119; bit >= 0 && quotient < kInfinity; --bit) {
      remainder = 2 * remainder + ((multiplier >> bit & 1) != 0 ? value : 0);
      quotient = 2 * quotient + remainder / divisor;
      remainder %= divisor;
    }
  }
  if (quotient >= kInfinity) return kInfinity;
  return quotient + (2 * remainder > divisor || (2 * remainder == divisor && quotient % 2 == 1) ? 1 : 0);
}

// Saturates far beyond the length of any text.
std::optional<int64_t> ParseExponent(std::string_view text) {
  const int sign = TakeSign(text);
  if (text.empty() || !AllDigits(text)) return std::nullopt;
  int64_t exponent = 0;
  for (const char digit : text) exponent = std::min(exponent * 10 + (digit - '0'), int64_t{1} << 40);
  return sign * exponent;
}

// The number that `digits` spell, times 10^shift, rounded; at least kInfinity if it is too large.
Int128 Shifted(std::string_view digits, int64_t shift) {
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  const int64_t length = std::ssize(digits) + shift;
  if (digits.empty() || length < 0) return 0;
  if (length > Type::kMaxDecimalPrecision) return kInfinity;
  Int128 value = 0;
  for (int64_t i = 0; i < length; ++i) value = value * 10 + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  if (shift >= 0) return value;
  const std::string_view dropped = digits.substr(length);
  const bool tie = dropped[0] == '5' && dropped.find_first_not_of('0', 1) == std::string_view::npos;
  return value + (tie ? value % 2 : dropped[0] >= '5');
}

}  // namespace

Int128 Bound(Int128 value, int precision) {
  return Magnitude(value) < PowerOfTen(precision) ? value : Sign(value) * kInfinity;
}

std::optional<Int128> Parse(std::string_view text, int precision, int scale) {
  const int sign = TakeSign(text);
  if (EqualsIgnoringCase(text, "inf")) return sign * kInfinity;
  if (EqualsIgnoringCase(text, "nan")) return kNan;
  int64_t shift = scale;
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    const std::optional<int64_t> exponent = ParseExponent(text.substr(mark + 1));
    if (!exponent) return std::nullopt;
    shift += *exponent;
    text = text.substr(0, mark);
  }
  std::string digits(text);
  if (const size_t dot = digits.find('.'); dot != std::string::npos) {
    digits.erase(dot, 1);
    shift -= static_cast<int64_t>(digits.size() - dot);
  }
  if (digits.empty() || !AllDigits(digits)) return std::nullopt;
  return Bound(sign * Shifted(digits, shift), precision);
}

void Append(std::string& out, Int128 value, int scale) {
  if (value < 0) out += '-';
  if (!IsFinite(value)) {
    out += IsNan(value) ? "nan" : "inf";
    return;
  }
  const std::string digits = fmt::format("{:0{}}", Magnitude(value), scale + 1);
  const size_t dot = digits.size() - scale;
  out.append(digits, 0, dot);
  if (const size_t end = digits.find_last_not_of('0') + 1; end > dot) {
    out += '.';
    out.append(digits, dot, end - dot);
  }
}

Int128 Rescale(Int128 value, int from_scale, int to_precision, int to_scale) {
  if (!IsFinite(value)) return value;
  const Int128 magnitude =
      MultiplyThenDivide(Magnitude(value), PowerOfTen(std::max(to_scale - from_scale, 0)),
                         PowerOfTen(std::max(from_scale - to_scale, 0)));
  return Bound(Sign(value) * magnitude, to_precision);
}

double ToDouble(Int128 value, int scale) {
  // Through text, because dividing by a power of ten would round twice.
  std::string text;
  Append(text, value, scale);
  double real = 0;
  std::from_chars(text.data(), text.data() + text.size(), real);
  return real;
}

Int128 Negate(Int128 value) { return IsNan(value) ? kNan : -value; }

Int128 Add(Int128 left, Int128 right, int precision) {
  if (IsNan(left) || IsNan(right)) return kNan;
  if (!IsFinite(left)) return left == -right ? kNan : left;
  return IsFinite(right) ? Bound(left + right, precision) : right;
}

Int128 Subtract(Int128 left, Int128 right, int precision) { return Add(left, Negate(right), precision); }

Int128 Multiply(Int128 left, Int128 right, int precision, int right_scale) {
  if (IsNan(left) || IsNan(right)) return kNan;
  const int sign = Sign(left) * Sign(right);
  if (!IsFinite(left) || !IsFinite(right)) return sign == 0 ? kNan : sign * kInfinity;
  return Bound(sign * MultiplyThenDivide(Magnitude(left), Magnitude(right), PowerOfTen(right_scale)),
               precision);
}

Int128 Divide(Int128 left, Int128 right, int precision, int right_scale) {
  if (IsNan(left) || IsNan(right)) return kNan;
  if (right == 0) return left == 0 ? kNan : Sign(left) * kInfinity;
  if (!IsFinite(right)) return IsFinite(left) ? 0 : kNan;
  const int sign = Sign(left) * Sign(right);
  if (!IsFinite(left)) return sign * kInfinity;
  return Bound(sign * MultiplyThenDivide(Magnitude(left), PowerOfTen(right_scale), Magnitude(right)),
               precision);
}

Int128 Remainder(Int128 left, Int128 right) {
  return right == 0 || !IsFinite(left) || !IsFinite(right) ? kNan : left % right;
}

}  // namespace freshet::decimal
