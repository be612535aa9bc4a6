#pragma once

// The route for messages of no known shape, such as those whose members change their order. One pass checks
// a message and finds its paths. It knows only JSON as programs usually write it, and leaves the rest, right
// or wrong, to the parser.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "json/shredder.h"

namespace freshet::json {

// Not thread-safe.
class PathScanner {
 public:
  explicit PathScanner(const std::vector<Path>& paths);

  // True only for a valid object. A processor without AVX2 scans nothing.
  bool Scan(std::string_view text);
  // What the path leads to in the text that was last scanned with success; empty if nothing.
  std::string_view Value(size_t path) const {
    const Found& found = found_[step_of_path_[path]];
    return {text_ + found.begin, found.size};
  }

 private:
  class Pass;

  // Paths are merged into a tree of numbered steps. The first stands for all that no path leads to.
  static constexpr uint32_t kElsewhere = 0;
  static constexpr uint32_t kRoot = 1;
  static constexpr size_t kNameBytes = 32;

  // An entry of the hash table. An unused one leads to kElsewhere.
  struct Member {
    std::array<char, kNameBytes> quoted_name{};
    uint32_t parent = kElsewhere;
    uint32_t step = kElsewhere;
  };
  struct Found {
    uint32_t begin = 0;
    uint32_t size = 0;
  };

  // `quoted_name` has 1 to kNameBytes bytes, and eight can be read.
  size_t Home(uint32_t parent, std::string_view quoted_name) const;

  std::vector<Member> members_;
  std::vector<uint32_t> step_of_path_;
  std::vector<uint8_t> has_children_;  // By step, as the next.
  std::vector<Found> found_;
  bool knows_every_name_ = true;  // Otherwise a path has a name that is long or needs an escape.
  const char* text_ = nullptr;
  std::string padded_;
};

}  // namespace freshet::json
