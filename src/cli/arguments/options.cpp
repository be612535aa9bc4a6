#include "cli/arguments/options.h"

namespace freshet::cli {
namespace {

constexpr double kLongestTimeoutS = 1e9;

}  // namespace

CLI::Option* AddOption(CLI::App& command, const std::string& name, const std::string& value_name,
                       const std::string& description, const std::function<void(const std::string&)>& take) {
  const auto take_each = [name, take](const CLI::results_t& values) {
    for (const std::string& value : values) {
      try {
        take(value);
      } catch (const std::invalid_argument& expected) {
        throw CLI::ValidationError(fmt::format("{} takes {}, not {:?}", name, expected.what(), value));
      }
    }
    return true;
  };
  return command.add_option(name, take_each, description)->option_text(value_name);
}

void Require(bool holds, const char* expected) {
  if (!holds) throw std::invalid_argument(expected);
}

void AddPairs(CLI::App& command, const std::string& name, const std::string& description, Parameters& pairs) {
  AddOption(command, name, "NAME=VALUE", description, [&pairs](const std::string& text) {
    const size_t equals = text.find('=');
    Require(equals != std::string::npos && equals > 0, "NAME=VALUE");
    std::string key = text.substr(0, equals);
    Require(std::ranges::count(pairs, key, &Parameters::value_type::first) == 0, "each NAME once");
    pairs.emplace_back(std::move(key), text.substr(equals + 1));
  })->take_all();
}

double ToSeconds(const std::string& text) {
  const double seconds = ParseDouble(text).value_or(0);
  Require(seconds > 0 && seconds <= kLongestTimeoutS, "seconds above 0");
  return seconds;
}

CLI::Option* AddText(CLI::App& command, const std::string& name, const std::string& value_name,
                     const std::string& description, std::string& target) {
  return AddOption(command, name, value_name, description, [&target](const std::string& text) {
    Require(!text.empty(), "some text");
    target = text;
  });
}

}  // namespace freshet::cli
