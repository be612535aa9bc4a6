// The server and the catalog cannot change in one commit. So a table is published before its changefeed
// exists and unpublished after it is gone: a crash between the two leaves a table published for nobody, never
// a changefeed that hears nothing. Only the slot goes before its last changefeed, because a forgotten slot
// fills the disk.

#include "database/external_statements.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/names.h"
#include "connectors/postgres/publication.h"
#include "connectors/postgres/readiness.h"
#include "database/changefeed_statements.h"
#include "database/dependencies.h"
#include "database/options.h"
#include "database/topic_statements.h"
#include "yql/parser.h"

namespace freshet {
namespace {

void ReadExternalOptions(const StatementContext& context, const ast::AddChangefeed& action,
                         ExternalChangefeedDef& feed, TopicDef& topic) {
  OptionReader options(action.options, context.scope, "a changefeed on an external table");
  const std::optional<size_t> format = options.Choice("FORMAT", {"DEBEZIUM_JSON"});
  const std::optional<size_t> mode = options.Choice("MODE", {"NEW_IMAGE", "NEW_AND_OLD_IMAGES"});
  feed.initial_scan = options.Bool("INITIAL_SCAN").value_or(false);
  const std::string excluded = options.Text("EXCLUDE_COLUMNS").value_or("");
  for (const std::string_view name : absl::StrSplit(excluded, ',', absl::SkipWhitespace()))
    feed.exclude_columns.emplace_back(absl::StripAsciiWhitespace(name));
  topic.retention_us =
      options.Interval("RETENTION_PERIOD", kMicrosPerSecond, kLongestChangefeedRetentionMicros)
          .value_or(topic.retention_us);
  options.Integer("TOPIC_MIN_ACTIVE_PARTITIONS", 1, 1);
  options.Finish();
  if (!format || !mode) {
    throw Error{
        .code = SqlState::kInvalidObjectDefinition,
        .message = fmt::format("a changefeed needs the option {}", format ? "MODE" : "FORMAT"),
        .hint = "For example: WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_IMAGE', INITIAL_SCAN = TRUE).",
        .span = action.changefeed.span};
  }
  feed.mode = *mode == 0 ? ChangefeedMode::kNewImage : ChangefeedMode::kNewAndOldImages;
}

class ExternalTable {
 public:
  ExternalTable(const StatementContext& context, const ast::AlterExternalTable& statement)
      : context_(context), captures_(context.engine.captures), statement_(statement) {
    Refresh();
    const std::string& name = statement.table.text;
    const size_t slash = name.find('/');
    table_.schema = slash == std::string::npos ? source_->schema : name.substr(0, slash);
    table_.table = name.substr(slash + 1);
    CheckName({table_.schema, statement.table.span}, "schema's name");
    CheckName({table_.table, statement.table.span}, "table's name");
  }

  void Do(const ast::AddChangefeed& action) {
    if (action.changefeed.text.contains('/')) {
      throw Error{.code = SqlState::kInvalidName,
                  .message = "a changefeed's name cannot contain a slash",
                  .hint = "Its topic is called source/table/name by itself.",
                  .span = action.changefeed.span};
    }
    ExternalChangefeedDef feed = table_;
    feed.name = action.changefeed.text;
    TopicDef topic{.path =
                       context_.NewPath({fmt::format("/{}/{}", Path(), feed.name), action.changefeed.span})};
    ReadExternalOptions(context_, action, feed, topic);
    if (!IsNew(action, topic)) return;
    capture::Connection connection = Connect();
    if (statement_.if_exists && !capture::DescribeTable(connection, feed.schema, feed.table)) return;
    const capture::SourceTable table = Inspect(connection, feed);
    {
      const Captures::Hold hold(captures_, source_->path);
      Refresh();
      if (!IsNew(action, topic)) return;
      Publish(connection, feed);
      CatalogEdit edit(context_.engine.catalog);
      SourceDef source = edit.schema().Source(source_->path);
      feed.topic = topic.id = edit.NewId();
      topic.source = source.id;
      Captures::RecordTable(edit.batch(), connection, feed, table);
      source.changefeeds.push_back(feed);
      edit.Put(std::move(topic));
      edit.Put(std::move(source));
      edit.Commit();
    }
    // With no copy to make up for it, whatever is committed before capture has begun would be missed.
    if (!feed.initial_scan) {
      captures_.CatchUp({.timeout_us = context_.catch_up_timeout_us, .cancellation = &context_.cancellation},
                        source_->path);
    }
  }

