#include "json/path_scanner.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/short_text.h"
#include "json/scalar_scan.h"
#include "json/shape_step.h"

namespace freshet::json {

size_t PathScanner::Home(uint32_t parent, std::string_view quoted_name) const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const size_t used = std::min(quoted_name.size(), sizeof(uint64_t));
  const size_t unused_bits = 8 * (sizeof(uint64_t) - used);
  const uint64_t first = LoadWord(quoted_name.data()) << unused_bits;
  const uint64_t last = LoadWord(quoted_name.data() + quoted_name.size() - used) << unused_bits;
  const uint64_t mixed = (first + std::rotl(last, 23) + parent) * kGoldenRatio;
  return (mixed >> 32) * members_.size() >> 32;
}

PathScanner::PathScanner(const std::vector<Path>& paths) : has_children_(kRoot + 1) {
  std::map<std::pair<uint32_t, std::string>, uint32_t> steps;
  step_of_path_.reserve(paths.size());
  for (const Path& path : paths) {
    uint32_t step = kRoot;
    for (const std::string& name : path) {
      has_children_[step] = 1;
      step = steps.try_emplace({step, name}, has_children_.size()).first->second;
      has_children_.resize(kRoot + 1 + steps.size());
    }
    step_of_path_.push_back(step);
  }
  found_.resize(has_children_.size());

  // So sparse that nearly every search ends at its first entry.
  members_.resize(64 + 8 * steps.size());
  for (const auto& [key, step] : steps) {
    const auto& [parent, name] = key;
    if (name.size() + 2 > kNameBytes || name.contains('"')) {
      knows_every_name_ &= name.contains('"');  // A name with an escape ends the pass anyway.
      continue;
    }
    Member member{.parent = parent, .step = step};
    const size_t size = ('"' + name + '"').copy(member.quoted_name.data(), kNameBytes);
    size_t at = Home(parent, {member.quoted_name.data(), size});
    while (members_[at].step != kElsewhere) at = (at + 1) % members_.size();
    members_[at] = member;
  }
}

#ifdef __x86_64__

// Each call takes the start of a value, at most the text's end, and returns its end, or null to give up. An
// end may lie beyond the text's, by less than a window.
class PathScanner::Pass {
 public:
  Pass(PathScanner& scanner, std::string_view text)
      : scanner_(scanner), begin_(text.data()), end_(text.data() + text.size()) {}

  FRESHET_AVX2 [[gnu::noinline]] const char* Object(const char* at, uint32_t step, size_t depth) const {
    if (*++at == '}') return at + 1;
    for (Found* const found = scanner_.found_.data(); at < end_;) {
      uint32_t child = kElsewhere;
      size_t name_bytes = scan::PlainStringBytes(at);
      if (name_bytes != scan::kUnusual) [[likely]] {
        child = Child(step, {at, name_bytes});
      } else if (name_bytes = UnusualNameBytes(at, step, child); name_bytes == 0) {
        return nullptr;
      }
      at += name_bytes;
      if (*at != ':') return nullptr;
      const char* const value = AfterMark(at);
      // Of two members of one name the first counts, which the parser sees to.
      if (value >= end_ || ((found[child].size != 0) & (child != kElsewhere))) return nullptr;
      at = Value(value, child, depth);
      if (at == nullptr) return nullptr;
      found[child] = {static_cast<uint32_t>(value - begin_), static_cast<uint32_t>(at - value)};
      if (*at != ',') return *at == '}' && at < end_ ? at + 1 : nullptr;
      at = AfterMark(at);
    }
    return nullptr;
  }

 private:
  static constexpr size_t kMaxDepth = 32;

  static const char* AfterMark(const char* mark) {
    if (mark[1] == ' ') [[unlikely]]
      return mark + 2;
    return mark + 1;
  }

  FRESHET_AVX2 [[gnu::always_inline]] uint32_t Child(uint32_t parent, std::string_view quoted_name) const {
    const std::vector<Member>& members = scanner_.members_;
    const uint32_t wanted = _bzhi_u32(UINT32_MAX, quoted_name.size());
    for (size_t at = scanner_.Home(parent, quoted_name);; at = (at + 1) % members.size()) {
      const Member& member = members[at];
      const uint32_t differences =
          (wanted & ~scan::EqualBytes(quoted_name.data(), member.quoted_name.data())) |
          (member.parent ^ parent);
      if (uint64_t{differences} * member.step == 0) [[likely]]
        return member.step;
    }
  }

  // For a name that is long, or not plain ASCII. 0 to give up.
  FRESHET_AVX2 [[gnu::noinline]] size_t UnusualNameBytes(const char* at, uint32_t parent,
                                                         uint32_t& child) const {
    const std::string_view name(at, *at == '"' ? scan::ScalarBytes({at, end_}) : 0);
    if (name.empty() || scanner_.has_children_[parent] == 0) return name.size();
    if (name.contains('\\') || (name.size() > kNameBytes && !scanner_.knows_every_name_)) return 0;
    if (name.size() <= kNameBytes) child = Child(parent, name);
    return name.size();
  }

  FRESHET_AVX2 [[gnu::always_inline]] const char* Value(const char* at, uint32_t step, size_t depth) const {
    size_t size = scan::kUnusual;
    if (*at == '"') {
      size = scan::PlainStringBytes(at);
    } else if (*at == '{') {
      return depth < kMaxDepth ? Object(at, step, depth + 1) : nullptr;
    } else {
      size = scan::ShortNumberOrWordBytes(at);
    }
    return size != scan::kUnusual ? at + size : UnusualValue(at, step, depth);
  }

  FRESHET_AVX2 [[gnu::noinline]] const char* UnusualValue(const char* at, uint32_t step, size_t depth) const {
    if (*at != '[') {
      const size_t size = scan::ScalarBytes({at, end_});
      return size > 0 ? at + size : nullptr;
    }
    if (depth >= kMaxDepth || scanner_.has_children_[step] != 0) return nullptr;
    if (*++at == ']') return at + 1;
    while (at < end_) {
      at = Value(at, kElsewhere, depth + 1);
      if (at == nullptr) return nullptr;
      if (*at != ',') return *at == ']' && at < end_ ? at + 1 : nullptr;
      at = AfterMark(at);
    }
    return nullptr;
  }

  PathScanner& scanner_;
  const char* const begin_;
  const char* const end_;
};

bool PathScanner::Scan(std::string_view text) {
  constexpr size_t kMaxTextBytes = size_t{1} << 20;
  if (!text.starts_with('{') || text.size() > kMaxTextBytes || !CanTakeSteps()) return false;
  text_ = text.data();
  if (!MayReadAhead(&text.back(), kStepOverrunBytes + 1)) {
    padded_.assign(text).append(kStepOverrunBytes, '\0');
    text = {padded_.data(), text.size()};
  }
  std::ranges::fill(found_, Found{});
  found_[kRoot].size = text.size();
  return Pass(*this, text).Object(text.data(), kRoot, 1) == text.data() + text.size();
}

#else

bool PathScanner::Scan(std::string_view) { return false; }

#endif

}  // namespace freshet::json
