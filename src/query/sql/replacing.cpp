#include "query/sql/replacing.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace freshet::sql {
namespace {

constexpr size_t kReplacedBytes = 64 * limits::kMiB;

void CheckGrowth(std::string_view text, size_t result_bytes) {
  if (result_bytes <= std::max(kReplacedBytes, text.size())) return;
  throw Error{.code = SqlState::kProgramLimitExceeded,
              .message = fmt::format("a value would have more than {} MiB after the replacements",
                                     kReplacedBytes / limits::kMiB)};
}

// Of flags that contradict each other, the last holds.
RE2::Options RegexOptionsOf(std::string_view flags) {
  RE2::Options options(RE2::Quiet);
  for (const char flag : flags) {
    if (flag == 'c' || flag == 'i') options.set_case_sensitive(flag == 'c');
    if (flag == 'l') options.set_literal(true);
    if (std::string_view("mnps").contains(flag)) options.set_dot_nl(flag == 's');
  }
  return options;
}

}  // namespace

std::string ReplaceText(std::string_view text, std::string_view from, std::string_view to) {
  if (!from.empty() && to.size() > from.size() && text.size() * to.size() > kReplacedBytes) {
    size_t bytes = text.size();
    for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from, at + from.size()))
      CheckGrowth(text, bytes += to.size() - from.size());
  }
  return absl::StrReplaceAll(text, {{from, to}});
}

void CheckRegexReplacement(std::string_view text, std::string_view pattern, std::string_view rewrite,
                           std::string_view flags) {
  if ((text.size() + 1) * (rewrite.size() + 1) <= kReplacedBytes) return;
  const RE2 regex(pattern, RegexOptionsOf(flags));
  // Each backslash is taken for a group that spans the whole match.
  const auto groups = static_cast<size_t>(std::ranges::count(rewrite, '\\'));
  size_t written = 0;
  size_t read = 0;
  std::string_view match;
  for (size_t at = 0; at <= text.size() && regex.Match(text, at, text.size(), RE2::UNANCHORED, &match, 1);) {
    const auto begin = static_cast<size_t>(match.data() - text.data());
    CheckGrowth(text, written += begin - read + rewrite.size() + groups * match.size());
    read = begin + match.size();
    if (!flags.contains('g')) break;
    at = match.empty() ? read + 1 : read;
  }
  CheckGrowth(text, written + text.size() - read);
}

}  // namespace freshet::sql
