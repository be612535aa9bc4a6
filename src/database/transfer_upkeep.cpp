// The statements and views with which an operator watches and mends a transfer.

#include "database/transfer_upkeep.h"

#include <fmt/format.h>

#include "database/authorize.h"
#include "database/options.h"
#include "database/source_waits.h"
#include "database/transfer_statements.h"
#include "expr/compiler.h"
#include "expr/program.h"
#include "topic/reader.h"
#include "transfer/graph.h"
#include "transfer/upkeep.h"
#include "types/calendar.h"

namespace freshet {
namespace {

// Holds the transfer, and has its definition as of then.
class HeldTransfer {
 public:
  HeldTransfer(const StatementContext& context, const ast::Name& name)
      : hold_(context.engine.transfers, context.Path(name.text)),
        schema_(context.engine.catalog.Latest()),
        upkeep_{context.engine.transfers.services(), schema_->Transfer(context.Path(name.text), name.span),
                context.cancellation} {
    if (upkeep_.transfer.outside_source) return;
    const TopicDef& topic = schema_->Topic(upkeep_.transfer.source);
    if (topic.source == kNoObject) return;
    upkeep_.scan_outside = [&context, &topic] {
      return context.engine.captures.Scan(
          topic.id, {.timeout_us = context.catch_up_timeout_us, .cancellation = &context.cancellation});
    };
  }

  const Upkeep& upkeep() const { return upkeep_; }

