#pragma once

// Failures of RocksDB and of the store's own files, as the errors that users get.

#include <rocksdb/status.h>

#include <string>

namespace freshet {

void ThrowIfFailed(const rocksdb::Status& status);
[[noreturn]] void ThrowForbidden(const std::string& path);
// `cause` is an errno.
[[noreturn]] void ThrowFileError(const std::string& path, int cause);

}  // namespace freshet
