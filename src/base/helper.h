#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace freshet {

// A second thread for a run of tasks, one at a time. A new thread for each, as std::async makes, would start
// without the memory that the last task has freed and the processor still holds. Not thread-safe.
class Helper {
 public:
  // Waits for the task, and drops its error.
  ~Helper();

  // The last task must have been waited for.
  void Start(std::function<void()> task);
  // Throws what the task threw. Returns at once if there is none.
  void Wait();

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> task_;  // Until it has ended.
  std::exception_ptr error_;
  bool closing_ = false;
  std::thread thread_;  // From the first task on.
};

}  // namespace freshet
