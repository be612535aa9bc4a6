#pragma once

#include <cstddef>
#include <string_view>

namespace freshet {

inline constexpr size_t kCacheLineBytes = 64;

// Asks the processor to fetch the bytes, without waiting for them. It cannot fault.
[[gnu::always_inline]] inline void Prefetch(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kCacheLineBytes) __builtin_prefetch(bytes.data() + at);
}

}  // namespace freshet