  void Do(const ast::ResyncChangefeed& action) {
    if (statement_.if_exists && Find(action.changefeed) == nullptr) return;
    const ExternalChangefeedDef feed = Require(action.changefeed);
    capture::Connection connection = Connect();
    Inspect(connection, feed);
    const Captures::Hold hold(captures_, source_->path);
    Refresh();
    Publish(connection, Require(action.changefeed));
    CatalogEdit edit(context_.engine.catalog);
    SourceDef source = edit.schema().Source(source_->path);
    ++std::ranges::find(source.changefeeds, Require(action.changefeed).topic, &ExternalChangefeedDef::topic)
          ->resyncs;
    edit.Put(std::move(source));
    edit.Commit();
  }

  void Do(const ast::DropChangefeed& action) {
    if ((action.if_exists || statement_.if_exists) && Find(action.changefeed) == nullptr) return;
    CheckUnused(*schema_, action);
    std::unique_ptr<capture::Connection> connection;
    Tidy([&] { connection = std::make_unique<capture::Connection>(Options()); });
    const Captures::Hold hold(captures_, source_->path);
    Refresh();
    CheckUnused(*schema_, action);
    const std::string name = captures_.ReplicationName(*source_);
    const bool is_last = source_->changefeeds.size() == 1;
    const bool is_tables_last =
        std::ranges::count_if(source_->changefeeds, [this](const auto& feed) { return IsOn(feed); }) == 1;
    const bool has_tidied = is_last && connection && Tidy([&] {
                              captures_.DropSlot(*connection, *source_);
                              capture::Publication(*connection, name).Drop();
                            });
    Forget(action);
    if (is_last && !has_tidied) {
      context_.log.Write(
          Severity::kWarning,
          fmt::format("if the server of source \"{0}\" still exists, its slot holds WAL until you run "
                      "there: SELECT pg_drop_replication_slot('{1}'); DROP PUBLICATION {1};",
                      source_->path, name));
    } else if (!is_last && is_tables_last && connection) {
      Unpublish(*connection, name);
    }
  }

 private:
  // Under a Hold, the source's changefeeds stay as this finds them.
  void Refresh() {
    schema_ = context_.engine.catalog.Latest();
    source_ = &schema_->Source(context_.Path(statement_.source.text), statement_.source.span);
    if (source_->type == SourceType::kPostgreSql) return;
    throw Error{.code = SqlState::kWrongObjectType,
                .message = fmt::format("external data source \"{}\" is {}, which has no changefeeds",
                                       source_->path, SourceTypeName(source_->type)),
                .hint = "Name it in CREATE TRANSFER, as FROM source.topic or TO source.table.",
                .span = statement_.source.span};
  }

  std::string Path() const {
    return fmt::format("{}/{}", source_->path, ExternalTableName(*source_, table_));
  }
  bool IsOn(const ExternalChangefeedDef& feed) const {
    return feed.schema == table_.schema && feed.table == table_.table;
  }

  const ExternalChangefeedDef* Find(const ast::Name& name) const {
    const auto found = std::ranges::find_if(source_->changefeeds, [&](const ExternalChangefeedDef& feed) {
      return IsOn(feed) && feed.name == name.text;
    });
    return found == source_->changefeeds.end() ? nullptr : &*found;
  }

  const ExternalChangefeedDef& Require(const ast::Name& name) const {
    if (const ExternalChangefeedDef* feed = Find(name)) return *feed;
    std::vector<std::string> names;
    for (const ExternalChangefeedDef& feed : source_->changefeeds) {
      if (IsOn(feed)) names.push_back(feed.name);
    }
    throw Error{
        .code = SqlState::kUndefinedObject,
        .message = fmt::format(R"(table "{}" has no changefeed "{}")", Path(), name.text),
        .hint = names.empty() ? "`.sys/changefeeds` lists all there are." : DidYouMean(name.text, names),
        .span = name.span};
  }

  bool IsNew(const ast::AddChangefeed& action, const TopicDef& topic) const {
    return IsNewChangefeed(*schema_, action, Path(), topic, Find(action.changefeed) != nullptr);
  }

  capture::ConnectionOptions Options() const {
    capture::ConnectionOptions options = capture::OptionsFor(*schema_, *source_);
    options.timeout = std::chrono::microseconds(context_.catch_up_timeout_us);
    options.cancellation = &context_.cancellation;
    return options;
  }
  capture::Connection Connect() const { return capture::Connection(Options()); }

