#include "base/allocator.h"

#include <malloc.h>
#include <mimalloc.h>

#include <cstdlib>

#ifndef FRESHET_SANITIZED

// The functions that glibc's manual lists under "Replacing malloc"; our build of mimalloc does not define
// them. `new` calls these. mimalloc's own would abort where it should throw std::bad_alloc.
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

#endif

namespace freshet {
namespace {

// Batches allocate and free megabytes at a time, and the next one would pay to have its pages cleared again.
// A very large block goes back at once, or a growing vector would keep all its earlier sizes.
[[gnu::constructor]] void ChooseWhatIsKept() {
  constexpr long kKeptMs = 10'000;
  constexpr long kLargestKeptKiB = 16 << 10;
  mi_option_set(mi_option_purge_delay, kKeptMs);
  mi_option_set(mi_option_arena_max_object_size, kLargestKeptKiB);
}

}  // namespace

void ReturnFreeMemory() { mi_collect(/*force=*/true); }

}  // namespace freshet
