// The parts of the input are what a PostgreSQL server sends: replication messages, or after a `d` lines of
// COPY. They are parsed and written as change records of the last relation, whose columns' type numbers
// choose among the forms that values have.

#include <array>

#include "base/bytes.h"
#include "connectors/postgres/records.h"
#include "fuzz/target.h"
#include "types/json_reader.h"
#include "types/text.h"

namespace freshet::fuzz {
namespace {

using capture::Cell;
using capture::Form;

struct ValueSample {
  Form form;
  Form item;
  std::string_view text;
};

constexpr std::array<ValueSample, 16> kValueSamples = {{
    {Form::kText, Form::kText, "é \"quoted\" \x01"},
    {Form::kText, Form::kText, "__debezium_unavailable_value"},
    {Form::kBool, Form::kText, "t"},
    {Form::kNumber, Form::kText, "-1.5e+10"},
    {Form::kBytes, Form::kText, "\\x00ff"},
    {Form::kDate, Form::kText, "0044-03-15 BC"},
    {Form::kDate, Form::kText, "5874897-12-31"},
    {Form::kTime, Form::kText, "13:05:59.25"},
    {Form::kTimestamp, Form::kText, "2025-08-22 13:05:59.25"},
    {Form::kTimestamp, Form::kText, "-infinity"},
    {Form::kTimestampTz, Form::kText, "12025-08-22 13:05:59+00"},
    {Form::kJson, Form::kText, R"({"a": [1]})"},
    {Form::kArray, Form::kText, R"({{a,NULL},{"b,\"c",""}})"},
    {Form::kArray, Form::kNumber, "[0:1]={1,NaN}"},
    {Form::kArray, Form::kBool, "{t,f}"},
    {Form::kArray, Form::kJson, R"({"{\"a\": 1}"})"},
}};

class Subscriber {
 public:
  // Returns whether it gave a record.
  bool Take(std::string_view data) {
    if (data.starts_with('d')) {
      capture::ParseCopyLine(data.substr(1), cells_, scratch_);
      if (!writer_) return false;
      CheckValues(cells_);
      writer_->AddRow(cells_, stamp_);
      return TakeRecords();
    }
    const capture::StreamMessage message = capture::ParseStreamMessage(data, cells_);
    capture::SentMicros(data);
    if (const auto* begin = std::get_if<capture::Begin>(&message)) stamp_.Set(*begin);
    if (const auto* relation = std::get_if<capture::Relation>(&message)) Reshape(*relation);
    if (!writer_) return false;
    if (std::holds_alternative<capture::Truncate>(message)) writer_->AddTruncate(stamp_);
    if (const auto* change = std::get_if<capture::Change>(&message)) {
      CheckValues(change->after);
      writer_->AddChange(*change, stamp_);
    }
    return TakeRecords();
  }

 private:
  // After each part, because the next may change the stamp.
  bool TakeRecords() {
    const NewMessages records = writer_->Take();
    for (const std::string_view body : records.bodies->Values<std::string_view>())
      Check(body.starts_with(R"({"payload":)") && body.ends_with(stamp_.text()), "a record is whole");
    return records.bodies->size() > 0;
  }

  void Reshape(const capture::Relation& relation) {
    capture::RecordShape shape{.key = relation.identity,
                               .cells = relation.columns.size(),
                               .mode = relation.replica_identity == 'f' ? ChangefeedMode::kNewAndOldImages
                                                                        : ChangefeedMode::kNewImage};
    for (size_t cell = 0; const capture::SourceColumn& column : relation.columns) {
      const ValueSample& sample = kValueSamples[column.type % kValueSamples.size()];
      shape.columns.push_back({column.name, {.form = sample.form, .item = sample.item}, cell++});
    }
    writer_.emplace(std::move(shape));
  }

  // The writer's buffer has room to spare, so each value is also written into one that has none.
  void CheckValues(capture::Tuple row) const {
    const std::vector<capture::TypedColumn>& columns = writer_->shape().columns;
    for (size_t i = 0; i < std::min(row.size(), columns.size()); ++i) {
      if (row[i].state != Cell::State::kText) continue;
      const Exact text(row[i].text);
      std::vector<char> room(capture::MostJsonBytes(text.view().size()));
      const std::string_view json(room.data(),
                                  capture::WriteValue(room.data(), columns[i].type, text.view()));
      if (columns[i].type.form != Form::kText || !IsValidUtf8(text.view())) continue;
      std::string scratch;
      Check(IsValidJson(json) && UnquoteJson(json, scratch) == text.view(), "text stays the same text");
    }
  }

  std::optional<capture::RecordWriter> writer_;
  capture::Stamp stamp_{capture::Lsn{1}, 0};
  std::vector<Cell> cells_;
  std::string scratch_;
};

bool RunPgoutput(std::string_view input) {
  Subscriber subscriber;
  bool wrote = false;
  try {
    while (!input.empty()) wrote |= subscriber.Take(Exact(TakeUntil(input, kPartBreak)).view());
  } catch (const Error& error) {
    CheckRefusal(error);
    return false;
  }
  return wrote;
}

std::string TupleOf(std::string_view id, std::string_view value) {
  std::string tuple;
  AppendBigEndian(tuple, uint16_t{3});
  for (const std::string_view text : {id, value}) {
    AppendBigEndian(tuple += 't', static_cast<uint32_t>(text.size()));
    tuple += text;
  }
  return tuple + (id == "1" ? 'n' : 'u');
}

Texts PgoutputSeeds() {
  using namespace std::string_literals;
  const std::string frame = std::string(kPartBreak) + 'w' + std::string(24, '\0');
  const std::string oid = "\0\0\0\7"s;
  Texts seeds;
  for (uint32_t type = 0; type < kValueSamples.size(); ++type) {
    std::string start = 'k' + std::string(17, '\0') + frame + 'B' + std::string(20, '\1') + frame + 'R' +
                        oid + "s\0t\0"s + (type % 2 == 0 ? 'd' : 'f') + "\0\3"s;
    for (const auto& [name, number] : {std::pair("\1id\0"s, 3U), {"\0v\0"s, type}, {"\0w\0"s, type}}) {
      AppendBigEndian(start += name, number);
      AppendBigEndian(start, UINT32_MAX);
    }
    const std::string_view text = kValueSamples[type].text;
    const std::string old = oid + (type % 2 == 0 ? 'K' : 'O') + TupleOf("1", text);
    seeds.push_back(start + frame + 'I' + oid + 'N' + TupleOf("1", text) + frame + 'C' +
                    std::string(25, '\0'));
    seeds.push_back(start + frame + 'U' + old + 'N' + TupleOf("2", text) + frame + 'D' + old + frame +
                    "T\0\0\0\1\0"s + oid);
    std::string& copy = seeds.emplace_back(start.append(kPartBreak) + "d1\t");
    for (const char byte : text) copy.append(byte == '\\' ? 2 : 1, byte);
    copy += "\t\\N\n" + frame + 'B' + std::string(20, '\2');
  }
  return seeds;
}

const Registration kPgoutput(
    {.name = "pgoutput", .run = RunPgoutput, .seeds = PgoutputSeeds, .is_text = false});

}  // namespace
}  // namespace freshet::fuzz
