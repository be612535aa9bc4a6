#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/service_manager.h"
#include "server/server.h"

namespace freshet::cli {
namespace {

// Threads inherit the mask, so these stay pending until sigwait() takes one.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);  // Not so under nohup.
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace

ExitCode ServeCommand(const ServeOptions& options) {
  server::ServerOptions server = options.server;
  for (const server::Address& address : {server.postgres, server.http}) {
    if (options.allows_unencrypted || !server.certificate_file.empty() || address.IsLoopback()) continue;
    Tell(
        Error{.message = fmt::format("{} is not a loopback address, and there is no TLS", address.ToString()),
              .detail = "Passwords and data would cross the network unencrypted.",
              .hint = "Give --tls-cert and --tls-key, or accept that with --allow-unencrypted."}
            .Render());
    return ExitCode::kUsage;
  }
  server.data_directory = options.workspace.data_directory;
  if (const char* const password = std::getenv("FRESHET_PASSWORD")) server.admin_password = password;

  const sigset_t signals = BlockStopSignals();
  server::Serve(server, [&signals] {
    NotifyReady();
    int signal = 0;
    sigwait(&signals, &signal);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // A second one ends the process at once.
    return signal == SIGINT ? "SIGINT" : signal == SIGTERM ? "SIGTERM" : "SIGHUP";
  });
  return ExitCode::kSuccess;
}

}  // namespace freshet::cli
