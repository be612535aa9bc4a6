#include "store/log_watch.h"

#include <fmt/format.h>
#include <rocksdb/file_system.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "base/bytes.h"

namespace freshet {
namespace {

constexpr std::string_view kLogExtension = ".log";
constexpr std::string_view kMarkExtension = ".mark";

std::string WithExtension(std::filesystem::path path, std::string_view extension) {
  return path.replace_extension(extension);
}

struct WrittenLog {
  ino_t inode = 0;
  std::atomic<uint64_t> bytes = 0;

  // A file that was emptied and then written to has its size again, but begins with zeros.
  bool IsAt(const std::string& path) const {
    const uint64_t written = bytes;
    struct stat file{};
    if (stat(path.c_str(), &file) != 0 || file.st_ino != inode || std::cmp_less(file.st_size, written))
      return false;
    uint64_t first = 1;
    if (written >= sizeof first) std::ifstream(path).read(reinterpret_cast<char*>(&first), sizeof first);
    return first != 0;
  }
};

class CountingFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  CountingFile(std::unique_ptr<rocksdb::FSWritableFile> file, std::shared_ptr<WrittenLog> log)
      : FSWritableFileOwnerWrapper(std::move(file)), log_(std::move(log)) {}

  // The other overload is only for file systems that verify checksums.
  using FSWritableFileOwnerWrapper::Append;
  rocksdb::IOStatus Append(const rocksdb::Slice& bytes, const rocksdb::IOOptions& options,
                           rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->Append(bytes, options, debug);
    if (status.ok()) log_->bytes += bytes.size();
    return status;
  }

 private:
  const std::shared_ptr<WrittenLog> log_;
};

}  // namespace

class LogWatch::Files final : public rocksdb::FileSystemWrapper {
 public:
  Files() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "freshet.LogWatch"; }

  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override {
    if (!path.ends_with(kLogExtension)) return target()->NewWritableFile(path, options, file, debug);
    std::unique_ptr<rocksdb::FSWritableFile> log;
    std::unique_ptr<rocksdb::FSWritableFile> mark;
    rocksdb::IOStatus status = target()->NewWritableFile(path, options, &log, debug);
    if (status.ok())
      status = target()->NewWritableFile(WithExtension(path, kMarkExtension), {}, &mark, debug);
    if (!status.ok()) return status;
    struct stat made{};
    if (stat(path.c_str(), &made) != 0) return rocksdb::IOStatus::IOError("cannot find the new log", path);
    const auto written = std::make_shared<WrittenLog>(made.st_ino);
    *file = std::make_unique<CountingFile>(std::move(log), written);
    const std::scoped_lock lock(mutex_);
    logs_[path] = written;
    return status;
  }

  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    if (path.ends_with(kLogExtension)) {
      Forget(path);
      rocksdb::IOStatus status = target()->DeleteFile(WithExtension(path, kMarkExtension), options, debug);
      if (!status.ok() && !status.IsPathNotFound()) return status;
    }
    return target()->DeleteFile(path, options, debug);
  }

  std::vector<std::string> LostLogs() const {
    std::vector<std::string> lost;
    const std::scoped_lock lock(mutex_);
    for (const auto& [path, log] : logs_) {
      if (!log->IsAt(path)) lost.push_back(std::filesystem::path(path).filename());
    }
    return lost;
  }

 private:
  // By name, so that it does not matter how RocksDB spells the folder.
  void Forget(const std::filesystem::path& path) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(logs_, [&](const auto& log) {
      return std::filesystem::path(log.first).filename() == path.filename();
    });
  }

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<WrittenLog>> logs_;
};

LogWatch::LogWatch() : files_(std::make_shared<Files>()), env_(rocksdb::NewCompositeEnv(files_)) {}

std::vector<std::string> LogWatch::LostLogs() const { return files_->LostLogs(); }

void RequireMarkedLogs(const std::string& folder, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const size_t digits = name.find_first_not_of("0123456789");
    if (digits == std::string::npos || name.substr(digits) != kMarkExtension) continue;
    if (const std::string log = WithExtension(name, kLogExtension); !std::ranges::contains(names, log))
      ThrowCorrupted(fmt::format("no file {}/{}, which holds commits", folder, log));
  }
}

}  // namespace freshet
