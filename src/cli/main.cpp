#include <csignal>

#include "cli/arguments/command_line.h"
#include "cli/console.h"

int main(int argument_count, char** arguments) {
  using namespace freshet::cli;
  PrepareStandardStreams();
  ExitCode code = ExitCode::kFailure;
  Attempt([&] { code = RunCommandLine(argument_count, arguments, FRESHET_VERSION); });
  if (code == ExitCode::kInterrupted) {
    std::signal(CancelOnSignal::LastSignal(), SIG_DFL);
    std::raise(CancelOnSignal::LastSignal());
  }
  return static_cast<int>(code);
}
