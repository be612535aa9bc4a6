// CREATE, ALTER, DROP and SHOW CREATE.

#include <fmt/format.h>

#include "base/names.h"
#include "yql/grammar.h"

namespace freshet::yql {
namespace {

ast::Name ParseUpperCaseName(Cursor& in, std::string_view what) {
  ast::Name name = in.ExpectName(what);
  name.text = UpperCase(name.text);
  return name;
}

ast::Options ParseOptions(Cursor& in) {
  ast::Options options;
  UniqueNames names("option");
  in.Expect("(");
  in.ListUntil(")", [&] {
    ast::Option& option = options.emplace_back(ParseUpperCaseName(in, "an option"));
    names.Add(option.name);
    in.Expect("=");
    option.value = ParseExpr(in);
    if (option.name.text != "TTL") return;
    if (in.At("TO")) in.Refuse("moving expired rows to an external data source");
    in.Accept("DELETE");
    in.Expect("ON");
    option.on_column = in.ExpectName("a column");
    if (in.Accept("AS")) option.unit = ParseUpperCaseName(in, "a unit, such as SECONDS");
  });
  return options;
}

std::vector<ast::Name> ParseOptionNames(Cursor& in) {
  std::vector<ast::Name> names;
  in.Expect("(");
  in.ListUntil(")", [&] { names.push_back(ParseUpperCaseName(in, "an option")); });
  return names;
}

ast::ObjectKind ParseObjectKind(Cursor& in, std::string_view verb) {
  if (in.Accept("TABLE")) return ast::ObjectKind::kTable;
  if (in.Accept("TOPIC")) return ast::ObjectKind::kTopic;
  if (in.Accept("TRANSFER")) return ast::ObjectKind::kTransfer;
  if (in.Accept("USER")) return ast::ObjectKind::kUser;
  if (in.Accept("SECRET")) return ast::ObjectKind::kSecret;
  if (in.Accept("EXTERNAL DATA SOURCE")) return ast::ObjectKind::kSource;
  if (in.At("ROLE") || in.At("GROUP"))
    in.Refuse(fmt::format("{} {}", verb, UpperCase(in.text())), "Say USER, and grant rights to each user.");
  if (in.At("SCHEMA")) {
    in.Refuse(fmt::format("{} SCHEMA", verb),
              "A schema is a directory, which exists while an object lies in it, as `sales/orders` does.");
  }
  for (const char* kind : {"VIEW", "INDEX", "UNIQUE INDEX", "OBJECT", "EXTERNAL TABLE", "ASYNC REPLICATION",
                           "TABLESTORE", "RESOURCE POOL", "SEQUENCE", "DATABASE", "BACKUP COLLECTION",
                           "STREAMING QUERY", "TEMP TABLE", "TEMPORARY TABLE", "OR REPLACE"}) {
    if (in.At(kind)) in.Refuse(fmt::format("{} {}", verb, kind));
  }
  in.Fail("TABLE, TOPIC, TRANSFER, USER, SECRET or EXTERNAL DATA SOURCE");
}

// Columns may be called `index` or `family`, so what follows the word decides.
void RefuseTableParts(const Cursor& in) {
  if (in.At("INDEX") && (in.At("GLOBAL", 2) || in.At("LOCAL", 2) || in.At("ON", 2)))
    in.Refuse("a secondary index");
  if (in.At("FAMILY") && in.At("(", 2) && !in.At("DECIMAL", 1)) in.Refuse("a column family");
  if (in.At("(", 1)) in.RefuseAny({"UNIQUE", "CHECK"});
  in.RefuseAny({"FOREIGN KEY"});
}

ast::ColumnDefinition ParseColumn(Cursor& in) {
  ast::ColumnDefinition column{.name = in.ExpectName("a column")};
  const ast::ExprPtr type = ParseTypeExpr(in);
  column.type = ast::ResolveType(*type);
  column.type_span = type->span;
  for (bool nullability_given = false;;) {
    if (!nullability_given && (in.At("NOT") || in.At("NULL"))) {
      nullability_given = true;
      column.not_null = in.Accept("NOT");
      in.Expect("NULL");
    } else if (!column.default_value && in.Accept("DEFAULT")) {
      column.default_value = ParseOperand(in);
    } else {
      break;
    }
  }
  if (in.At("FAMILY")) in.Refuse("a column family");
  if (in.At("PRIMARY KEY")) {
    in.Fail("\",\" or \")\"",
            fmt::format("Name the key after the columns: PRIMARY KEY ({}).", column.name.text));
  }
  in.RefuseAny({"UNIQUE", "REFERENCES", "CHECK", "COMPRESSION"});
  return column;
}

ast::CreateTable ParseCreateTable(Cursor& in) {
  ast::CreateTable create;
  create.if_not_exists = AcceptIf(in, "NOT EXISTS");
  create.table = ParsePath(in, "a table's name");
  if (in.At("AS")) in.Fail("\"(\"", "A table needs a key: CREATE TABLE t (PRIMARY KEY (id)) AS SELECT ...");
  in.Expect("(");
  in.ListUntil(")", [&] {
    RefuseTableParts(in);
    if (!in.At("PRIMARY KEY")) {
      create.columns.push_back(ParseColumn(in));
      return;
    }
    if (!create.primary_key.empty()) ThrowSyntaxError("PRIMARY KEY is given twice", in.span());
    in.Expect("PRIMARY KEY");
    create.primary_key = ParseColumnList(in);
  });
  if (in.Accept("PARTITION")) {
    in.Expect("BY HASH");
    create.partition_by = ParseColumnList(in);
  }
  create.options = AcceptWithOptions(in);
  if (in.Accept("AS")) {
    if (!create.columns.empty()) {
      ThrowSyntaxError("CREATE TABLE ... AS takes its columns from the query",
                       create.columns.front().name.span,
                       "Keep only the PRIMARY KEY between the parentheses.");
    }
    create.as_select = ParseSelect(in);
  }
  return create;
}

// After the word CONSUMER.
ast::AddConsumer ParseConsumer(Cursor& in) {
  const bool if_not_exists = AcceptIf(in, "NOT EXISTS");
  return {in.ExpectName("a consumer's name"), if_not_exists, AcceptWithOptions(in)};
}

ast::CreateTopic ParseCreateTopic(Cursor& in) {
  ast::CreateTopic create;
  create.if_not_exists = AcceptIf(in, "NOT EXISTS");
  create.topic = ParsePath(in, "a topic's name");
  if (in.Accept("(")) {
    in.ListUntil(")", [&] {
      in.Expect("CONSUMER");
      create.consumers.push_back(ParseConsumer(in));
    });
  }
  create.options = AcceptWithOptions(in);
  return create;
}

// A path, or `system.name`.
ast::Name ParseTransferEnd(Cursor& in, std::string_view what, std::optional<ast::Name>& system) {
  const bool is_public = in.for_postgres() && in.AtName() && in.NameAt(0) == "public";
  if (!in.At(".", 1) || is_public) return ParsePath(in, what);
  system = in.ExpectName("an external data source");
  in.Expect(".");
  ast::Name name = in.ExpectName(what);
  if (in.At(".") || in.At("/") || in.At("-"))
    in.Fail("the end of the name", "A name with a dot or a dash goes in backticks, as in bus.`shop.orders`.");
  return name;
}

ast::CreateTransfer ParseCreateTransfer(Cursor& in, ast::IfExists if_exists) {
  ast::CreateTransfer create{.if_exists = if_exists};
  create.transfer = ParsePath(in, "a transfer's name");
  in.Expect("FROM");
  create.source = ParseTransferEnd(in, "a topic", create.source_system);
  in.Expect("TO");
  create.target = ParseTransferEnd(in, "a table", create.target_system);
  if (in.Accept("USING")) create.lambda = ParseExpr(in);
  create.options = AcceptWithOptions(in);
  return create;
}

ast::AlterColumn ParseAlterColumn(Cursor& in) {
  using Change = ast::AlterColumn::Change;
  in.Accept("COLUMN");
  ast::Name column = in.ExpectName("a column");
  if (in.Accept("SET NOT NULL")) return {column, Change::kSetNotNull};
  if (in.Accept("DROP NOT NULL")) return {column, Change::kDropNotNull};
  if (in.Accept("SET DEFAULT")) return {column, Change::kSetDefault, ParseOperand(in)};
  if (in.Accept("DROP DEFAULT")) return {column, Change::kDropDefault};
  in.RefuseAny({"SET FAMILY", "SET COMPRESSION", "SET DATA TYPE", "TYPE"});
  in.Fail("SET or DROP, then NOT NULL or DEFAULT");
}

ast::AddChangefeed ParseAddChangefeed(Cursor& in) {
  const bool if_not_exists = AcceptIf(in, "NOT EXISTS");
  return {in.ExpectName("a changefeed's name"), if_not_exists, AcceptWithOptions(in)};
}

ast::DropChangefeed ParseDropChangefeed(Cursor& in) {
  const bool if_exists = AcceptIf(in, "EXISTS");
  return {in.ExpectName("a changefeed"), if_exists};
}

ast::AlterExternalTable::Action ParseExternalTableAction(Cursor& in) {
  if (in.Accept("ADD CHANGEFEED")) return ParseAddChangefeed(in);
  if (in.Accept("DROP CHANGEFEED")) return ParseDropChangefeed(in);
  if (in.Accept("RESYNC CHANGEFEED")) return ast::ResyncChangefeed{in.ExpectName("a changefeed")};
  const bool has_verb = in.Accept("ADD") || in.Accept("DROP") || in.Accept("RESYNC");
  in.Fail(
      has_verb ? "CHANGEFEED" : "ADD, DROP or RESYNC CHANGEFEED",
      "A name with a dot is a table of an external data source. A local path with a dot goes in backticks.");
}

ast::AlterTable::Action ParseTableAction(Cursor& in) {
  in.RefuseAny({"ADD INDEX", "DROP INDEX", "ALTER INDEX", "RENAME INDEX", "ADD FAMILY", "ALTER FAMILY",
                "ALTER CHANGEFEED", "RENAME COLUMN"});
  if (in.At("RESYNC CHANGEFEED"))
    in.Refuse("RESYNC of a local table's changefeed",
              "It has no gaps. To recompute a target, use ALTER TRANSFER ... REBUILD.");
  if (in.Accept("ADD CHANGEFEED")) return ParseAddChangefeed(in);
  if (in.Accept("DROP CHANGEFEED")) return ParseDropChangefeed(in);
  if (in.Accept("ADD COLUMN") || in.Accept("ADD")) {
    const bool if_not_exists = AcceptIf(in, "NOT EXISTS");
    return ast::AddColumn{ParseColumn(in), if_not_exists};
  }
  if (in.Accept("DROP COLUMN") || in.Accept("DROP")) {
    const bool if_exists = AcceptIf(in, "EXISTS");
    return ast::DropColumn{in.ExpectName("a column"), if_exists};
  }
  if (in.Accept("ALTER")) return ParseAlterColumn(in);
  if (in.Accept("SET")) return ast::SetOptions{ParseOptions(in)};
  if (in.Accept("RESET")) return ast::ResetOptions{ParseOptionNames(in)};
  if (in.Accept("RENAME TO")) return ast::RenameTable{ParsePath(in, "the table's new name")};
  in.Fail("ADD, DROP, ALTER, SET, RESET or RENAME TO");
}

ast::AlterTopic::Action ParseTopicAction(Cursor& in) {
  if (in.Accept("ADD CONSUMER")) return ParseConsumer(in);
  if (in.Accept("DROP CONSUMER")) {
    const bool if_exists = AcceptIf(in, "EXISTS");
    return ast::DropConsumer{in.ExpectName("a consumer"), if_exists};
  }
  if (in.Accept("ALTER CONSUMER")) {
    ast::Name consumer = in.ExpectName("a consumer");
    if (in.Accept("RESET")) return ast::AlterConsumer{.consumer = consumer, .reset = ParseOptionNames(in)};
    in.Expect("SET");
    return ast::AlterConsumer{.consumer = consumer, .set = ParseOptions(in)};
  }
  if (in.Accept("SET")) return ast::SetOptions{ParseOptions(in)};
  if (in.Accept("RESET")) return ast::ResetOptions{ParseOptionNames(in)};
  in.Fail("ADD, DROP or ALTER CONSUMER, SET or RESET");
}

std::vector<ast::AlterTransfer::Action> ParseTransferActions(Cursor& in) {
  using Verb = ast::ResolveDeadLetters::Verb;
  if (in.Accept("SKIP MESSAGE")) return {ast::SkipMessage{}};
  if (in.Accept("REBUILD")) return {ast::Rebuild{}};
  if (const bool retry = in.Accept("RETRY"); retry || in.Accept("DISCARD")) {
    in.Expect("DEAD LETTERS");
    return {ast::ResolveDeadLetters{retry ? Verb::kRetry : Verb::kDiscard,
                                    in.Accept("WHERE") ? ParseExpr(in) : nullptr}};
  }
  std::vector<ast::AlterTransfer::Action> actions;
  do {
    if (!in.Accept("SET")) in.Fail("SET, SKIP MESSAGE, RETRY or DISCARD DEAD LETTERS, or REBUILD");
    if (in.Accept("USING")) {
      actions.emplace_back(ast::SetUsing{ParseExpr(in)});
    } else {
      actions.emplace_back(ast::SetOptions{ParseOptions(in)});
    }
  } while (in.Accept(","));
  return actions;
}

template <typename Action>
std::vector<Action> ParseActions(Cursor& in, Action (*parse_action)(Cursor&)) {
  std::vector<Action> actions;
  do {
    actions.push_back(parse_action(in));
  } while (in.Accept(","));
  return actions;
}

ast::AlterExternalTable ParseAlterExternalTable(Cursor& in, bool if_exists) {
  ast::Name source = in.ExpectName("an external data source");
  in.Expect(".");
  ast::Name table = in.ExpectName("a table");
  if (in.At(".") || in.At("/"))
    in.Fail("the end of the name", "A table of another schema is written source.`schema/table`.");
  ast::AlterExternalTable::Action action = ParseExternalTableAction(in);
  const bool force = std::holds_alternative<ast::DropChangefeed>(action) && in.Accept("FORCE");
  if (in.At(",")) in.Refuse("a second action on an external table", "Give each a statement of its own.");
  return {std::move(source), std::move(table), if_exists, std::move(action), force};
}

}  // namespace

bool AcceptIf(Cursor& in, std::string_view condition) {
  if (!in.Accept("IF")) return false;
  in.Expect(condition);
  return true;
}

ast::Options AcceptWithOptions(Cursor& in) { return in.Accept("WITH") ? ParseOptions(in) : ast::Options(); }

ast::Statement::Node ParseCreate(Cursor& in) {
  const bool or_alter = in.Accept("OR ALTER");
  if (or_alter && (in.At("TABLE") || in.At("TOPIC") || in.At("USER")))
    in.Refuse("CREATE OR ALTER of a table, topic or user", "Use CREATE ... IF NOT EXISTS, then ALTER.");
  const ast::ObjectKind kind = ParseObjectKind(in, or_alter ? "CREATE OR ALTER" : "CREATE");
  if (kind == ast::ObjectKind::kTable) return ParseCreateTable(in);
  if (kind == ast::ObjectKind::kTopic) return ParseCreateTopic(in);
  if (kind == ast::ObjectKind::kUser) return ParseCreateUser(in);

  ast::IfExists if_exists = ast::IfExists::kAlter;
  if (!or_alter) if_exists = AcceptIf(in, "NOT EXISTS") ? ast::IfExists::kKeep : ast::IfExists::kFail;
  if (kind == ast::ObjectKind::kTransfer) return ParseCreateTransfer(in, if_exists);
  ast::Name name = ParsePath(in, "a name");
  if (kind == ast::ObjectKind::kSource)
    return ast::CreateSource{std::move(name), if_exists, AcceptWithOptions(in)};
  return ast::CreateSecret{
      .secret = std::move(name), .if_exists = if_exists, .options = AcceptWithOptions(in)};
}

ast::Statement::Node ParseAlter(Cursor& in) {
  if (in.At("EXTERNAL DATA SOURCE"))
    in.Refuse("ALTER EXTERNAL DATA SOURCE",
              "Use CREATE OR ALTER EXTERNAL DATA SOURCE, with all its options.");
  const ast::ObjectKind kind = ParseObjectKind(in, "ALTER");
  if (kind == ast::ObjectKind::kUser) return ParseAlterUser(in);
  if (kind == ast::ObjectKind::kSecret)
    return ast::CreateSecret{ParsePath(in, "a secret"), ast::IfExists::kAlter, true, AcceptWithOptions(in)};
  const bool if_exists = AcceptIf(in, "EXISTS");
  const bool is_public = in.for_postgres() && in.AtName() && in.NameAt(0) == "public";
  if (kind == ast::ObjectKind::kTable && in.At(".", 1) && !is_public)
    return ParseAlterExternalTable(in, if_exists);
  ast::Name name = ParsePath(in, "a name");
  if (kind == ast::ObjectKind::kTable)
    return ast::AlterTable{name, if_exists, ParseActions(in, ParseTableAction)};
  if (kind == ast::ObjectKind::kTopic)
    return ast::AlterTopic{name, if_exists, ParseActions(in, ParseTopicAction)};
  return ast::AlterTransfer{name, if_exists, ParseTransferActions(in)};
}

ast::Drop ParseDrop(Cursor& in) {
  ast::Drop drop{.kind = ParseObjectKind(in, "DROP")};
  drop.if_exists = AcceptIf(in, "EXISTS");
  drop.name = ParsePath(in, "a name");
  in.RefuseAny({"CASCADE"});
  return drop;
}

ast::ShowCreate ParseShow(Cursor& in) {
  if (!in.Accept("CREATE"))
    in.Fail("CREATE", "To list what exists, read `.sys/tables`, `.sys/topics` or `.sys/transfers`.");
  if (in.At("SECRET"))
    in.Refuse("SHOW CREATE SECRET", "A secret is never shown. `.sys/secrets` lists their names.");
  if (in.At("USER")) in.Refuse("SHOW CREATE USER", "Read `.sys/users` and `.sys/grants`.");
  return {ParseObjectKind(in, "SHOW CREATE"), ParsePath(in, "a name")};
}

}  // namespace freshet::yql
