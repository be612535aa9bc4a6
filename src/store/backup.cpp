#include "store/backup.h"

#include <fmt/format.h>
#include <rocksdb/env.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "store/directory.h"
#include "store/errors.h"
#include "store/read_file.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;

// The list is this line, "NAME SIZE CHECKSUM" for each file, and a last line with the checksum of those.
constexpr std::string_view kListHeading = "freshet backup 1\n";

std::string LastLineOf(std::string_view lines) {
  return fmt::format("end {:08x}\n", ExtendChecksum(0, lines));
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name.front() != '.' && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-';
  });
}

[[noreturn]] void ThrowUnwritable(const fs::path& path, std::string_view cause, bool is_full) {
  throw Error{.code = is_full ? SqlState::kDiskFull : SqlState::kIoError,
              .message = fmt::format("cannot write to \"{}\": {}", path.string(), cause),
              .hint = "Name a directory that you can write to, on a disk with room."};
}

[[noreturn]] void ThrowUnwritable(const fs::path& path, int cause = errno) {
  ThrowUnwritable(path, std::generic_category().message(cause), cause == ENOSPC);
}

void RequireWritten(const fs::path& folder, const rocksdb::Status& status) {
  if (!status.ok()) ThrowUnwritable(folder, status.ToString(), status.IsNoSpace());
}

// Returns why it could not.
std::error_code EmptyFolder(const fs::path& path) {
  std::error_code cause;
  fs::directory_iterator entry(path, cause);
  while (!cause && entry != fs::directory_iterator()) {
    fs::remove_all(*entry, cause);
    if (!cause) entry.increment(cause);
  }
  return cause;
}

// Takes over what an earlier attempt has left. A link is never followed.
void ReuseFolder(const fs::path& path) {
  if (!fs::is_directory(fs::symlink_status(path))) ThrowUnwritable(path, ENOTDIR);
  if (chmod(path.c_str(), S_IRWXU) != 0) ThrowUnwritable(path);
  if (const std::error_code cause = EmptyFolder(path)) ThrowUnwritable(path, cause.value());
}

// Fills a folder with files. As the store is, it is closed to the machine's other users. The files are
// removed again unless Keep() is called.
class FolderWriter {
 public:
  enum class Folder : uint8_t {
    kNew,      // It goes with the files.
    kLasting,  // It may be there from an earlier attempt, and stays to show that this one was made.
  };

  FolderWriter(fs::path path, Folder folder) : path_(std::move(path)), folder_(folder) {
    if (mkdir(path_.c_str(), S_IRWXU) != 0) {
      if (errno != EEXIST || folder == Folder::kNew) ThrowUnwritable(path_);
      ReuseFolder(path_);
    }
    if (folder == Folder::kLasting && !SyncPath(path_.parent_path())) ThrowUnwritable(path_);
  }
  FolderWriter(const FolderWriter&) = delete;
  FolderWriter& operator=(const FolderWriter&) = delete;
  ~FolderWriter() {
    if (is_kept_) return;
    if (!EmptyFolder(path_) && folder_ == Folder::kNew) rmdir(path_.c_str());
  }

  // A file's pieces come one after another.
  void Add(const FilePiece& piece) {
    if (piece.file != name_) {
      CloseFile();
      name_ = piece.file;
      RequireWritten(path_, rocksdb::Env::Default()->NewWritableFile(path_ / name_, &file_, {}));
    }
    RequireWritten(path_, file_->Append(piece.bytes));
  }

  void Sync() {
    CloseFile();
    if (!SyncPath(path_)) ThrowUnwritable(path_);
  }

  void Keep() { is_kept_ = true; }

 private:
  void CloseFile() {
    if (!file_) return;
    RequireWritten(path_, file_->Fsync());
    RequireWritten(path_, std::exchange(file_, nullptr)->Close());
  }

  const fs::path path_;
  const Folder folder_;
  std::string name_;
  std::unique_ptr<rocksdb::WritableFile> file_;
  bool is_kept_ = false;
};

fs::path MakeEmptyDirectory(const std::string& directory) {
  ThrowIfAmongStoredFiles(directory);
  if (!MakeFolders(fs::absolute(directory))) ThrowUnwritable(directory);
  std::error_code unreadable;
  if (fs::is_directory(directory, unreadable) && fs::is_empty(directory, unreadable)) return directory;
  if (unreadable) ThrowUnwritable(directory, unreadable.value());
  throw Error{.code = SqlState::kDuplicateObject,
              .message = fmt::format("\"{}\" is not an empty directory", directory),
              .detail = "A backup overwrites nothing.",
              .hint = "Name a new directory."};
}

}  // namespace

struct BackupWriter::Impl {
  explicit Impl(const std::string& path)
      : directory(MakeEmptyDirectory(path)), files(directory / kBackupFolder, FolderWriter::Folder::kNew) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    std::error_code ignored;
    fs::remove(directory / kDraftBackupList, ignored);
  }

  void WriteDraftList(std::string_view text) const {
    RequireWritten(directory, rocksdb::WriteStringToFile(rocksdb::Env::Default(), text,
                                                         directory / kDraftBackupList, true));
  }

  void ListFile() {
    if (!name.empty()) list += fmt::format("{} {} {:08x}\n", name, size, checksum);
    size = 0;
    checksum = 0;
  }

  const fs::path directory;
  FolderWriter files;
  std::string list{kListHeading};
  std::string name;  // Of the file being written, with its size and checksum so far.
  uint64_t size = 0;
  uint32_t checksum = 0;
};

