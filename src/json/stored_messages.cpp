#include "json/stored_messages.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/short_text.h"
#include "json/message_codec.h"
#include "types/block_codec.h"
#include "types/column_codec.h"

namespace freshet::json {
namespace {

constexpr size_t kMaxStoredGaps = 4096;
constexpr size_t kMaxDecodedBytes = size_t{1} << 30;
constexpr char kPaddedNull[kShortTextBytes] = "null";

struct Fillings {
  Fillings(ByteReader& in, size_t count) : namesake(in.Varint()), of_row(count) {
    ReadNumbers<uint8_t>(in, of_row);
    uint8_t low = UINT8_MAX;
    uint8_t high = 0;
    for (const uint8_t filling : of_row) {
      low = std::min(low, filling);
      high = std::max(high, filling);
    }
    if (high > (namesake > 0 ? kAsNamesake : kJsonNull))
      ThrowCorrupted("messages with a gap that nothing fills");
    std::tie(least, greatest) = std::pair(low, high);
  }

  uint64_t namesake;  // From 1, or 0.
  std::vector<uint8_t> of_row;
  uint8_t least = 0;
  uint8_t greatest = 0;
};

// Puts a group's messages together again, one after another.
class Assembler {
 public:
  static constexpr size_t kOverrunBytes = 2 * kShortTextBytes;

  Assembler(const StoredGroup& group, Column& home) : gaps_(group, home) {
    const std::vector<std::string_view> literals = group.ReadLiterals(home);
    // Reading one gap may attach the affixes of another.
    for (size_t gap = 0; gap < group.gaps.size(); ++gap) gaps_.Parts(gap);
    pieces_.reserve(literals.size());
    std::string_view suffix;
    for (size_t i = 0; i < literals.size(); ++i) {
      std::string literal = std::string(suffix).append(literals[i]);
      const std::string_view* middles = nullptr;
      if (i < group.gaps.size()) {
        const GapReader::Gap& gap = gaps_.Parts(i);
        literal.append(gap.affixes.prefix);
        suffix = gap.affixes.suffix;
        middles = gap.middles.data();
        for (const std::string_view middle : gap.middles) bytes_ += middle.size();
      }
      char* const copy = home.Allocate(literal.size() + kOverrunBytes);
      pieces_.push_back({{copy, literal.copy(copy, literal.size())}, middles});
      bytes_ += literal.size() * group.rows.size();
    }
  }

  size_t bytes() const { return bytes_; }

  // Returns the message's end.
  char* WriteNext(char* to) {
    const size_t row = next_row_++;
    for (const Piece* piece = pieces_.data();; ++piece) {
      to = CopyPadded<kOverrunBytes>(to, piece->literal);
      if (piece->middles == nullptr) return to;
      to = CopyPadded(to, piece->middles[row]);
    }
  }

 private:
  struct Piece {
    std::string_view literal;
    const std::string_view* middles;  // Null after the last literal.
  };

  GapReader gaps_;
  std::vector<Piece> pieces_;
  size_t bytes_ = 0;
  size_t next_row_ = 0;
};

}  // namespace

std::vector<std::string_view> StoredGroup::ReadLiterals(Column& home) const {
  std::vector<std::string_view> texts(gaps.size() + 1);
  ByteReader in(literals);
  Attach(ReadMiddles(in, texts, home), texts, home);
  return texts;
}

const GapReader::Gap& GapReader::Parts(size_t gap) {
  // The chain of namesakes is read from its start, as it may be too long for recursion.
  std::vector<size_t> chain;
  for (size_t link = gap + 1; link > 0 && !gaps_[link - 1];) {
    chain.push_back(link - 1);
    link = ByteReader(group_.gaps[link - 1]).Varint();
    if (link > chain.back()) ThrowCorrupted("messages with a gap that repeats a later one");
  }
  for (; !chain.empty(); chain.pop_back()) gaps_[chain.back()] = Read(chain.back());
  return *gaps_[gap];
}

const std::vector<std::string_view>& GapReader::Values(size_t gap) {
  if (!gaps_[gap]) Parts(gap);
  Attach(std::exchange(gaps_[gap]->affixes, {}), gaps_[gap]->middles, home_);
  return gaps_[gap]->middles;
}

void GapReader::Place(size_t gap, Column& column) {
  const Rows rows = group_.rows;
  std::string_view* const values = column.Values<std::string_view>().data();
  ByteReader in(group_.gaps[gap]);
  const Fillings fillings(in, rows.size());
  if (fillings.greatest == kAsNamesake) {
    const std::string_view* next = Values(gap).data();
    for (const uint32_t row : rows) values[row] = *next++;
    return column.Retain(home_);
  }
  std::vector<uint32_t> own_rows;
  if (fillings.greatest == kJsonNull) {
    own_rows.resize(rows.size());
    size_t count = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      values[rows[i]] = kPaddedNull;
      own_rows[count] = rows[i];
      count += fillings.of_row[i] == kOwnText ? 1 : 0;
    }
    own_rows.resize(count);
  }
  const Rows to = fillings.greatest == kJsonNull ? own_rows : rows;
  ReadTexts(in, to.size(), {AllRows(to.size()), to}, column);
}