 private:
  Transfers::Hold hold_;
  SchemaPtr schema_;
  Upkeep upkeep_;
};

std::optional<std::string_view> TextOf(const Column& column) {
  return column.HasValue(0) ? std::optional(column.Bytes(0)) : std::nullopt;
}

void AddLetter(RowBuilder& rows, const TransferDef& transfer, const DeadLetter& letter) {
  rows.Add(transfer.path, letter.id().partition, letter.id().offset, TextOf(*letter.message.keys),
           TextOf(*letter.message.bodies), letter.reason);
}

// The condition sees the columns of .sys/dead_letters.
LetterFilter CompileFilter(const StatementContext& context, const TransferDef& transfer,
                           const ast::ExprPtr& where) {
  if (!where) return [](const DeadLetter&) { return true; };
  const std::vector<Field> fields = DeadLettersView().fields;
  const expr::Program condition({expr::MakeIsTrue(expr::Compiler(context.scope, fields).Compile(where))});
  return [fields, condition, &context, &transfer](const DeadLetter& letter) {
    RowBuilder row(fields);
    AddLetter(row, transfer, letter);
    const expr::Evaluation result = condition.Evaluate(row.batch(), {.clock = &context.clock});
    result.ThrowIfFailed();
    return result.output.columns[0]->Values<uint8_t>()[0] != 0;
  };
}

void AddTransfer(const ViewSource& source, RowBuilder& rows, const TransferDef& transfer) {
  const TransferState state = ReadTransferState(source.snapshot, transfer);
  const Lag lag = source.transfers.LagOf(source.snapshot, source.rights.schema(), transfer, source.now_us);
  const auto setback = lag.setback.transform([&](const Error& error) {
    return source.rights.SeesInside(transfer) ? error.OneLine() : "an external data source is out of reach";
  });
  const auto message = state.failure.and_then([](const TransferFailure& failure) { return failure.message; });
  const bool shows_data = message && source.rights.SeesInside(transfer);
  rows.Add(transfer.path, transfer.SourceName(), transfer.TargetName(),
           state.failure     ? "ERROR"
           : transfer.paused ? "PAUSED"
                             : "ACTIVE",
           state.failure.transform(
               [&](const TransferFailure& failure) { return ShownReason(source.rights, transfer, failure); }),
           message.transform([](MessageId id) { return id.partition; }),
           message.transform([](MessageId id) { return id.offset; }),
           shows_data ? std::optional<std::string_view>(state.failure->data) : std::nullopt,
           state.messages_read, state.rows_written, state.malformed_messages, state.stale_messages,
           state.dead_letters, lag.messages, static_cast<double>(lag.age_us) / kMicrosPerSecond,
           transfer.ConsumerName(), transfer.creator, setback,
           source.rights.Allows(Privilege::kAll, transfer.path));
}

void CheckRunningFor(const Rights& rights, const Snapshot& snapshot, const TransferDef& transfer) {
  const std::optional<TransferFailure> failure = ReadTransferState(snapshot, transfer).failure;
  if (!failure || rights.SeesInside(transfer)) return CheckRunning(snapshot, transfer);
  throw Error{.code = SqlState::kObjectNotInPrerequisiteState,
              .message = fmt::format("transfer \"{}\" has stopped: {}", transfer.path,
                                     ShownReason(rights, transfer, *failure))};
}

}  // namespace

bool IsUpkeep(const ast::AlterTransfer::Action& action) {
  return !std::holds_alternative<ast::SetUsing>(action) && !std::holds_alternative<ast::SetOptions>(action);
}

void RunUpkeep(const StatementContext& context, const ast::Name& name,
               const ast::AlterTransfer::Action& action) {
  const HeldTransfer held(context, name);
  const Upkeep& upkeep = held.upkeep();
  if (std::holds_alternative<ast::SkipMessage>(action)) return SkipFailedMessage(upkeep);
  if (std::holds_alternative<ast::Rebuild>(action)) return Rebuild(upkeep);

  const auto& resolve = std::get<ast::ResolveDeadLetters>(action);
  const LetterFilter chosen = CompileFilter(context, upkeep.transfer, resolve.where);
  if (resolve.verb == ast::ResolveDeadLetters::Verb::kDiscard) return DiscardDeadLetters(upkeep, chosen);
  if (const uint64_t failed = RetryDeadLetters(upkeep, chosen); failed > 0) {
    context.log.Write(
        Severity::kWarning,
        fmt::format(
            "{} of the dead letters of transfer \"{}\" failed again; `.sys/dead_letters` has the reasons",
            failed, upkeep.transfer.path));
  }
}

void Execute(const StatementContext& context, const ast::AwaitTransfer& statement) {
  OptionReader options(statement.options, context.scope, "AWAIT TRANSFER");
  const std::optional<int64_t> timeout_us = options.Interval("TIMEOUT", kMicrosPerMilli);
  options.Finish();
  const std::string path = context.Path(statement.transfer.text);
  Engine& engine = context.engine;
  engine.catalog.Latest()->Transfer(path, statement.transfer.span);
  const CatchUpOptions wait{.timeout_us = timeout_us.value_or(context.catch_up_timeout_us),
                            .total_timeout_us = timeout_us,
                            .cancellation = &context.cancellation,
                            .names_outside_systems = context.user.is_admin()};
  AwaitSourcesOf(engine, context.user, path, wait);
  engine.transfers.CatchUp(wait, path);
  const Snapshot snapshot = engine.store.Read();
  const SchemaPtr schema = engine.catalog.At(snapshot);
  const TransferDef& transfer = schema->Transfer(path, statement.transfer.span);
  const auto may_lag = [&](const TransferDef& each) {
    return each.outside_source || ReadBacklog(snapshot, *schema, each).messages > 0;
  };
  if (may_lag(transfer)) CheckRunningFor(Rights(schema, context.user), snapshot, transfer);
  for (const TransferDef* feeder : InDependencyOrder(*schema, path)) {
    if (!feeder->paused && !ReadTransferState(snapshot, *feeder).failure) continue;
    if (!may_lag(*feeder)) continue;
    context.log.Write(Severity::kWarning,
                      fmt::format(R"(transfer "{}" has caught up, but "{}", which feeds it, {})", path,
                                  feeder->path, feeder->paused ? "is paused" : "has stopped"));
  }
}

void Execute(const StatementContext& context, const ast::VerifyTransfer& statement) {
  OptionReader options(statement.options, context.scope, "VERIFY TRANSFER");
  const Repair repair = options.Bool("REPAIR").value_or(false) ? Repair::kYes : Repair::kNo;
  options.Finish();
  const Verification found = Verify(HeldTransfer(context, statement.transfer).upkeep(), repair);

  std::vector<Field> fields = {{"source_rows", Kind::kUint64},
                               {"target_rows", Kind::kUint64},
                               {"missing", Kind::kUint64},
                               {"extra", Kind::kUint64},
                               {"different", Kind::kUint64}};
  RowBuilder counts(fields);
  counts.Add(found.source_rows, found.target_rows, found.missing, found.extra, found.different);
  Batch row = counts.batch();
  fields.push_back({"sample_keys", Type::List(Kind::kJson)});
  Column& samples = *row.columns.emplace_back(Column::Make(fields.back().type, 1));
  samples.AddItems(0, found.sample_keys.size());
  for (size_t i = 0; i < found.sample_keys.size(); ++i) samples.child(0)->SetBytes(i, found.sample_keys[i]);
  context.sink.BeginResult(fields);
  context.sink.AddRows(row);
  context.sink.EndResult();
  if (found.left == 0) return;
  ++context.failed_verifications;
  context.log.Write(Severity::kWarning,
                    fmt::format("the target of transfer \"{}\" differs from its source in {} {}; {}",
                                statement.transfer.text, found.left, found.left == 1 ? "row" : "rows",
                                repair == Repair::kYes ? "REPAIR cannot mend rows that the target cannot take"
                                                       : "WITH (REPAIR = TRUE) mends that"));
}

SystemView TransfersView() {
  return {.path = ".sys/transfers",
          .fields = {{"name", Kind::kUtf8},
                     {"source", Kind::kUtf8},
                     {"target", Kind::kUtf8},
                     {"state", Kind::kUtf8},
                     {"error", Type::Optional(Kind::kUtf8)},
                     {"error_partition", Type::Optional(Kind::kUint32)},
                     {"error_offset", Type::Optional(Kind::kUint64)},
                     {"error_data", Type::Optional(Kind::kString)},
                     {"messages_read", Kind::kUint64},
                     {"rows_written", Kind::kUint64},
                     {"malformed_messages", Kind::kUint64},
                     {"stale_messages", Kind::kUint64},
                     {"dead_letters", Kind::kUint64},
                     {"lag_messages", Kind::kUint64},
                     {"lag_seconds", Kind::kDouble},
                     {"consumer", Kind::kUtf8},
                     {"creator", Kind::kUtf8},
                     {"setback", Type::Optional(Kind::kUtf8)},
                     {"may_alter", Kind::kBool}},
          .fill = [](const ViewSource& source, RowBuilder& rows) {
            for (const auto& [path, transfer] : source.schema.transfers) AddTransfer(source, rows, *transfer);
          }};
}

SystemView DeadLettersView() {
  return {.path = ".sys/dead_letters",
          .fields = {{"transfer", Kind::kUtf8},
                     {"partition", Kind::kUint32},
                     {"offset", Kind::kUint64},
                     {"key", Type::Optional(Kind::kString)},
                     {"data", Type::Optional(Kind::kString)},
                     {"error", Kind::kUtf8}},
          .fill = [](const ViewSource& source, RowBuilder& rows) {
            for (const auto& [path, transfer] : source.schema.transfers) {
              if (!source.rights.SeesInside(*transfer)) continue;
              ForEachDeadLetter(source.snapshot, transfer->id,
                                [&](const DeadLetter& letter) { AddLetter(rows, *transfer, letter); });
            }
          }};
}

}  // namespace freshet
