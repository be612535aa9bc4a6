// CREATE, ALTER, DROP and SHOW CREATE TRANSFER.

#include "database/transfer_statements.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"
#include "cdc/captured_table.h"
#include "cdc/debezium/decoder.h"
#include "database/authorize.h"
#include "database/options.h"
#include "database/outside_ends.h"
#include "database/transfer_options.h"
#include "database/transfer_upkeep.h"
#include "topic/reader.h"
#include "transfer/graph.h"
#include "transfer/memory.h"
#include "transfer/plan.h"
#include "types/calendar.h"
#include "yql/parser.h"

namespace freshet {
namespace {

// Changes one transfer's definition while its thread is held. Warnings wait for the commit.
class TransferEditor {
 public:
  TransferEditor(const StatementContext& context, const std::string& path)
      : context_(context), hold_(context.engine.transfers, path), edit_(context.engine.catalog) {}

  const Schema& schema() const { return edit_.schema(); }

  void Create(const ast::CreateTransfer& statement, TransferDef transfer, const TransferCreation& creation) {
    transfer.id = edit_.NewId();
    transfer.memory = MemoryPath(transfer.id);
    edit_.Put(MemoryTable(edit_.NewId(), transfer.memory));
    if (transfer.has_format()) PrepareFormat(statement, transfer, creation);
    CurrentRights(context_).RequireEnds(transfer, statement.target.span);
    if (!transfer.outside_source) Subscribe(transfer, creation);
    Define(transfer, statement.lambda);
    // Other systems are changed last, once nothing else can fail.
    if (transfer.outside_source) WriteStart(context_, transfer, creation, edit_.batch());
    if (outside_table_to_make_) outside_table_->Reshape(*outside_table_to_make_);
    if (transfer.format == TransferFormat::kAsIs) PreparePublishing(context_, transfer);
    Commit();
  }

  // Any change clears a failure, so that the transfer tries again.
  void Alter(const TransferDef& before, TransferDef after, const ast::ExprPtr& new_lambda) {
    CheckMeaningIsKept(before, after);
    if (after.directory != before.directory || after.schema_changes != before.schema_changes)
      CurrentRights(context_).RequireEnds(after);
    if (!after.paused) CheckCreatorRights(context_.engine.catalog.Latest(), after);
    TransferState state = ReadTransferState(context_.engine.store.Read(), before);
    state.failure.reset();
    WriteTransferState(edit_.batch(), after, state);
    Define(after, new_lambda);
    Commit();
  }

  void Drop(const TransferDef& transfer) {
    if (!transfer.outside_source) {
      TopicDef topic = schema().Topic(transfer.source);
      std::erase_if(topic.consumers,
                    [&](const ConsumerDef& consumer) { return consumer.transfer == transfer.id; });
      edit_.Put(std::move(topic));
    }
    edit_.Drop(schema().Table(transfer.memory));
    edit_.Drop(transfer);
    edit_.Commit();
  }

 private:
  // Null if it does not exist.
  const TableDef* FindTarget(const TransferDef& transfer) {
    if (!transfer.outside_target)
      return schema().KindOf(transfer.target).empty() ? nullptr : &schema().Table(transfer.target);
    if (!outside_table_) {
      outside_table_ = OpenOutsideTable(context_, transfer);
      outside_shape_ = DescribeTarget(*outside_table_, transfer);
    }
    return outside_shape_ ? &*outside_shape_ : nullptr;
  }

