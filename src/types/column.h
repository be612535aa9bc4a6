#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "types/layout.h"
#include "types/type.h"

namespace freshet {

class Column;
// A column is changed only by its maker, before it is handed on; after that any thread may read it.
using ColumnPtr = std::shared_ptr<Column>;
// Row numbers.
using Rows = std::span<const uint32_t>;

// The values of one type for a batch of rows. A single value is a column of one row.
//
// Each row has a null level: 0 if it has a value, else the number of the optional level that is empty,
// counted from the inside. For T?? level 2 is NULL and level 1 is Just(NULL). So adding or removing an outer
// level changes no data. Every row of the type Null is at level 1. The value under a NULL is unspecified but
// safe to read.
class Column {
 public:
  // Every row starts with a value: zero, empty, or a struct of those.
  Column(Type type, size_t rows);
  Column(const Column&) = delete;
  Column& operator=(const Column&) = delete;
  static ColumnPtr Make(Type type, size_t rows);
  // Every row is NULL. The type must be nullable.
  static ColumnPtr MakeNull(Type type, size_t rows);

  const Type& type() const { return type_; }
  // The kind and layout under any optional levels.
  Kind kind() const { return kind_; }
  Layout layout() const { return LayoutOf(kind_); }
  size_t size() const { return size_; }
  // New rows start as in the constructor. Growth is amortised; it moves Values().
  void Resize(size_t rows);
  // Reads the same data as another type of the same layout, as T for T? or Utf8 for String.
  // No null level may exceed the new type's depth.
  void Retype(Type type);
  // A retyped copy, which shares this column's text and children.
  ColumnPtr As(Type type) const;

  // False promises that every row has a value.
  bool may_have_nulls() const { return !null_levels_.empty(); }
  uint8_t NullLevel(size_t row) const { return null_levels_.empty() ? 0 : null_levels_[row]; }
  // Empty unless it may have NULLs.
  std::span<const uint8_t> null_levels() const { return null_levels_; }
  bool HasValue(size_t row) const { return NullLevel(row) == 0; }
  // YQL's IS NULL: the outermost level is empty.
  bool IsNull(size_t row) const { return NullLevel(row) >= outer_level_; }
  void SetNull(size_t row) { SetNullLevel(row, outer_level_); }
  // Writing a value does not clear an earlier NULL: set level 0 for that.
  void SetNullLevel(size_t row, uint8_t level) {
    if (null_levels_.empty()) {
      if (level == 0) return;
      null_levels_.resize(size_);
    }
    null_levels_[row] = level;
  }

  // T is what layout.h gives for the kind: a number, std::string_view or ItemRange.
  template <typename T>
  std::span<T> Values() {
    return {reinterpret_cast<T*>(slots_.data()), size_};
  }
  template <typename T>
  std::span<const T> Values() const {
    return {reinterpret_cast<const T*>(slots_.data()), size_};
  }
  size_t slot_bytes() const { return slot_bytes_; }

  // The content of a bytes value, or the little-endian bytes of a fixed one.
  std::string_view Bytes(size_t row) const {
    if (layout() == Layout::kBytes) return Values<std::string_view>()[row];
    return {reinterpret_cast<const char*>(slots_.data()) + row * slot_bytes_, slot_bytes_};
  }
  // Copies what Bytes() gave.
  void SetBytes(size_t row, std::string_view bytes);
  // Room for the content of bytes values, which lives as long as this column or any that retains it.
  char* Allocate(size_t bytes);
  // Keeps alive what this column's string views point into.
  void Retain(std::shared_ptr<const void> owner);
  void Retain(const Column& other);

  size_t child_count() const { return children_.size(); }
  const ColumnPtr& child(size_t index) const { return children_[index]; }
  // Shares `child`, so this column must not be resized or copied into afterwards.
  void SetChild(size_t index, ColumnPtr child) { children_[index] = std::move(child); }
  // Adds `count` rows to the children of a list or dict, makes them the items of `row`, and returns them.
  ItemRange AddItems(size_t row, size_t count);

  // The copying calls take another column whose type differs at most in optional levels, or is Null; null
  // levels carry over unchanged. They share its text rather than copy it, and copy its items.
  void CopyRow(size_t row, const Column& from, size_t from_row);
  void CopyRows(Rows rows, const Column& from, Rows from_rows);
  void Append(const Column& from, size_t begin, size_t count);
  void Append(const Column& from) { Append(from, 0, from.size()); }
  ColumnPtr Gather(Rows rows) const;
  // `count` times the value at `row`.
  ColumnPtr Repeat(size_t row, size_t count) const;
  // Copies the text into this column's own memory and lets go of what it shared.
  void OwnText();

  // The memory that the values take, counting shared text in full.
  size_t ByteSize() const;

 private:
  struct Arena;

  template <typename RowAt, typename FromRowAt>
  void Copy(size_t count, RowAt row_at, const Column& from, FromRowAt from_row_at);

  Type type_;
  Kind kind_;
  uint8_t outer_level_;
  uint8_t slot_bytes_;
  size_t size_ = 0;
  static_assert(alignof(Uint128) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  std::vector<std::byte> slots_;
  std::vector<uint8_t> null_levels_;
  std::vector<ColumnPtr> children_;
  Arena* arena_ = nullptr;  // One of owners_.
  std::vector<std::shared_ptr<const void>> owners_;
};

// Columns of equal length. `rows` stands alone because a batch may have no columns.
struct Batch {
  std::vector<ColumnPtr> columns;
  size_t rows = 0;

  static Batch Make(std::span<const Field> fields, size_t rows);
  Batch Gather(Rows selected) const;
  Batch Slice(size_t begin, size_t count) const;
  // Appends in place, so this batch must not have been handed on. One without rows takes `other`'s types.
  void Append(const Batch& other);
  size_t ByteSize() const;
};

// 0, 1, ..., count - 1.
std::vector<uint32_t> AllRows(size_t count);

}  // namespace freshet
