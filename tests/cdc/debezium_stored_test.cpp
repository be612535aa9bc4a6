#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "cdc/debezium_feed.h"
#include "json/shape_step.h"

namespace freshet::testing {
namespace {

// Plain writes and deletes, and on request one message for which the decoder has a rule.
class RandomEvents {
 public:
  static constexpr size_t kOddities = 16;

  RandomEvents(uint32_t seed, bool has_schema) : random_(seed), has_schema_(has_schema) {}

  Lines Batch(std::optional<size_t> oddity = std::nullopt) {
    Lines messages(120);
    for (std::string& message : messages) message = Plain();
    if (oddity) messages[random_() % messages.size()] = Odd(*oddity);
    if (!has_schema_) return messages;
    for (std::string& message : messages) {
      message = WithSchema({R"("field":"id","type":"int64")", R"("field":"n","type":"int16")",
                            R"("field":"t","type":"string")"},
                           message);
    }
    return messages;
  }

 private:
  std::string Pick(const Lines& choices) { return choices[random_() % choices.size()]; }

  std::string Image(std::string_view id) {
    return absl::StrCat(R"({"id":)", id, R"(,"n":)", Pick({"0", "-7", "32767", "null", "12.0"}), R"(,"t":)",
                        Pick({R"("")", R"("plain")", R"("a\n\u00e9")", "null"}), "}");
  }

  std::string Plain() {
    const std::string id = std::to_string(random_() % 1000);
    const std::string op = Pick({"c", "r", "u", "u", "d"});
    return Envelope(op, op == "u" || op == "d" ? Image(id) : "null", op == "d" ? "null" : Image(id),
                    absl::StrCat(R"("lsn":)", random_() % 100'000));
  }

  std::string Odd(size_t oddity) {
    const auto change = [](std::string_view op, std::string_view before, std::string_view after) {
      return Envelope(op, before, after, R"("lsn":5)");
    };
    const std::array<std::string, kOddities> messages = {
        change("u", Image("1"), Image("2")),
        change("u", Image("1"), Image("1.0")),
        change("c", "null", Image("null")),
        change("c", "null", R"({"id":1,"n":32768,"t":"x"})"),
        change("c", "null", R"({"id":1,"n":{"a":1},"t":"x"})"),
        change("c", "null", R"({"id":1,"n":1,"t":"__debezium_unavailable_value"})"),
        change("c", "null", R"({"id":1,"n":1})"),
        change("c", "null", R"({"t":"x","n":1,"id":1})"),
        change("c", "null", R"({"id":1,"n":1,"t":"x","n":2})"),
        change("c", "null", R"({"id":1,"n":1,"t":"x","more":2})"),
        change("d", "null", "null"),
        change("d", R"({"n":1})", "null"),
        change("t", "null", "null"),
        Created(Image("1")),
        Image("1"),
        "{"};
    return messages.at(oddity);
  }

  std::mt19937 random_;
  bool has_schema_;
};

void ExpectStoredEventsDecodeAlike(uint32_t seed) {
  TransferDef transfer{.schema_changes = seed % 3 == 0 ? SchemaChanges::kStop : SchemaChanges::kIgnore};
  if (seed % 2 == 0) transfer.sequence_by = {"source.lsn"};
  const std::string columns = seed % 4 < 2
                                  ? "id Int64!, n Int16, t Utf8"
                                  : "t Utf8, other Bool, id Int64!, n Int32, last_update_timestamp Timestamp";
  RandomEvents events(seed, /*has_schema=*/seed >= 4);
  const auto is_answered = [&](const Lines& messages) {
    Feed feed(columns, transfer);
    feed.Decode(events.Batch());
    const std::optional<Lines> stored = feed.DecodeStored(messages);
    if (!stored) return false;
    const ChangeRows changes = feed.decoded().changes;
    EXPECT_EQ(*stored, feed.Decode(messages));
    const ChangeRows& expected = feed.decoded().changes;
    EXPECT_EQ(changes.ops, expected.ops);
    for (size_t row = 0; row < std::min(changes.ops.size(), expected.ops.size()); ++row) {
      EXPECT_EQ(changes.commit_times->Bytes(row), expected.commit_times->Bytes(row));
      EXPECT_TRUE(!expected.sequences || changes.sequences->Bytes(row) == expected.sequences->Bytes(row));
    }
    return true;
  };
  // The codec learns the shapes first.
  for (int round = 0; round < 40 && !is_answered(events.Batch());) ++round;
  for (size_t oddity = 0; oddity < RandomEvents::kOddities; ++oddity) is_answered(events.Batch(oddity));
  EXPECT_EQ(is_answered(events.Batch()), json::CanTakeSteps()) << seed;
}

TEST(DebeziumStored, GivesWhatTheTextsGiveOrDeclines) {
  // What the codec has learned belongs to the thread.
  for (uint32_t seed = 0; seed < 8; ++seed) std::jthread(ExpectStoredEventsDecodeAlike, seed).join();
}

// A zero exponent sends a number down the general route, and so does an escape a text.
TEST(DebeziumValues, UsualOnesAreStoredAsTheirLongerSpellingsAre) {
  const Lines limits = {"0",          "1",          "32767",    "32768",    "2147483647", "2147483648",
                        "4294967295", "4294967296", "53375807", "53375808", "53375809",   "9999999999999999"};
  const std::pair<std::string, std::string> columns[] = {{"Int16", ""},
                                                         {"Int32", ""},
                                                         {"Int64", ""},
                                                         {"Uint32", ""},
                                                         {"Uint64", ""},
                                                         {"Date32", "v:Date"},
                                                         {"Timestamp64", "v:MicroTimestamp"}};
  const auto row = [](std::string_view value) {
    return Created(absl::StrCat(R"({"id":1,"v":)", value, "}"));
  };
  for (const auto& [type, encodings] : columns) {
    Feed feed("id Int64!, v " + type, {.column_encodings = encodings});
    for (const std::string& limit : limits) {
      for (const std::string& number : {limit, "-" + limit}) {
        if (type == "Uint64" && number != limit) continue;  // A negative integer is MySQL's wrapped one.
        EXPECT_EQ(feed.Decode({row(number)}), feed.Decode({row(number + "e0")})) << number << " as " << type;
      }
    }
  }
  Feed texts("id Int64!, v Utf8");
  for (size_t size = 0; size < 80; ++size) {
    const std::string start = '"' + std::string(size, 'x');
    EXPECT_EQ(texts.Decode({row(start + "a\"")}), texts.Decode({row(start + "\\u0061\"")}));
  }
}

}  // namespace
}  // namespace freshet::testing