  void PrepareFormat(const ast::CreateTransfer& statement, TransferDef& transfer,
                     const TransferCreation& creation) {
    const TableDef* source = SourceTable(schema(), transfer);
    if (source != nullptr) {
      const auto& feed =
          *std::ranges::find(source->changefeeds, schema().Topic(transfer.source).id, &ChangefeedDef::topic);
      if (feed.format != ChangefeedFormat::kDebeziumJson ||
          (feed.mode != ChangefeedMode::kNewImage && feed.mode != ChangefeedMode::kNewAndOldImages)) {
        throw Error{
            .code = SqlState::kInvalidObjectDefinition,
            .message = fmt::format("changefeed \"{}\" does not write whole rows in Debezium's form",
                                   transfer.source),
            .hint = "Add one WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_AND_OLD_IMAGES'), or use a lambda.",
            .span = statement.source.span};
      }
    }
    // Workers that run one script must agree, whichever of them has made the table.
    const bool exists = FindTarget(transfer) != nullptr;
    if (!exists || (outside_table_ && outside_table_->WasMadeByTransfer()))
      transfer.schema_changes = creation.schema_changes.value_or(SchemaChanges::kEvolve);
    if (exists || transfer.outside_source) return;
    const std::optional<TableDef> captured =
        ReadCapturedTable(context_.engine.store.Read(), schema().Topic(transfer.source));
    if (captured && captured->key.empty() && transfer.key.empty()) {
      throw Error{.code = SqlState::kInvalidObjectDefinition,
                  .message = fmt::format("the table of changefeed \"{}\" has no key", transfer.source),
                  .hint =
                      "Give it a primary key that is not DEFERRABLE, or name unique columns in the "
                      "transfer's option KEY.",
                  .span = statement.source.span};
    }
    if (captured) source = &*captured;
    if (source == nullptr) return;  // The first message will say what the table is.
    TableDef target = TargetFor(transfer, *source);
    if (transfer.outside_target) {
      outside_table_to_make_ = std::move(target);
      return;
    }
    target.id = edit_.NewId();
    target.path = transfer.target;
    edit_.Put(std::move(target));
  }

  const ConsumerDef& NamedConsumer(const TopicDef& topic, const std::string& name) const {
    const ConsumerDef* consumer = topic.FindConsumer(name);
    if (consumer == nullptr) {
      throw Error{.code = SqlState::kUndefinedObject,
                  .message = fmt::format(R"(topic "{}" has no consumer "{}")", topic.path, name),
                  .hint = fmt::format("Run ALTER TOPIC {} ADD CONSUMER {}, or leave CONSUMER out.",
                                      QuoteIdentifier(topic.path), QuoteIdentifier(name))};
    }
    for (const auto& [path, other] : schema().transfers) {
      if (other->source != topic.path || other->consumer != name) continue;
      throw Error{.code = SqlState::kObjectInUse,
                  .message = fmt::format(R"(transfer "{}" already reads as consumer "{}")", path, name),
                  .hint = "Each transfer needs a consumer of its own."};
    }
    return *consumer;
  }

  void Subscribe(TransferDef& transfer, const TransferCreation& creation) {
    TopicDef topic = schema().Topic(transfer.source);
    if (transfer.consumer.empty()) {
      transfer.consumer = transfer.path;
      while (topic.FindConsumer(transfer.consumer) != nullptr) transfer.consumer += '_';
      topic.consumers.push_back(
          {.id = edit_.NewId(), .name = transfer.consumer, .important = true, .transfer = transfer.id});
    }
    const ConsumerDef& consumer = NamedConsumer(topic, transfer.consumer);
    const Snapshot snapshot = context_.engine.store.Read();
    const std::vector<PartitionState> partitions = ReadPartitions(snapshot, topic);
    Position position;
    if (creation.start_from.value_or(StartFrom::kConsumer) == StartFrom::kConsumer)
      position = ReadPosition(snapshot, consumer).value_or(position);
    position.resize(partitions.size());
    bool misses_messages = false;
    for (size_t partition = 0; partition < partitions.size(); ++partition) {
      if (creation.start_from == StartFrom::kLatest) position[partition] = partitions[partition].end;
      misses_messages |= position[partition] < partitions[partition].begin;
    }
    if (misses_messages) {
      warnings_.push_back(fmt::format(
          R"(the beginning of topic "{}" is gone, so transfer "{}" starts at the oldest message kept{})",
          topic.path, transfer.path,
          topic.table != kNoObject || topic.source != kNoObject
              ? "; ALTER TRANSFER ... REBUILD reads the whole table"
              : ""));
    }
    WritePosition(edit_.batch(), consumer, position);
    edit_.Put(std::move(topic));
  }

