#include "cli/arguments/definitions.h"

#include "cli/arguments/options.h"
#include "cli/arguments/place.h"
#include "cli/commands.h"
#include "cli/import_export.h"
#include "cli/safekeeping_commands.h"
#include "cli/sync_command.h"

namespace freshet::cli {
namespace {

constexpr std::string_view kRunNotes =
    R"(A script stops at its first failed statement; the earlier ones stand. Transfers
catch up before a statement reads their target, and before the command ends.

Examples:
  freshet run --data db schema.yql load.yql
  freshet run --data db --format csv -c 'SELECT * FROM customers' > out.csv
  freshet run --param n=21 -c 'DECLARE $n AS Int32; SELECT $n * 2 AS answer')";

constexpr std::string_view kSyncNotes =
    R"(It copies each table into a dimension of the same name, then applies the changes.
Running it again resumes. Between runs, PostgreSQL keeps the WAL that is unread.

Examples:
  freshet sync postgres://app@localhost/shop --table customers --data db
  freshet sync postgres://app@localhost/shop --table 'crm.*' --scd 2 --data db --follow)";

constexpr std::string_view kWriteNotes =
    R"(Each line is a message; blank lines are dropped. The command ends once the
messages are durable and the transfers that they feed have caught up.

Examples:
  freshet topic write --data db events monday.jsonl tuesday.jsonl
  tail -f app.log | freshet topic write --data db logs
  freshet topic write --data db events big.jsonl --producer big --sequence 1
      (can be repeated after a crash: what was written is not written again))";

constexpr std::string_view kReadNotes = R"(Examples:
  freshet topic read --data db customers/updates --limit 10
  freshet topic read --data db events --from-offset 500 --with-metadata)";

constexpr std::string_view kImportNotes =
    R"(Columns are matched by name. The import is one transaction: a value that does not
fit its column exactly stops it, and nothing is written.

Examples:
  freshet import --data db customers customers.csv
  freshet import --data db orders orders.csv --date-order dmy --null N/A)";

constexpr std::string_view kExportNotes =
    R"(Rows are written in key order. FILE is replaced only once all is written.

Examples:
  freshet export --data db customers customers.parquet
  freshet export --data db customers customers.csv --spreadsheet)";

constexpr std::string_view kServeNotes =
    R"(User admin has the password $FRESHET_PASSWORD. Without it, the first start makes
one and says where it is. SIGTERM or Ctrl-C stops the server.

Examples:
  freshet serve --data db
  freshet serve --data db --http-listen 0.0.0.0:8765 \
      --tls-cert a.crt --tls-key a.key)";

constexpr std::string_view kCheckNotes =
    R"(It prints a line for each damaged file, table, topic or transfer, and then exits
with 1. It repairs nothing. Given a backup as DIR, it checks that one's files.

Examples:
  freshet check --data db
  freshet check --data backups/monday)";

constexpr std::string_view kBackupNotes =
    R"(The copy is of one moment, also while a server takes writes. TO_DIR is on this
machine, also with --url, which needs the user admin.

Examples:
  freshet backup --data db backups/monday
  freshet backup --url http://127.0.0.1:8765 backups/monday)";

constexpr std::string_view kRestoreNotes =
    R"(It overwrites nothing, and refuses a backup that is damaged or unfinished.

Examples:
  mv db db.old
  freshet restore --data db backups/monday)";

CLI::Option* AddKeySeparator(CLI::App& command, const std::string& description, std::string& separator) {
  return AddOption(command, "--key-separator", "TEXT", description, [&separator](const std::string& text) {
    Require(!text.empty() && !text.contains('\n'), "text without a line break");
    separator = text == "\\t" ? "\t" : text;
  });
}

void AddFormat(CLI::App& command, OutputFormat& format) {
  AddOption(command, "--format", "FORMAT", "table (the default), csv, or json: an object per line",
            [&format](const std::string& text) {
              Require(FindOutputFormat(text).has_value(), "table, csv or json");
              format = *FindOutputFormat(text);
            })
      ->type_name("table|csv|json");
}

