#pragma once

#include <algorithm>
#include <cstddef>

namespace freshet {

// What gets a second batch of items is likely to get more, so while it is small it grows in larger steps than
// a container would take.
void ReserveToAppend(auto& items, size_t count) {
  constexpr size_t kMostItems = (size_t{512} << 10) / sizeof items[0];
  const size_t size = items.size() + count;
  if (!items.empty() && size > items.capacity() && size < kMostItems)
    items.reserve(std::min(16 * size, kMostItems));
}

}  // namespace freshet
