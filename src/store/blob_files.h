#pragma once

// A large value is written once, to the end of a blob file, and RocksDB holds only where it lies. Through
// RocksDB it would be written twice, to the log and to a table, and that would bound a bulk load.
//
// A commit syncs its blobs before it writes their references, so a reference never leads nowhere. A crash
// between the two leaves bytes that nothing refers to, like those of deleted values; blob_sweep.h frees both.

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace freshet {

// A second sync costs a small commit more than a second write does.
inline constexpr size_t kSmallestBlobBytes = size_t{16} << 10;

struct BlobRef {
  uint64_t file = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t checksum = 0;  // CRC-32C.
};

// In a space that has blobs, RocksDB's value is this mark and the bytes, or else an encoded BlobRef.
inline constexpr std::string_view kInlineMark = "i";
std::string EncodeBlobRef(const BlobRef& ref);
// Nothing for an inline value.
std::optional<BlobRef> DecodeBlobRef(std::string_view stored);

// The blob files of one space. Thread-safe.
class BlobFiles {
  class File;

 public:
  // Values that are read once, soon after they are written, would push more useful pages out of the cache.
  enum class Caching : uint8_t { kAll, kRecent };

  // The files are `directory`/`name`-NUMBER.blob.
  BlobFiles(std::string directory, std::string name, Caching caching);

  // The blobs of one commit. While it lives, their files are not swept. Not thread-safe.
  class Writer {
   public:
    explicit Writer(BlobFiles& files) : files_(files) {}

    BlobRef Append(std::string_view value);
    // Makes all that was appended durable.
    void Sync();
    // Once the references are committed.
    void Release() {
      extents_.clear();
      unreleased_bytes_ = 0;
    }
    uint64_t unreleased_bytes() const { return unreleased_bytes_; }
    // For a commit that failed, but may yet appear when the store is next opened.
    void KeepFilesForGood();

   private:
    struct Extent {
      std::shared_ptr<File> file;
      uint64_t synced;  // Where its blobs that are not yet durable begin.
      uint64_t end;
      uint64_t submitted;  // Up to here, the disk has been asked to write.
    };

    BlobFiles& files_;
    std::vector<Extent> extents_;
    uint64_t unreleased_bytes_ = 0;
  };

  // Throws SqlState::kDataCorrupted if the bytes are not as they were written.
  std::string Read(const BlobRef& ref);

  std::string Name(uint64_t file) const;
  // The numbers and sizes of the files, less those that were retired by RocksDB's `sequence`.
  std::map<uint64_t, uint64_t> List(uint64_t sequence);
  // Those that are not retired and that no Writer holds. Nothing will be appended to these again.
  std::map<uint64_t, uint64_t> Seal();
  // From RocksDB's `sequence` on, nothing refers to the file.
  void Retire(uint64_t file, uint64_t sequence);
  void DeleteRetired(uint64_t oldest_sequence_in_use);

 private:
  struct Span {
    uint64_t file;
    uint64_t begin;
    uint64_t end;
  };

  std::string Path(uint64_t file) const { return directory_ + "/" + Name(file); }
  // These two need the mutex.
  std::map<uint64_t, uint64_t> FilesOnDisk(uint64_t sequence = UINT64_MAX) const;
  void StartFile();
  std::shared_ptr<File> OpenForReading(uint64_t file);
  void NoteSynced(Span span);

  const std::string directory_;
  const std::string name_;
  const Caching caching_;

  std::mutex mutex_;
  std::shared_ptr<File> newest_;
  uint64_t newest_size_ = 0;
  uint64_t last_number_ = 0;  // Of the last file that this process appended to or sealed.
  std::map<uint64_t, std::weak_ptr<File>> written_;
  std::vector<std::shared_ptr<File>> kept_for_good_;
  std::map<uint64_t, std::shared_ptr<File>> read_;
  std::map<uint64_t, uint64_t> retired_;
  std::deque<Span> recent_;
  uint64_t recent_bytes_ = 0;
};

}  // namespace freshet
