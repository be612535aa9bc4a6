#pragma once

// Reading what EncodeMessages (message_codec.h) wrote. Other bytes throw SqlState::kDataCorrupted, from any
// call.

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "types/column.h"
#include "types/text_codec.h"

namespace freshet::json {

// Messages of one shape, as they are stored.
struct StoredGroup {
  std::vector<uint32_t> rows;
  std::string_view literals;
  std::vector<std::string_view> gaps;

  // The texts are allocated in `home`.
  std::vector<std::string_view> ReadLiterals(Column& home) const;
};

// Reads a group's gaps as they are asked for, into memory of `home`.
class GapReader {
 public:
  struct Gap {
    Affixes affixes;
    std::vector<std::string_view> middles;  // One for each of the group's rows.
  };

  GapReader(const StoredGroup& group, Column& home) : group_(group), home_(home), gaps_(group.gaps.size()) {}

  const Gap& Parts(size_t gap);
  // Gives the group's rows of the column their whole values.
  void Place(size_t gap, Column& column);

 private:
  // With the affixes attached. This changes what Parts() has returned.
  const std::vector<std::string_view>& Values(size_t gap);
  Gap Read(size_t gap);

  const StoredGroup& group_;
  Column& home_;
  std::vector<std::optional<Gap>> gaps_;
};

// Thread-safe.
class StoredMessages {
 public:
  // `owner` keeps the bytes of `in` alive.
  StoredMessages(ByteReader& in, size_t count, std::shared_ptr<const void> owner);

  size_t size() const { return count_; }
  // A String? column that owns its text. The first call makes it.
  const ColumnPtr& Bodies() const;
  bool is_unpacked() const {
    const std::scoped_lock lock(mutex_);
    return bodies_ != nullptr;
  }

  const std::vector<StoredGroup>& groups() const { return groups_; }
  // By row: the number of its group from 1, or 0.
  std::span<const uint8_t> group_of() const { return group_of_; }
  // The messages that are in no group, and their rows.
  const Column& others() const { return *others_; }
  Rows other_rows() const { return other_rows_; }

 private:
  ColumnPtr Assemble() const;

  size_t count_;
  std::shared_ptr<const void> owner_;
  std::vector<uint8_t> group_of_;
  std::vector<StoredGroup> groups_;
  ColumnPtr others_;
  std::vector<uint32_t> other_rows_;
  mutable std::mutex mutex_;
  mutable ColumnPtr bodies_;
};

}  // namespace freshet::json
