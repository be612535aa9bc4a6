#include "types/column.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/bytes.h"
#include "base/growth.h"
#include "base/limits.h"
#include "base/short_text.h"

namespace freshet {
namespace {

uint8_t SlotBytes(Kind kind) {
  switch (LayoutOf(kind)) {
    case Layout::kFixed:
      return VisitFixed(kind, []<typename T>() { return uint8_t{sizeof(T)}; });
    case Layout::kBytes:
      return sizeof(std::string_view);
    case Layout::kItems:
      return sizeof(ItemRange);
    case Layout::kFields:
      break;
  }
  return 0;
}

uint8_t OuterLevel(const Type& type) {
  return static_cast<uint8_t>(std::max(1, type.optional_depth() + (type.base().kind() == Kind::kNull)));
}

template <size_t kBytes, typename RowAt, typename FromRowAt>
void CopySlots(size_t count, void* to, RowAt row_at, const void* from, FromRowAt from_row_at) {
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(to) + row_at(i) * kBytes,
                static_cast<const char*>(from) + from_row_at(i) * kBytes, kBytes);
  }
}

auto Counting(size_t first) {
  return [first](size_t i) { return first + i; };
}

auto Listed(Rows rows) {
  return [rows](size_t i) -> size_t { return rows[i]; };
}

}  // namespace

// Blocks double in size, so that a column of one short value stays small.
struct Column::Arena {
  std::vector<std::unique_ptr<char[]>> blocks;
  std::span<char> free;
  size_t next_block_bytes = 64;
};

Column::Column(Type type, size_t rows)
    : type_(std::move(type)),
      kind_(type_.base().kind()),
      outer_level_(OuterLevel(type_)),
      slot_bytes_(SlotBytes(kind_)) {
  for (const Field& field : type_.base().fields()) children_.push_back(Make(field.type, 0));
  Resize(rows);
}

ColumnPtr Column::Make(Type type, size_t rows) { return std::make_shared<Column>(std::move(type), rows); }

ColumnPtr Column::As(Type type) const {
  auto column = std::make_shared<Column>(type_, 0);
  column->size_ = size_;
  column->slots_ = slots_;
  column->null_levels_ = null_levels_;
  column->children_ = children_;
  column->owners_ = owners_;
  column->Retype(std::move(type));
  return column;
}

ColumnPtr Column::MakeNull(Type type, size_t rows) {
  ColumnPtr column = Make(std::move(type), rows);
  column->null_levels_.assign(rows, column->outer_level_);
  return column;
}

void Column::Resize(size_t rows) {
  size_ = rows;
  slots_.resize(rows * slot_bytes_);
  if (kind_ == Kind::kNull || !null_levels_.empty()) null_levels_.resize(rows, kind_ == Kind::kNull ? 1 : 0);
  if (layout() == Layout::kFields) {
    for (const ColumnPtr& child : children_) child->Resize(rows);
  }
}

void Column::Retype(Type type) {
  const Kind kind = type.base().kind();
  Check(LayoutOf(kind) == layout() && SlotBytes(kind) == slot_bytes_, "a column keeps its layout");
  type_ = std::move(type);
  kind_ = kind;
  outer_level_ = OuterLevel(type_);
}

void Column::SetBytes(size_t row, std::string_view bytes) {
  if (layout() == Layout::kBytes) {
    char* const copy = Allocate(bytes.size());
    bytes.copy(copy, bytes.size());
    Values<std::string_view>()[row] = {copy, bytes.size()};
    return;
  }
  if (bytes.size() != slot_bytes_) ThrowCorrupted("a value of the wrong width");
  bytes.copy(reinterpret_cast<char*>(slots_.data()) + row * slot_bytes_, slot_bytes_);
}

