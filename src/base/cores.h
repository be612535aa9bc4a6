#pragma once

namespace freshet {

// While it lives, its thread counts as keeping a core busy.
class BusyCore {
 public:
  BusyCore();
  BusyCore(const BusyCore&) = delete;
  BusyCore& operator=(const BusyCore&) = delete;
  ~BusyCore();
};

// Without one, a helper thread only takes turns with the others, and carries data between their caches.
bool HasSpareCore();

}  // namespace freshet
