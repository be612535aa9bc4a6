#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <vector>

#include "store/keys.h"

namespace freshet {

// Exclusive locks on objects, granted in the order asked. A thread asks for all that it needs at once and
// asks for no more while it holds any, so there is no deadlock. Thread-safe.
class ObjectLocks {
 public:
  class Guard {
   public:
    Guard(ObjectLocks& locks, std::vector<ObjectId> objects);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

    bool Holds(ObjectId object) const;
    // Whether somebody waits for one of its objects.
    bool IsAwaited() const;

   private:
    bool SharesObject(const std::vector<ObjectId>& request) const;

    ObjectLocks& locks_;
    std::list<std::vector<ObjectId>>::iterator request_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::list<std::vector<ObjectId>> requests_;  // Holders and waiters, oldest first.
};

}  // namespace freshet
