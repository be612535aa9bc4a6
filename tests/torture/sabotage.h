#pragma once

// Faults that are put in on purpose, to test the tests. The program that we ship has no such switches.

#include <cstdint>
#include <string>

namespace freshet::torture {

enum class PositionCommit : uint8_t { kWithRows, kBeforeRows, kAfterRows };

struct Sabotage {
  std::string unsynced;  // As Replay takes it.
  PositionCommit position = PositionCommit::kWithRows;
  bool is_of_copies = false;  // Which trial must notice it.
};

// Set it before a database is opened.
Sabotage& CurrentSabotage();

}  // namespace freshet::torture
