#include "cli/arguments/command_line.h"

#include <fmt/format.h>

#include "base/names.h"
#include "cli/arguments/definitions.h"
#include "cli/command_outline.h"
#include "cli/console.h"

namespace freshet::cli {
namespace {

constexpr std::string_view kAbout =
    "Freshet keeps dimension tables equal to their sources: a row table's changefeed fills a topic, and a "
    "transfer runs each message through a YQL lambda into a column table, exactly once.";

constexpr std::string_view kExamples = R"(Examples:
  freshet demo                                  watch the whole path work
  freshet sync --data db URL --table customers  mirror a PostgreSQL table
  freshet run --data db schema.yql              create tables and transfers
  freshet topic write --data db events a.jsonl  feed a topic and its transfers
  freshet shell --data db                       look at the result
  freshet serve --data db                       let other programs connect

Results go to standard output and all else to standard error. The exit code is 0
on success, 1 if a statement fails or a transfer stops, and 2 for a usage error.
"freshet COMMAND --help" describes a command.)";

// The innermost command that the arguments named, and the words that name it.
std::pair<const CLI::App*, std::string> NamedCommand(const CLI::App& app) {
  const CLI::App* command = &app;
  std::string words = app.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    words += ' ' + command->get_name();
  }
  return {command, words};
}

ExitCode ReportUsageError(const CLI::App& app, const CLI::ParseError& error) {
  const auto [command, words] = NamedCommand(app);
  std::vector<std::string> known;
  for (const CLI::App* subcommand : command->get_subcommands({})) known.push_back(subcommand->get_name());
  const bool lacks_command = !known.empty();
  const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
  if (lacks_command && unknown.empty()) {
    Tell(app.help());
    return ExitCode::kUsage;
  }
  std::string message = error.what();
  std::string hint;
  if (!unknown.empty()) {
    const std::string word = unknown.front().substr(0, unknown.front().find('='));
    for (const CLI::Option* option : command->get_options()) known.push_back(option->get_name());
    const bool is_too_early = word.starts_with('-') && command->remaining().empty();
    message = fmt::format("unexpected argument {:?}", word);
    hint = is_too_early ? "Options go after the command's name." : DidYouMean(word, known);
  }
  Tell(fmt::format("error: {}\n  hint: {}{}See \"{} --help\".", message, hint, hint.empty() ? "" : " ",
                   words));
  return ExitCode::kUsage;
}

OptionOutline Outline(const CLI::Option& option) {
  OptionOutline outline{.names = CLI::detail::split(option.get_name(false, /*all_options=*/true), ','),
                        .description = option.get_description(),
                        .is_required = option.get_required(),
                        .is_repeated = option.get_items_expected_max() > 1};
  if (option.get_positional()) {
    outline.names = {option.get_name(/*positional=*/true)};
  } else {
    outline.value_name = option.get_option_text();
  }
  if (option.get_type_name().contains('|')) outline.choices = CLI::detail::split(option.get_type_name(), '|');
  return outline;
}

CommandOutline Outline(const CLI::App& command) {
  CommandOutline outline{command.get_name(), command.get_description(), command.get_footer()};
  for (const CLI::Option* option : command.get_options()) outline.options.push_back(Outline(*option));
  for (const CLI::App* inner : command.get_subcommands({})) outline.commands.push_back(Outline(*inner));
  return outline;
}

}  // namespace

ExitCode RunCommandLine(int argument_count, char** arguments, const std::string& version) {
  CLI::App app(std::string(kAbout), "freshet");
  app.set_version_flag("--version", "freshet " + version, "Print the version");
  app.set_help_flag("-h,--help", "Print this help");
  app.get_formatter()->right_column_width(50);
  app.get_formatter()->long_option_alignment_ratio(0.2F);
  app.get_formatter()->label("POSITIONALS", "ARGUMENTS");
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.group("COMMANDS");
  app.require_subcommand(1);

  Action chosen;
  AddCommands(app, version, chosen);
  app.footer(std::string(kExamples));

  // These two serve the installation and the shells' scripts, so --help leaves them out.
  const std::vector<std::string> words(arguments + 1, arguments + argument_count);
  if (!words.empty() && (words[0] == "--manual" || words[0] == "--complete")) {
    Print(words[0] == "--manual" ? ManualPage(Outline(app), version)
                                 : Completions(Outline(app), std::span(words).subspan(1)));
    return ExitCode::kSuccess;
  }

  try {
    app.parse(argument_count, arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    Print(text.str());
    return ExitCode::kSuccess;
  } catch (const CLI::ParseError& error) {
    return ReportUsageError(app, error);
  }
  return chosen();
}

}  // namespace freshet::cli
