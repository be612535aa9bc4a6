#pragma once

// Finding where a JSON scalar ends, and checking it, with AVX2. The caller has asked CanTakeSteps(). Two
// windows must be readable at each place given, and after each text.

#ifdef __x86_64__

#include <immintrin.h>

#include <cstdint>
#include <cstring>
#include <string_view>

#define FRESHET_AVX2 [[gnu::target("avx2,bmi,bmi2")]]

namespace freshet::json::scan {

inline constexpr size_t kWindow = sizeof(__m256i);

FRESHET_AVX2 inline __m256i Window(const char* at) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
}
FRESHET_AVX2 inline uint32_t Mask(__m256i flags) {
  return static_cast<uint32_t>(_mm256_movemask_epi8(flags));
}
FRESHET_AVX2 inline uint32_t EqualBytes(const char* left, const char* right) {
  return Mask(_mm256_cmpeq_epi8(Window(left), Window(right)));
}
FRESHET_AVX2 inline __m256i Equal(__m256i bytes, char c) {
  return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(c));
}
// Signed, so bytes beyond ASCII are below every character.
FRESHET_AVX2 inline __m256i Below(__m256i bytes, char c) {
  return _mm256_cmpgt_epi8(_mm256_set1_epi8(c), bytes);
}
FRESHET_AVX2 inline uint32_t StringStops(__m256i bytes) {
  return Mask(Equal(bytes, '"') | Equal(bytes, '\\') | Below(bytes, ' '));
}
FRESHET_AVX2 inline uint32_t Digits(__m256i bytes) {
  return Mask(~Below(bytes, '0') & Below(bytes, '9' + 1));
}

// The size of the valid scalar that `text` starts with; 0 if there is none.
FRESHET_AVX2 size_t ScalarBytes(std::string_view text);

// The next three give the size of a scalar of their kind that ends within the window, and otherwise this.
// They do not know where the text ends, so a size that passes its end says nothing.
inline constexpr size_t kUnusual = SIZE_MAX;

// ASCII without escapes.
FRESHET_AVX2 [[gnu::always_inline]] inline size_t PlainStringBytes(const char* at) {
  const __m256i bytes = Window(at);
  const uint64_t quotes = Mask(Equal(bytes, '"'));
  const size_t last = _tzcnt_u32(StringStops(bytes) & ~1U);
  return (quotes & quotes >> last & 1) != 0 ? last + 1 : kUnusual;
}

FRESHET_AVX2 [[gnu::always_inline]] inline size_t PositiveIntegerBytes(const char* at) {
  const size_t size = _tzcnt_u32(~Digits(Window(at)));
  const bool ends = size - 1 < kWindow - 1 && at[size] != '.' && (at[size] | 0x20) != 'e';
  return ends && (at[0] != '0' || size == 1) ? size : kUnusual;
}

// A number without an exponent, or null, true or false. These alternate at random, so nothing branches.
FRESHET_AVX2 [[gnu::always_inline]] inline size_t ShortNumberOrWordBytes(const char* at) {
  const uint64_t others = ~uint64_t{Digits(Window(at))};
  const size_t sign = at[0] == '-';
  const size_t whole = _tzcnt_u64(others >> sign);
  const size_t point = at[sign + whole] == '.';
  const size_t fraction = _tzcnt_u64(others >> (sign + whole + point));
  const size_t size = sign + whole + point + fraction;
  const size_t is_number = (whole > 0) & ((at[sign] != '0') | (whole == 1)) & (fraction >= point) &
                           (size < kWindow) & ((at[size] | 0x20) != 'e');
  const auto starts_with = [at](const char* word) -> size_t { return std::memcmp(at, word, 4) == 0; };
  const size_t is_false = starts_with("fals") & (at[4] == 'e');
  const size_t is_word = starts_with("null") | starts_with("true") | is_false;
  const size_t found = size * is_number + 4 * is_word + is_false;
  return found > 0 ? found : kUnusual;
}

}  // namespace freshet::json::scan

#endif
