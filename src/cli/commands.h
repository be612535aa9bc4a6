#pragma once

// The commands, each in a file of its own; arguments/ defines their options. A command reports
// what goes wrong while its workspace is open, and throws what goes wrong before.

#include <string>
#include <utility>
#include <vector>

#include "cli/result_printer.h"
#include "cli/workspace.h"
#include "database/session.h"
#include "server/options.h"

namespace freshet::cli {

using Parameters = std::vector<std::pair<std::string, std::string>>;

struct RunOptions {
  WorkspaceOptions workspace;
  std::vector<std::string> files;
  std::vector<std::string> scripts;  // Given with -c; they run after the files.
  Parameters parameters;
  OutputFormat format = OutputFormat::kTable;
};
ExitCode RunCommand(const RunOptions& options);

struct ShellOptions {
  WorkspaceOptions workspace;
  OutputFormat format = OutputFormat::kTable;
};
ExitCode ShellCommand(const ShellOptions& options);

struct TopicWriteCommandOptions {
  WorkspaceOptions workspace;
  std::string topic;
  std::vector<std::string> files;
  std::string key_separator;  // Empty if lines have no keys.
  MessageOrigin origin;
};
ExitCode TopicWriteCommand(const TopicWriteCommandOptions& options);

struct TopicReadCommandOptions {
  WorkspaceOptions workspace;
  std::string topic;
  TopicReadOptions range;
  std::string key_separator;  // Empty if keys are not printed.
  bool with_metadata = false;
};
ExitCode TopicReadCommand(const TopicReadCommandOptions& options);

struct ServeOptions {
  WorkspaceOptions workspace;    // Only its data directory counts.
  server::ServerOptions server;  // But for the directory and the password.
  bool allows_unencrypted = false;
};
ExitCode ServeCommand(const ServeOptions& options);

struct DemoOptions {
  WorkspaceOptions workspace;
  uint64_t bulk_events = 1'000'000;
};
ExitCode DemoCommand(const DemoOptions& options);

}  // namespace freshet::cli
