#include "torture/stories.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "database/test_database.h"
#include "torture/dice.h"

namespace freshet::torture {
namespace {

using testing::Lines;
using testing::RunScript;

// An upsert would hide a message that is applied twice. So `applied` has a random key, and each change of an
// account opens a version of its history.
constexpr std::string_view kSetUp = R"(
  CREATE TABLE IF NOT EXISTS accounts (id Int32 NOT NULL, step Int32, memo Utf8, PRIMARY KEY (id));
  ALTER TABLE accounts ADD CHANGEFEED IF NOT EXISTS feed
      WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_IMAGE', TOPIC_MIN_ACTIVE_PARTITIONS = 2);
  CREATE TABLE IF NOT EXISTS ledger (id Int32 NOT NULL, step Int32, memo Utf8, PRIMARY KEY (id)) WITH (STORE = COLUMN);
  CREATE TABLE IF NOT EXISTS mirror (id Int32 NOT NULL, step Int32, memo Utf8, PRIMARY KEY (id)) WITH (STORE = COLUMN);
  CREATE TABLE IF NOT EXISTS history (id Int32 NOT NULL, step Int32, valid_from Timestamp NOT NULL,
      valid_to Timestamp, is_current Bool, PRIMARY KEY (id, valid_from));
  CREATE TRANSFER IF NOT EXISTS to_mirror FROM `accounts/feed` TO mirror
      WITH (FORMAT = 'DEBEZIUM_JSON', FLUSH_INTERVAL = Interval('PT0.001S'));
  CREATE TRANSFER IF NOT EXISTS to_history FROM `accounts/feed` TO history
      WITH (FORMAT = 'DEBEZIUM_JSON', SCD = 2, FLUSH_INTERVAL = Interval('PT0.001S'), BATCH_SIZE_BYTES = 500);

  CREATE TOPIC IF NOT EXISTS events WITH (retention_period = Interval('PT2S'));
  CREATE TABLE IF NOT EXISTS applied (tag Uuid NOT NULL, id Int64, PRIMARY KEY (tag)) WITH (STORE = COLUMN);
  CREATE TABLE IF NOT EXISTS slotted (item Int64 NOT NULL, valid_from Int64 NOT NULL, valid_to Int64, id Int64,
      PRIMARY KEY (item, valid_from)) WITH (STORE = COLUMN);
  $int = ($node) -> (Unwrap(Json::ConvertToInt64($node)));
  CREATE TRANSFER IF NOT EXISTS to_applied FROM events TO applied
      USING ($msg) -> (<| tag: RandomUuid($msg._offset), id: $int(CAST($msg._data AS Json).id) |>)
      WITH (ON_ERROR = 'DEAD_LETTER', FLUSH_INTERVAL = Interval('PT0.001S'), BATCH_SIZE_BYTES = 300);
  CREATE TRANSFER IF NOT EXISTS to_slotted FROM events TO slotted USING ($msg) -> {
        $event = CAST($msg._data AS Json);
        RETURN <| item: $int($event.item), valid_from: $int($event.time), id: $int($event.id) |>;
      } WITH (SCD = 2, ON_ERROR = 'DEAD_LETTER', FLUSH_INTERVAL = Interval('PT0.001S'));
)";

// Now and then it is so long that, even compressed, it goes to a blob file.
std::string_view SomeText(Dice& dice) {
  constexpr size_t kLongBytes = 24'000;
  static const std::string letters = [] {
    constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/";
    std::string text(2 * kLongBytes, ' ');
    for (Dice fixed(0, 0); char& letter : text) letter = kLetters[fixed.Next() % kLetters.size()];
    return text;
  }();
  const auto begin = dice.Between<size_t>(0, kLongBytes);
  return std::string_view(letters).substr(begin, dice.OneIn(3) ? kLongBytes : 12);
}

void RequireSame(std::string_view subject, Lines found, Lines expected) {
  std::ranges::sort(found);
  std::ranges::sort(expected);
  const auto [one, other] = std::ranges::mismatch(found, expected);
  if (one == found.end() && other == expected.end()) return;
  throw Violation{fmt::format("{}: {} rows for {}, and first {:.60} for {:.60}", subject, found.size(),
                              expected.size(), one == found.end() ? "nothing" : *one,
                              other == expected.end() ? "nothing" : *other)};
}

void RequireRows(Session& session, const std::string& query, Lines expected) {
  RequireSame(query, RunScript(session, query), std::move(expected));
}

void RequireMessages(Session& session, const std::string& topic, size_t expected) {
  size_t count = 0;
  session.ReadMessages(topic, {}, [&](std::span<const StoredMessage> messages) { count += messages.size(); });
  RequireSame("the count of messages in " + topic, {std::to_string(count)}, {std::to_string(expected)});
}

Step ScriptStep(std::string script) {
  return [script = std::move(script)](Database&, Session& session) { RunScript(session, script); };
}

// A table of (id, step, memo). Each call gives the statement that does the same to the real one.
class ModelTable {
 public:
  struct Row {
    int step;
    std::string_view memo;
  };

