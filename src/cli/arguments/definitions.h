#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>

#include "cli/workspace.h"

namespace freshet::cli {

using Action = std::function<ExitCode()>;

// Adds every command with its options and its help. Parsing then leaves the named one's work in `chosen`.
void AddCommands(CLI::App& app, const std::string& version, Action& chosen);

}  // namespace freshet::cli
