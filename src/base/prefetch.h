#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace freshet {

inline constexpr size_t kCacheLineBytes = 64;

// The values are the compiler's.
enum class CacheLevel : uint8_t { kSecond = 2, kFirst = 3 };

// Asks the processor to fetch the bytes, without waiting for them. It cannot fault.
template <CacheLevel kLevel = CacheLevel::kFirst>
[[gnu::always_inline]] inline void Prefetch(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kCacheLineBytes)
    __builtin_prefetch(bytes.data() + at, 0, static_cast<int>(kLevel));
}

}  // namespace freshet
