#include "database/changefeed_statements.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.h"
#include "base/names.h"
#include "database/dependencies.h"
#include "database/options.h"
#include "database/topic_statements.h"
#include "yql/parser.h"

namespace freshet {
namespace {

// In the order of their enums.
const std::vector<std::string_view> kFormats = {"JSON", "DEBEZIUM_JSON"};
const std::vector<std::string_view> kModes = {"KEYS_ONLY", "UPDATES", "NEW_IMAGE", "OLD_IMAGE",
                                              "NEW_AND_OLD_IMAGES"};

const InertOption kInertChangefeedOptions[] = {
    {"TOPIC_AUTO_PARTITIONING", InertOption::Value::kChoice, {"DISABLED", "ENABLED"}},
    {.name = "TOPIC_MAX_ACTIVE_PARTITIONS"},
};

void RefuseUnsupported(OptionReader& options) {
  options.Refuse("AWS_REGION", "It is for YDB's document tables.");
  if (EqualsIgnoringCase(options.Text("FORMAT").value_or(""), "DYNAMODB_STREAMS_JSON")) {
    throw Error{.code = SqlState::kFeatureNotSupported,
                .message = "the format DYNAMODB_STREAMS_JSON is not supported",
                .hint = "Use 'JSON' or 'DEBEZIUM_JSON'.",
                .span = options.Take("FORMAT")->value->span};
  }
  for (const std::string_view name : {"USER_SIDS", "TRACE_IDS", "SCHEMA_CHANGES"}) {
    if (options.Bool(name).value_or(false)) options.Refuse(name, "Leave it out, or set it to FALSE.");
  }
}

void CheckDebeziumOptions(const OptionReader& options, const ChangefeedDef& changefeed,
                          std::string_view barriers_name) {
  const auto refuse = [&](std::string_view option, std::string_view what) {
    options.Fail(option, fmt::format("{} does not go with FORMAT = 'DEBEZIUM_JSON'", what),
                 "Use FORMAT = 'JSON' for it.");
  };
  if (changefeed.mode == ChangefeedMode::kUpdates) refuse("MODE", "MODE = 'UPDATES'");
  if (changefeed.virtual_timestamps) refuse("VIRTUAL_TIMESTAMPS", "VIRTUAL_TIMESTAMPS");
  if (changefeed.barriers_interval_us != 0) refuse(barriers_name, barriers_name);
}

void ReadOptions(const StatementContext& context, const ast::AddChangefeed& action, ChangefeedDef& changefeed,
                 TopicDef& topic) {
  OptionReader options(action.options, context.scope, "a changefeed");
  RefuseUnsupported(options);
  const auto format = options.ChoiceOf<ChangefeedFormat>("FORMAT", kFormats);
  const auto mode = options.ChoiceOf<ChangefeedMode>("MODE", kModes);
  changefeed.virtual_timestamps = options.Bool("VIRTUAL_TIMESTAMPS").value_or(false);
  changefeed.initial_scan = options.Bool("INITIAL_SCAN").value_or(false);
  const bool older_name = options.Take("RESOLVED_TIMESTAMPS") != nullptr;
  if (options.Take("BARRIERS_INTERVAL") != nullptr && older_name) {
    options.Fail("RESOLVED_TIMESTAMPS", "RESOLVED_TIMESTAMPS is another name for BARRIERS_INTERVAL",
                 "Give only one of them.");
  }
  const std::string_view barriers_name = older_name ? "RESOLVED_TIMESTAMPS" : "BARRIERS_INTERVAL";
  changefeed.barriers_interval_us = options.Interval(barriers_name, kMicrosPerMilli).value_or(0);
  topic.retention_us =
      options.Interval("RETENTION_PERIOD", kMicrosPerSecond, kLongestChangefeedRetentionMicros)
          .value_or(topic.retention_us);
  topic.partitions = options.Integer("TOPIC_MIN_ACTIVE_PARTITIONS", 1, limits::kPartitions).value_or(1);
  options.Integer("TOPIC_MAX_ACTIVE_PARTITIONS", topic.partitions);
  options.Record(kInertChangefeedOptions, changefeed.recorded_options);
  options.Finish();

  if (!format || !mode) {
    throw Error{.code = SqlState::kInvalidObjectDefinition,
                .message = fmt::format("a changefeed needs the option {}", format ? "MODE" : "FORMAT"),
                .hint = "For example: WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_AND_OLD_IMAGES').",
                .span = action.changefeed.span};
  }
  changefeed.format = *format;
  changefeed.mode = *mode;
  if (*format == ChangefeedFormat::kDebeziumJson) CheckDebeziumOptions(options, changefeed, barriers_name);
}

}  // namespace

bool IsNewChangefeed(const Schema& schema, const ast::AddChangefeed& action, std::string_view table_path,
                     const TopicDef& topic, bool exists) {
  const ast::Name& name = action.changefeed;
  if (exists) {
    if (action.if_not_exists) return false;
    throw Error{.code = SqlState::kDuplicateObject,
                .message = fmt::format(R"(table "{}" already has a changefeed "{}")", table_path, name.text),
                .hint = "To keep it, say ADD CHANGEFEED IF NOT EXISTS.",
                .span = name.span};
  }
  const std::string_view kind = schema.KindOf(topic.path);
  if (kind.empty()) return true;
  throw Error{.code = SqlState::kDuplicateObject,
              .message = fmt::format("{} \"{}\" already exists", kind, topic.path),
              .hint = "The changefeed's topic needs that path: choose another name.",
              .span = name.span};
}

void AddChangefeed(const StatementContext& context, const ast::AddChangefeed& action, CatalogEdit& edit,
                   TableDef& table) {
  const ast::Name& name = action.changefeed;
  if (table.store == StoreKind::kColumn) {
    throw Error{
        .code = SqlState::kFeatureNotSupported,
        .message = fmt::format("\"{}\" is a column table, which cannot have a changefeed", table.path),
        .hint = "Only row tables (STORE = ROW, the default) record their changes.",
        .span = name.span};
  }
  if (name.text.contains('/')) {
    throw Error{.code = SqlState::kInvalidName,
                .message = "a changefeed's name cannot contain a slash",
                .hint = "Its topic is called table/name by itself.",
                .span = name.span};
  }
  TopicDef topic{.id = edit.NewId(),
                 .path = context.NewPath({fmt::format("/{}/{}", table.path, name.text), name.span}),
                 .table = table.id};
  ChangefeedDef changefeed{.name = name.text, .topic = topic.id};
  ReadOptions(context, action, changefeed, topic);

  const bool exists = std::ranges::contains(table.changefeeds, name.text, &ChangefeedDef::name);
  if (!IsNewChangefeed(edit.schema(), action, table.path, topic, exists)) return;
  table.changefeeds.push_back(std::move(changefeed));
  edit.Put(std::move(topic));
}

void DropChangefeed(const ast::DropChangefeed& action, CatalogEdit& edit, TableDef& table) {
  const ast::Name& name = action.changefeed;
  const auto changefeed = std::ranges::find(table.changefeeds, name.text, &ChangefeedDef::name);
  if (changefeed == table.changefeeds.end()) {
    if (action.if_exists) return;
    std::vector<std::string> names(table.changefeeds.size());
    std::ranges::transform(table.changefeeds, names.begin(), &ChangefeedDef::name);
    throw Error{.code = SqlState::kUndefinedObject,
                .message = fmt::format(R"(table "{}" has no changefeed "{}")", table.path, name.text),
                .hint = DidYouMean(name.text, names),
                .span = name.span};
  }
  const TopicDef& topic = *edit.schema().FindTopic(changefeed->topic);
  CheckTopicIsUnused(edit.schema(), topic, fmt::format("drop changefeed \"{}\"", name.text), name.span);
  edit.Drop(topic);
  table.changefeeds.erase(changefeed);
}

const ChangefeedDef& ChangefeedOf(const TableDef& table, const TopicDef& topic) {
  const auto changefeed = std::ranges::find(table.changefeeds, topic.id, &ChangefeedDef::topic);
  Check(changefeed != table.changefeeds.end(), "a changefeed's topic is listed by its table");
  return *changefeed;
}

std::string_view FormatName(ChangefeedFormat format) { return kFormats[static_cast<size_t>(format)]; }

std::string_view ModeName(ChangefeedMode mode) { return kModes[static_cast<size_t>(mode)]; }

std::string ChangefeedScript(const Schema& schema, const TableDef& table, const ChangefeedDef& changefeed) {
  const TopicDef& topic = *schema.FindTopic(changefeed.topic);
  std::vector<RecordedOption> options = {{"FORMAT", QuoteString(FormatName(changefeed.format))},
                                         {"MODE", QuoteString(ModeName(changefeed.mode))}};
  if (changefeed.virtual_timestamps) options.push_back({"VIRTUAL_TIMESTAMPS", "TRUE"});
  if (changefeed.barriers_interval_us != 0) {
    options.push_back({"BARRIERS_INTERVAL", IntervalLiteral(changefeed.barriers_interval_us)});
  }
  if (changefeed.initial_scan) options.push_back({"INITIAL_SCAN", "TRUE"});
  if (topic.retention_us != TopicDef().retention_us) {
    options.push_back({"RETENTION_PERIOD", IntervalLiteral(topic.retention_us)});
  }
  if (topic.partitions != 1)
    options.push_back({"TOPIC_MIN_ACTIVE_PARTITIONS", std::to_string(topic.partitions)});
  options.append_range(changefeed.recorded_options);
  return fmt::format("ALTER TABLE {} ADD CHANGEFEED {}{};\n{}", QuoteIdentifier(table.path),
                     QuoteIdentifier(changefeed.name), WithClause(options), ChangefeedTopicScript(topic));
}

}  // namespace freshet
