#include "store/read_file.h"

#include <crc32c/crc32c.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "store/errors.h"

namespace freshet {

uint32_t ExtendChecksum(uint32_t checksum, std::string_view bytes) {
  return ::crc32c::Extend(checksum, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  try {
    for (const auto& entry : std::filesystem::directory_iterator(path))
      names.push_back(entry.path().filename());
  } catch (const std::filesystem::filesystem_error& error) {
    ThrowFileError(path, error.code().value());
  }
  return names;
}

uint64_t FileSize(const std::string& path) {
  uint64_t size = 0;
  ThrowIfFailed(rocksdb::Env::Default()->GetFileSize(path, &size));
  return size;
}

void ReadFile(const std::string& path, uint64_t size, const std::function<void(std::string_view)>& consume) {
  std::unique_ptr<rocksdb::SequentialFile> file;
  ThrowIfFailed(rocksdb::Env::Default()->NewSequentialFile(path, &file, {}));
  std::string buffer(std::min<uint64_t>(size, kFilePieceBytes), '\0');
  uint64_t left = size;
  do {
    const size_t wanted = std::min<uint64_t>(left, buffer.size());
    rocksdb::Slice piece;
    ThrowIfFailed(file->Read(wanted, &piece, buffer.data()));
    if (piece.size() != wanted) ThrowCorrupted(fmt::format("fewer than {} bytes in {}", size, path));
    consume(piece.ToStringView());
    left -= wanted;
  } while (left > 0);
}

}  // namespace freshet
