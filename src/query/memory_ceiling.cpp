// DuckDB's C API has no hook for its allocator. It finds the allocator's three functions through the dynamic
// linker, though, so those defined here take their place, count, and pass each call on.

#include "query/memory_ceiling.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <new>

#include "base/error.h"
#include "base/limits.h"

namespace freshet::duck {
namespace {

constexpr size_t kHeadroomBytes = 256 * limits::kMiB;
// Smaller pieces are not counted, so a small query runs even while another is at the ceiling.
constexpr size_t kLeastCountedBytes = size_t{64} << 10;

constinit std::atomic<size_t> ceiling_bytes = 0;  // 0 while there is none.
constinit std::atomic<size_t> taken_bytes = 0;

void GiveBackBytes(size_t bytes) {
  if (bytes >= kLeastCountedBytes) taken_bytes -= bytes;
}

uint8_t* CountedAllocation(size_t bytes, const auto& allocate) {
  if (bytes < kLeastCountedBytes) return allocate();
  const size_t taken = taken_bytes += bytes;
  try {
    if (const size_t ceiling = ceiling_bytes; ceiling != 0 && taken > ceiling) throw std::bad_alloc();
    uint8_t* const memory = allocate();
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
  } catch (...) {
    GiveBackBytes(bytes);
    throw;
  }
}

template <typename Function>
Function* DuckDbsOwn(const char* symbol) {
  void* const function = dlsym(RTLD_NEXT, symbol);
  Check(function != nullptr, "DuckDB exports its allocator");
  return reinterpret_cast<Function*>(function);
}

}  // namespace

MemoryCeiling::MemoryCeiling(size_t limit_bytes) : bytes_(limit_bytes + kHeadroomBytes) {
  ceiling_bytes += bytes_;
}

MemoryCeiling::~MemoryCeiling() { ceiling_bytes -= bytes_; }

}  // namespace freshet::duck

namespace duckdb {

struct PrivateAllocatorData;

namespace Allocator {

uint8_t* DefaultAllocate(PrivateAllocatorData* data, size_t bytes) {
  static auto* const own = freshet::duck::DuckDbsOwn<decltype(DefaultAllocate)>(
      "_ZN6duckdb9Allocator15DefaultAllocateEPNS_20PrivateAllocatorDataEm");
  return freshet::duck::CountedAllocation(bytes, [&] { return own(data, bytes); });
}

uint8_t* DefaultReallocate(PrivateAllocatorData* data, uint8_t* memory, size_t old_bytes, size_t bytes) {
  static auto* const own = freshet::duck::DuckDbsOwn<decltype(DefaultReallocate)>(
      "_ZN6duckdb9Allocator17DefaultReallocateEPNS_20PrivateAllocatorDataEPhmm");
  uint8_t* const moved =
      freshet::duck::CountedAllocation(bytes, [&] { return own(data, memory, old_bytes, bytes); });
  freshet::duck::GiveBackBytes(old_bytes);
  return moved;
}

void DefaultFree(PrivateAllocatorData* data, uint8_t* memory, size_t bytes) {
  static auto* const own = freshet::duck::DuckDbsOwn<decltype(DefaultFree)>(
      "_ZN6duckdb9Allocator11DefaultFreeEPNS_20PrivateAllocatorDataEPhm");
  own(data, memory, bytes);
  freshet::duck::GiveBackBytes(bytes);
}

}  // namespace Allocator
}  // namespace duckdb
