#include "cli/message_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/limits.h"
#include "base/prefetch.h"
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
      buffer_(std::make_unique_for_overwrite<char[]>(capacity_)),
      mapping_(file.size() > kBatchBytes ? file.Map() : nullptr) {}

std::span<const OutgoingMessage> MessageReader::Take(Portion portion) {
  messages_.clear();
  while (true) {
    CutLines(portion);
    if (!messages_.empty() || at_end_) return messages_;
    if (mapping_ && MoveMapping()) continue;
    MakeRoom();
    Fill();
  }
}

// Reading takes over for what is out of the ordinary: a very long line, an error, and the end, which may have
// grown.
bool MessageReader::MoveMapping() {
  cancellation_.ThrowIfRequested();
  discarded_bytes_ += line_begin_;
  const size_t unfinished = filled_ - line_begin_;
  const size_t bytes = std::min(kBatchBytes, mapping_->text().size() - discarded_bytes_);
  line_begin_ = searched_ = filled_ = 0;
  if (bytes == unfinished || !mapping_->MoveTo(discarded_bytes_, discarded_bytes_ + bytes)) {
    mapping_.reset();
    file_.Seek(discarded_bytes_);
    return false;
  }
  filled_ = bytes;
  if (discarded_bytes_ == 0) RefuseOtherThanText(file_.name(), mapping_->text());
  return true;
}

// Keeps only the unfinished line, in a larger buffer if it fills this one.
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

void MessageReader::Fill() {
  do {
    cancellation_.ThrowIfRequested();
  } while (!file_.WaitForInput(kCancellationCheckMs));

  const size_t goal = std::min(capacity_, filled_ + kBatchBytes);
  const Stopwatch waited;
  do {
    const size_t count = file_.Read({buffer_.get() + filled_, goal - filled_});
    filled_ += count;
    at_end_ = count == 0;
  } while (!at_end_ && filled_ < goal && waited.Seconds() < kLongestWaitS && file_.WaitForInput(kPauseMs));
  // Ctrl-C also ends the program that fills a pipe, and the line that it left unfinished is no message.
  cancellation_.ThrowIfRequested();
  if (discarded_bytes_ == 0) RefuseOtherThanText(file_.name(), {buffer_.get(), filled_});
}

void MessageReader::CutLines(Portion portion) {
  // The processor's own prefetching starts anew on every page.
  constexpr size_t kAheadBytes = 4096;
  constexpr size_t kPrefetchedBytes = 512;
  const size_t first = line_begin_;
  size_t prefetched = searched_;
  const char* const text = mapping_ ? mapping_->text().data() + discarded_bytes_ : buffer_.get();
  while (line_begin_ < filled_ && messages_.size() < kBatchMessages &&
         (portion == Portion::kBatch || messages_.empty() ||
          !IsChunkFull(messages_.size(), line_begin_ - first))) {
    for (; prefetched < searched_ && prefetched + kAheadBytes + kPrefetchedBytes < filled_;
         prefetched += kPrefetchedBytes) {
      Prefetch<CacheLevel::kSecond>({text + prefetched + kAheadBytes, kPrefetchedBytes});
    }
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
