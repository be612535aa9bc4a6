#pragma once

// Jobs that rotate or clean up logs take RocksDB's N.log files for such, and RocksDB does not notice: it
// writes on into a deleted file, and opens without the commits of one.
//
// So an open store remembers what it has written to which file. For a closed one, each log has an empty file
// N.mark, made after it and deleted before it. A folder's names change in order, so no crash leaves a mark
// without its log. A log needs no mark: those of a backup have none.

#include <rocksdb/env.h>

#include <memory>
#include <string>
#include <vector>

namespace freshet {

// For one opening of a store, which it must outlive. Thread-safe.
class LogWatch {
 public:
  LogWatch();

  // For the store's options.
  rocksdb::Env* env() const { return env_.get(); }
  // The names of the logs in use that have been deleted, replaced or emptied.
  std::vector<std::string> LostLogs() const;

 private:
  class Files;
  std::shared_ptr<Files> files_;
  std::unique_ptr<rocksdb::Env> env_;
};

// Throws SqlState::kDataCorrupted if the `names` in a closed store's `folder` have a mark without its log.
void RequireMarkedLogs(const std::string& folder, const std::vector<std::string>& names);

}  // namespace freshet
