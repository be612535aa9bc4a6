#include "database/interpreter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"
#include "database/authorize.h"
#include "database/data_statements.h"
#include "database/description.h"
#include "database/external_statements.h"
#include "database/object_statements.h"
#include "database/parameters.h"
#include "database/source_statements.h"
#include "database/system_view.h"
#include "database/table_statements.h"
#include "database/topic_statements.h"
#include "database/transfer_statements.h"
#include "database/transfer_trial.h"
#include "database/user_statements.h"
#include "expr/compiler.h"
#include "expr/convert.h"
#include "transfer/graph.h"
#include "yql/parser.h"

namespace freshet {
namespace {

template <typename T, typename... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

class NoResults final : public ResultSink {
  void BeginResult(std::span<const Field>) override {}
  void AddRows(const Batch&) override {}
  void EndResult() override {}
};

std::string ReadPathPrefix(const ast::Pragma& pragma, const expr::Scope& scope) {
  if (pragma.values.size() != 1) {
    throw Error{.code = SqlState::kInvalidParameterValue,
                .message = "PRAGMA TablePathPrefix takes one path",
                .hint = "For example: PRAGMA TablePathPrefix = 'shop/sales'.",
                .span = pragma.name.span};
  }
  const ColumnPtr value =
      expr::EvaluateConstant(expr::Convert(expr::Compiler(scope).Compile(pragma.values[0]), Kind::kString));
  std::string_view prefix = value->Bytes(0);
  if (prefix.starts_with('/')) prefix.remove_prefix(1);
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  return std::string(prefix);
}

bool IsTarget(const Schema& schema, std::string_view path) {
  return std::ranges::any_of(schema.transfers,
                             [&](const auto& entry) { return MayWrite(*entry.second, path); });
}

// INSERT and the ON forms look for their keys, so expired rows must be gone first.
bool ReadsItsTable(const ast::Write& write) {
  return write.mode != ast::Write::Mode::kUpsert && write.mode != ast::Write::Mode::kReplace;
}
bool ReadsItsTable(const ast::Update&) { return true; }
bool ReadsItsTable(const ast::Delete&) { return true; }

bool HasChangefeeds(const TableDef& table) { return !table.changefeeds.empty(); }

}  // namespace

std::vector<std::string> Interpreter::UndeclaredParameters() const {
  std::vector<std::string> names;
  for (const auto& entry : parameters_) {
    if (!declared_names_.contains(entry.first)) names.push_back("$" + entry.first);
  }
  return names;
}

void Interpreter::Run(SourceText script, ResultSink& sink) {
  std::vector<ast::Statement> statements;
  AsStatement(sink, [&](const StatementContext&) { statements = ParseScript(std::move(script)); });
  for (const ast::Statement& statement : statements) Run(statement, {}, sink);
}

void Interpreter::Run(const ast::Statement& statement, const Bindings& bindings, ResultSink& sink) {
  try {
    AsStatement(sink, [&](const StatementContext& context) { Dispatch(context, statement); }, bindings);
  } catch (...) {
    Error error = CurrentError();
    if (!error.span.source) error.span = statement.span;
    throw Error(std::move(error));
  }
  sink.EndStatement();
}

std::optional<std::vector<Field>> Interpreter::Describe(const ast::Statement& statement,
                                                        const Bindings& bindings) {
  std::optional<std::vector<Field>> fields;
  Use(bindings, [&](const StatementContext& context, Transaction& transaction) {
    Authorize(context, statement);
    fields = DescribeStatement(context, transaction, statement);
  });
  return fields;
}

void Interpreter::Use(const Bindings& bindings,
                      const std::function<void(const StatementContext&, Transaction&)>& work) {
  NoResults sink;
  AsStatement(
      sink,
      [&](const StatementContext& context) {
        RefuseIfTransactionFailed();
        Transact({}, [&](Transaction& transaction) { work(context, transaction); });
      },
      bindings);
}

void Interpreter::ForgetNames() {
  scope_ = {};
  path_prefix_.clear();
  defined_names_.clear();
  declared_names_.clear();
}

uint64_t Interpreter::WriteRows(const ast::Name& table, std::span<const ast::Name> columns, WriteKind kind,
                                const std::function<std::optional<Batch>()>& next) {
  uint64_t written = 0;
  NoResults sink;
  AsStatement(sink, [&](const StatementContext& context) {
    RefuseIfTransactionFailed();
    const std::string path = context.Path(table.text);
    if (!IsSystemPath(path)) CurrentRights(context).Require(Privilege::kInsert, path);
    PrepareToUse({}, path);
    Transact({.locked_tables = {path}, .reads_own_writes = false}, [&](Transaction& transaction) {
      RowWriter writer(transaction, WritableTable(context, transaction.schema(), table), kind, columns, {});
      while (std::optional<Batch> rows = next()) {
        cancellation_.ThrowIfRequested();
        written += rows->rows;
        writer.Write(std::move(*rows));
      }
    });
  });
  return written;
}

void Interpreter::AsStatement(ResultSink& sink, const std::function<void(const StatementContext&)>& work,
                              const Bindings& bindings) {
  const ManualClock clock(engine_.clock.NowMicros());
  try {
    cancellation_.ThrowIfRequested();
    work({.engine = engine_,
          .user = user_,
          .scope = bindings.scope ? *bindings.scope : scope_,
          .sink = sink,
          .log = log(),
          .clock = clock,
          .cancellation = cancellation_,
          .failed_verifications = failed_verifications_,
          .catch_up_timeout_us = options_.catch_up_timeout_us,
          .path_prefix = path_prefix_.empty() ? bindings.directory : path_prefix_});
  } catch (...) {
    FailTransaction();
    throw;
  }
}

void Interpreter::Dispatch(const StatementContext& context, const ast::Statement& statement) {
  const auto run = [&]<typename Node>(const Node& node) {
    if constexpr (!OneOf<Node, ast::Commit, ast::Rollback>) RefuseIfTransactionFailed();
    Authorize(context, statement);
    if constexpr (requires { Handle(node); }) {
      Handle(node);
    } else if constexpr (OneOf<Node, ast::Query>) {
      Select(context, statement, node);
    } else if constexpr (OneOf<Node, ast::Write, ast::Update, ast::Delete>) {
      Change(context, statement, node);
    } else if constexpr (OneOf<Node, ast::ShowCreate>) {
      PrepareToUse({}, context.Path(node.name.text));  // A transfer may be about to make or widen the table.
      context.sink.AddScript(CreationScript(context, node));
    } else {
      PrepareToDefine(context, statement);
      Authorize(context, statement);  // Catching up can take long, and rights may have changed meanwhile.
      Execute(context, node);
    }
  };
  std::visit(run, statement.node);
}

void Interpreter::Handle(const ast::Assignment& assignment) {
  scope_ = scope_.With(assignment);
  for (const ast::Name& name : assignment.names) defined_names_.insert(name.text);
}

void Interpreter::Handle(const ast::Pragma& pragma) {
  if (EqualsIgnoringCase(pragma.name.text, "TablePathPrefix")) {
    path_prefix_ = ReadPathPrefix(pragma, scope_);
  } else {
    scope_ = scope_.With(pragma);
  }
}

void Interpreter::Handle(const ast::Declare& declaration) {
  const std::string& name = declaration.name.text;
  declared_names_.insert(name);
  ColumnPtr value;
  if (const auto given = parameters_.find(name); given != parameters_.end()) {
    value = ParseParameter(declaration, given->second);
  } else if (declaration.type.is_optional()) {
    value = Column::MakeNull(declaration.type, 1);
  }
  scope_ = scope_.WithParameter(declaration.name, std::move(value));
  defined_names_.insert(name);
}

void Interpreter::Handle(const ast::Begin&) {
  if (in_transaction()) {
    throw Error{.code = SqlState::kInvalidTransactionState,
                .message = "a transaction is already open",
                .hint = "Transactions do not nest: end one with COMMIT or ROLLBACK before the next BEGIN."};
  }
  Begin();
}

void Interpreter::Begin() {
  if (catches_up()) Settle([](const TableDef&) { return true; });
  transaction_ = std::make_unique<Transaction>(engine_.tables);
  state_ = TransactionState::kOpen;
}

// YQL scripts say COMMIT between statements without any BEGIN, so alone it is no mistake.
void Interpreter::Handle(const ast::Commit&) { Commit(); }

void Interpreter::Commit() {
  const TransactionState state = std::exchange(state_, TransactionState::kNone);
  const std::unique_ptr<Transaction> transaction = std::move(transaction_);
  if (state == TransactionState::kOpen) transaction->Commit();
  if (state == TransactionState::kFailed) {
    throw Error{.code = SqlState::kInvalidTransactionState,
                .message = "the transaction was rolled back, because one of its statements failed",
                .hint = "Run it again from BEGIN."};
  }
}

void Interpreter::Handle(const ast::Rollback&) {
  if (!in_transaction()) log().Write(Severity::kWarning, "ROLLBACK undid nothing: no transaction is open");
  Rollback();
}

void Interpreter::Rollback() {
  transaction_.reset();
  state_ = TransactionState::kNone;
}

// Going back to autocommit here would commit the rest of a pasted transaction without its beginning.
void Interpreter::FailTransaction() {
  transaction_.reset();
  if (in_transaction()) state_ = TransactionState::kFailed;
}

void Interpreter::RefuseIfTransactionFailed() const {
  if (state_ != TransactionState::kFailed) return;
  throw Error{.code = SqlState::kInvalidTransactionState,
              .message = "an earlier statement of this transaction failed",
              .hint = "End it with ROLLBACK, then run it again from BEGIN."};
}

void Interpreter::Select(const StatementContext& context, const ast::Statement& statement,
                         const ast::Query& query) {
  PrepareToUse(PathsRead(context, statement));
  Transact({}, [&](Transaction& transaction) { RunQuery(context, transaction, *query.select); });
}

template <typename Node>
void Interpreter::Change(const StatementContext& context, const ast::Statement& statement, const Node& node) {
  const std::string written = context.Path(node.table.text);
  std::vector<std::string> paths = PathsRead(context, statement);
  if (ReadsItsTable(node)) paths.push_back(written);
  PrepareToUse(paths, written);

  paths.push_back(written);
  WriteResult result;
  TransactChange({.locked_tables = std::move(paths), .reads_own_writes = !node.returning.empty()},
                 [&](Transaction& transaction) {
                   result = RunWrite(context, transaction,
                                     WritableTable(context, transaction.schema(), node.table), node);
                 });
  if (result.returned) {
    context.sink.BeginResult(result.returned->fields);
    for (const Batch& rows : result.returned->batches) context.sink.AddRows(rows);
    context.sink.EndResult();
  }
  if (context.sink.counts_rows()) context.sink.AddAffectedRows(result.affected_rows);
}

// Without locks, small writes to one table share their commits and syncs. The locks are the way out of a
// conflict, and let rows stream into a column table.
void Interpreter::TransactChange(const TransactionOptions& options,
                                 const std::function<void(Transaction&)>& work) {
  const std::vector<std::string>& paths = options.locked_tables;
  if (!transaction_ &&
      std::ranges::all_of(paths, [&](const std::string& path) { return path == paths.back(); })) {
    try {
      Transaction unlocked(engine_.tables);
      const TableDef* table = unlocked.schema().FindTable(paths.back());
      if (table != nullptr && table->store == StoreKind::kRow) {
        work(unlocked);
        unlocked.Commit();
        return;
      }
    } catch (const Error& error) {
      if (error.code != SqlState::kSerializationFailure) throw;
    }
  }
  Transact(options, work);
}

void Interpreter::Transact(const TransactionOptions& options, const std::function<void(Transaction&)>& work) {
  if (transaction_) return work(*transaction_);
  Transaction transaction(engine_.tables, options);
  work(transaction);
  transaction.Commit();
}

void Interpreter::PrepareToDefine(const StatementContext& context, const ast::Statement& statement) {
  if (in_transaction()) {
    throw Error{.code = SqlState::kInvalidTransactionState,
                .message = "this statement cannot run inside a transaction",
                .hint = "CREATE, ALTER, DROP, AWAIT and VERIFY go before BEGIN or after COMMIT."};
  }
  if (const auto* create = statement.As<ast::CreateTable>())
    return PrepareToUse(PathsRead(context, statement), context.Path(create->table.text));
  if (statement.As<ast::TryTransfer>() != nullptr) return;
  // AWAIT does its own waiting, under its own timeout.
  if (statement.As<ast::CreateTopic>() != nullptr || statement.As<ast::AwaitTransfer>() != nullptr) return;
  if (!catches_up()) return;
  source_waits_.PrepareToDefine(statement, context.log);
  // A system that is out of reach must still let itself be mended, and its transfers be paused or dropped.
  const bool may_mend =
      statement.As<ast::CreateSecret>() != nullptr || statement.As<ast::CreateSource>() != nullptr;
  CatchUpTransfers(may_mend ? OutsideWait::kNever : OutsideWait::kIfReachable);
}

void Interpreter::CatchUp() {
  if (in_transaction()) return;
  source_waits_.CatchUp();
  CatchUpTransfers();
}

void Interpreter::CatchUpTransfers(OutsideWait outside) {
  catch_up_has_failed_ = true;
  engine_.transfers.CatchUp({.timeout_us = options_.catch_up_timeout_us,
                             .cancellation = &cancellation_,
                             .outside = outside,
                             .names_outside_systems = user_.is_admin()});
  catch_up_has_failed_ = false;
  engine_.housekeeper.TendTopics();
}

void Interpreter::Settle(const std::function<bool(const TableDef&)>& matters) {
  CatchUp();
  const SchemaPtr schema = engine_.catalog.Latest();
  bool fed_more = false;
  for (const auto& [path, table] : schema->tables) {
    if (matters(*table) && engine_.housekeeper.ExpireRows(*table, cancellation_) > 0) {
      fed_more |= HasChangefeeds(*table);
    }
  }
  if (fed_more) Settle(matters);
}

void Interpreter::PrepareToUse(std::span<const std::string> read, std::string_view written) {
  if (catches_up()) {
    const SchemaPtr schema = engine_.catalog.Latest();
    const bool reads_view = std::ranges::any_of(read, IsSystemPath);
    const auto is_target = [&](std::string_view path) { return !path.empty() && IsTarget(*schema, path); };
    if (reads_view || is_target(written) || std::ranges::any_of(read, is_target)) {
      Settle([&](const TableDef& table) {
        return reads_view || HasChangefeeds(table) || std::ranges::contains(read, table.path);
      });
    } else {
      for (const std::string& path : read) {
        if (const TableDef* table = schema->FindTable(path))
          engine_.housekeeper.ExpireRows(*table, cancellation_);
      }
    }
  }
  WarnIfOutOfDate(read);
}

void Interpreter::PrepareToReadTopic() {
  if (catches_up()) Settle(HasChangefeeds);
}

void Interpreter::WarnIfOutOfDate(std::span<const std::string> read) const {
  if (read.empty()) return;
  const Snapshot snapshot = engine_.store.Read();
  const SchemaPtr schema = engine_.catalog.At(snapshot);
  for (const auto& [name, transfer] : schema->transfers) {
    const auto target =
        std::ranges::find_if(read, [&](const std::string& path) { return MayWrite(*transfer, path); });
    if (target == read.end()) continue;
    if (const auto failure = ReadTransferState(snapshot, *transfer).failure) {
      const Rights rights(schema, user_);
      if (!rights.Sees(*target)) continue;
      log().Write(Severity::kWarning,
                  fmt::format(R"(table "{}" may be out of date: transfer "{}" has stopped: {})", *target,
                              name, ShownReason(rights, *transfer, *failure)));
    }
  }
  WarnOfStoppedChangefeeds(engine_, user_, read, log());
}

void Interpreter::Finish() {
  const bool left_open = state_ == TransactionState::kOpen;
  Rollback();
  source_waits_.Finish();
  CatchUpTransfers(catch_up_has_failed_ ? OutsideWait::kNever : OutsideWait::kAlways);
  engine_.housekeeper.ReclaimDisk();
  if (left_open) {
    throw Error{.code = SqlState::kInvalidTransactionState,
                .message = "the open transaction was rolled back, because no COMMIT ended it",
                .hint = "End it with COMMIT to keep its changes."};
  }
}

}  // namespace freshet
