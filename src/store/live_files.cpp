#include "store/live_files.h"

#include <fmt/format.h>
#include <rocksdb/snapshot.h>

#include <algorithm>
#include <exception>
#include <map>
#include <ranges>

#include "store/blob_sweep.h"
#include "store/log_check.h"
#include "store/read_file.h"
#include "store/state.h"

namespace freshet {

struct LiveFiles::Impl {
  explicit Impl(StoreState& store) : state(store), db(*store.db), snapshot(&db) {
    ThrowIfFailed(db.DisableFileDeletions());
    ++state.copies_under_way;
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    --state.copies_under_way;
    db.EnableFileDeletions().PermitUncheckedError();
  }

  struct Blobs {
    BlobFiles* files = nullptr;
    std::vector<BlobRef> live;
  };

  // A blob file only grows, so its size now covers all that RocksDB's files, listed earlier, refer to.
  void AddBlobFiles(Space space) {
    BlobFiles& blob_files = *state.blobs(space);
    const auto add = [&](uint64_t number) -> Blobs& {
      const auto [entry, is_new] = blobs.try_emplace(blob_files.Name(number), &blob_files);
      if (!is_new) return entry->second;
      rocksdb::LiveFileStorageInfo& file = files[entry->first];
      file.directory = state.directory.store_path();
      const rocksdb::Status status =
          rocksdb::Env::Default()->GetFileSize(file.directory + "/" + entry->first, &file.size);
      if (!status.IsPathNotFound()) ThrowIfFailed(status);
      return entry->second;
    };
    for (const uint64_t number : blob_files.List(snapshot.snapshot()->GetSequenceNumber()) | std::views::keys)
      add(number);
    // This names a file that is missing, too.
    try {
      ForEachBlob(state, snapshot.snapshot(), space,
                  [&](std::string_view, const BlobRef& ref) { add(ref.file).live.push_back(ref); });
    } catch (const Error& error) {
      if (error.code != SqlState::kDataCorrupted) throw;
      unlisted_because = std::current_exception();
    }
  }

  StoreState& state;
  rocksdb::DB& db;
  rocksdb::ManagedSnapshot snapshot;
  std::map<std::string, rocksdb::LiveFileStorageInfo, std::less<>> files;
  std::map<std::string, Blobs, std::less<>> blobs;
  std::vector<std::string> lost_logs;
  std::exception_ptr unlisted_because;
};

LiveFiles::LiveFiles(Store& store) : impl_(std::make_unique<Impl>(*store.state_)) {
  std::vector<rocksdb::LiveFileStorageInfo> files;
  ThrowIfFailed(impl_->db.GetLiveFilesStorageInfo(
      {.include_checksum_info = true, .wal_size_for_flush = UINT64_MAX}, &files));
  for (const rocksdb::LiveFileStorageInfo& file : files) {
    if (file.file_type != rocksdb::kOptionsFile) impl_->files.emplace(file.relative_filename, file);
  }
  impl_->lost_logs = impl_->state.logs.LostLogs();
  for (const std::string& name : impl_->lost_logs)
    impl_->files[name].directory = impl_->state.directory.store_path();
  for (const Space space : {Space::kChunks, Space::kSegments}) impl_->AddBlobFiles(space);
  rocksdb::LiveFileStorageInfo& format = impl_->files[kFormatFile];
  format.directory = store.state_->directory.path();
  format.size = FileSize(fmt::format("{}/{}", format.directory, kFormatFile));
}

LiveFiles::~LiveFiles() = default;

std::vector<std::string> LiveFiles::names() const {
  return {std::from_range, impl_->files | std::views::keys};
}

void LiveFiles::ThrowIfIncomplete() const {
  if (impl_->unlisted_because) std::rethrow_exception(impl_->unlisted_because);
}

uint64_t LiveFiles::total_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [name, file] : impl_->files) bytes += file.size;
  return bytes;
}

void LiveFiles::Read(std::string_view name, const std::function<void(const FilePiece&)>& consume) const {
  const rocksdb::LiveFileStorageInfo& file = impl_->files.at(std::string(name));
  uint32_t checksum = 0;
  const auto give = [&](std::string_view bytes) {
    checksum = ExtendChecksum(checksum, bytes);
    consume({name, bytes, checksum});
  };
  if (!file.replacement_contents.empty()) return give(file.replacement_contents);

  const std::string path = fmt::format("{}/{}", file.directory, name);
  if (std::ranges::contains(impl_->lost_logs, name)) {
    throw Error{.code = SqlState::kDataCorrupted,
                .message = fmt::format("{} has been deleted, replaced or emptied: stop Freshet in order, "
                                       "which saves its commits from memory",
                                       path),
                .hint = "Keep the data directory out of any job that rotates or cleans up logs."};
  }
  if (const auto blobs = impl_->blobs.find(name); blobs != impl_->blobs.end()) {
    for (const BlobRef& ref : blobs->second.live) blobs->second.files->Read(ref);
  } else if (file.file_type == rocksdb::kWalFile || file.file_type == rocksdb::kDescriptorFile) {
    CheckLog(path, file.size);
  } else if (const uint64_t size = FileSize(path); size != file.size) {
    ThrowCorrupted(fmt::format("{} bytes in {}, which was written with {}", size, path, file.size));
  }
  ReadFile(path, file.size, give);
  std::string stored;
  AppendBigEndian(stored, checksum);
  if (!file.file_checksum.empty() && file.file_checksum != stored)
    ThrowCorrupted(fmt::format("a wrong checksum in {}", path));
}

}  // namespace freshet
