#pragma once

// Most values are short, and code that treats each by its exact length spends its time on mispredicted
// branches. So these read a fixed number of bytes, beyond the value's end where that cannot fault.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace freshet {

inline constexpr size_t kShortTextBytes = 32;

// Whether the `bytes` from `at`, which is readable, lie on its page. Never under a sanitizer, which would
// report the read.
inline bool MayReadAhead([[maybe_unused]] const char* at, [[maybe_unused]] size_t bytes) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;
#else
  constexpr size_t kSmallestPageBytes = 4096;
  return std::bit_cast<uintptr_t>(at) % kSmallestPageBytes <= kSmallestPageBytes - bytes;
#endif
}

// The eight bytes there.
inline uint64_t LoadWord(const void* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// Returns the end of the copy. It may overwrite kShortTextBytes after that.
inline char* CopyText(char* to, std::string_view text) {
  if (text.size() - 1 < kShortTextBytes && MayReadAhead(text.data(), kShortTextBytes)) [[likely]] {
    std::memcpy(to, text.data(), kShortTextBytes);
  } else {
    text.copy(to, text.size());
  }
  return to + text.size();
}

// The same for a text from whose start `kPadding` bytes may be read, and as many may be overwritten.
template <size_t kPadding = kShortTextBytes>
char* CopyPadded(char* to, std::string_view text) {
  if (text.size() <= kPadding) [[likely]] {
    std::memcpy(to, text.data(), kPadding);
  } else {
    std::memcpy(to, text.data(), text.size());
  }
  return to + text.size();
}

inline bool Contains(std::string_view text, char c) {
#ifdef __SSE2__
  if (text.size() - 1 < kShortTextBytes && MayReadAhead(text.data(), kShortTextBytes)) [[likely]] {
    const auto* const halves = reinterpret_cast<const __m128i*>(text.data());
    const auto places = [c](const __m128i* half) -> uint32_t {
      return _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(half), _mm_set1_epi8(c)));
    };
    return (places(halves) | places(halves + 1) << 16) << (kShortTextBytes - text.size()) != 0;
  }
#endif
  return text.contains(c);
}

// Reads 1 to 16 decimal digits, eight at a time. False for any other text.
inline bool ParseShortDigits(std::string_view text, uint64_t& number) {
  constexpr uint64_t kZeros = 0x3030303030303030;
  constexpr size_t kWord = sizeof(uint64_t);
  if (text.size() - 1 >= 2 * kWord) return false;
  uint64_t wrong = 0;
  // The first `count` bytes of the word, which is little-endian.
  const auto value_of = [&wrong](uint64_t word, size_t count) {
    word = (word ^ kZeros) << (8 * (kWord - count));
    wrong |= (word | (word + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
    return (word * 10'000 + (word >> 32)) & 0xFFFFFFFF;
  };
  uint64_t first = 0;
  if (text.size() >= kWord || MayReadAhead(text.data(), kWord)) [[likely]] {
    std::memcpy(&first, text.data(), kWord);
  } else {
    std::memcpy(&first, text.data(), text.size());
  }
  if (text.size() <= kWord) {
    number = value_of(first, text.size());
  } else {
    const uint64_t last = LoadWord(text.data() + text.size() - kWord);
    number = value_of(first, text.size() - kWord) * 100'000'000 + value_of(last, kWord);
  }
  return wrong == 0;
}

// The first bytes of a text, padded with zeros.
class ShortText {
 public:
  ShortText() = default;
  // `size` is at most the text's, and at most kShortTextBytes.
  ShortText(const char* text, size_t size) {
    if (size > 0 && MayReadAhead(text, kShortTextBytes)) [[likely]] {
      const unsigned char* const mask = kMasks.data() + kShortTextBytes - size;
      low_ = Load(text) & Load(mask);
      high_ = Load(text + sizeof(Half)) & Load(mask + sizeof(Half));
    } else {
      std::array<char, kShortTextBytes> copy{};
      std::string_view(text, size).copy(copy.data(), size);
      low_ = Load(copy.data());
      high_ = Load(copy.data() + sizeof(Half));
    }
  }

  bool operator==(const ShortText& other) const {
    const Half differences = (low_ ^ other.low_) | (high_ ^ other.high_);
    return (differences[0] | differences[1]) == 0;
  }

 private:
  using Half [[gnu::vector_size(16)]] = uint64_t;

  static Half Load(const void* at) {
    Half half{};
    std::memcpy(&half, at, sizeof half);
    return half;
  }

  alignas(64) static constexpr auto kMasks = [] {
    std::array<unsigned char, 2 * kShortTextBytes> masks{};
    for (size_t i = 0; i < kShortTextBytes; ++i) masks[i] = 0xFF;
    return masks;
  }();

  Half low_{};
  Half high_{};
};

inline bool SameText(std::string_view left, std::string_view right) {
#ifdef __SSE2__
  if (left.size() - 1 < kShortTextBytes && !right.empty() && MayReadAhead(left.data(), kShortTextBytes) &&
      MayReadAhead(right.data(), kShortTextBytes)) [[likely]] {
    const auto equal = [&](size_t half) -> uint32_t {
      return _mm_movemask_epi8(
          _mm_cmpeq_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(left.data()) + half),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(right.data()) + half)));
    };
    const uint32_t differences = ~(equal(0) | equal(1) << 16) << (kShortTextBytes - left.size());
    return (differences | (left.size() ^ right.size())) == 0;
  }
#endif
  return left == right;
}

}  // namespace freshet
