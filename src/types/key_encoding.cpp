#include "types/key_encoding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/bytes.h"
#include "base/growth.h"
#include "base/short_text.h"

namespace freshet {
namespace {

// Every value starts with kPresent less its null level. kEndOfItems sorts below all of them.
constexpr unsigned char kPresent = 0xFE;
constexpr char kEndOfItems = 0;
constexpr std::string_view kEscapedZero("\0\xFF", 2);
constexpr std::string_view kEndOfText("\0\x01", 2);

template <typename T>
void AppendNumber(std::string& out, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr Bits kSign = Bits{1} << (sizeof(T) * 8 - 1);
    if (value == 0) value = 0;
    const Bits bits = std::bit_cast<Bits>(std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value);
    AppendBigEndian<Bits>(out, (bits & kSign) != 0 ? ~bits : bits | kSign);
  } else {
    using Bits = std::make_unsigned_t<T>;
    constexpr Bits kSign = std::is_signed_v<T> ? Bits{1} << (sizeof(T) * 8 - 1) : 0;
    AppendBigEndian<Bits>(out, static_cast<Bits>(value) ^ kSign);
  }
}

void AppendText(std::string& out, std::string_view text) {
  for (size_t zero = text.find('\0'); zero != std::string_view::npos; zero = text.find('\0')) {
    out.append(text.substr(0, zero)).append(kEscapedZero);
    text.remove_prefix(zero + 1);
  }
  out.append(text).append(kEndOfText);
}

void AppendItems(std::string& out, const Column& column, ItemRange items) {
  if (column.kind() == Kind::kList) {
    for (size_t i = 0; i < items.size; ++i) AppendKey(out, *column.child(0), items.begin + i);
  } else {
    std::vector<std::string> pairs(items.size);
    for (size_t i = 0; i < items.size; ++i) {
      AppendKey(pairs[i], *column.child(0), items.begin + i);
      AppendKey(pairs[i], *column.child(1), items.begin + i);
    }
    std::ranges::sort(pairs);
    for (const std::string& pair : pairs) out += pair;
  }
  out.push_back(kEndOfItems);
}

// As AppendKey, for a column without NULLs. False, with `out` empty, unless it is of texts that need no
// escape.
bool EncodePlainTexts(const Column& column, std::string& out, std::span<size_t> starts) {
  if (column.layout() != Layout::kBytes) return false;
  const auto texts = column.Values<std::string_view>().first(starts.size() - 1);
  size_t total = 0;
  for (size_t row = 0; row < texts.size(); ++row)
    starts[row + 1] = total += 1 + texts[row].size() + kEndOfText.size();
  out.resize_and_overwrite(total + kShortTextBytes, [&](char* next, size_t) {
    for (const std::string_view text : texts) {
      *next = static_cast<char>(kPresent);
      next = std::ranges::copy(kEndOfText, CopyText(next + 1, text)).out;
    }
    return total;
  });
  size_t zeros = 0;
  constexpr size_t kCountedInAByte = 240;
  for (size_t first = 0; first < total; first += kCountedInAByte) {
    uint8_t some = 0;
    for (const char byte : std::string_view(out).substr(first, kCountedInAByte)) some += byte == '\0' ? 1 : 0;
    zeros += some;
  }
  if (zeros != texts.size()) out.clear();
  return zeros == texts.size();
}

}  // namespace

void AppendKey(std::string& out, const Column& column, size_t row) {
  out.push_back(static_cast<char>(kPresent - column.NullLevel(row)));
  if (!column.HasValue(row)) return;
  switch (column.layout()) {
    case Layout::kFixed:
      return VisitFixed(column.kind(), [&]<typename T>() { AppendNumber(out, column.Values<T>()[row]); });
    case Layout::kBytes:
      return AppendText(out, column.Values<std::string_view>()[row]);
    case Layout::kItems:
      return AppendItems(out, column, column.Values<ItemRange>()[row]);
    case Layout::kFields:
      for (size_t field = 0; field < column.child_count(); ++field) AppendKey(out, *column.child(field), row);
  }
}

void EncodedKeys::Append(const EncodedKeys& other, size_t begin, size_t count) {
  const size_t first = other.starts_[begin];
  const size_t shift = bytes_.size() - first;
  const size_t bytes = other.starts_[begin + count] - first;
  ReserveToAppend(bytes_, bytes);
  ReserveToAppend(starts_, count);
  bytes_.append(other.bytes_, first, bytes);
  starts_.append_range(std::span(other.starts_).subspan(begin + 1, count));
  for (size_t& start : std::span(starts_).last(count)) start += shift;
}

EncodedKeys::EncodedKeys(std::span<const ColumnPtr> columns, size_t rows) : starts_(rows + 1) {
  if (columns.size() == 1 && !columns[0]->may_have_nulls() && EncodePlainTexts(*columns[0], bytes_, starts_))
    return;
  constexpr size_t kUsualKeyBytes = 24;
  constexpr size_t kAhead = 16;
  bytes_.reserve(rows * kUsualKeyBytes);
  for (size_t row = 0; row < rows; ++row) {
    for (const ColumnPtr& column : columns) {
      // Text usually lies scattered over the messages that it came from.
      if (column->layout() == Layout::kBytes && row + kAhead < rows)
        __builtin_prefetch(column->Bytes(row + kAhead).data());
      AppendKey(bytes_, *column, row);
    }
    starts_[row + 1] = bytes_.size();
  }
}

}  // namespace freshet