  capture::SourceTable Inspect(capture::Connection& connection, const ExternalChangefeedDef& feed) const {
    std::vector<std::string> warnings;
    capture::SourceTable table =
        capture::CheckReadiness(connection, feed, captures_.ReplicationName(*source_), warnings);
    for (const std::string& warning : warnings) context_.log.Write(Severity::kWarning, warning);
    return table;
  }

  // A slot cannot be read across a time without its publication. With the slot gone, the other changefeeds
  // see their gap and stop.
  void Publish(capture::Connection& connection, const ExternalChangefeedDef& feed) const {
    capture::Publication publication(connection, captures_.ReplicationName(*source_));
    if (!publication.IsIntact()) captures_.DropSlot(connection, *source_);
    publication.Add(feed);
  }

  void Unpublish(capture::Connection& connection, const std::string& publication) const {
    try {
      capture::Publication(connection, publication).Remove(table_);
    } catch (const Error& error) {
      context_.log.Write(Severity::kWarning, fmt::format("table \"{}\" is still in the publication {}: {}",
                                                         Path(), publication, error.OneLine()));
    }
  }

  void CheckUnused(const Schema& schema, const ast::DropChangefeed& action) const {
    const ast::Name& name = action.changefeed;
    CheckTopicIsUnused(schema, *schema.FindTopic(Require(name).topic),
                       fmt::format("drop changefeed \"{}\"", name.text), name.span);
  }

  void Forget(const ast::DropChangefeed& action) const {
    const ObjectId topic = Require(action.changefeed).topic;
    CatalogEdit edit(context_.engine.catalog);
    CheckUnused(edit.schema(), action);
    SourceDef source = edit.schema().Source(source_->path);
    std::erase_if(source.changefeeds, [&](const ExternalChangefeedDef& feed) { return feed.topic == topic; });
    edit.Drop(*edit.schema().FindTopic(topic));
    edit.Put(std::move(source));
    edit.Commit();
  }

  // Runs a step of DROP on the server. Under FORCE, its failure is a warning and false.
  bool Tidy(const std::function<void()>& step) const {
    try {
      step();
      return true;
    } catch (Error& error) {
      context_.cancellation.ThrowIfRequested();
      if (statement_.force) {
        context_.log.Write(Severity::kWarning, error.OneLine());
        return false;
      }
      error.hint += fmt::format("{}If the server is gone for good, end the statement with FORCE.",
                                error.hint.empty() ? "" : " ");
      throw;
    }
  }

  const StatementContext& context_;
  Captures& captures_;
  const ast::AlterExternalTable& statement_;
  SchemaPtr schema_;
  const SourceDef* source_ = nullptr;
  ExternalChangefeedDef table_;  // Only its schema and table are set.
};

}  // namespace

void Execute(const StatementContext& context, const ast::AlterExternalTable& statement) {
  const std::string source = context.Path(statement.source.text);
  if (statement.if_exists && context.engine.catalog.Latest()->FindSource(source) == nullptr) return;
  ExternalTable table(context, statement);
  std::visit([&](const auto& action) { table.Do(action); }, statement.action);
}

std::string ExternalTableName(const SourceDef& source, const ExternalChangefeedDef& feed) {
  return feed.schema == source.schema && !feed.table.contains('/') ? feed.table
                                                                   : feed.schema + '/' + feed.table;
}

std::string ExternalChangefeedStatement(const SourceDef& source, const ExternalChangefeedDef& feed,
                                        std::string_view verb) {
  return fmt::format("ALTER TABLE {}.{} {} CHANGEFEED {}", QuoteIdentifier(source.path),
                     QuoteIdentifier(ExternalTableName(source, feed)), verb, QuoteIdentifier(feed.name));
}

std::string ExternalChangefeedScript(const SourceDef& source, const TopicDef& topic) {
  const ExternalChangefeedDef& feed = *source.FindChangefeed(topic.id);
  std::vector<RecordedOption> options = {{"FORMAT", "'DEBEZIUM_JSON'"},
                                         {"MODE", QuoteString(ModeName(feed.mode))}};
  if (feed.initial_scan) options.push_back({"INITIAL_SCAN", "TRUE"});
  if (!feed.exclude_columns.empty())
    options.push_back(
        {"EXCLUDE_COLUMNS", QuoteString(fmt::to_string(fmt::join(feed.exclude_columns, ", ")))});
  if (topic.retention_us != TopicDef().retention_us)
    options.push_back({"RETENTION_PERIOD", IntervalLiteral(topic.retention_us)});
  return fmt::format("{}{};\n{}", ExternalChangefeedStatement(source, feed, "ADD"), WithClause(options),
                     ChangefeedTopicScript(topic));
}

}  // namespace freshet
