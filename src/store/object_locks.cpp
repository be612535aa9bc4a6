#include "store/object_locks.h"

#include <algorithm>

namespace freshet {

ObjectLocks::Guard::Guard(ObjectLocks& locks, std::vector<ObjectId> objects) : locks_(locks) {
  std::ranges::sort(objects);
  std::unique_lock lock(locks_.mutex_);
  request_ = locks_.requests_.insert(locks_.requests_.end(), std::move(objects));
  locks_.released_.wait(lock, [&] {
    return std::none_of(locks_.requests_.begin(), request_,
                        [this](const auto& earlier) { return SharesObject(earlier); });
  });
}

ObjectLocks::Guard::~Guard() {
  const std::scoped_lock lock(locks_.mutex_);
  locks_.requests_.erase(request_);
  locks_.released_.notify_all();
}

bool ObjectLocks::Guard::Holds(ObjectId object) const {
  return std::ranges::binary_search(*request_, object);
}

bool ObjectLocks::Guard::IsAwaited() const {
  const std::scoped_lock lock(locks_.mutex_);
  return std::any_of(std::next(request_), locks_.requests_.end(),
                     [this](const auto& later) { return SharesObject(later); });
}

bool ObjectLocks::Guard::SharesObject(const std::vector<ObjectId>& request) const {
  return std::ranges::any_of(request, [this](ObjectId object) { return Holds(object); });
}

}  // namespace freshet
