#include "database/session.h"

#include <fmt/format.h>

#include <set>

#include "database/authorize.h"
#include "database/interpreter.h"
#include "database/messages.h"
#include "database/safekeeping/safekeeping.h"
#include "database/system_view.h"
#include "transfer/graph.h"
#include "yql/parser.h"

namespace freshet {
namespace {

// A name that comes from a client rather than from a script, so that no PRAGMA applies to it.
std::string_view WithoutRoot(std::string_view path) { return path.substr(path.starts_with('/') ? 1 : 0); }
std::string FromRoot(std::string_view path) { return fmt::format("/{}", WithoutRoot(path)); }

Rights RightsNow(Engine& engine, const Interpreter& interpreter) {
  return {engine.catalog.Latest(), interpreter.user()};
}

WriteKind KindOf(WriteMode mode) {
  if (mode == WriteMode::kInsert) return WriteKind::kInsert;
  return mode == WriteMode::kUpsert ? WriteKind::kUpsert : WriteKind::kReplace;
}

}  // namespace

void ResultSink::AddScript(std::string_view script) {
  const Field fields[] = {{"script", Kind::kUtf8}};
  RowBuilder rows(fields);
  rows.Add(script);
  BeginResult(fields);
  AddRows(rows.batch());
  EndResult();
}

Session::Session(Database& database, const SessionOptions& options)
    : engine_(*database.engine_), interpreter_(std::make_unique<Interpreter>(engine_, options)) {}

Session::~Session() = default;

void Session::SetParameter(std::string_view name, std::string text) {
  interpreter_->SetParameter(std::string(name.substr(name.starts_with('$') ? 1 : 0)), std::move(text));
}

std::vector<std::string> Session::UndeclaredParameters() const {
  return interpreter_->UndeclaredParameters();
}

void Session::Run(SourceText script, ResultSink& sink) { interpreter_->Run(std::move(script), sink); }

bool Session::in_transaction() const { return interpreter_->in_transaction(); }

TransactionState Session::transaction_state() const { return interpreter_->transaction_state(); }

void Session::Rollback() { interpreter_->Rollback(); }

Cancellation& Session::cancellation() { return interpreter_->cancellation(); }

void Session::CatchUp() { interpreter_->CatchUp(); }

void Session::Finish() { interpreter_->Finish(); }

bool Session::AnyTransferStopped() const {
  return engine_.transfers.stop_count() + engine_.captures.stop_count() > 0;
}

bool Session::AnyVerificationFailed() const { return interpreter_->AnyVerificationFailed(); }

std::vector<StoppedTransfer> Session::StoppedTransfersFedBy(std::string_view topic) const {
  const Snapshot snapshot = engine_.store.Read();
  const SchemaPtr schema = engine_.catalog.At(snapshot);
  const Rights rights(schema, interpreter_->user());
  rights.Require(Privilege::kNone, WithoutRoot(topic));
  std::vector<StoppedTransfer> stopped;
  for (const TransferDef* transfer : TransfersFedBy(*schema, WithoutRoot(topic))) {
    if (const auto failure = ReadTransferState(snapshot, *transfer).failure) {
      stopped.push_back(
          {.name = transfer->path, .error = std::string(ShownReason(rights, *transfer, *failure))});
    }
  }
  return stopped;
}

size_t Session::WriteMessages(std::string_view topic, std::span<const OutgoingMessage> messages,
                              const MessageOrigin& origin) {
  cancellation().ThrowIfRequested();
  RightsNow(engine_, *interpreter_).Topic(Privilege::kInsert, WithoutRoot(topic));
  return engine_.topics.Write(WithoutRoot(topic), ToNewMessages(messages, origin));
}

void Session::WritePacked(std::string_view topic, const PackedMessages& messages) {
  cancellation().ThrowIfRequested();
  RightsNow(engine_, *interpreter_).Topic(Privilege::kInsert, WithoutRoot(topic));
  engine_.topics.Write(WithoutRoot(topic), messages);
}

void Session::ReadMessages(std::string_view topic, const TopicReadOptions& options,
                           const std::function<void(std::span<const StoredMessage>)>& consume) {
  const auto authorize = [&] {
    RightsNow(engine_, *interpreter_).Topic(Privilege::kSelect, WithoutRoot(topic));
  };
  authorize();
  interpreter_->PrepareToReadTopic();
  ReadFromTopic(engine_, WithoutRoot(topic), options, cancellation(),
                [&](std::span<const StoredMessage> messages) {
                  if (!interpreter_->user().is_admin())
                    authorize();  // A follower must not outlast its grant.
                  consume(messages);
                });
}

std::vector<TableColumn> Session::DescribeTable(std::string_view table) const {
  const Rights rights = RightsNow(engine_, *interpreter_);
  const TableDef& found = rights.Table(Privilege::kNone, WithoutRoot(table));
  std::vector<TableColumn> columns;
  for (const size_t position : found.AllPositions()) {
    const ColumnDef& column = found.columns[position];
    columns.push_back({.field = {column.name, column.type},
                       .in_key = found.IsKey(position),
                       .has_default = column.default_value != nullptr});
  }
  return columns;
}

std::vector<std::string> Session::KeyColumns(std::string_view table) const {
  const Rights rights = RightsNow(engine_, *interpreter_);
  const TableDef& found = rights.Table(Privilege::kNone, WithoutRoot(table));
  std::vector<std::string> names;
  for (const size_t position : found.KeyPositions()) names.push_back(found.columns[position].name);
  return names;
}

uint64_t Session::WriteRows(std::string_view table, std::span<const std::string> columns, WriteMode mode,
                            const std::function<std::optional<Batch>()>& next) {
  std::vector<ast::Name> names;
  for (const std::string& column : columns) names.push_back({.text = column});
  return interpreter_->WriteRows({.text = FromRoot(table)}, names, KindOf(mode), next);
}

void Session::ReadRows(std::string_view table, ResultSink& sink) {
  try {
    Run({.text = "SELECT * FROM " + QuoteIdentifier(FromRoot(table))}, sink);
  } catch (Error& error) {
    error.span = {};  // The user never saw that text.
    throw;
  }
}

void Session::CheckData(ResultSink& sink) {
  RightsNow(engine_, *interpreter_).RequireAdmin("check the data directory");
  CheckStore(engine_.catalog, sink, cancellation());
}

void Session::ReadBackup(ResultSink& sink) {
  RightsNow(engine_, *interpreter_).RequireAdmin("take a backup");
  ReadBackupOf(engine_.store, sink, cancellation());
}

std::vector<std::string> Session::KnownNames() const {
  std::set<std::string> names;
  const SchemaPtr schema = RightsNow(engine_, *interpreter_).Visible();
  for (const auto& [path, table] : schema->tables) {
    if (table->hidden()) continue;
    names.insert(path);
    for (const ColumnDef& column : table->columns) names.insert(column.name);
  }
  for (const auto& entry : schema->topics) names.insert(entry.first);
  for (const auto& entry : schema->transfers) names.insert(entry.first);
  for (const SystemView& view : SystemViews()) {
    names.insert(view.path);
    for (const Field& field : view.fields) names.insert(field.name);
  }
  for (const std::string& name : interpreter_->defined_names()) names.insert("$" + name);
  return {names.begin(), names.end()};
}

}  // namespace freshet