GapReader::Gap GapReader::Read(size_t gap) {
  const size_t count = group_.rows.size();
  ByteReader in(group_.gaps[gap]);
  const auto [namesake, fillings, least, greatest] = Fillings(in, count);
  if (least == kAsNamesake) return *gaps_[namesake - 1];
  Gap own{.middles = std::vector<std::string_view>(
              greatest == kOwnText ? count : std::ranges::count(fillings, uint8_t{kOwnText}))};
  own.affixes = ReadMiddles(in, own.middles, home_);
  if (greatest == kOwnText) return own;

  Gap mixed{.middles = namesake > 0 ? Values(namesake - 1) : std::vector<std::string_view>(count)};
  Attach(own.affixes, own.middles, home_);
  const std::string_view* next = own.middles.data();
  for (size_t row = 0; row < count; ++row) {
    if (fillings[row] != kAsNamesake) mixed.middles[row] = fillings[row] == kOwnText ? *next++ : kPaddedNull;
  }
  return mixed;
}

StoredMessages::StoredMessages(ByteReader& in, size_t count, std::shared_ptr<const void> owner)
    : count_(count), owner_(std::move(owner)), group_of_(count) {
  const uint64_t group_count = in.Varint();
  if (group_count > 0) ReadNumbers<uint8_t>(in, group_of_);
  if (group_count > 0 && (count == 0 || std::ranges::max(group_of_) != group_count))
    ThrowCorrupted("messages with the wrong number of groups");
  std::array<uint32_t, kMaxGroups + 1> sizes{};
  for (const uint8_t group : group_of_) ++sizes[group];

  std::array<uint32_t*, kMaxGroups + 1> next_rows{};
  other_rows_.resize(sizes[0]);
  next_rows[0] = other_rows_.data();
  groups_.resize(group_count);
  for (size_t number = 1; StoredGroup& group : groups_) {
    group.rows.resize(sizes[number]);
    next_rows[number++] = group.rows.data();
    const uint64_t gap_count = in.Varint();
    if (gap_count > kMaxStoredGaps || group.rows.empty()) ThrowCorrupted("an impossible group of messages");
    group.literals = in.Sized();
    group.gaps.resize(gap_count);
    for (std::string_view& gap : group.gaps) gap = in.Sized();
  }
  for (uint32_t row = 0; row < count; ++row) *next_rows[group_of_[row]]++ = row;
  others_ = DecodeColumn(in, Type::Optional(Kind::kString), other_rows_.size());
}

const ColumnPtr& StoredMessages::Bodies() const {
  const std::scoped_lock lock(mutex_);
  if (!bodies_) bodies_ = groups_.empty() ? others_ : Assemble();
  return bodies_;
}

ColumnPtr StoredMessages::Assemble() const {
  Column parts(Kind::kString, 0);
  std::vector<Assembler> assemblers;
  assemblers.reserve(groups_.size());
  size_t bytes = 0;
  for (const StoredGroup& group : groups_) {
    bytes += assemblers.emplace_back(group, parts).bytes();
    if (bytes > kMaxDecodedBytes) ThrowCorrupted("messages of an impossible size");
  }
  ColumnPtr messages = Column::Make(others_->type(), count_);
  messages->CopyRows(other_rows_, *others_, AllRows(other_rows_.size()));
  const std::span<std::string_view> bodies = messages->Values<std::string_view>();
  char* next = messages->Allocate(bytes + Assembler::kOverrunBytes);
  for (size_t row = 0; row < count_; ++row) {
    if (group_of_[row] == 0) continue;
    char* const end = assemblers[group_of_[row] - 1].WriteNext(next);
    bodies[row] = {std::exchange(next, end), end};
  }
  return messages;
}

}  // namespace freshet::json
