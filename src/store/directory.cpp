#include "store/directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "store/errors.h"

namespace freshet {
namespace {

bool Exists(const std::string& directory, const char* name) {
  if (access(fmt::format("{}/{}", directory, name).c_str(), F_OK) == 0) return true;
  if (errno == EACCES) ThrowForbidden(directory);
  return false;
}

[[noreturn]] void ThrowErrno(std::string_view action, const std::string& path) {
  const std::error_code cause(errno, std::generic_category());
  throw Error{
      .code = cause.value() == ENOSPC ? SqlState::kDiskFull : SqlState::kIoError,
      .message = fmt::format("cannot {} the data directory \"{}\": {}", action, path, cause.message()),
      .hint = "Name a directory that you can write to, on a disk with room."};
}

}  // namespace

bool SyncPath(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool synced = fsync(descriptor) == 0;
  close(descriptor);
  return synced;
}

bool MakeFolders(const std::filesystem::path& absolute_path) {
  if (access(absolute_path.c_str(), F_OK) == 0) return true;
  const std::filesystem::path parent = absolute_path.parent_path();
  return MakeFolders(parent) && (mkdir(absolute_path.c_str(), 0777) == 0 || errno == EEXIST) &&
         SyncPath(parent);
}

bool HoldsStore(const std::string& directory) { return Exists(directory, "store"); }

bool IsBackup(const std::string& directory) {
  return !Exists(directory, kFormatFile) &&
         (Exists(directory, kBackupList) || Exists(directory, kDraftBackupList));
}

void ThrowIfRestoreIsUnfinished(const std::string& directory) {
  if (!Exists(directory, kRestoringFolder)) return;
  throw Error{.code = SqlState::kObjectNotInPrerequisiteState,
              .message = fmt::format("a restore into \"{}\" was cut short", directory),
              .hint = fmt::format("Run freshet restore again. To start with no data instead, delete {}/{}.",
                                  directory, kRestoringFolder)};
}

void ThrowIfAmongStoredFiles(const std::string& path) {
  std::error_code shows_when_used;
  std::filesystem::path folder =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, shows_when_used), shows_when_used);
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const std::string owner = folder.parent_path();
    const bool is_theirs = (folder.filename() == "store" && Exists(owner, kFormatFile)) ||
                           (folder.filename() == kBackupFolder && IsBackup(owner));
    if (!is_theirs || !Exists(folder, "CURRENT")) continue;
    throw Error{.code = SqlState::kInvalidParameterValue,
                .message = fmt::format(R"("{}" lies among the stored files of "{}")", path, owner),
                .hint = "Name that directory itself, or one outside it."};
  }
}

void CheckFormat(const std::string& directory) {
  std::ifstream file(directory + "/FORMAT");
  if (!file && errno != ENOENT) ThrowErrno("read", directory);
  std::string product;
  uint64_t version = 0;
  if (!(file >> product >> version) || product != "freshet" || version == 0) {
    throw Error{.code = SqlState::kBadFileFormat,
                .message = fmt::format("\"{}\" is not a Freshet data directory", directory),
                .detail = "Its FORMAT file is missing or does not name a version of Freshet's format.",
                .hint = "Use an empty directory, or one that Freshet made."};
  }
  if (version > kFormatVersion) {
    throw Error{
        .code = SqlState::kFeatureNotSupported,
        .message =
            fmt::format("the data directory \"{}\" has a newer format version, {}", directory, version),
        .detail = fmt::format("This release reads versions up to {}. Nothing was changed.", kFormatVersion),
        .hint = "Upgrade Freshet."};
  }
}

DataDirectory::DataDirectory(const std::string& path) : path_(path) {
  if (IsBackup(path)) {
    throw Error{.code = SqlState::kBadFileFormat,
                .message = fmt::format("\"{}\" is a backup, not a data directory", path),
                .hint = "Make a data directory of it with freshet restore."};
  }
  if (!HasStore()) ThrowIfAmongStoredFiles(path);
  if (!path.empty() && !MakeFolders(std::filesystem::absolute(path))) ThrowErrno("create", path_);
  descriptor_ = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) ThrowErrno("open", path_);
  try {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) ThrowErrno("lock", path_);
      throw Error{.code = SqlState::kObjectInUse,
                  .message = fmt::format("the data directory \"{}\" is in use by another process", path_),
                  .hint =
                      "If that is freshet serve, reach it with --url. Otherwise wait for it to end, or use "
                      "another directory.",
                  .retry = Retry::kMayHelp};
    }
    if (!HasStore() && !Exists(path_, kFormatFile)) WriteFormat();
    CheckFormat(path_);
    // An earlier process may have made this directory or the store's, and failed to sync its name.
    if (fsync(descriptor_) != 0 || (!HasStore() && !SyncPath(path_ + "/..") && errno != EACCES))
      ThrowErrno("write to", path_);
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

DataDirectory::~DataDirectory() { close(descriptor_); }

// The store holds secrets and rows that need a grant, so it is closed to the machine's other users.
void DataDirectory::PublishDraft() const {
  if (chmod(draft_path().c_str(), S_IRWXU) != 0) ThrowErrno("write to", path_);
  Rename(draft_path(), store_path());
}

void DataDirectory::PublishRestored() const {
  Rename(restoring_path() + "/FORMAT", path_ + "/FORMAT");
  Rename(restoring_path(), store_path());
}

void DataDirectory::WriteFormat() const {
  const std::string draft = path_ + "/FORMAT.new";
  std::ofstream file(draft);
  if (!(file << "freshet " << kFormatVersion << '\n' << std::flush) || !SyncPath(draft))
    ThrowErrno("write to", path_);
  Rename(draft, path_ + "/FORMAT");
}

void DataDirectory::Rename(const std::string& from, const std::string& to) const {
  if (rename(from.c_str(), to.c_str()) != 0 || fsync(descriptor_) != 0) ThrowErrno("write to", path_);
}

}  // namespace freshet
