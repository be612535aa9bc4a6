#include "store/log_check.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <vector>

#include "store/errors.h"
#include "store/log_watch.h"
#include "store/read_file.h"

namespace freshet {
namespace {

// A log is a row of blocks. No record crosses a block's end, and zeros fill an end too short for a header.
constexpr size_t kLogBlockBytes = 32768;
constexpr size_t kSectorBytes = 512;

struct [[gnu::packed]] RecordHeader {
  uint32_t checksum;  // Of the type and the payload.
  uint16_t length;    // Of the payload.
  uint8_t type;
};

bool HasChecksum(std::string_view record, size_t length, uint32_t stored) {
  constexpr uint32_t kMaskDelta = 0xa282ead8;
  const uint32_t checksum = ExtendChecksum(0, record.substr(offsetof(RecordHeader, type), length + 1));
  return std::rotr(checksum, 15) + kMaskDelta == stored;
}

// Whether the record is whole with one byte of its length changed.
bool HasFlippedLength(std::string_view record, const RecordHeader& header) {
  for (const int shift : {0, 8}) {
    for (size_t flip = 1; flip <= UINT8_MAX; ++flip) {
      const size_t length = header.length ^ (flip << shift);
      if (sizeof header + length <= record.size() && HasChecksum(record, length, header.checksum))
        return true;
    }
  }
  return false;
}

class LogChecker {
 public:
  explicit LogChecker(const std::string& path) : path_(path) {}

  void CheckBlock(std::string_view block) {
    while (!has_ended_ && block.size() >= sizeof(RecordHeader)) {
      RecordHeader header{};
      std::memcpy(&header, block.data(), sizeof header);
      // A file system may have made the file longer just before a crash, and written nothing there.
      has_ended_ = header.checksum == 0 && header.length == 0 && header.type == 0;
      if (has_ended_) break;
      const size_t size = sizeof header + header.length;
      if (size > block.size()) {
        if (offset_ % kLogBlockBytes + size > kLogBlockBytes || HasFlippedLength(block, header)) Refuse();
        return;
      }
      if (!HasChecksum(block, header.length, header.checksum)) return EndInUnwrittenSectors(block, header);
      block.remove_prefix(size);
      offset_ += size;
    }
    if (!has_ended_) offset_ += block.size();
    if (has_ended_ && block.find_first_not_of('\0') != std::string_view::npos) Refuse();
  }

  std::optional<uint64_t> early_end() const { return has_ended_ ? std::optional(offset_) : std::nullopt; }

 private:
  // No commit ends in a zero, so one with a flipped byte does not pass for this.
  void EndInUnwrittenSectors(std::string_view rest, const RecordHeader& header) {
    const uint64_t last_sector = (offset_ + rest.find_last_not_of('\0')) / kSectorBytes;
    const size_t written = (last_sector + 1) * kSectorBytes - offset_;
    if (written >= sizeof header + header.length || HasFlippedLength(rest, header)) Refuse();
    has_ended_ = true;
  }

  [[noreturn]] void Refuse() const {
    ThrowCorrupted(fmt::format("a bad record at byte {} of {}", offset_, path_));
  }

  const std::string& path_;
  uint64_t offset_ = 0;
  bool has_ended_ = false;
};

}  // namespace

uint64_t CheckLog(const std::string& path, uint64_t size) {
  static_assert(kFilePieceBytes % kLogBlockBytes == 0);
  LogChecker checker(path);
  ReadFile(path, size, [&](std::string_view piece) {
    for (size_t begin = 0; begin < piece.size(); begin += kLogBlockBytes)
      checker.CheckBlock(piece.substr(begin, kLogBlockBytes));
  });
  return checker.early_end().value_or(size);
}

void CheckLogsOfClosedStore(const std::string& folder) {
  const std::vector<std::string> names = ListFolder(folder);
  RequireMarkedLogs(folder, names);
  std::string current;
  if (std::ranges::contains(names, "CURRENT"))
    ThrowIfFailed(rocksdb::ReadFileToString(rocksdb::Env::Default(), folder + "/CURRENT", &current));
  bool has_manifest = false;
  bool has_log = false;
  std::map<std::string, uint64_t> early_ends;
  for (const std::string& name : names) {
    const bool is_manifest = name + '\n' == current;
    const bool is_log = name.ends_with(".log");
    has_manifest |= is_manifest;
    has_log |= is_log;
    const std::string path = fmt::format("{}/{}", folder, name);
    if (!is_manifest && !is_log) continue;
    const uint64_t size = FileSize(path);
    if (const uint64_t end = CheckLog(path, size); end < size) early_ends.emplace(path, end);
  }
  if (!has_manifest) ThrowCorrupted(fmt::format("no MANIFEST that {}/CURRENT names", folder));
  if (!has_log)
    ThrowCorrupted(fmt::format("no .log file in {}, which would hold the latest commits", folder));
  for (const auto& [path, end] : early_ends) {
    if (truncate(path.c_str(), static_cast<off_t>(end)) != 0) ThrowFileError(path, errno);
  }
}

}  // namespace freshet
