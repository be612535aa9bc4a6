#include "base/allocator.h"

#include <mimalloc.h>

#ifndef FRESHET_SANITIZED

#include <mimalloc-new-delete.h>

// The functions that glibc's manual lists under "Replacing malloc"; our build of mimalloc does not define
// them. Replacing only `new` would not do, since RocksDB asks malloc_usable_size() about what `new` gave.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {
void* malloc(size_t bytes) noexcept { return mi_malloc(bytes); }
void* calloc(size_t count, size_t bytes) noexcept { return mi_calloc(count, bytes); }
void* realloc(void* memory, size_t bytes) noexcept { return mi_realloc(memory, bytes); }
void free(void* memory) noexcept { mi_free(memory); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return mi_aligned_alloc(alignment, bytes); }
void* memalign(size_t alignment, size_t bytes) noexcept { return mi_memalign(alignment, bytes); }
void* valloc(size_t bytes) noexcept { return mi_valloc(bytes); }
void* pvalloc(size_t bytes) noexcept { return mi_pvalloc(bytes); }
size_t malloc_usable_size(void* memory) noexcept { return mi_usable_size(memory); }
int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  return mi_posix_memalign(memory, alignment, bytes);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

#endif

namespace freshet {
namespace {

// Batches allocate and free megabytes at a time, and the next one would pay to have its pages cleared again.
[[gnu::constructor]] void KeepFreeMemoryLonger() {
  constexpr long kDelayMs = 10'000;
  mi_option_set(mi_option_purge_delay, kDelayMs);
}

}  // namespace

void ReturnFreeMemory() { mi_collect(/*force=*/true); }

}  // namespace freshet
