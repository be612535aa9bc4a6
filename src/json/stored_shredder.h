#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "json/path_tree.h"
#include "json/shredder.h"
#include "json/stored_messages.h"

namespace freshet::json {

// What a reader wants to know of a path.
enum class Need : uint8_t {
  kPresence,
  kSkeleton,  // As the value, but the scalars inside an array or object may be replaced.
  kValue,
};

// The paths' values in some messages, which must outlive it. Only what is asked for is decompressed. Not
// thread-safe.
class StoredPaths {
 public:
  // The column that Shredder gives, at least in those rows. Where only presence is needed a value is any
  // text.
  ColumnPtr Read(size_t path, Rows rows);

 private:
  friend class StoredShredder;

  // Where a path's value is in every message of one shape.
  struct Origin {
    enum class Kind : uint8_t { kAbsent, kConstant, kGap, kManyPieces };

    Kind kind = Kind::kAbsent;
    uint32_t gap = 0;
    std::string constant;
  };
  using Origins = std::shared_ptr<const std::vector<Origin>>;

  explicit StoredPaths(const StoredMessages& messages) : messages_(messages) {}
  void ReadGroup(size_t group, size_t path, Column& column);

  const StoredMessages& messages_;
  ColumnPtr home_ = Column::Make(Kind::kString, 0);
  std::vector<Origins> origins_;  // By group, as the next.
  std::vector<GapReader> gaps_;
  std::vector<ColumnPtr> of_others_;  // By path, for the messages that are in no group.
};

// Shreds messages without putting them together again: a scalar is a stored gap or part of a literal, so
// nothing is parsed or compared. Not thread-safe.
class StoredShredder {
 public:
  StoredShredder(const std::vector<Path>& paths, std::vector<Need> needs);

  // Nothing if a message is not JSON, or if a needed value is an array or object that has gaps.
  std::optional<StoredPaths> Shred(const StoredMessages& messages);

 private:
  using Origin = StoredPaths::Origin;

  StoredPaths::Origins OriginsIn(const StoredGroup& group);

  PathTree tree_;
  std::vector<Need> needs_;
  Shredder for_others_;
  std::map<std::string, StoredPaths::Origins, std::less<>> origins_;  // By a group's stored literals.
  size_t known_bytes_ = 0;
};

}  // namespace freshet::json
