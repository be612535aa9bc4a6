#include "store/blob_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <filesystem>

#include "base/limits.h"
#include "store/errors.h"
#include "store/read_file.h"

namespace freshet {
namespace {

constexpr char kBlobMark = 'b';
constexpr uint64_t kBlobFileBytes = 64 * limits::kMiB;
constexpr size_t kMostFilesOpenForReading = 64;
constexpr uint64_t kRecentBytes = 32 * limits::kMiB;
// The disk then writes while the commit is still being put together.
constexpr uint64_t kSubmittedBytes = limits::kMiB;

}  // namespace

std::string EncodeBlobRef(const BlobRef& ref) {
  std::string stored(1, kBlobMark);
  for (const uint64_t number : {ref.file, ref.offset, ref.size}) AppendVarint(stored, number);
  AppendBigEndian(stored, ref.checksum);
  return stored;
}

std::optional<BlobRef> DecodeBlobRef(std::string_view stored) {
  if (stored.starts_with(kInlineMark)) return std::nullopt;
  ByteReader in(stored);
  if (in.Bytes(1)[0] != kBlobMark) ThrowCorrupted("a value of an unknown form");
  return BlobRef{
      .file = in.Varint(), .offset = in.Varint(), .size = in.Varint(), .checksum = in.BigEndian<uint32_t>()};
}

class BlobFiles::File {
 public:
  File(uint64_t number, std::string path, int flags)
      : number_(number), path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0644)) {
    if (descriptor_ < 0) ThrowFileError(path_, errno);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  uint64_t number() const { return number_; }
  int descriptor() const { return descriptor_; }
  bool has_failed() const { return sync_error_ != 0; }

  void Write(uint64_t offset, std::string_view bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count =
          pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
      if (count < 0 && errno != EINTR) ThrowFileError(path_, errno);
      done += std::max<ssize_t>(count, 0);
    }
  }

  std::string Read(const BlobRef& ref) const {
    std::string bytes;
    bytes.resize_and_overwrite(ref.size, [](char*, size_t size) { return size; });
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count =
          pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(ref.offset + done));
      if (count < 0 && errno != EINTR) ThrowFileError(path_, errno);
      if (count == 0) ThrowCorrupted(fmt::format("fewer than {} bytes in {}", ref.offset + ref.size, path_));
      done += std::max<ssize_t>(count, 0);
    }
    if (ExtendChecksum(0, bytes) != ref.checksum) ThrowCorrupted("a wrong checksum in " + path_);
    return bytes;
  }

  // Linux tells of a lost write once, perhaps to another commit's sync, so after one failure all fail.
  void Sync() {
    const std::scoped_lock lock(sync_mutex_);
    if (sync_error_ == 0 && fdatasync(descriptor_) != 0) sync_error_ = errno;
    if (sync_error_ != 0) ThrowFileError(path_, sync_error_);
  }

 private:
  const uint64_t number_;
  const std::string path_;
  const int descriptor_;
  std::mutex sync_mutex_;
  std::atomic<int> sync_error_ = 0;
};

BlobFiles::BlobFiles(std::string directory, std::string name, Caching caching)
    : directory_(std::move(directory)), name_(std::move(name)), caching_(caching) {}

std::string BlobFiles::Name(uint64_t file) const { return fmt::format("{}-{:06}.blob", name_, file); }

std::map<uint64_t, uint64_t> BlobFiles::FilesOnDisk(uint64_t sequence) const {
  std::vector<std::string> names;
  ThrowIfFailed(rocksdb::Env::Default()->GetChildren(directory_, &names));
  std::map<uint64_t, uint64_t> files;
  for (const std::string& name : names) {
    uint64_t number = 0;
    std::from_chars(name.data() + std::min(name.size(), name_.size() + 1), name.data() + name.size(), number);
    const auto retired = retired_.find(number);
    if (name == Name(number) && (retired == retired_.end() || retired->second > sequence))
      files.emplace(number, FileSize(Path(number)));
  }
  return files;
}

// A process first goes on with the last one's file, or short commands would leave small files without end.
void BlobFiles::StartFile() {
  uint64_t number = last_number_ + 1;
  uint64_t size = 0;
  if (const auto files = FilesOnDisk(); !files.empty() && files.rbegin()->first > last_number_) {
    std::tie(number, size) = *files.rbegin();
    if (size >= kBlobFileBytes) std::tie(number, size) = std::pair(number + 1, 0);
  }
  auto file = std::make_shared<File>(number, Path(number), O_WRONLY | O_CREAT);
  if (!SyncPath(directory_)) ThrowFileError(directory_, errno);
  std::erase_if(written_, [](const auto& entry) { return entry.second.expired(); });
  written_[number] = newest_ = std::move(file);
  newest_size_ = size;
  last_number_ = number;
}

