#include "json/path_scanner.h"

#include <gtest/gtest.h>

#include "json/node.h"
#include "json/random_json.h"
#include "json/shape_step.h"

namespace freshet::json {
namespace {

class PathScannerTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!CanTakeSteps()) GTEST_SKIP() << "the scanner needs AVX2";
  }

  // Whether the scanner answered. If so, it must agree with Parse and Lookup.
  static bool Answers(PathScanner& scanner, const std::vector<Path>& paths, const std::string& message) {
    const std::vector<char> exact(message.begin(), message.end());
    const std::string_view text(exact.data(), exact.size());
    if (!scanner.Scan(text)) return false;
    const std::optional<Node> root = Parse(text);
    EXPECT_TRUE(root) << message;
    for (size_t i = 0; i < paths.size(); ++i) {
      std::optional<Node> expected = root;
      for (const std::string& key : paths[i]) expected = expected ? Lookup(*expected, key) : std::nullopt;
      EXPECT_EQ(scanner.Value(i), expected.value_or("")) << message << " path " << i;
    }
    return true;
  }
};

TEST_F(PathScannerTest, EqualsTheGeneralFunctionsOrDeclines) {
  const std::vector<std::string> keys = {
      "a", "b", "0", "-1", "", "é", "q\"", "a name that is longer than one window of the comparison"};
  int answered = 0;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    testing::RandomJson random(seed);
    std::vector<Path> paths(1 + random.Below(6));
    for (Path& path : paths) {
      path.resize(random.Below(4));
      for (std::string& key : path) key = keys[random.Below(keys.size())];
    }
    PathScanner scanner(paths);
    for (int round = 0; round < 500; ++round) {
      std::string message = random.Message(random.Below(100'000));
      if (round % 8 != 0) std::erase_if(message, [](char c) { return c == '\n' || c == '\t' || c == ' '; });
      answered += Answers(scanner, paths, round % 3 == 0 ? random.Mutate(message) : message) ? 1 : 0;
    }
  }
  EXPECT_GT(answered, 2000);
}

TEST_F(PathScannerTest, TakesExactlyTheValidScalars) {
  const std::vector<std::string> pieces = {"0", "1",    "-",    ".",     "e",   "E",  "+",
                                           "9", "null", "true", "false", "nul", "\"", "12345678901234"};
  const std::vector<Path> paths = {{"a"}, {"b"}};
  PathScanner scanner(paths);
  testing::RandomJson random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string message = R"({"a":)";
    for (size_t count = random.Below(6); count > 0; --count) message += pieces[random.Below(pieces.size())];
    message += round % 2 == 0 ? "}" : R"(, "b": 1})";
    ASSERT_EQ(Answers(scanner, paths, message), IsValidJson(message)) << message;
  }
}

}  // namespace
}  // namespace freshet::json
