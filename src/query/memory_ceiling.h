#pragma once

#include <cstddef>

namespace freshet::duck {

// DuckDB's memory limit counts joins, groups and sorts, but not the texts and arrays that expressions build.
// While a ceiling lives, all instances of the process together get no more than it allows for both, and the
// query that asks for more fails as out of memory. The ceilings of one process add up.
class MemoryCeiling {
 public:
  // It lies somewhat above the limit, so that DuckDB refuses first what it does count.
  explicit MemoryCeiling(size_t limit_bytes);
  MemoryCeiling(const MemoryCeiling&) = delete;
  MemoryCeiling& operator=(const MemoryCeiling&) = delete;
  ~MemoryCeiling();

 private:
  const size_t bytes_;
};

}  // namespace freshet::duck