BlobRef BlobFiles::Writer::Append(std::string_view value) {
  std::unique_lock lock(files_.mutex_);
  if (!files_.newest_ || files_.newest_size_ >= kBlobFileBytes || files_.newest_->has_failed())
    files_.StartFile();
  const uint64_t offset = std::exchange(files_.newest_size_, files_.newest_size_ + value.size());
  const bool leaves_file = !extents_.empty() && extents_.back().file != files_.newest_;
  if (extents_.empty() || leaves_file) extents_.push_back({files_.newest_, offset, offset, offset});
  lock.unlock();

  Extent& extent = extents_.back();
  unreleased_bytes_ += value.size();
  extent.file->Write(offset, value);
  extent.end = offset + value.size();
  if (extent.end - extent.submitted >= kSubmittedBytes) {
    // Only a request: Sync() reports any failure.
    sync_file_range(extent.file->descriptor(), static_cast<off_t>(extent.submitted),
                    static_cast<off_t>(extent.end - extent.submitted), SYNC_FILE_RANGE_WRITE);
    extent.submitted = extent.end;
  }
  return {extent.file->number(), offset, value.size(), ExtendChecksum(0, value)};
}

void BlobFiles::Writer::Sync() {
  for (Extent& extent : extents_) {
    if (extent.synced == extent.end) continue;
    extent.file->Sync();
    files_.NoteSynced({extent.file->number(), std::exchange(extent.synced, extent.end), extent.end});
  }
}

void BlobFiles::Writer::KeepFilesForGood() {
  const std::scoped_lock lock(files_.mutex_);
  for (const Extent& extent : extents_) {
    if (!std::ranges::contains(files_.kept_for_good_, extent.file))
      files_.kept_for_good_.push_back(extent.file);
  }
}

void BlobFiles::NoteSynced(Span span) {
  // The kernel keeps a large page that is only partly in the range, so each range reaches back over the last.
  constexpr uint64_t kLargestPageBytes = 2 * limits::kMiB;
  if (caching_ == Caching::kAll) return;
  std::vector<Span> old;
  {
    const std::scoped_lock lock(mutex_);
    recent_.push_back(span);
    for (recent_bytes_ += span.end - span.begin; recent_bytes_ > kRecentBytes; recent_.pop_front()) {
      old.push_back(recent_.front());
      recent_bytes_ -= old.back().end - old.back().begin;
    }
  }
  for (const auto& [file, begin, end] : old) {
    const int descriptor = open(Path(file).c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) continue;  // It has been swept.
    const uint64_t from = begin - std::min(begin, kLargestPageBytes);
    posix_fadvise(descriptor, static_cast<off_t>(from), static_cast<off_t>(end - from), POSIX_FADV_DONTNEED);
    close(descriptor);
  }
}

std::shared_ptr<BlobFiles::File> BlobFiles::OpenForReading(uint64_t file) {
  const std::scoped_lock lock(mutex_);
  if (const auto open = read_.find(file); open != read_.end()) return open->second;
  if (read_.size() == kMostFilesOpenForReading) read_.erase(read_.begin());
  return read_[file] = std::make_shared<File>(file, Path(file), O_RDONLY);
}

std::string BlobFiles::Read(const BlobRef& ref) { return OpenForReading(ref.file)->Read(ref); }

std::map<uint64_t, uint64_t> BlobFiles::List(uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  return FilesOnDisk(sequence);
}

std::map<uint64_t, uint64_t> BlobFiles::Seal() {
  const std::scoped_lock lock(mutex_);
  std::map<uint64_t, uint64_t> files = FilesOnDisk();
  if (!files.empty()) last_number_ = std::max(last_number_, files.rbegin()->first);
  newest_.reset();
  for (const auto& [number, file] : written_) {
    if (!file.expired()) files.erase(number);
  }
  return files;
}

void BlobFiles::Retire(uint64_t file, uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  retired_.emplace(file, sequence);
}

void BlobFiles::DeleteRetired(uint64_t oldest_sequence_in_use) {
  std::unique_lock lock(mutex_);
  const std::map<uint64_t, uint64_t> retired = retired_;
  for (const auto& [file, sequence] : retired) {
    if (sequence > oldest_sequence_in_use) continue;
    lock.unlock();
    unlink(Path(file).c_str());  // A file that stays is found again by the next sweep.
    lock.lock();
    read_.erase(file);
    retired_.erase(file);
  }
}

}  // namespace freshet
