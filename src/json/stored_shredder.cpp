#include "json/stored_shredder.h"

#include <algorithm>
#include <array>

#include "json/message_codec.h"

namespace freshet::json {

StoredShredder::StoredShredder(const std::vector<Path>& paths, std::vector<Need> needs)
    : tree_(paths), needs_(std::move(needs)), for_others_(paths) {}

// They are found in an example of the shape, which has a zero in each gap.
StoredPaths::Origins StoredShredder::OriginsIn(const StoredGroup& group) {
  constexpr size_t kMaxKnownBytes = size_t{4} << 20;
  std::string key(group.literals);
  AppendVarint(key, group.gaps.size());
  if (const auto known = origins_.find(key); known != origins_.end()) return known->second;

  Column home(Kind::kString, 0);
  std::string example;
  std::vector<uint32_t> gaps;
  for (const std::string_view literal : group.ReadLiterals(home)) {
    example.append(literal);
    if (gaps.size() == group.gaps.size()) break;
    gaps.push_back(example.size());
    example.push_back('0');
  }
  JsonReader reader;
  const std::span<const JsonExtent> outline = reader.Outline(example);
  if (outline.empty()) ThrowCorrupted("messages whose shape is not JSON");
  std::vector<uint32_t> found;
  tree_.Resolve(example, outline, found);

  if (known_bytes_ > kMaxKnownBytes) {
    origins_.clear();
    known_bytes_ = 0;
  }
  known_bytes_ += example.size() + found.size() * sizeof(Origin);
  std::vector<Origin> origins(found.size());
  for (size_t path = 0; path < found.size(); ++path) {
    if (found[path] == PathTree::kNowhere) continue;
    const JsonExtent& value = outline[found[path]];
    const auto gap = std::ranges::lower_bound(gaps, value.begin);
    if (needs_[path] == Need::kPresence) {
      origins[path] = {.kind = Origin::Kind::kConstant, .constant = "0"};
    } else if (gap == gaps.end() || *gap >= value.begin + value.size ||
               (needs_[path] == Need::kSkeleton && *gap != value.begin)) {
      origins[path] = {.kind = Origin::Kind::kConstant, .constant = std::string(value.Value(example))};
    } else {
      origins[path] = {.kind = *gap == value.begin ? Origin::Kind::kGap : Origin::Kind::kManyPieces,
                       .gap = static_cast<uint32_t>(gap - gaps.begin())};
    }
  }
  return origins_[key] = std::make_shared<const std::vector<Origin>>(std::move(origins));
}

std::optional<StoredPaths> StoredShredder::Shred(const StoredMessages& messages) {
  if (messages.groups().empty() || messages.others().may_have_nulls()) return std::nullopt;
  StoredPaths paths(messages);
  for (const StoredGroup& group : messages.groups()) {
    const auto& origins = *paths.origins_.emplace_back(OriginsIn(group));
    if (std::ranges::contains(origins, Origin::Kind::kManyPieces, &Origin::kind)) return std::nullopt;
    paths.gaps_.emplace_back(group, *paths.home_);
  }
  if (!messages.other_rows().empty()) {
    Shredded others = for_others_.Shred(messages.others(), AllRows(messages.other_rows().size()));
    if (!others.malformed.empty()) return std::nullopt;
    paths.of_others_ = std::move(others.columns);
  }
  return paths;
}

ColumnPtr StoredPaths::Read(size_t path, Rows rows) {
  ColumnPtr column = Column::Make(Type::Optional(Kind::kJsonNode), messages_.size());
  std::array<bool, kMaxGroups + 1> is_wanted{};
  if (rows.size() == messages_.size()) {
    is_wanted.fill(true);
  } else {
    for (const uint8_t* const group_of = messages_.group_of().data(); const uint32_t row : rows)
      is_wanted[group_of[row]] = true;
  }
  if (const Rows others = messages_.other_rows(); is_wanted[0] && !others.empty())
    column->CopyRows(others, *of_others_[path], AllRows(others.size()));
  for (size_t group = 0; group < gaps_.size(); ++group) {
    if (is_wanted[group + 1]) ReadGroup(group, path, *column);
  }
  return column;
}

void StoredPaths::ReadGroup(size_t group, size_t path, Column& column) {
  const Origin& origin = (*origins_[group])[path];
  const Rows rows = messages_.groups()[group].rows;
  std::string_view* const values = column.Values<std::string_view>().data();
  if (origin.kind == Origin::Kind::kGap) {
    gaps_[group].Place(origin.gap, column);
  } else if (origin.kind == Origin::Kind::kConstant) {
    char* const copy = column.Allocate(origin.constant.size());
    const std::string_view constant(copy, origin.constant.copy(copy, origin.constant.size()));
    for (const uint32_t row : rows) values[row] = constant;
  } else {
    for (const uint32_t row : rows) column.SetNull(row);
  }
}

}  // namespace freshet::json