// Adds a command with the options that all have. Once parsed, it leaves its work in `chosen`.
template <typename Options>
std::pair<CLI::App&, Options&> AddCommand(CLI::App& parent, const std::string& name,
                                          const std::string& description, ExitCode (*perform)(const Options&),
                                          Places places, Action& chosen) {
  CLI::App& command = *parent.add_subcommand(name, description);
  const auto options = std::make_shared<Options>();
  WorkspaceOptions& workspace = options->workspace;
  AddPlaceOptions(command, workspace, places);
  if constexpr (!std::same_as<Options, ServeOptions> && !std::same_as<Options, SafekeepingOptions>) {
    AddOption(command, "--timeout", "SECONDS",
              "Stop waiting for transfers after so long without progress (60)",
              [&workspace](const std::string& text) { workspace.timeout_s = ToSeconds(text); });
  }
  command.footer("");
  command.callback([options, perform, places, &command, &chosen] {
    if constexpr (std::same_as<Options, SyncOptions>) {
      if (options->request.scd == 2 && options->request.soft_delete)
        throw CLI::ValidationError(
            "--soft-delete does not go with --scd 2, where a delete closes the version");
      options->outlasts_outages = command.count("--timeout") == 0;
      if (!options->print) ChoosePlace(options->workspace, places);
    } else {
      ChoosePlace(options->workspace, places);
    }
    if (places.server && options->workspace.server.url.empty() && command.count("--user") > 0)
      throw CLI::ValidationError("--user needs a server: give --url, or set FRESHET_URL");
    chosen = [options, perform] { return perform(*options); };
  });
  return {command, *options};
}

void AddFiles(CLI::App& command, const std::string& description, std::vector<std::string>& files) {
  command.add_option("FILE", files, description)->option_text("...");
}

void AddDemo(CLI::App& app, Action& chosen) {
  auto [command, options] = AddCommand(app, "demo", "Show changes flowing from a table into its dimension",
                                       DemoCommand, {.server = false, .temporary = true}, chosen);
  AddOption(command, "--events", "N", "The size of the bulk load (1000000)",
            [&options](const std::string& text) { options.bulk_events = ToNumber<uint32_t>(text); });
}

void AddRun(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "run", "Run YQL scripts", RunCommand, {.temporary = true}, chosen);
  AddFiles(command, "Scripts, run in order in one session; - or none means standard input", options.files);
  AddOption(command, "-c,--command", "YQL", "A script to run after the files; may be repeated",
            [&options](const std::string& text) { options.scripts.push_back(text); })
      ->take_all();
  AddPairs(command, "--param", "The value of a DECLAREd $NAME; may be repeated", options.parameters);
  AddFormat(command, options.format);
  command.footer(std::string(kRunNotes));
}

void AddShell(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "shell", "Type YQL interactively", ShellCommand, {.temporary = true}, chosen);
  AddFormat(command, options.format);
  command.footer("In the shell, \\? lists its keys and commands.");
}

void AddTopicWrite(CLI::App& topic, Action& chosen) {
  auto [command, options] =
      AddCommand(topic, "write", "Append lines to a topic as messages", TopicWriteCommand, {}, chosen);
  command.add_option("TOPIC", options.topic, "A topic made with CREATE TOPIC")->required()->option_text(" ");
  AddFiles(command, "UTF-8 files; - or none means standard input", options.files);
  AddKeySeparator(command,
                  "Lines are key, TEXT, value (\\t is a tab). The key chooses the partition, and an empty "
                  "value is a tombstone",
                  options.key_separator);
  CLI::Option* const producer =
      AddOption(command, "--producer", "ID", "Who is writing; a lambda sees it as _producer_id",
                [&options](const std::string& text) {
                  Require(!text.empty(), "a name");
                  options.origin.producer = text;
                });
  AddOption(command, "--sequence", "N",
            "Number the messages from N, and drop those whose numbers --producer has already used",
            [&options](const std::string& text) { options.origin.first_sequence = ToNumber<int64_t>(text); })
      ->needs(producer);
  AddPairs(command, "--attribute", "An attribute of every message; may be repeated",
           options.origin.attributes);
  command.footer(std::string(kWriteNotes));
}

