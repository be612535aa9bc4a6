#include "store/errors.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"

namespace freshet {

void ThrowIfFailed(const rocksdb::Status& status) {
  if (status.ok()) return;
  if (status.IsCorruption() || status.IsPathNotFound()) ThrowCorrupted(status.ToString());
  // RocksDB resumes by itself after any lesser error.
  if (status.severity() >= rocksdb::Status::kFatalError) {
    throw Error{.code = status.IsNoSpace() ? SqlState::kDiskFull : SqlState::kIoError,
                .message = "the store takes no writes since the disk failed: " + status.ToString(),
                .hint = "Mend the disk and start Freshet again; nothing that was acknowledged is lost."};
  }
  if (status.IsNoSpace()) {
    throw Error{
        .code = SqlState::kDiskFull,
        .message = "the disk is full: " + status.ToString(),
        .hint = "Free some space and run the command again. A server notices the room within 5 seconds.",
        .retry = Retry::kMayHelp};
  }
  throw Error{.code = SqlState::kIoError,
              .message = "the store failed: " + status.ToString(),
              .hint = "Check the disk and the data directory's permissions, and run the command again.",
              .retry = Retry::kMayHelp};
}

void ThrowForbidden(const std::string& path) {
  throw Error{.code = SqlState::kIoError,
              .message = "cannot use \"" + path + "\": Permission denied",
              .hint = "Run the command as the user who owns it, or reach a running server with --url."};
}

void ThrowFileError(const std::string& path, int cause) {
  if (cause == ENOENT) ThrowCorrupted("no file " + path);
  if (cause == EACCES) ThrowForbidden(path);
  const char* const reason = std::strerror(cause);
  ThrowIfFailed(cause == ENOSPC || cause == EDQUOT ? rocksdb::Status::NoSpace(path, reason)
                                                   : rocksdb::Status::IOError(path, reason));
  std::unreachable();
}

}  // namespace freshet
