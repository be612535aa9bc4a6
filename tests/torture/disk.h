#pragma once

// This program defines the C library's calls that change files, so it sees RocksDB's and ours alike. A sync
// is only noted: power_cut.h works out what it would have saved.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "torture/progress.h"

namespace freshet::torture {

struct FileCall {
  enum class Kind : uint8_t { kMakeFolder, kCreate, kWrite, kResize, kSync, kFailedSync, kRename, kRemove };

  Kind kind;
  std::string path;     // Under the disk's root, with a leading slash; empty for the root.
  std::string text;     // The bytes written, or the new path.
  uint64_t offset = 0;  // Of a write; or the new size.
  Progress progress;    // Just before the call.
};

struct Fault {
  enum class Kind : uint8_t { kKill, kFullOnce, kFullUntilMended, kIoErrorOnce };

  Kind kind;
  uint64_t after_calls;                         // If it strikes a write, half of the bytes get through.
  std::optional<FileCall::Kind> waits_for_log;  // Then it strikes only such a call on RocksDB's log.
};

// Watches the files under `root`. Thread-safe; there is one at a time.
class Disk {
 public:
  Disk(const std::string& root, const LiveProgress& progress);
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  ~Disk();

  void Arm(const Fault& fault);
  void Mend();
  // Those that failed included.
  uint64_t calls() const;
  // How long the journal was when the fault first struck.
  std::optional<size_t> struck_at() const;
  // What has taken effect, in order. Only for when nothing is running.
  const std::vector<FileCall>& journal() const { return journal_; }

  // For the library's calls. `perform(call)` makes the real one and returns its result.
  static int64_t Intercept(FileCall call, int descriptor, const std::function<int64_t(FileCall&)>& perform);

 private:
  bool MakeRelative(std::string& path) const;
  bool Strikes(const FileCall& call);
  int64_t Perform(FileCall& call, const std::function<int64_t(FileCall&)>& perform);

  const std::string root_;
  const LiveProgress& progress_;
  std::optional<Fault> fault_;
  uint64_t calls_ = 0;
  std::optional<size_t> struck_at_;
  std::vector<FileCall> journal_;
};

}  // namespace freshet::torture
