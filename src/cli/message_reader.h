#pragma once

// Topic files: a message per line.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/cancel.h"
#include "base/limits.h"
#include "cli/input_file.h"
#include "database/session.h"

namespace freshet::cli {

// Cuts a file into batches of messages that point into its read buffer. A batch ends at about 8 MiB, or as
// soon as a pipe pauses. Memory is bounded by the longest line. The file is at its start. The arguments must
// outlive the reader.
class MessageReader {
 public:
  static constexpr size_t kBatchBytes = 8 * limits::kMiB;

  MessageReader(InputFile& file, std::string_view key_separator, const Cancellation& cancellation);

  // The next batch, valid until the next call; empty at the end. A bad line throws, naming its place.
  std::span<const OutgoingMessage> Next();
  // The same for a regular file, but no more than fill one of a topic's chunks.
  std::span<const OutgoingMessage> NextChunk();

  // How much of the file the batches so far cover.
  uint64_t lines_read() const { return lines_read_; }
  uint64_t bytes_read() const { return discarded_bytes_ + line_begin_; }

 private:
  void MakeRoom();
  void ReadSome(size_t most_bytes);
  void Fill();
  void CutLines(const auto& has_enough);
  void AddLine(std::string_view line);
  [[noreturn]] void RefuseLongLine(uint64_t number, std::string_view part, size_t limit) const;

  InputFile& file_;
  std::string_view key_separator_;
  const Cancellation& cancellation_;

  // line_begin_ <= searched_ <= filled_ <= capacity_, and no line ends in [line_begin_, searched_).
  size_t capacity_;
  std::unique_ptr<char[]> buffer_;
  size_t line_begin_ = 0;
  size_t searched_ = 0;
  size_t filled_ = 0;
  bool at_end_ = false;

  uint64_t discarded_bytes_ = 0;
  uint64_t lines_read_ = 0;
  std::vector<OutgoingMessage> messages_;
};

// Throws what reading the regular file would throw, and leaves it at its start. Reads the whole file only if
// it must: for keys, or where samples suggest a line that is too long.
void CheckMessageFile(InputFile& file, std::string_view key_separator, const Cancellation& cancellation);

}  // namespace freshet::cli
