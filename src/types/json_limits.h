#pragma once

// JsonReader takes a text of too many values for invalid. Whoever would report that, or go on without the
// text, asks here first. The functions are in json_reader.cpp.

#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/limits.h"

namespace freshet {

// Of one text, at all depths. A value takes two bytes at least, so whatever fits into a row is within it.
inline constexpr size_t kJsonValues = 8 * limits::kMiB;
static_assert(kJsonValues >= limits::kRowBytes / 2);

// Nothing unless the text is past the limit. It takes no time for a text that would fit into a row.
std::optional<Error> TooManyJsonValues(std::string_view text);
// Throws that error.
void CheckJsonValueCount(std::string_view text);

}  // namespace freshet
