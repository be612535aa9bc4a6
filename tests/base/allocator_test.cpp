#include "base/allocator.h"

#include <gtest/gtest.h>
#include <malloc.h>
#include <mimalloc.h>

#include <memory>
#include <new>

namespace freshet {
namespace {

TEST(Allocator, ServesNewAndThrowsWhenItCannot) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer has its own";
#endif
  const auto bytes = std::make_unique<char[]>(1000);
  ReturnFreeMemory();
  EXPECT_TRUE(mi_is_in_heap_region(bytes.get()));
  EXPECT_GE(malloc_usable_size(bytes.get()), 1000);  // RocksDB asks this.
  EXPECT_THROW(operator delete(operator new(size_t{1} << 60)), std::bad_alloc);
}

}  // namespace
}  // namespace freshet
