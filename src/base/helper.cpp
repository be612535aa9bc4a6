#include "base/helper.h"

#include <utility>

#include "base/error.h"

namespace freshet {

Helper::~Helper() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Helper::Start(std::function<void()> task) {
  if (!thread_.joinable()) thread_ = std::thread([this] { Run(); });
  {
    const std::scoped_lock lock(mutex_);
    Check(!task_ && !error_, "a helper has one task at a time");
    task_ = std::move(task);
  }
  changed_.notify_all();
}

void Helper::Wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !task_; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Helper::Run() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] { return task_ || closing_; });
    if (!task_) return;
    lock.unlock();
    std::exception_ptr error;
    try {
      task_();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    error_ = std::move(error);
    task_ = nullptr;
    changed_.notify_all();
  }
}

}  // namespace freshet
