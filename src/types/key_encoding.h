#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "types/column.h"

namespace freshet {

// Appends bytes that compare, bytewise, as the values do: NULL first, -0.0 as 0.0, NaN last and equal to
// itself, lists and tuples item by item. No value's bytes are a prefix of another's, so several columns make
// a composite key. T and T? encode a value alike. A dict's items go in the order of their keys.
void AppendKey(std::string& out, const Column& column, size_t row);

// The composite keys of a batch of rows, in one buffer.
class EncodedKeys {
 public:
  EncodedKeys() : starts_(1) {}
  EncodedKeys(std::span<const ColumnPtr> columns, size_t rows);

  void Add(std::string_view key) { starts_.push_back(bytes_.append(key).size()); }
  void Append(const EncodedKeys& other, size_t begin, size_t count);

  size_t size() const { return starts_.size() - 1; }
  std::string_view operator[](size_t row) const {
    return {bytes_.data() + starts_[row], starts_[row + 1] - starts_[row]};
  }

 private:
  std::string bytes_;
  std::vector<size_t> starts_;
};

}  // namespace freshet
