#pragma once

#include <rocksdb/env.h>

#include <atomic>

namespace freshet::torture {

// While it lives, RocksDB's threads for flushing are taken, in every store of the process.
class StalledFlushes {
 public:
  StalledFlushes() {
    is_stalled_ = true;
    rocksdb::Env& threads = *rocksdb::Env::Default();
    for (int left = threads.GetBackgroundThreads(rocksdb::Env::HIGH); left > 0; --left)
      threads.Schedule([](void*) { is_stalled_.wait(true); }, nullptr, rocksdb::Env::HIGH);
  }
  StalledFlushes(const StalledFlushes&) = delete;
  StalledFlushes& operator=(const StalledFlushes&) = delete;
  ~StalledFlushes() {
    is_stalled_ = false;
    is_stalled_.notify_all();
  }

 private:
  static inline std::atomic<bool> is_stalled_;
};

}  // namespace freshet::torture