BackupWriter::BackupWriter(const std::string& directory) : impl_(std::make_unique<Impl>(directory)) {
  impl_->WriteDraftList("");
}

BackupWriter::~BackupWriter() = default;

void BackupWriter::Add(const FilePiece& piece) {
  if (piece.file != impl_->name) {
    impl_->ListFile();
    impl_->name = piece.file;
  }
  impl_->size += piece.bytes.size();
  impl_->checksum = ExtendChecksum(impl_->checksum, piece.bytes);
  if (!IsPlainName(piece.file) || impl_->checksum != piece.checksum) {
    throw Error{.code = SqlState::kProtocolViolation,
                .message = fmt::format("the file {:?} arrived with a bad name or checksum", piece.file),
                .hint = "Run the command again.",
                .retry = Retry::kMayHelp};
  }
  impl_->files.Add(piece);
}

void BackupWriter::Finish() {
  const fs::path& directory = impl_->directory;
  impl_->ListFile();
  impl_->files.Sync();
  impl_->WriteDraftList(impl_->list + LastLineOf(impl_->list));
  RequireWritten(directory,
                 rocksdb::Env::Default()->RenameFile(directory / kDraftBackupList, directory / kBackupList));
  impl_->files.Keep();
  if (!SyncPath(directory)) ThrowUnwritable(directory);
}

BackupReader::BackupReader(const std::string& directory) : directory_(directory) {
  if (!IsBackup(directory)) {
    throw Error{.code = SqlState::kBadFileFormat,
                .message = fmt::format("there is no backup in \"{}\"", directory),
                .hint = "Name a directory that freshet backup has written."};
  }
  const fs::path path = fs::path(directory) / kBackupList;
  if (!fs::exists(path)) Refuse("it was never finished");
  if (const fs::path files = fs::path(directory) / kBackupFolder;
      access(files.c_str(), X_OK) != 0 && errno == EACCES)
    ThrowForbidden(files);
  std::string list;
  ThrowIfFailed(rocksdb::ReadFileToString(rocksdb::Env::Default(), path, &list));
  const std::string lines = list.substr(0, list.size() - std::min(list.size(), LastLineOf("").size()));
  if (list != lines + LastLineOf(lines)) Refuse(fmt::format("the list {} has a wrong checksum", kBackupList));
  if (!lines.starts_with(kListHeading)) {
    throw Error{.code = SqlState::kFeatureNotSupported,
                .message = fmt::format("the backup \"{}\" has a newer format", directory),
                .hint = "Upgrade Freshet."};
  }
  std::istringstream in(lines.substr(kListHeading.size()));
  Entry entry;
  for (std::string name; in >> name >> std::dec >> entry.size >> std::hex >> entry.checksum;) {
    if (!IsPlainName(name)) Refuse(fmt::format("it lists the name {:?}", name));
    entries_.emplace(name, entry);
  }
}

std::vector<std::string> BackupReader::names() const {
  return {std::from_range, entries_ | std::views::keys};
}

uint64_t BackupReader::total_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [name, entry] : entries_) bytes += entry.size;
  return bytes;
}

void BackupReader::Read(std::string_view name, const std::function<void(const FilePiece&)>& consume) const {
  const Entry& entry = entries_.at(std::string(name));
  const std::string path = fs::path(directory_) / kBackupFolder / name;
  if (std::error_code cause; fs::status(path, cause).type() == fs::file_type::not_found)
    Refuse(fmt::format("{} is missing", name));
  if (const uint64_t size = FileSize(path); size != entry.size)
    Refuse(fmt::format("{} has {} bytes, not {}", name, size, entry.size));
  uint32_t checksum = 0;
  ReadFile(path, entry.size, [&](std::string_view bytes) {
    checksum = ExtendChecksum(checksum, bytes);
    consume({name, bytes, checksum});
  });
  if (checksum != entry.checksum) Refuse(fmt::format("{} has a wrong checksum", name));
}

void BackupReader::RestoreTo(const std::string& data_directory,
                             const std::function<void(size_t)>& on_progress) const {
  const DataDirectory target(data_directory);
  if (target.HasStore()) {
    throw Error{.code = SqlState::kDuplicateObject,
                .message = fmt::format("the data directory \"{}\" already holds data", data_directory),
                .detail = "A restore overwrites nothing.",
                .hint = "Move that directory away, or name a new one with --data."};
  }
  FolderWriter store(target.restoring_path(), FolderWriter::Folder::kLasting);
  for (const std::string& name : names()) {
    Read(name, [&](const FilePiece& piece) {
      store.Add(piece);
      on_progress(piece.bytes.size());
    });
  }
  store.Sync();
  CheckFormat(fs::path(directory_) / kBackupFolder);
  target.PublishRestored();
  store.Keep();
}

void BackupReader::Refuse(std::string_view damage) const {
  throw Error{.code = SqlState::kDataCorrupted,
              .message = fmt::format("the backup \"{}\" is damaged: {}", directory_, damage),
              .hint = "Use another backup."};
}

}  // namespace freshet
