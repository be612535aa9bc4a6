#include <fmt/format.h>
#include <unistd.h>

#include <future>

#include "base/cores.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input_file.h"
#include "cli/message_reader.h"
#include "cli/progress.h"
#include "database/messages.h"
#include "yql/parser.h"

namespace freshet::cli {
namespace {

// A file that has passed the checks. Only a stream stays open, so that there may be any number of files.
struct CheckedInput {
  std::string path;
  std::unique_ptr<InputFile> stream;
  uint64_t size = 0;
};

class TopicLoader {
 public:
  TopicLoader(client::Connection& connection, const TopicWriteCommandOptions& options)
      : connection_(connection), options_(options), origin_(options.origin) {}

  void Load() {
    connection_.WriteMessages(options_.topic, {}, origin_);
    try {
      WriteAll(CheckInputs());
    } catch (Error& error) {
      error.detail += (error.detail.empty() ? "" : " ") + DescribePartialWrite(error);
      throw;
    }
    const uint64_t repeats = offered_ - written_;
    Tell(fmt::format("wrote {} to {}{}", Counted(written_, "message"), options_.topic,
                     repeats == 0 ? ""
                                  : fmt::format(", and left out {} that producer {} had already written",
                                                fmt::group_digits(repeats), origin_.producer)));
  }

 private:
  std::vector<CheckedInput> CheckInputs() const {
    const Progress progress({.activity = "checking"});
    std::vector<std::string> paths = options_.files;
    if (paths.empty()) paths.emplace_back(kStandardInputPath);
    std::vector<CheckedInput> inputs;
    for (std::string& path : paths) {
      auto file = std::make_unique<InputFile>(path);
      if (file->size()) {
        CheckMessageFile(*file, options_.key_separator, connection_.cancellation());
        inputs.push_back({.path = std::move(path), .size = *file->size()});
      } else {
        inputs.push_back({.path = std::move(path), .stream = std::move(file)});
      }
    }
    return inputs;
  }

  void WriteAll(std::vector<CheckedInput> inputs) {
    uint64_t total_bytes = 0;
    bool any_stream = false;
    bool typed = false;
    for (const CheckedInput& input : inputs) {
      total_bytes += input.size;
      any_stream |= input.stream != nullptr;
      typed |= input.path == kStandardInputPath && isatty(STDIN_FILENO);
    }
    if (typed) {
      ConsoleLog().Write(Severity::kNote, "type a message per line, and Ctrl-D to finish");
    } else {
      progress_.emplace(ProgressOptions{
          .activity = "writing", .item = "message", .total_units = any_stream ? 0 : total_bytes});
    }
    for (CheckedInput& input : inputs) {
      const auto file = input.stream ? std::move(input.stream) : std::make_unique<InputFile>(input.path);
      Write(*file);
    }
    progress_.reset();
  }

  void Write(InputFile& file) {
    MessageReader reader(file, options_.key_separator, connection_.cancellation());
    if (file.size() && options_.key_separator.empty() && origin_.producer.empty() &&
        connection_.PackedWriter())
      return WriteOverlapping(file, reader);
    for (uint64_t begin = 0;; begin = reader.bytes_read()) {
      const std::span<const OutgoingMessage> messages = reader.Next();
      if (messages.empty()) return;
      written_ += connection_.WriteMessages(options_.topic, messages, origin_);
      if (origin_.first_sequence) *origin_.first_sequence += messages.size();
      NoteCommit(file, messages.size(), reader.lines_read(), reader.bytes_read() - begin);
    }
  }

  // A batch is compressed while the one before waits for the disk.
  void WriteOverlapping(const InputFile& file, MessageReader& reader) {
    const BusyCore busy;
    std::future<void> commit;
    const auto finish_commit = [&commit] {
      if (commit.valid()) commit.get();
    };
    for (uint64_t begin = 0;; begin = reader.bytes_read()) {
      PackedMessages batch;
      try {
        batch = PackBatch(reader);
      } catch (...) {
        finish_commit();
        throw;
      }
      finish_commit();
      if (batch.size() == 0) return;
      commit =
          std::async(std::launch::async, [this, &file, batch = std::move(batch), line = reader.lines_read(),
                                          bytes = reader.bytes_read() - begin] {
            connection_.PackedWriter()(options_.topic, batch);
            written_ += batch.size();
            NoteCommit(file, batch.size(), line, bytes);
          });
    }
  }

  // A chunk is compressed while it is still in the processor's cache from being cut into lines.
  // Batches start small, so that the transfers have work early, and grow, so that there are few syncs.
  PackedMessages PackBatch(MessageReader& reader) const {
    constexpr uint64_t kLeastBytes = MessageReader::kBatchBytes;
    const uint64_t done = reader.bytes_read();
    const uint64_t end = done + std::clamp(done / 4, kLeastBytes, 4 * kLeastBytes);
    PackedMessages batch;
    while (reader.bytes_read() < end) {
      const std::span<const OutgoingMessage> chunk = reader.NextChunk();
      if (chunk.empty()) break;
      batch.Add(ToNewMessages(chunk, origin_));
    }
    return batch;
  }

  void NoteCommit(const InputFile& file, size_t messages, uint64_t last_line, uint64_t bytes) {
    offered_ += messages;
    last_file_ = file.name();
    last_line_ = last_line;
    if (progress_) progress_->Advance(messages, bytes);
  }

  std::string DescribePartialWrite(const Error& error) const {
    const bool is_certain = error.code != SqlState::kConnectionFailure;
    if (offered_ == 0) return is_certain ? "Nothing was written." : "Nothing was written before it.";
    return fmt::format("The input up to and including line {} of \"{}\" was written ({}), and {} after it.",
                       last_line_, last_file_, Counted(offered_, "message"),
                       is_certain ? "nothing" : "perhaps some");
  }

  client::Connection& connection_;
  const TopicWriteCommandOptions& options_;
  MessageOrigin origin_;  // Its sequence number is the next message's.
  std::optional<Progress> progress_;
  uint64_t offered_ = 0;  // Messages committed, counting those dropped as repeats.
  uint64_t written_ = 0;
  std::string last_file_;
  uint64_t last_line_ = 0;
};

Error NotApplied(std::span<const StoppedTransfer> stopped) {
  Error error{.code = SqlState::kObjectNotInPrerequisiteState,
              .message = fmt::format("the messages are stored, but wait behind {}",
                                     Counted(stopped.size(), "stopped transfer")),
              .hint = "Do not write them again. Mend the cause, then run:"};
  for (const StoppedTransfer& transfer : stopped) {
    const std::string name = QuoteIdentifier(transfer.name);
    error.detail += fmt::format("{}{}: {}", error.detail.empty() ? "" : "\n    ", name, transfer.error);
    error.hint += fmt::format(" ALTER TRANSFER {} SET (STATE = 'ACTIVE');", name);
  }
  return error;
}

}  // namespace

ExitCode TopicWriteCommand(const TopicWriteCommandOptions& options) {
  Workspace workspace(options.workspace);
  client::Connection& connection = workspace.connection();
  return workspace.Perform([&] {
    // Only those that stopped earlier: one that stops during the command reports itself.
    const std::vector<StoppedTransfer> stopped = connection.StoppedTransfersFedBy(options.topic);
    TopicLoader(connection, options).Load();
    if (!stopped.empty()) throw NotApplied(stopped);
  });
}

}  // namespace freshet::cli