  std::string Upsert(std::string_view name, int id, Row row) {
    rows_[id] = row;
    return fmt::format("UPSERT INTO {} (id, step, memo) VALUES ({}, {}, '{}');", name, id, row.step,
                       row.memo);
  }
  // A query that gives the rows.
  std::string Fill(int from, int to, int step) {
    for (int id = from; id < to; ++id) rows_[id] = {step, "bulk"};
    return fmt::format(
        "SELECT * FROM AS_TABLE(ListMap(ListFromRange({}, {}), ($id) -> (<| id: $id, step: {}, memo: 'bulk'u "
        "|>)));",
        from, to, step);
  }
  std::string Delete(std::string_view name, int id) {
    rows_.erase(id);
    return fmt::format("DELETE FROM {} WHERE id = {};", name, id);
  }

  const std::map<int, Row>& rows() const { return rows_; }
  void Compare(Session& session, std::string_view name) const {
    Lines lines;
    lines.reserve(rows_.size());
    for (const auto& [id, row] : rows_)
      lines.push_back((std::to_string(id) + '|' + std::to_string(row.step) + '|').append(row.memo));
    RequireRows(session, fmt::format("SELECT id, step, memo FROM {}", name), std::move(lines));
  }

 private:
  std::map<int, Row> rows_;
};

// Transactions over a row table and a column table; a changefeed; transfers of both SCD types with FORMAT.
class AccountsStory final : public Story {
 public:
  explicit AccountsStory(const Dice& dice) : dice_(dice) {}

  Step Next() override {
    constexpr int kAccounts = 12;
    constexpr int kLedgerRows = 200;
    ++step_;
    std::string script = "BEGIN;";
    for (int id = dice_.Between(0, 3); id < kAccounts; id += dice_.Between(2, 9), ++changes_) {
      if (accounts_.rows().contains(id) && dice_.OneIn(4)) {
        script += accounts_.Delete("accounts", id);
        continue;
      }
      script += accounts_.Upsert("accounts", id, {step_, dice_.OneIn(4) ? SomeText(dice_) : "short"});
      versions_.emplace_back(id, step_);
    }
    if (step_ == 1 || dice_.OneIn(8))
      script += "UPSERT INTO ledger " + ledger_.Fill(dice_.Between(0, kLedgerRows / 2), kLedgerRows, step_);
    const int id = dice_.Between(0, kLedgerRows);
    script += ledger_.Upsert("ledger", id, {step_, SomeText(dice_)});
    script += ledger_.Delete("ledger", dice_.Between(0, kLedgerRows));
    return ScriptStep(script + "COMMIT;");
  }

  void Compare(Session& session) const override {
    accounts_.Compare(session, "accounts");
    ledger_.Compare(session, "ledger");
    RequireMessages(session, "accounts/feed", changes_);
    accounts_.Compare(session, "mirror");
    Lines lines;
    for (const auto& [id, step] : versions_) {
      const auto now = accounts_.rows().find(id);
      lines.push_back(
          fmt::format("{}|{}|{}", id, step, now != accounts_.rows().end() && now->second.step == step));
    }
    RequireRows(session, "SELECT id, step, is_current FROM history", std::move(lines));
  }

