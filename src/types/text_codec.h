#pragma once

// The stored form of a list of texts. The reader must know how many there are. Bytes that AppendTexts did not
// write throw SqlState::kDataCorrupted.

#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "types/column.h"

namespace freshet {

// Searching short texts for repeats saves about a third of their bytes, and takes several times as long as
// all the rest of the encoding. So a stream's writer does not, and compaction does.
enum class Effort : uint8_t { kQuick, kThorough };

void AppendTexts(std::string& out, std::span<const std::string_view> texts, Effort effort);

// Of `count` stored texts, number moves.from[i] becomes the value of the column's row moves.to[i].
struct Moves {
  Rows from;
  Rows to;
};
void ReadTexts(ByteReader& in, size_t count, Moves moves, Column& column);

// What all the texts begin and end with. These are views of the stored bytes.
struct Affixes {
  std::string_view prefix;
  std::string_view suffix;

  size_t size() const { return prefix.size() + suffix.size(); }
};

// Reads the texts less their affixes, into memory of `home`. kShortTextBytes may be read from any of them.
Affixes ReadMiddles(ByteReader& in, std::span<std::string_view> middles, Column& home);
// Turns the middles into whole texts, of which the same holds.
void Attach(Affixes affixes, std::span<std::string_view> middles, Column& home);

}  // namespace freshet
