#pragma once

// The way from the arguments to a command. CLI11 is slow to compile, so only this directory includes it.

#include <string>

#include "cli/workspace.h"

namespace freshet::cli {

// Runs the command that main()'s arguments name, or prints the help or a usage error.
ExitCode RunCommandLine(int argument_count, char** arguments, const std::string& version);

}  // namespace freshet::cli
