#pragma once

#include <filesystem>
#include <string>

namespace freshet {

// The version of everything stored. A release that writes what earlier ones cannot read raises it.
inline constexpr int kFormatVersion = 1;

inline constexpr const char* kFormatFile = "FORMAT";
// What marks a backup, and one that is still being written.
inline constexpr const char* kBackupList = "BACKUP";
inline constexpr const char* kDraftBackupList = "BACKUP.new";
inline constexpr const char* kBackupFolder = "files";
inline constexpr const char* kRestoringFolder = "store.restoring";

bool HoldsStore(const std::string& directory);
bool IsBackup(const std::string& directory);
// For a directory without a store, which must then not pass for an empty one.
void ThrowIfRestoreIsUnfinished(const std::string& directory);
// Nothing else may be put into a store's or a backup's own folder.
void ThrowIfAmongStoredFiles(const std::string& path);
// Throws unless the directory's FORMAT names a version that this release reads.
void CheckFormat(const std::string& directory);

// These two return false with errno set. Each new folder's name is made durable in its parent.
bool MakeFolders(const std::filesystem::path& absolute_path);
bool SyncPath(const std::filesystem::path& path);

// A data directory, created if needed, checked for its format, and held against other processes.
class DataDirectory {
 public:
  explicit DataDirectory(const std::string& path);
  DataDirectory(const DataDirectory&) = delete;
  DataDirectory& operator=(const DataDirectory&) = delete;
  ~DataDirectory();

  const std::string& path() const { return path_; }
  // RocksDB's folder. It is made under one of the next two names and then published, so one that exists is
  // whole.
  std::string store_path() const { return path_ + "/store"; }
  std::string draft_path() const { return path_ + "/store.new"; }
  std::string restoring_path() const { return path_ + '/' + kRestoringFolder; }
  bool HasStore() const { return HoldsStore(path_); }
  void PublishDraft() const;
  // The folder holds the FORMAT of its files too.
  void PublishRestored() const;

 private:
  void WriteFormat() const;
  void Rename(const std::string& from, const std::string& to) const;

  std::string path_;
  int descriptor_ = -1;
};

}  // namespace freshet
