#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace freshet {

struct FilePiece {
  std::string_view file;  // A name without a folder.
  std::string_view bytes;
  uint32_t checksum = 0;  // CRC-32C of the file up to the end of this piece.
};

// The files of an open store as a crash at one moment would leave them, with every commit acknowledged by
// then. So a copy needs no lock, and a staged commit in flight is finished or dropped when the copy is
// opened. It writes nothing. While it lives the store goes on working, but deletes no file.
class LiveFiles {
 public:
  explicit LiveFiles(Store& store);
  ~LiveFiles();

  std::vector<std::string> names() const;
  // Throws SqlState::kDataCorrupted if damage has hidden which blobs are in use. A copy must call it.
  void ThrowIfIncomplete() const;
  uint64_t total_bytes() const;
  // Gives the file in one or more pieces. Throws SqlState::kDataCorrupted, perhaps only after the last, if it
  // is not as it was written.
  void Read(std::string_view name, const std::function<void(const FilePiece&)>& consume) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