  // Compiles the lambda as the user wrote it, so that errors point into their script.
  void CheckLambda(TransferDef& transfer, const ast::ExprPtr& new_lambda) {
    if (transfer.outside_target && FindTarget(transfer) == nullptr) ThrowNoOutsideTable(transfer);
    const TableDef& target = transfer.outside_target ? *outside_shape_ : schema().Table(transfer.target);
    const TargetLayout layout(transfer, target, false);
    const expr::ScopedExpression lambda =
        new_lambda ? expr::ScopedExpression{context_.scope, new_lambda}
                   : expr::LoadExpression({.name = "the transfer's lambda", .text = transfer.lambda});
    const CompiledLambda compiled = CompileLambda(lambda, transfer, layout, context_.engine.clock);
    if (outside_table_) outside_table_->CheckLambda(compiled);
    transfer.columns = compiled.columns;
    if (!new_lambda) return;
    transfer.lambda = context_.scope.SaveExpression(*new_lambda);
    for (const std::string& field : compiled.ignored_fields)
      warnings_.push_back(IgnoredFieldWarning(field, target));
  }

  void CheckFormat(const TransferDef& transfer) {
    const TableDef* target = FindTarget(transfer);
    const DebeziumDecoder decoder({transfer, target, SourceTable(schema(), transfer)});
    if (target == nullptr) return;
    const TargetLayout layout(transfer, *target, decoder.stamps_update_time());
    if (layout.valid_from && !MicrosToKind(transfer.initial_valid_from_us,
                                           target->columns[*layout.valid_from].type.base().kind())) {
      throw Error{.code = SqlState::kNumericValueOutOfRange,
                  .message = "INITIAL_VALID_FROM is out of the range of valid_from",
                  .hint = "A Timestamp starts in 1970; a Timestamp64 holds earlier times."};
    }
  }

  // Pausing always works, whatever has happened to the target.
  void Define(TransferDef& transfer, const ast::ExprPtr& new_lambda) {
    if (new_lambda && transfer.format != TransferFormat::kLambda) {
      throw Error{.code = SqlState::kInvalidObjectDefinition,
                  .message = transfer.has_format() ? "a transfer has either a lambda or a FORMAT, not both"
                                                   : "a transfer into a Kafka topic takes no lambda",
                  .detail = transfer.has_format() ? "" : "Messages go there as they are.",
                  .span = new_lambda->span};
    }
    if (new_lambda || !transfer.paused) {
      if (transfer.format == TransferFormat::kLambda) CheckLambda(transfer, new_lambda);
      if (transfer.has_format()) CheckFormat(transfer);
    }
    edit_.Put(transfer);
    InDependencyOrder(schema());
  }

  void Commit() {
    if (outside_table_) outside_table_->Prepare();
    edit_.Commit();
    for (const std::string& warning : warnings_) context_.log.Write(Severity::kWarning, warning);
  }

