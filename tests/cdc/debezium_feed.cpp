#include "cdc/debezium_feed.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "json/message_codec.h"
#include "json/stored_messages.h"
#include "types/text.h"

namespace freshet::testing {
namespace {

Type TypeOf(std::string_view text) {
  const Lines parts = absl::StrSplit(text, absl::ByAnyChar("(,)"));
  return parts[0] == "Decimal" ? Type::Decimal(std::stoi(parts[1]), std::stoi(parts[2]))
                               : Type(FindPrimitive(text).value());
}

std::string RowText(const ChangeRows& changes, size_t row) {
  constexpr std::string_view kOps[] = {"write ", "snapshot ", "write ", "delete ", "truncate "};
  Lines cells;
  for (size_t column = 0; column < changes.rows.columns.size(); ++column) {
    const bool kept =
        !changes.unchanged.empty() && !changes.unchanged[column].empty() && changes.unchanged[column][row];
    cells.push_back(kept ? "=" : DisplayText(*changes.rows.columns[column], row));
  }
  return absl::StrCat(kOps[static_cast<size_t>(changes.ops[row])], absl::StrJoin(cells, ","));
}

Lines Describe(const DecodedMessages& decoded, size_t messages) {
  std::vector<Lines> of_message(messages);
  for (size_t row = 0; row < decoded.changes.rows.rows; ++row) {
    of_message[decoded.changes.messages[row]].push_back(RowText(decoded.changes, row));
  }
  for (const MessageError& failure : decoded.errors) {
    of_message[failure.message].push_back(absl::StrCat("error ", SqlStateCode(failure.error.code)));
  }
  for (const uint32_t message : decoded.malformed) of_message[message].emplace_back("malformed");
  Lines lines;
  for (const Lines& some : of_message) lines.insert(lines.end(), some.begin(), some.end());
  return lines;
}

}  // namespace

TableDef TableOf(std::string_view columns) {
  TableDef table{.id = 1, .path = "t"};
  for (std::string_view column : absl::StrSplit(columns, ", ")) {
    const bool is_key = absl::ConsumeSuffix(&column, "!");
    const size_t space = column.find(' ');
    const Type type = TypeOf(column.substr(space + 1));
    const ColumnId id =
        table.AddColumn(std::string(column.substr(0, space)), is_key ? type : type.Nullable()).id;
    if (is_key) table.key.push_back(id);
  }
  return table;
}

std::string ColumnsOf(const TableDef& table) {
  Lines columns;
  for (const size_t position : table.AllPositions()) {
    const ColumnDef& column = table.columns[position];
    Check(table.IsKey(position) != column.type.is_optional(), "exactly the key is NOT NULL");
    columns.push_back(column.name + " " + column.type.base().ToString() + (table.IsKey(position) ? "!" : ""));
  }
  return absl::StrJoin(columns, ", ");
}

Feed::Feed(std::string_view columns, TransferDef transfer, std::string_view source_columns)
    : transfer_(std::move(transfer)) {
  if (!columns.empty()) target_ = TableOf(columns);
  if (!source_columns.empty()) source_ = TableOf(source_columns);
  BuildDecoder();
}

void Feed::BuildDecoder() {
  decoder_.emplace(DebeziumSetup{.transfer = transfer_,
                                 .target = target_ ? &*target_ : nullptr,
                                 .source_table = source_ ? &*source_ : nullptr,
                                 .log = this});
}

Lines Feed::Decode(const Lines& messages) {
  const ColumnPtr bodies = Column::Make(Type::Optional(Kind::kString), messages.size());
  const ColumnPtr keys = Column::Make(Type::Optional(Kind::kString), messages.size());
  for (size_t i = 0; i < messages.size(); ++i) {
    const size_t bar = messages[i].find('|');
    bar == std::string::npos ? keys->SetNull(i) : keys->SetBytes(i, messages[i].substr(0, bar));
    bar + 1 == messages[i].size() ? bodies->SetNull(i) : bodies->SetBytes(i, messages[i].substr(bar + 1));
  }
  for (int round = 0;; ++round) {
    Check(round < 3, "the target's definition settles");
    auto answer = decoder_->Decode(bodies, keys);
    if (auto* decoded = std::get_if<DecodedMessages>(&answer)) {
      decoded_ = std::move(*decoded);
      return Describe(decoded_, messages.size());
    }
    target_ = std::get<TableDef>(answer);
    BuildDecoder();
  }
}

std::optional<Lines> Feed::DecodeStored(const Lines& bodies) {
  Column column(Kind::kString, bodies.size());
  for (size_t i = 0; i < bodies.size(); ++i) column.SetBytes(i, bodies[i]);
  const auto stored = std::make_shared<std::string>();
  json::EncodeMessages(*stored, column, AllRows(bodies.size()));
  ByteReader in(*stored);
  auto answer = decoder_->DecodeStored(json::StoredMessages(in, bodies.size(), stored));
  if (!answer) return std::nullopt;
  decoded_ = *std::move(answer);
  return Describe(decoded_, bodies.size());
}

std::string Envelope(std::string_view op, std::string_view before, std::string_view after,
                     std::string_view more_source) {
  return absl::StrCat(R"({"before":)", before, R"(,"after":)", after, R"(,"source":{"ts_ms":1500)",
                      more_source.empty() ? "" : ",", more_source, R"(},"op":")", op, R"(","ts_ms":9000})");
}

std::string WithSchema(const Lines& fields, std::string_view payload) {
  const std::string row = absl::StrCat(R"("type":"struct","fields":[{)", absl::StrJoin(fields, "},{"), "}]");
  const std::string schema =
      payload.contains(R"("op")")
          ? absl::StrCat(R"("fields":[{"field":"before",)", row, R"(},{"field":"after",)", row, "}]")
          : row;
  return absl::StrCat(R"({"schema":{)", schema, R"(},"payload":)", payload, "}");
}

}  // namespace freshet::testing
