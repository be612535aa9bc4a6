#include "store/log_marks.h"

#include <rocksdb/file_system.h>

#include <filesystem>

#include "store/read_file.h"

namespace freshet {
namespace {

constexpr std::string_view kLogExtension = ".log";
constexpr std::string_view kMarkExtension = ".mark";

std::string MarkOf(const std::string& log) {
  return std::filesystem::path(log).replace_extension(kMarkExtension);
}

class LogMarker final : public rocksdb::FileSystemWrapper {
 public:
  LogMarker() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "freshet.LogMarker"; }

  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewWritableFile(path, options, file, debug);
    if (!status.ok() || !path.ends_with(kLogExtension)) return status;
    std::unique_ptr<rocksdb::FSWritableFile> mark;
    status = target()->NewWritableFile(MarkOf(path), {}, &mark, debug);
    if (!status.ok()) file->reset();
    return status;
  }

  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    if (path.ends_with(kLogExtension)) {
      rocksdb::IOStatus status = target()->DeleteFile(MarkOf(path), options, debug);
      if (!status.ok() && !status.IsPathNotFound()) return status;
    }
    return target()->DeleteFile(path, options, debug);
  }
};

bool IsGone(const std::string& path) { return rocksdb::Env::Default()->FileExists(path).IsNotFound(); }

}  // namespace

rocksdb::Env& LogMarkingEnv() {
  // Never destroyed, like the default one, whose threads may outlive main().
  static rocksdb::Env* const env = rocksdb::NewCompositeEnv(std::make_shared<LogMarker>()).release();
  return *env;
}

std::vector<std::string> MissingLogs(const std::string& folder) {
  std::vector<std::string> missing;
  for (const std::string& name : ListFolder(folder)) {
    if (!name.ends_with(kMarkExtension)) continue;
    const std::filesystem::path log = (std::filesystem::path(folder) / name).replace_extension(kLogExtension);
    // An open store may have deleted both since the listing.
    if (IsGone(log) && !IsGone(MarkOf(log))) missing.push_back(log.filename());
  }
  return missing;
}

}  // namespace freshet
