#include "cli/service_manager.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <system_error>

#include "cli/console.h"

namespace freshet::cli {
namespace {

// Returns errno, or 0. A leading @ stands for the abstract namespace.
int SendDatagram(std::string_view path, std::string_view text) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() > sizeof address.sun_path) return ENAMETOOLONG;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (sender < 0) return errno;
  const ssize_t sent =
      sendto(sender, text.data(), text.size(), 0, reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + path.size());
  const int failure = sent < 0 ? errno : 0;
  close(sender);
  return failure;
}

}  // namespace

void NotifyReady() {
  const char* const path = std::getenv("NOTIFY_SOCKET");
  if (path == nullptr || *path == '\0') return;
  if (const int failure = SendDatagram(path, "READY=1"); failure != 0) {
    ConsoleLog().Write(Severity::kWarning,
                       fmt::format("cannot tell NOTIFY_SOCKET {:?} that the server is ready: {}", path,
                                   std::generic_category().message(failure)));
  }
}

}  // namespace freshet::cli
