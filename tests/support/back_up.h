#pragma once

#include <string>

#include "store/backup.h"

namespace freshet::testing {

inline void BackUp(Store& store, const std::string& directory) {
  BackupWriter writer(directory);
  const LiveFiles files(store);
  files.ThrowIfIncomplete();
  for (const std::string& name : files.names())
    files.Read(name, [&](const FilePiece& piece) { writer.Add(piece); });
  writer.Finish();
}

}  // namespace freshet::testing