char* Column::Allocate(size_t bytes) {
  if (arena_ == nullptr) {
    auto arena = std::make_shared<Arena>();
    arena_ = arena.get();
    owners_.push_back(std::move(arena));
  }
  Arena& arena = *arena_;
  if (arena.blocks.empty() || bytes > arena.free.size()) {
    const size_t block_bytes = std::max(bytes, arena.next_block_bytes);
    arena.next_block_bytes = std::min(arena.next_block_bytes * 2, limits::kMiB / 4);
    arena.blocks.push_back(std::make_unique_for_overwrite<char[]>(block_bytes));
    arena.free = {arena.blocks.back().get(), block_bytes};
  }
  char* const start = arena.free.data();
  arena.free = arena.free.subspan(bytes);
  return start;
}

void Column::Retain(std::shared_ptr<const void> owner) {
  // Repeats come close together; missing a distant one only costs a pointer.
  constexpr size_t kRecentOwners = 32;
  const auto recent = std::span(owners_).last(std::min(owners_.size(), kRecentOwners));
  if (std::ranges::find(recent, owner) == recent.end()) owners_.push_back(std::move(owner));
}

void Column::Retain(const Column& other) {
  if (&other == this) return;
  for (const auto& owner : other.owners_) Retain(owner);
}

ItemRange Column::AddItems(size_t row, size_t count) {
  const size_t begin = children_[0]->size();
  if (count > UINT32_MAX - begin) {
    throw Error{.code = SqlState::kProgramLimitExceeded,
                .message = "a batch holds over 4 billion list items"};
  }
  for (const ColumnPtr& child : children_) child->Resize(begin + count);
  return Values<ItemRange>()[row] = {static_cast<uint32_t>(begin), static_cast<uint32_t>(count)};
}

template <typename RowAt, typename FromRowAt>
void Column::Copy(size_t count, RowAt row_at, const Column& from, FromRowAt from_row_at) {
  if (from.kind_ == Kind::kNull && kind_ != Kind::kNull) {
    for (size_t i = 0; i < count; ++i) SetNull(row_at(i));
    return;
  }
  // Most selections leave the NULLs out, and a column without any is quicker to use.
  uint8_t any_level = 0;
  const uint8_t* const from_levels = from.null_levels_.data();
  if (from.may_have_nulls() && !may_have_nulls()) {
    for (size_t i = 0; i < count; ++i) any_level |= from_levels[from_row_at(i)];
    if (any_level != 0) null_levels_.resize(size_);
  }
  if (uint8_t* const levels = null_levels_.data(); may_have_nulls() && from.may_have_nulls()) {
    CopySlots<1>(count, levels, row_at, from_levels, from_row_at);
  } else if (may_have_nulls()) {
    for (size_t i = 0; i < count; ++i) levels[row_at(i)] = 0;
  }
  if (layout() == Layout::kFields) {
    for (size_t field = 0; field < children_.size(); ++field) {
      children_[field]->Copy(count, row_at, *from.children_[field], from_row_at);
    }
  } else if (layout() == Layout::kItems) {
    for (size_t i = 0; i < count; ++i) {
      const size_t from_row = from_row_at(i);
      const ItemRange source = from.HasValue(from_row) ? from.Values<ItemRange>()[from_row] : ItemRange{};
      const ItemRange items = AddItems(row_at(i), source.size);
      for (size_t part = 0; part < children_.size(); ++part) {
        children_[part]->Copy(items.size, Counting(items.begin), *from.children_[part],
                              Counting(source.begin));
      }
    }
  } else {
    Check(slot_bytes_ == from.slot_bytes_, "copied columns have one layout");
    void* const to = slots_.data();
    const void* const source = from.slots_.data();
    switch (slot_bytes_) {
      case 1:
        return CopySlots<1>(count, to, row_at, source, from_row_at);
      case 2:
        return CopySlots<2>(count, to, row_at, source, from_row_at);
      case 4:
        return CopySlots<4>(count, to, row_at, source, from_row_at);
      case 8:
        return CopySlots<8>(count, to, row_at, source, from_row_at);
      default:
        Retain(from);
        return CopySlots<16>(count, to, row_at, source, from_row_at);
    }
  }
}