void AddTopicRead(CLI::App& topic, Action& chosen) {
  auto [command, options] =
      AddCommand(topic, "read", "Print a topic's messages, one per line", TopicReadCommand, {}, chosen);
  TopicReadOptions& range = options.range;
  command.add_option("TOPIC", options.topic, "A topic, or a changefeed as TABLE/NAME")
      ->required()
      ->option_text(" ");
  AddOption(command, "--from-offset", "N", "Start at this offset in each partition",
            [&range](const std::string& text) { range.from_offset = ToNumber<uint64_t>(text); });
  AddOption(command, "--partition", "N", "Read only this partition; they count from 0",
            [&range](const std::string& text) { range.partition = ToNumber<uint32_t>(text); });
  AddOption(command, "--limit", "N", "Stop after so many messages",
            [&range](const std::string& text) { range.limit = ToNumber<uint64_t>(text); });
  command.add_flag("--follow", range.follow, "Wait for more messages until Ctrl-C");
  CLI::Option* const metadata =
      command.add_flag("--with-metadata", options.with_metadata,
                       "Print JSON objects that add partition, offset, key, producer, times and attributes");
  AddKeySeparator(command, "Print each message's key and TEXT before its body", options.key_separator)
      ->excludes(metadata);
  command.footer(std::string(kReadNotes));
}

void AddSync(CLI::App& app, Action& chosen) {
  auto [command, options] =
      AddCommand(app, "sync", "Keep dimensions equal to PostgreSQL tables", SyncCommand, {}, chosen);
  SyncRequest& request = options.request;
  command.add_option("POSTGRES_URL", request.url, "As psql takes it; PGPASSWORD and ~/.pgpass work")
      ->required()
      ->option_text(" ");
  AddOption(command, "--table", "NAME...", "customers, crm.customers, or 'crm.*' for all of a schema",
            [&request](const std::string& text) {
              const std::optional<DottedName> name = ParseDottedName(text);
              Require(name && name->size() <= 2, "TABLE, SCHEMA.TABLE or SCHEMA.*");
              request.tables.push_back(*name);
            })
      ->required()
      ->take_all()
      ->allow_extra_args()
      ->check([](const std::string& text) { return text.contains("://") ? "a URL is not a table" : ""; });
  command.validate_optional_arguments();  // So that the URL may follow the tables.
  AddOption(command, "--exclude-column", "NAME",
            "COLUMN or TABLE.COLUMN, never to be stored; may be repeated",
            [&request](const std::string& text) {
              const std::optional<DottedName> name = ParseDottedName(text);
              Require(name && name->size() <= 3 && !name->back().empty(), "COLUMN or TABLE.COLUMN");
              request.excluded_columns.push_back(*name);
            })
      ->take_all();
  AddChoice(command, "--scd", "TYPE", "1 overwrites a row (the default), and 2 keeps every version",
            request.scd, {{"1", 1}, {"2", 2}});
  command.add_flag("--soft-delete", request.soft_delete, "Keep deleted rows, with is_deleted set");
  command.add_flag("--follow", options.follow, "Go on applying changes until Ctrl-C");
  command.add_flag("--print", options.print, "Print the statements, and run none");
  AddText(command, "--source", "NAME", "The external data source's name (pg), to sync several databases",
          request.source);
  command.footer(std::string(kSyncNotes));
}

