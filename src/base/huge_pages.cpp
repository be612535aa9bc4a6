#include "base/huge_pages.h"

#include <sys/mman.h>

#include <new>

#include "base/prefetch.h"

namespace freshet {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr std::align_val_t kCacheLine{kCacheLineBytes};

// The kernel aligns a mapping of whole huge pages. The advice leaves out the last, partly used one.
size_t MappedBytes(size_t bytes) { return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes; }

}  // namespace

void* AllocateInHugePages(size_t bytes) {
  if (bytes < kHugePageBytes) return operator new(bytes, kCacheLine);
  void* memory =
      mmap(nullptr, MappedBytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);  // Only advice: it may be refused.
  return memory;
}

void FreeHugePages(void* memory, size_t bytes) {
  if (bytes < kHugePageBytes) return operator delete(memory, kCacheLine);
  munmap(memory, MappedBytes(bytes));
}

}  // namespace freshet