 private:
  Dice dice_;
  int step_ = 0;
  size_t changes_ = 0;
  ModelTable accounts_;
  ModelTable ledger_;
  std::vector<std::pair<int, int>> versions_;  // Each an id and a step.
};

// A producer that repeats itself; retention; lambdas of both SCD types, with late events and dead letters.
class EventsStory final : public Story {
 public:
  explicit EventsStory(const Dice& dice) : dice_(dice) {}

  Step Next() override {
    const size_t repeated = bodies_.empty() ? 0 : bodies_.size() - 1;
    step_starts_.push_back(bodies_.size());
    for (int left = dice_.Between(1, 6); left > 0; --left) {
      const size_t id = bodies_.size();
      if (dice_.OneIn(12)) {
        bodies_.emplace_back("{}");
        dead_letters_.push_back(id);
        continue;
      }
      const int item = dice_.Between(0, 3);
      const size_t time = id ^ 5;
      ids_[item][time] = id;
      bodies_.push_back(fmt::format(R"({{"id":{},"item":{},"time":{},"text":"{}"}})", id, item, time,
                                    left == 1 ? SomeText(dice_) : ""));
      // This fills a chunk, so the step makes several batches, whose commits overlap.
      if (left > 1 && dice_.OneIn(10)) bodies_.back().append(size_t{1536} << 10, ' ');
    }
    return [repeated, bodies = Lines(bodies_.begin() + static_cast<ptrdiff_t>(repeated), bodies_.end())](
               Database&, Session& session) {
      session.WriteMessages("events", std::vector<OutgoingMessage>(bodies.begin(), bodies.end()),
                            {.producer = "writer", .first_sequence = repeated + 1});
    };
  }

  void Compare(Session& session) const override {
    CompareTopic(session);
    Lines applied;
    Lines slotted;
    for (const auto& [item, ids] : ids_) {
      for (auto version = ids.begin(); version != ids.end();) {
        const auto [time, id] = *version++;
        applied.push_back(std::to_string(id));
        slotted.push_back(fmt::format("{}|{}|{}|{}", item, time,
                                      version == ids.end() ? "NULL" : std::to_string(version->first), id));
      }
    }
    RequireRows(session, "SELECT id FROM applied", std::move(applied));
    RequireRows(session, "SELECT item, valid_from, valid_to, id FROM slotted", std::move(slotted));
    Lines letters;
    for (const size_t id : dead_letters_) letters.insert(letters.end(), 2, fmt::format("{}|{{}}", id));
    RequireRows(session, "SELECT offset, data FROM `.sys/dead_letters`", std::move(letters));
  }

 private:
  // Retention may have taken all but the last two steps' messages.
  void CompareTopic(Session& session) const {
    size_t first = step_starts_.size() < 2 ? 0 : step_starts_[step_starts_.size() - 2];
    Lines found;
    session.ReadMessages("events", {}, [&](std::span<const StoredMessage> messages) {
      for (const StoredMessage& message : messages) {
        first = std::min(first, message.offset);
        found.push_back(fmt::format("{}|{}", message.offset, message.body));
      }
    });
    Lines expected;
    for (size_t offset = first; offset < bodies_.size(); ++offset)
      expected.push_back(fmt::format("{}|{}", offset, bodies_[offset]));
    RequireSame("the topic events", std::move(found), std::move(expected));
  }

  Dice dice_;
  Lines bodies_;
  std::vector<size_t> step_starts_;
  std::vector<size_t> dead_letters_;
  std::map<int, std::map<size_t, size_t>> ids_;  // By item and time.
};

// Tables that are created from a query, written, altered, renamed and dropped, and their initial scans.
class SchemaStory final : public Story {
 public:
  explicit SchemaStory(const Dice& dice) : dice_(dice) {}

  Step Next() override {
    ++step_;
    const std::string name = SomeName();
    return ScriptStep(tables_.contains(name) ? Change(name, tables_[name]) : Create(name, tables_[name]));
  }

