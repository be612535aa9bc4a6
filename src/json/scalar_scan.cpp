#include "json/scalar_scan.h"

#ifdef __x86_64__

#include <charconv>
#include <optional>

#include "types/json_reader.h"
#include "types/text.h"

namespace freshet::json::scan {
namespace {

// The top six bits of the UTF-16 unit that `text` starts with, as in \u00e9.
std::optional<unsigned> UnitClass(std::string_view text) {
  constexpr size_t kSize = 6;
  unsigned unit = 0;
  if (text.size() < kSize || !text.starts_with("\\u")) return std::nullopt;
  const char* const end = text.data() + kSize;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? std::optional(unit >> 10)
                                                                    : std::nullopt;
}

const char* SkipEscape(std::string_view text) {
  constexpr unsigned kHighSurrogate = 0xD800 >> 10;
  constexpr unsigned kLowSurrogate = 0xDC00 >> 10;
  if (text.size() >= 2 && std::string_view("\"\\/bfnrt").contains(text[1])) return text.data() + 2;
  const std::optional<unsigned> unit = UnitClass(text);
  if (!unit || unit == kLowSurrogate) return nullptr;
  if (unit != kHighSurrogate) return text.data() + 6;
  return UnitClass(text.substr(6)) == kLowSurrogate ? text.data() + 12 : nullptr;
}

// `content` is after the opening quote.
FRESHET_AVX2 const char* SkipString(const char* content, const char* end) {
  uint32_t beyond_ascii = 0;
  for (const char* at = content; at != nullptr && at < end;) {
    const __m256i bytes = Window(at);
    const uint32_t high = Mask(bytes);
    const uint32_t stops = StringStops(bytes) & ~high;
    beyond_ascii |= high & (stops - 1) & ~stops;
    at += _tzcnt_u32(stops);
    if (stops == 0 || at >= end) continue;
    if (*at == '"') return beyond_ascii == 0 || IsValidUtf8({content, at}) ? at + 1 : nullptr;
    at = *at == '\\' ? SkipEscape({at, end}) : nullptr;
  }
  return nullptr;
}

}  // namespace

FRESHET_AVX2 [[gnu::noinline]] size_t ScalarBytes(std::string_view text) {
  if (text.starts_with("null") || text.starts_with("true")) return 4;
  if (text.starts_with("false")) return 5;
  const char* const end = text.data() + text.size();
  const char* const after =
      text.starts_with('"') ? SkipString(text.data() + 1, end) : ScanJsonNumber(text.data(), end);
  return after == nullptr ? 0 : after - text.data();
}

}  // namespace freshet::json::scan

#endif