void Column::CopyRow(size_t row, const Column& from, size_t from_row) {
  // Retaining many owners for each row would cost more than copying its text.
  constexpr size_t kFewOwners = 4;
  if (layout() == Layout::kBytes && from.owners_.size() > kFewOwners) {
    SetNullLevel(row, from.NullLevel(from_row));
    SetBytes(row, from.Bytes(from_row));
    return;
  }
  Copy(1, Counting(row), from, Counting(from_row));
}

void Column::CopyRows(Rows rows, const Column& from, Rows from_rows) {
  Copy(rows.size(), Listed(rows), from, Listed(from_rows));
}

void Column::Append(const Column& from, size_t begin, size_t count) {
  const size_t first = size_;
  ReserveToAppend(slots_, count * slot_bytes_);
  const bool is_flat = layout() == Layout::kFixed || layout() == Layout::kBytes;
  if (!is_flat || from.kind_ != kind_ || may_have_nulls() || from.may_have_nulls() || &from == this) {
    Resize(first + count);
    return Copy(count, Counting(first), from, Counting(begin));
  }
  size_ += count;
  slots_.append_range(std::span(from.slots_).subspan(begin * slot_bytes_, count * slot_bytes_));
  if (layout() == Layout::kBytes) Retain(from);
}

ColumnPtr Column::Gather(Rows rows) const {
  ColumnPtr result = Make(type_, rows.size());
  result->Copy(rows.size(), Counting(0), *this, Listed(rows));
  return result;
}

ColumnPtr Column::Repeat(size_t row, size_t count) const {
  return Gather(std::vector<uint32_t>(count, static_cast<uint32_t>(row)));
}

void Column::OwnText() {
  for (const ColumnPtr& child : children_) child->OwnText();
  if (layout() != Layout::kBytes) return;
  const auto values = Values<std::string_view>();
  size_t total = 0;
  for (size_t row = 0; row < size_; ++row) {
    if (!HasValue(row)) values[row] = {};
    total += values[row].size();
  }
  const auto shared = std::exchange(owners_, {});
  arena_ = nullptr;
  char* next = Allocate(total + kShortTextBytes);
  for (std::string_view& value : values) {
    char* const end = CopyText(next, value);
    value = {std::exchange(next, end), end};
  }
}

size_t Column::ByteSize() const {
  size_t bytes = size_ * slot_bytes_ + null_levels_.size();
  if (layout() == Layout::kBytes) {
    for (const std::string_view value : Values<std::string_view>()) bytes += value.size();
  }
  for (const ColumnPtr& child : children_) bytes += child->ByteSize();
  return bytes;
}

Batch Batch::Make(std::span<const Field> fields, size_t rows) {
  Batch batch{.rows = rows};
  for (const Field& field : fields) batch.columns.push_back(Column::Make(field.type, rows));
  return batch;
}

Batch Batch::Gather(Rows selected) const {
  Batch batch{.rows = selected.size()};
  for (const ColumnPtr& column : columns) batch.columns.push_back(column->Gather(selected));
  return batch;
}

Batch Batch::Slice(size_t begin, size_t count) const {
  Batch batch{.rows = count};
  for (const ColumnPtr& column : columns) {
    batch.columns.push_back(Column::Make(column->type(), 0));
    batch.columns.back()->Append(*column, begin, count);
  }
  return batch;
}

void Batch::Append(const Batch& other) {
  if (rows == 0) {
    *this = other.Slice(0, other.rows);
    return;
  }
  if (other.rows == 0) return;
  for (size_t i = 0; i < columns.size(); ++i) columns[i]->Append(*other.columns[i]);
  rows += other.rows;
}

size_t Batch::ByteSize() const {
  size_t bytes = 0;
  for (const ColumnPtr& column : columns) bytes += column->ByteSize();
  return bytes;
}

std::vector<uint32_t> AllRows(size_t count) {
  std::vector<uint32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace freshet