  void Compare(Session& session) const override {
    Lines names;
    Lines feeds;
    for (const auto& [name, table] : tables_) {
      names.push_back(name);
      if (table.records) feeds.push_back(name);
    }
    RequireRows(session, "SELECT name FROM `.sys/tables` WHERE StartsWith(name, 'side')", names);
    RequireRows(session, "SELECT table_name FROM `.sys/changefeeds` WHERE name = 'scan'", feeds);
    for (const auto& [name, table] : tables_) {
      table.model.Compare(session, name);
      RequireSame("the count of columns in " + name, {std::to_string(session.DescribeTable(name).size())},
                  {table.has_extra ? "4" : "3"});
      if (table.records) RequireMessages(session, name + "/scan", *table.records);
    }
  }

 private:
  struct Table {
    ModelTable model;
    bool is_columnar = false;
    bool has_extra = false;
    std::optional<size_t> records;  // Of its changefeed.
  };

  std::string SomeName() { return fmt::format("side{}", dice_.Between(1, 3)); }

  std::string Create(const std::string& name, Table& table) {
    table.is_columnar = dice_.OneIn(2);
    return fmt::format("CREATE TABLE {} (PRIMARY KEY (id)) WITH (STORE = {}) AS {}", name,
                       table.is_columnar ? "COLUMN" : "ROW", table.model.Fill(0, 20, step_));
  }

  std::string Change(const std::string& name, Table& table) {
    const std::string alter = "ALTER TABLE " + name;
    const int choice = dice_.Between(0, 6);
    if (choice == 0) {
      tables_.erase(name);
      return "DROP TABLE " + name;
    }
    if (choice == 1) {
      table.has_extra = !table.has_extra;
      return alter + (table.has_extra ? " ADD COLUMN extra Int32 DEFAULT 7" : " DROP COLUMN extra");
    }
    if (choice <= 3 && !table.is_columnar) {
      table.records = table.records ? std::nullopt : std::optional(table.model.rows().size());
      return alter +
             (table.records
                  ? " ADD CHANGEFEED scan WITH (FORMAT = 'JSON', MODE = 'NEW_IMAGE', INITIAL_SCAN = TRUE)"
                  : " DROP CHANGEFEED scan");
    }
    if (const std::string other = SomeName(); choice == 4 && !table.records && !tables_.contains(other)) {
      tables_[other] = std::move(table);
      tables_.erase(name);
      return alter + " RENAME TO " + other;
    }
    if (table.records) ++*table.records;
    const int id = dice_.Between(0, 25);
    return table.model.Upsert(name, id, {step_, SomeText(dice_)});
  }

  Dice dice_;
  int step_ = 0;
  std::map<std::string, Table> tables_;
};

// Work that must change nothing that the other stories can see.
class ChoresStory final : public Story {
 public:
  explicit ChoresStory(const Dice& dice) : dice_(dice) {}

  Step Next() override {
    if (dice_.OneIn(5)) return ScriptStep("ALTER TRANSFER to_mirror REBUILD");
    return [](Database& database, Session& session) {
      RunScript(session, "AWAIT TRANSFER to_applied");  // Or it would run out of steps before the others.
      database.RunChores();
    };
  }
  void Compare(Session&) const override {}

 private:
  Dice dice_;
};

}  // namespace

std::unique_ptr<Story> StoryAfter(size_t kind, uint64_t seed, uint32_t steps) {
  const Dice dice(seed, kind);
  std::unique_ptr<Story> story;
  if (kind == kAccountsStory) story = std::make_unique<AccountsStory>(dice);
  if (kind == kEventsStory) story = std::make_unique<EventsStory>(dice);
  if (kind == kSchemaStory) story = std::make_unique<SchemaStory>(dice);
  if (kind == kChoresStory) story = std::make_unique<ChoresStory>(dice);
  for (uint32_t step = 0; step < steps; ++step) story->Next();
  return story;
}

std::string_view SetUpScript() { return kSetUp; }

}  // namespace freshet::torture
