// The input is four lines of set-up, and then a message on each line, as `body` or `key|body`. The messages
// must give well-formed changes, and the same ones in one batch, one by one, and as a topic stores them.
//
// The set-up is a line of the words that ReadSetup() looks for; a table, as cdc/captured_table.h describes
// one; COLUMN_ENCODINGS; and SEQUENCE_BY.

#include <fmt/format.h>

#include <array>
#include <set>

#include "cdc/captured_table.h"
#include "cdc/debezium/decoder.h"
#include "fuzz/columns.h"
#include "fuzz/test_inputs.h"
#include "json/message_codec.h"
#include "json/stored_messages.h"
#include "types/text.h"

namespace freshet::fuzz {
namespace {

struct FeedSetup {
  TransferDef transfer{.path = "t", .format = TransferFormat::kDebeziumJson};
  std::optional<TableDef> target;
  std::optional<TableDef> local_source;
  std::string_view captured_source;

  DebeziumSetup ForDecoder() const {
    return {.transfer = transfer,
            .target = target ? &*target : nullptr,
            .source_table = local_source ? &*local_source : nullptr};
  }
};

// Throws for one that CREATE TABLE would refuse.
TableDef DescribedTable(std::string_view description) {
  TableDef table = ParseCapturedTable(description);
  const Texts names = table.ColumnNames();
  if (table.key.empty() || std::set(names.begin(), names.end()).size() < names.size() ||
      std::set(table.key.begin(), table.key.end()).size() < table.key.size()) {
    throw Error{.code = SqlState::kInvalidTableDefinition, .message = "no key, or a name twice"};
  }
  table.id = 1;
  for (const size_t position : table.KeyPositions())
    table.columns[position].type = Type(table.columns[position].type.base());
  return table;
}

FeedSetup ReadSetup(std::string_view& input) {
  const std::string_view words = TakeUntil(input, "\n");
  const std::string_view table = TakeUntil(input, "\n");
  FeedSetup setup;
  TransferDef& transfer = setup.transfer;
  transfer.column_encodings = TakeUntil(input, "\n");
  for (std::string_view paths = TakeUntil(input, "\n"); !paths.empty();)
    transfer.sequence_by.emplace_back(TakeUntil(paths, ","));
  if (words.contains("evolve")) transfer.schema_changes = SchemaChanges::kEvolve;
  if (words.contains("stop")) transfer.schema_changes = SchemaChanges::kStop;
  if (words.contains("soft")) transfer.on_delete = OnDelete::kSoft;
  if (words.contains("key")) transfer.key = {"id"};
  if (words.contains("captured")) setup.captured_source = table;
  if (words.contains("local") && !words.contains("captured")) setup.local_source = DescribedTable(table);
  if (words.contains("target")) setup.target = DescribedTable(table);
  if (words.contains("history") && !setup.target) transfer.scd = 2;
  if (!IsValidUtf8(transfer.column_encodings)) transfer.column_encodings.clear();
  CheckDebeziumOptions(transfer);
  return setup;
}

Batch BodiesAndKeys(std::string_view lines) {
  Texts bodies;
  Texts keys;
  while (!lines.empty()) {
    std::string_view line = TakeUntil(lines, "\n");
    keys.emplace_back(line.contains('|') ? TakeUntil(line, "|") : "");
    bodies.emplace_back(line);
  }
  const Batch messages{{ExactColumn(bodies), ExactColumn(keys)}, bodies.size()};
  for (const ColumnPtr& column : messages.columns) {
    for (size_t row = 0; row < messages.rows; ++row) {
      if (column->Bytes(row).empty()) column->SetNull(row);
    }
  }
  return messages;
}

// What became of each message.
Texts MessageOutcomes(const DecodedMessages& decoded, const FeedSetup& setup, size_t messages) {
  Texts outcomes(messages);
  for (const auto& [message, error] : decoded.errors) {
    CheckRefusal(error);
    outcomes.at(message) = "error";
  }
  for (const uint32_t message : decoded.malformed) outcomes.at(message) = "malformed";
  const ChangeRows& changes = decoded.changes;
  Check(changes.ops.size() == changes.rows.rows && changes.messages.size() == changes.rows.rows &&
            std::ranges::is_sorted(changes.messages),
        "each change has its kind and its message");
  for (size_t row = 0; row < changes.rows.rows; ++row) {
    std::string& outcome = outcomes.at(changes.messages[row]);
    Check(outcome != "error" && outcome != "malformed", "a bad message gives no row");
    outcome += fmt::format("[{}]", static_cast<int>(changes.ops[row]));
    if (changes.sequences) outcome += changes.sequences->Bytes(row);
    if (changes.ops[row] == RowOp::kTruncate) continue;
    for (size_t position = 0; position < setup.target->columns.size(); ++position) {
      const Column& column = *changes.rows.columns.at(position);
      Check(column.type() == setup.target->columns[position].type.Nullable(),
            "a change has its table's types");
      outcome += CheckedJson(column, row) + ',';
    }
  }
  return outcomes;
}

// The codec keeps what it learns from one input to the next, so a finding may need the earlier ones.
void CompareStored(DebeziumDecoder& decoder, const FeedSetup& setup, const Column& bodies,
                   const Texts& expected) {
  constexpr size_t kCopies = 8;  // Fewer messages of a shape are not stored as a group.
  std::vector<uint32_t> rows(kCopies * bodies.size());
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = i % bodies.size();
  std::string encoded;
  json::EncodeMessages(encoded, bodies, rows);
  ByteReader in(encoded);
  const json::StoredMessages stored(in, rows.size(), nullptr);
  const std::optional<DecodedMessages> decoded = decoder.DecodeStored(stored, setup.captured_source);
  if (!decoded) return;
  const Texts outcomes = MessageOutcomes(*decoded, setup, rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    Check(outcomes[i] == expected[rows[i]], "stored messages give what their texts give");
}

bool RunDebezium(std::string_view input) {
  FeedSetup setup;
  try {
    setup = ReadSetup(input);
    if (setup.local_source && !setup.target) setup.target = TargetFor(setup.transfer, *setup.local_source);
    const DebeziumDecoder suits_the_target(setup.ForDecoder());
  } catch (const Error& error) {
    CheckRefusal(error);
    return false;
  }
  const std::array captured = {CapturedRun{.table = setup.captured_source}};
  const Batch messages = BodiesAndKeys(input);
  std::variant<DecodedMessages, TableDef> answer;
  for (size_t round = 0;; ++round) {
    Check(round <= messages.rows + 1, "the target's definition settles");
    answer = DebeziumDecoder(setup.ForDecoder()).Decode(messages.columns[0], messages.columns[1], captured);
    if (!std::holds_alternative<TableDef>(answer)) break;
    setup.target = std::get<TableDef>(answer);
  }
  const DecodedMessages& decoded = std::get<DecodedMessages>(answer);
  const Texts together = MessageOutcomes(decoded, setup, messages.rows);

  DebeziumDecoder decoder(setup.ForDecoder());
  for (size_t row = 0; row < messages.rows; ++row) {
    const Batch one = messages.Slice(row, 1);
    const auto alone = decoder.Decode(one.columns[0], one.columns[1], captured);
    Check(std::holds_alternative<DecodedMessages>(alone), "a target that suits a batch suits its messages");
    const std::string outcome = MessageOutcomes(std::get<DecodedMessages>(alone), setup, 1)[0];
    if (outcome != together[row])
      Check(false, fmt::format("message {} gives {:?} alone and {:?} in a batch", row, outcome, together[row])
                       .c_str());
  }
  if (messages.rows > 0) CompareStored(decoder, setup, *messages.columns[0], together);
  return decoded.changes.rows.rows > 0;
}

std::string SeedSetup(std::string_view words, std::string_view type, std::string_view encoding = "",
                      std::string_view sequence = "") {
  return fmt::format("{}\n{{\"columns\":{{\"id\":\"Int64\",\"v\":\"{}\"}},\"key\":[\"id\"]}}\n{}\n{}\n",
                     words, type, encoding, sequence);
}

// The tests of values list a declaration, a value and a column's type, in that order.
void AddValueSeeds(Texts& seeds) {
  const Texts literals = StringLiterals("tests/cdc/debezium_values_test.cpp");
  for (size_t i = 2; i < literals.size(); ++i) {
    const auto& [declared, value, type] = std::tie(literals[i - 2], literals[i - 1], literals[i]);
    if (!IsValidJson(value) || !(type.starts_with("Decimal(") || FindPrimitive(type))) continue;
    const std::string event =
        fmt::format(R"({{"op":"c","after":{{"id":1,"v":{}}},"source":{{"ts_ms":1}}}})", value);
    if (!declared.contains('.') && !declared.contains('"')) {
      seeds.push_back(SeedSetup("target", type, declared.empty() ? "" : "v:" + declared) + event);
      seeds.push_back(SeedSetup(i % 2 == 0 ? "captured evolve" : "local", type) + event);
      continue;
    }
    const std::string field =
        declared.starts_with(R"("type")") ? declared
        : declared.contains('"')
            ? R"("type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{)" + declared +
                  '}'
            : R"("type":"int64","name":")" + declared + '"';
    seeds.push_back(
        SeedSetup(i % 2 == 0 ? "evolve key" : "evolve target", type) +
        fmt::format(
            R"({{"schema":{{"fields":[{{"field":"after","type":"struct","fields":[{{"field":"id","type":"int64"}},)"
            R"({{"field":"v",{}}}]}}]}},"payload":{}}})",
            field, event));
  }
}

Texts DebeziumSeeds() {
  Texts seeds;
  for (const std::string& messages : SltTexts("tests/slt/debezium", "write")) {
    seeds.push_back(SeedSetup(seeds.size() % 4 == 0 ? "evolve key soft" : "evolve key", "Utf8") + messages);
    seeds.push_back(SeedSetup(seeds.size() % 4 == 1 ? "history key stop" : "target evolve", "Int8", "",
                              messages.contains("lsn") ? "source.lsn" : "") +
                    messages);
  }
  AddValueSeeds(seeds);
  return seeds;
}

const Registration kDebezium({.name = "debezium", .run = RunDebezium, .seeds = DebeziumSeeds});

}  // namespace
}  // namespace freshet::fuzz
