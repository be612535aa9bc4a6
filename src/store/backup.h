#pragma once

// A backup is a folder `files` with a store's LiveFiles, and a list of their sizes and checksums. The list
// gets its name last, once all else is durable, so a backup that has one is whole.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "store/live_files.h"

namespace freshet {

// Dropping it unfinished removes what it has written.
class BackupWriter {
 public:
  // The directory is created if needed, and must be empty.
  explicit BackupWriter(const std::string& directory);
  ~BackupWriter();

  // The pieces may come from another machine, so their names and checksums are checked.
  void Add(const FilePiece& piece);
  // On return the backup survives a power failure.
  void Finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// A finished backup. Every call throws SqlState::kDataCorrupted for what is not as it was written.
class BackupReader {
 public:
  explicit BackupReader(const std::string& directory);

  std::vector<std::string> names() const;
  uint64_t total_bytes() const;
  // As LiveFiles::Read().
  void Read(std::string_view name, const std::function<void(const FilePiece&)>& consume) const;

  // Makes a data directory of it, where there is no store yet. The store appears whole or not at all,
  // and until it has, the directory does not open. `on_progress` is given the size of each piece copied, and
  // may throw.
  void RestoreTo(const std::string& data_directory, const std::function<void(size_t)>& on_progress) const;

 private:
  struct Entry {
    uint64_t size = 0;
    uint32_t checksum = 0;
  };

  [[noreturn]] void Refuse(std::string_view damage) const;

  std::string directory_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace freshet
