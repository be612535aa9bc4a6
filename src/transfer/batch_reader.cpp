#include "transfer/batch_reader.h"

#include <algorithm>
#include <utility>

namespace freshet {
namespace {

// So that empty messages fill a batch too.
constexpr size_t kBytesPerMessage = 1;
constexpr size_t kReadAheadBytes = size_t{16} << 20;

}  // namespace

std::optional<DecodedPiece> BatchReader::Read() {
  if (source_->AtEnd() || (room_ == 0 && source_->AtBoundary())) return std::nullopt;
  std::optional<Messages> messages = source_->Read(room_);
  if (!messages) return std::nullopt;
  room_ -= std::min(room_, messages->bytes() + messages->size() * kBytesPerMessage);
  if (source_->AtBreak()) room_ = 0;
  return plan_.DecodeUnchecked(std::move(*messages));
}

std::optional<DecodedPiece> BatchReader::Next() {
  if (read_ahead_.empty()) return Read();
  DecodedPiece piece = std::move(read_ahead_.front());
  read_ahead_.pop_front();
  if (read_ahead_.empty()) plan_.Recall(piece.learned);  // The new commit has set the decoder back.
  return piece;
}

std::deque<DecodedPiece> BatchReader::TakeIfWhole() {
  if (!std::exchange(read_whole_batch_, false) || read_ahead_.empty()) return {};
  plan_.Recall(read_ahead_.back().learned);
  return std::exchange(read_ahead_, {});
}

void BatchReader::ReadAhead() {
  ahead_.Start([this] {
    for (size_t bytes = 0; bytes < kReadAheadBytes;) {
      std::optional<DecodedPiece> piece = Read();
      read_whole_batch_ = !piece;
      if (!piece) return;
      const DecodedPiece& added = read_ahead_.emplace_back(std::move(*piece));
      const auto* decoded = std::get_if<DecodedMessages>(&added.result);
      if (decoded == nullptr) return;
      bytes += std::max(added.messages.bytes(), decoded->changes.rows.ByteSize());
    }
  });
}

}  // namespace freshet
