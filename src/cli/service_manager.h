#pragma once

namespace freshet::cli {

// Tells systemd, if $NOTIFY_SOCKET says that it waits, that the server now takes connections. Warns if that
// fails.
void NotifyReady();

}  // namespace freshet::cli