void AddTableAndFile(CLI::App& command, std::string& table, files::FileOptions& file) {
  command.add_option("TABLE", table, "A table made with CREATE TABLE")->required()->option_text(" ");
  command.add_option("FILE", file.path, "A .csv, .tsv, .jsonl or .parquet file")
      ->required()
      ->option_text(" ");
  AddOption(command, "--format", "FORMAT", "csv, tsv, jsonl or parquet, whatever the file's name",
            [&file](const std::string& text) {
              file.format = files::FindFormat(text);
              Require(file.format.has_value(), "csv, tsv, jsonl or parquet");
            })
      ->type_name("csv|tsv|jsonl|parquet");
  AddOption(command, "--delimiter", "CHAR", "What separates CSV cells (\\t is a tab)",
            [&file](const std::string& text) {
              const std::string letter = text == "\\t" ? "\t" : text;
              Require(letter.size() == 1 && IsValidUtf8(letter) && letter.find_first_of("\"\r\n") != 0,
                      "one ASCII character other than a quote or a line break");
              file.delimiter = letter.front();
            });
  AddOption(command, "--null", "TEXT", "What stands for NULL in CSV, besides an empty cell",
            [&file](const std::string& text) { file.null_text = text; });
}

void AddImport(CLI::App& app, Action& chosen) {
  using enum files::DateOrder;
  auto [command, options] = AddCommand(app, "import", "Load a CSV, JSON Lines or Parquet file into a table",
                                       ImportCommand, {}, chosen);
  files::ImportOptions& input = options.input;
  AddTableAndFile(command, options.table, input.file);
  AddChoice(
      command, "--mode", "MODE", "upsert (the default), insert or replace, as those statements work",
      options.mode,
      {{"upsert", WriteMode::kUpsert}, {"insert", WriteMode::kInsert}, {"replace", WriteMode::kReplace}});
  AddChoice(command, "--encoding", "NAME", "utf-8 (the default), utf-16 or latin-1", input.encoding,
            {{"utf-8", "utf-8"}, {"utf-16", "utf-16"}, {"latin-1", "latin-1"}});
  AddChoice(command, "--date-order", "ORDER", "dmy, mdy or ymd, for dates like 01/02/2024",
            input.spelling.date_order, {{"dmy", kDayFirst}, {"mdy", kMonthFirst}, {"ymd", kYearFirst}});
  AddOption(command, "--year-base", "YEAR", "The earliest year that a two-digit year may mean",
            [&input](const std::string& text) { input.spelling.year_base = ToNumber<uint16_t>(text); });
  AddChoice(command, "--decimal-separator", "CHAR", "A point or a comma, for numbers like 1,234",
            input.spelling.decimal_separator, {{".", '.'}, {",", ','}});
  AddOption(command, "--skip-lines", "N", "The number of lines above the header or the first row",
            [&input](const std::string& text) { input.skip_lines = ToNumber<uint32_t>(text); });
  command.add_flag("--no-header", input.no_header, "The CSV file has only rows, in the table's column order");
  command.add_flag("--ignore-unknown-columns", input.ignore_unknown_columns,
                   "Leave out the file's columns that the table lacks");
  command.add_flag("--spreadsheet", input.file.spreadsheet,
                   "Drop the apostrophes that export --spreadsheet adds");
  command.footer(std::string(kImportNotes));
}

void AddExport(CLI::App& app, Action& chosen) {
  auto [command, options] = AddCommand(app, "export", "Write a table to a CSV, JSON Lines or Parquet file",
                                       ExportCommand, {}, chosen);
  AddTableAndFile(command, options.table, options.output);
  command.add_flag("--spreadsheet", options.output.spreadsheet,
                   "Make the CSV safe to open in a spreadsheet: text like =1+2 stays text");
  command.footer(std::string(kExportNotes));
}

void AddCheck(CLI::App& app, Action& chosen) {
  AddCommand(app, "check", "Look for damage in a data directory", CheckCommand, {.must_exist = true}, chosen)
      .first.footer(std::string(kCheckNotes));
}

void AddBackup(CLI::App& app, Action& chosen) {
  auto [command, options] = AddCommand(app, "backup", "Copy a data directory, also from a running server",
                                       BackupCommand, {.must_exist = true}, chosen);
  AddText(command, "TO_DIR", " ", "A new or empty directory", options.backup_directory)->required();
  command.footer(std::string(kBackupNotes));
}

void AddRestore(CLI::App& app, Action& chosen) {
  auto [command, options] = AddCommand(app, "restore", "Make a data directory from a backup", RestoreCommand,
                                       {.server = false}, chosen);
  AddText(command, "FROM_DIR", " ", "What freshet backup wrote", options.backup_directory)->required();
  command.footer(std::string(kRestoreNotes));
}

