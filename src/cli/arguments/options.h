#pragma once

// The kinds of option that commands are made of.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <ranges>

#include "base/names.h"
#include "cli/commands.h"
#include "types/text.h"

namespace freshet::cli {

// Adds an option with one value, which `take` converts or refuses with std::invalid_argument. If the value is
// one of a few words, give those to completion as the option's type name: "csv|json".
CLI::Option* AddOption(CLI::App& command, const std::string& name, const std::string& value_name,
                       const std::string& description, const std::function<void(const std::string&)>& take);
void Require(bool holds, const char* expected);
CLI::Option* AddText(CLI::App& command, const std::string& name, const std::string& value_name,
                     const std::string& description, std::string& target);
void AddPairs(CLI::App& command, const std::string& name, const std::string& description, Parameters& pairs);
double ToSeconds(const std::string& text);

template <typename Unsigned>
Unsigned ToNumber(const std::string& text) {
  const std::optional<Int128> number = ParseInteger(text);
  Require(number && *number >= 0 && *number <= std::numeric_limits<Unsigned>::max(), "a whole number from 0");
  return static_cast<Unsigned>(*number);
}

// Adds an option that takes one of a few words, in any letter case.
template <typename Target, typename Value = Target>
void AddChoice(CLI::App& command, const std::string& name, const std::string& value_name,
               const std::string& description, Target& target,
               const std::vector<std::pair<std::string_view, Value>>& choices) {
  AddOption(command, name, value_name, description, [&target, choices](const std::string& text) {
    std::string expected;
    for (const auto& [word, value] : choices) {
      if (EqualsIgnoringCase(text, word)) {
        target = value;
        return;
      }
      expected += fmt::format("{}{:?}", expected.empty() ? "" : " or ", word);
    }
    throw std::invalid_argument(expected);
  })->type_name(fmt::to_string(fmt::join(choices | std::views::keys, "|")));
}

}  // namespace freshet::cli
