#pragma once

// Reading a file that the store or a backup cannot do without: its absence is SqlState::kDataCorrupted.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace freshet {

inline constexpr size_t kFilePieceBytes = size_t{1} << 20;

// CRC-32C, which is also what RocksDB records of a whole file. The checksum of no bytes is 0.
uint32_t ExtendChecksum(uint32_t checksum, std::string_view bytes);

std::vector<std::string> ListFolder(const std::string& path);
uint64_t FileSize(const std::string& path);

// Gives the first `size` bytes in pieces of kFilePieceBytes, the last perhaps shorter; one piece at least.
void ReadFile(const std::string& path, uint64_t size, const std::function<void(std::string_view)>& consume);

}  // namespace freshet