void AddAddress(CLI::App& command, const std::string& name, std::string_view clients,
                server::Address& address) {
  AddOption(command, name, "HOST:PORT",
            fmt::format("Where {} connect ({}); port 0 takes a free one", clients, address.ToString()),
            [&address](const std::string& text) {
              Require(server::Address::Parse(text).has_value(), "HOST:PORT, as 127.0.0.1:8765 or [::1]:8765");
              address = *server::Address::Parse(text);
            });
}

void AddServerLimits(CLI::App& command, server::ServerOptions& server) {
  const auto add_timeout = [&](const std::string& name, std::string_view what,
                               std::chrono::milliseconds& limit) {
    AddOption(command, name, "SECONDS", fmt::format("{} ({})", what, limit.count() / 1000),
              [&limit](const std::string& text) {
                limit = std::chrono::ceil<std::chrono::milliseconds>(
                    std::chrono::duration<double>(ToSeconds(text)));
              });
  };
  const auto to_count = [](const std::string& text) {
    Require(ParseInteger(text).value_or(0) > 0, "a whole number from 1");
    return size_t{ToNumber<uint32_t>(text)};
  };
  AddOption(command, "--max-connections", "N", fmt::format("On each port ({})", server.max_connections),
            [&server, to_count](const std::string& text) { server.max_connections = to_count(text); });
  AddOption(
      command, "--query-memory", "MIB", "For joins, groups and sorts (a quarter of the machine's)",
      [&server, to_count](const std::string& text) { server.query_memory_bytes = to_count(text) << 20; });
  add_timeout("--login-timeout", "To log in, or to send a request's head", server.login_timeout);
  add_timeout("--stall-timeout", "Without progress in sending or receiving", server.stall_timeout);
  add_timeout("--idle-timeout", "Between a session's statements", server.idle_timeout);
}

void AddServe(CLI::App& app, const std::string& version, Action& chosen) {
  auto [command, options] = AddCommand(app, "serve", "Serve PostgreSQL clients, HTTP and the web console",
                                       ServeCommand, {.server = false}, chosen);
  server::ServerOptions& server = options.server;
  server.version = version;
  AddAddress(command, "--pg-listen", "PostgreSQL clients", server.postgres);
  AddAddress(command, "--http-listen", "HTTP clients", server.http);
  CLI::Option* const certificate =
      AddText(command, "--tls-cert", "FILE", "A PEM certificate and its chain; both ports then take only TLS",
              server.certificate_file);
  certificate->needs(
      AddText(command, "--tls-key", "FILE", "Its PEM key", server.key_file)->needs(certificate));
  command.add_flag("--allow-unencrypted", options.allows_unencrypted, "Listen beyond loopback without TLS");
  AddOption(command, "--allow-host", "NAME", "A further name of the server, as a proxy's; may be repeated",
            [&server](const std::string& text) {
              Require(!text.empty() && text.find_first_of(":/") == std::string::npos,
                      "a name without a port");
              server.proxy_names.push_back(text);
            })
      ->take_all();
  AddServerLimits(command, server);
  command.add_flag("--log-requests", server.logs_requests, "Log a line for every HTTP request");
  command.footer(std::string(kServeNotes));
}

}  // namespace

void AddCommands(CLI::App& app, const std::string& version, Action& chosen) {
  AddDemo(app, chosen);
  AddSync(app, chosen);
  AddRun(app, chosen);
  AddShell(app, chosen);
  AddServe(app, version, chosen);
  AddImport(app, chosen);
  AddExport(app, chosen);
  CLI::App& topic = *app.add_subcommand("topic", "Write or read a topic's messages")->require_subcommand(1);
  AddTopicWrite(topic, chosen);
  AddTopicRead(topic, chosen);
  AddCheck(app, chosen);
  AddBackup(app, chosen);
  AddRestore(app, chosen);
}

}  // namespace freshet::cli
