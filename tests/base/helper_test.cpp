#include "base/helper.h"

#include <gtest/gtest.h>

#include <set>
#include <stdexcept>

namespace freshet {
namespace {

TEST(ConcurrentHelper, RunsEveryTaskOnOneOtherThreadAndPassesEachErrorOnOnce) {
  std::set<std::thread::id> threads = {std::this_thread::get_id()};
  Helper helper;
  helper.Wait();
  for (int task = 0; task < 100; ++task) {
    helper.Start([&] {
      threads.insert(std::this_thread::get_id());
      if (task % 3 == 0) throw std::runtime_error("failed");
    });
    if (task % 3 == 0) {
      EXPECT_THROW(helper.Wait(), std::runtime_error);
    }
    helper.Wait();
  }
  EXPECT_EQ(threads.size(), 2U);
}

TEST(ConcurrentHelper, FinishesItsTaskBeforeItGoes) {
  int finished = 0;
  for (int round = 0; round < 100; ++round) {
    Helper helper;
    helper.Start([&] {
      ++finished;
      throw std::runtime_error("dropped");
    });
  }
  EXPECT_EQ(finished, 100);
}

}  // namespace
}  // namespace freshet
