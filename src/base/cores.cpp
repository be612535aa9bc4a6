#include "base/cores.h"

#include <atomic>
#include <thread>

namespace freshet {
namespace {

std::atomic<unsigned> busy_cores = 0;

}  // namespace

BusyCore::BusyCore() { ++busy_cores; }

BusyCore::~BusyCore() { --busy_cores; }

bool HasSpareCore() {
  static const unsigned cores = std::thread::hardware_concurrency();
  return busy_cores < cores;
}

}  // namespace freshet
