#include "cli/arguments/place.h"

#include "cli/arguments/options.h"

namespace freshet::cli {
namespace {

// Empty if it is not set.
std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

void ChoosePlace(WorkspaceOptions& workspace, Places places) {
  client::ServerLogin& server = workspace.server;
  if (workspace.data_directory.empty() && server.url.empty()) {
    workspace.data_directory = Variable("FRESHET_DATA");
    if (places.server) server.url = Variable("FRESHET_URL");
    if (!workspace.data_directory.empty() && !server.url.empty())
      throw CLI::ValidationError("both FRESHET_DATA and FRESHET_URL are set: choose with --data or --url");
  }
  if (server.url.empty()) {
    if (!workspace.data_directory.empty() || places.temporary) return;
    throw CLI::ValidationError(
        fmt::format("this command needs a data directory: give --data DIR, or set FRESHET_DATA{}",
                    places.server ? "; or use a server with --url" : ""));
  }
  const bool has_scheme = server.url.starts_with("http://") || server.url.starts_with("https://");
  if (!has_scheme || server.url.find_first_of("@?#") != std::string::npos)
    throw CLI::ValidationError("a server's URL is http://HOST:PORT or https://HOST:PORT, without a user");
  server.password = Variable("FRESHET_PASSWORD");
  if (server.password.empty())
    throw CLI::ValidationError(fmt::format("set FRESHET_PASSWORD to the password of user {:?}", server.user));
}

void AddPlaceOptions(CLI::App& command, WorkspaceOptions& workspace, Places places) {
  CLI::Option* const data = AddOption(command, "--data", "DIR",
                                      fmt::format("The data directory{}. The default is $FRESHET_DATA{}",
                                                  places.must_exist ? "" : ", created if needed",
                                                  places.temporary ? ", else a temporary one" : ""),
                                      [&workspace](const std::string& text) {
                                        Require(!text.empty(), "a directory");
                                        workspace.data_directory = text;
                                      });
  if (!places.server) return;
  client::ServerLogin& server = workspace.server;
  AddText(command, "--url", "URL", "Use a running server instead. The default is $FRESHET_URL", server.url)
      ->excludes(data);
  AddText(command, "--user", "NAME", "The server's user (admin), whose password is $FRESHET_PASSWORD",
          server.user)
      ->excludes(data);
  AddText(command, "--ca-file", "FILE", "Certificates to trust for https. The default is $FRESHET_CA_FILE",
          server.ca_file)
      ->envname("FRESHET_CA_FILE");
}

}  // namespace freshet::cli