  const StatementContext& context_;
  Transfers::Hold hold_;
  CatalogEdit edit_;
  std::vector<std::string> warnings_;
  std::unique_ptr<OutsideTable> outside_table_;
  std::optional<TableDef> outside_shape_;
  std::optional<TableDef> outside_table_to_make_;
};

// What CREATE OR ALTER leaves as it was.
TransferDef CarryOver(const Schema& schema, const TransferDef& before, TransferDef after,
                      const TransferCreation& creation) {
  after.id = before.id;
  after.memory = before.memory;
  after.paused = before.paused;
  after.schema_changes = creation.schema_changes.value_or(before.schema_changes);
  if (after.consumer.empty() && ConsumerOf(schema, before).transfer == before.id)
    after.consumer = before.consumer;
  return after;
}

}  // namespace

void Execute(const StatementContext& context, const ast::CreateTransfer& statement) {
  using IfExists = ast::CreateTransfer::IfExists;
  TransferDef transfer{.path = context.NewPath(statement.transfer), .creator = context.user.name};
  ReadEnds(context, statement, transfer);
  OptionReader options(statement.options, context.scope, "a transfer");
  const TransferCreation creation = ReadCreationOptions(context, options, transfer);
  if (!statement.lambda && transfer.format == TransferFormat::kLambda) {
    throw Error{.code = SqlState::kInvalidObjectDefinition,
                .message = "the transfer does not say how messages become rows",
                .hint = "Add USING $lambda, or WITH (FORMAT = 'DEBEZIUM_JSON').",
                .span = statement.transfer.span};
  }
  if (transfer.target == transfer.path) {
    throw Error{.code = SqlState::kDuplicateObject,
                .message = fmt::format("the transfer and its target are both named \"{}\"", transfer.path),
                .hint = "Give the transfer a name of its own.",
                .span = statement.transfer.span};
  }
  TransferEditor editor(context, transfer.path);
  const Schema& schema = editor.schema();
  const bool is_new = ShouldCreate(schema, transfer.path, "transfer", statement.if_exists != IfExists::kFail,
                                   statement.transfer.span);
  if (!is_new && statement.if_exists == IfExists::kKeep) return;
  if (!transfer.outside_source) schema.Topic(transfer.source, statement.source.span);
  if (!transfer.outside_target &&
      (transfer.format == TransferFormat::kLambda || !schema.KindOf(transfer.target).empty())) {
    schema.Table(transfer.target, statement.target.span);
  }
  if (is_new) return editor.Create(statement, std::move(transfer), creation);
  const TransferDef& before = schema.Transfer(transfer.path);
  editor.Alter(before, CarryOver(schema, before, std::move(transfer), creation), statement.lambda);
}

void Execute(const StatementContext& context, const ast::AlterTransfer& statement) {
  const std::string path = context.Path(statement.transfer.text);
  if (statement.if_exists && context.engine.catalog.Latest()->KindOf(path).empty()) return;
  if (IsUpkeep(statement.actions.front()))
    return RunUpkeep(context, statement.transfer, statement.actions.front());

  TransferEditor editor(context, path);
  const TransferDef& before = editor.schema().Transfer(path, statement.transfer.span);
  TransferDef after = before;
  ast::ExprPtr lambda;
  for (const ast::AlterTransfer::Action& action : statement.actions) {
    if (const auto* set_using = std::get_if<ast::SetUsing>(&action)) {
      lambda = set_using->lambda;
    } else {
      ReadAlteredOptions(context, std::get<ast::SetOptions>(action).options, after);
    }
  }
  editor.Alter(before, std::move(after), lambda);
}

void DropTransfer(const StatementContext& context, const ast::Drop& statement) {
  const std::string path = context.Path(statement.name.text);
  TransferEditor editor(context, path);
  if (statement.if_exists && editor.schema().KindOf(path).empty()) return;
  editor.Drop(editor.schema().Transfer(path, statement.name.span));
}

std::string IgnoredFieldWarning(const std::string& field, const TableDef& target) {
  const std::string near = target.FindColumn(field) ? "The transfer fills that column itself."
                                                    : DidYouMean(field, target.ColumnNames());
  return fmt::format(R"(the lambda's field "{}" is not written to table "{}"{}{})", field, target.path,
                     near.empty() ? "" : ". ", near);
}

std::string TransferScript(const Schema& schema, const TransferDef& transfer) {
  std::string script;
  std::string lambda;
  if (transfer.format == TransferFormat::kLambda) {
    // The saved script ends by assigning the lambda.
    const std::vector<ast::Statement> statements = ParseScript({.text = transfer.lambda});
    script = transfer.lambda.substr(0, statements.back().span.begin);
    lambda = " USING " + std::string(statements.back().As<ast::Assignment>()->value->span.text());
  }
  const std::string name = QuoteIdentifier(transfer.path);
  script += fmt::format("CREATE TRANSFER {} FROM {} TO {}{}{};\n", name,
                        QuoteEnd(transfer.source, transfer.outside_source),
                        QuoteEnd(transfer.target, transfer.outside_target), lambda,
                        WithClause(TransferOptions(transfer, ConsumerOf(schema, transfer))));
  if (transfer.paused) script += fmt::format("ALTER TRANSFER {} SET (STATE = 'PAUSED');\n", name);
  return script;
}

}  // namespace freshet
