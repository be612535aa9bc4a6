#include "cli/message_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/limits.h"
#include "cli/progress.h"
#include "server/api/messages.h"
#include "topic/topics.h"

namespace freshet::cli {
namespace {

constexpr size_t kBatchMessages = size_t{1} << 17;  // Bounds the list of messages when lines are tiny.
// Room for the largest key and value, with their separator and line end.
constexpr size_t kMaxLineBytes = limits::kMessageBytes + limits::kKeyBytes + limits::kMiB;

constexpr int kPauseMs = 10;           // A pipe that is silent for so long has paused.
constexpr double kLongestWaitS = 0.2;  // A trickle that never pauses is cut into batches this often.
constexpr int kCancellationCheckMs = 50;

// A line past the limit covers one of these samples whole, since they lie half a limit apart.
bool MayHoldLongLine(InputFile& file) {
  std::array<char, size_t{64} * 1024> sample{};
  for (uint64_t position = 0; position < *file.size(); position += limits::kMessageBytes / 2) {
    file.Seek(position);
    const std::string_view text(sample.data(), file.Read(sample));
    if (position == 0) RefuseOtherThanText(file.name(), text);
    if (text.size() == sample.size() && !text.contains('\n')) return true;
  }
  return false;
}

}  // namespace

MessageReader::MessageReader(InputFile& file, std::string_view key_separator,
                             const Cancellation& cancellation)
    : file_(file),
      key_separator_(key_separator),
      cancellation_(cancellation),
      capacity_(kBatchBytes),
      buffer_(std::make_unique_for_overwrite<char[]>(capacity_)) {}

std::span<const OutgoingMessage> MessageReader::Next() {
  messages_.clear();
  while (true) {
    CutLines([this] { return messages_.size() == kBatchMessages; });
    if (!messages_.empty() || at_end_) return messages_;
    MakeRoom();
    Fill();
  }
}

// Small reads into the front of the buffer keep the chunk in the processor's cache. That is quicker than
// mapping the file.
std::span<const OutgoingMessage> MessageReader::NextChunk() {
  constexpr size_t kReadBytes = size_t{64} << 10;
  cancellation_.ThrowIfRequested();
  messages_.clear();
  MakeRoom();
  const auto is_full = [this] { return !messages_.empty() && IsChunkFull(messages_.size(), line_begin_); };
  while (true) {
    CutLines(is_full);
    if (is_full() || at_end_ || (filled_ == capacity_ && !messages_.empty())) return messages_;
    if (filled_ == capacity_) {
      cancellation_.ThrowIfRequested();
      MakeRoom();
    }
    ReadSome(std::min(kReadBytes, capacity_ - filled_));
  }
}

// Keeps only what has not been cut, in a larger buffer if one line fills this one.
void MessageReader::MakeRoom() {
  if (line_begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + line_begin_, filled_ - line_begin_);
    discarded_bytes_ += line_begin_;
    filled_ -= line_begin_;
    searched_ -= line_begin_;
    line_begin_ = 0;
  }
  if (filled_ < capacity_) return;
  if (capacity_ == kMaxLineBytes) RefuseLongLine(lines_read_ + 1, "message", limits::kMessageBytes);
  capacity_ = kMaxLineBytes;  // Pages that are never touched cost nothing.
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  std::memcpy(larger.get(), buffer_.get(), filled_);
  buffer_ = std::move(larger);
}

void MessageReader::ReadSome(size_t most_bytes) {
  const size_t count = file_.Read({buffer_.get() + filled_, most_bytes});
  filled_ += count;
  at_end_ = count == 0;
  if (discarded_bytes_ == 0) RefuseOtherThanText(file_.name(), {buffer_.get(), filled_});
}

void MessageReader::Fill() {
  do {
    cancellation_.ThrowIfRequested();
  } while (!file_.WaitForInput(kCancellationCheckMs));

  const size_t goal = std::min(capacity_, filled_ + kBatchBytes);
  const Stopwatch waited;
  do {
    ReadSome(goal - filled_);
  } while (!at_end_ && filled_ < goal && waited.Seconds() < kLongestWaitS && file_.WaitForInput(kPauseMs));
  // Ctrl-C also ends the program that fills a pipe, and the line that it left unfinished is no message.
  cancellation_.ThrowIfRequested();
}

void MessageReader::CutLines(const auto& has_enough) {
  const char* const text = buffer_.get();
  while (line_begin_ < filled_ && !has_enough()) {
    const auto* const line_end =
        static_cast<const char*>(std::memchr(text + searched_, '\n', filled_ - searched_));
    searched_ = line_end != nullptr ? line_end - text + 1 : filled_;
    if (line_end == nullptr && !at_end_) return;
    AddLine({text + line_begin_, line_end != nullptr ? line_end : text + filled_});
    line_begin_ = searched_;
  }
}

void MessageReader::AddLine(std::string_view line) {
  ++lines_read_;
  // The usual line needs none of the care below.
  if (key_separator_.empty() && line.starts_with('{') && !line.ends_with('\r') &&
      line.size() <= limits::kMessageBytes) {
    messages_.emplace_back().body = line;
    return;
  }
  const std::optional<std::string_view> text = api::MessageLine(line);
  if (!text) return;
  const std::optional<OutgoingMessage> message = api::SplitMessage(*text, key_separator_);
  if (!message) {
    throw Error{.code = SqlState::kBadFileFormat,
                .message = fmt::format("line {} of \"{}\" lacks the key separator {:?}", lines_read_,
                                       file_.name(), key_separator_),
                .hint = "With --key-separator, every line is a key, the separator and a value."};
  }
  if (message->body.size() > limits::kMessageBytes)
    RefuseLongLine(lines_read_, "message", limits::kMessageBytes);
  if (message->key && message->key->size() > limits::kKeyBytes)
    RefuseLongLine(lines_read_, "key", limits::kKeyBytes);
  messages_.push_back(*message);
}

void MessageReader::RefuseLongLine(uint64_t number, std::string_view part, size_t limit) const {
  throw Error{.code = SqlState::kProgramLimitExceeded,
              .message = fmt::format("the {} on line {} of \"{}\" is longer than {} MiB", part, number,
                                     file_.name(), limit / limits::kMiB),
              .hint = "A topic file has one message per line. To split a JSON array, use: jq -c '.[]'"};
}

void CheckMessageFile(InputFile& file, std::string_view key_separator, const Cancellation& cancellation) {
  if (!key_separator.empty() || MayHoldLongLine(file)) {
    file.Seek(0);
    MessageReader reader(file, key_separator, cancellation);
    while (!reader.Next().empty()) {
    }
  }
  file.Seek(0);
}

}  // namespace freshet::cli
