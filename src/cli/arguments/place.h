#pragma once

// --data, --url and their kin: where a command works.

#include <CLI/CLI.hpp>

#include "cli/workspace.h"

namespace freshet::cli {

// Where a command can work, besides a data directory.
struct Places {
  bool server = true;
  bool temporary = false;
  bool must_exist = false;
};

void AddPlaceOptions(CLI::App& command, WorkspaceOptions& workspace, Places places);
// Completes the parsed options from the environment, over which they win. Throws a usage error.
void ChoosePlace(WorkspaceOptions& workspace, Places places);

}  // namespace freshet::cli
