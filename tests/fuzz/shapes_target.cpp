// The input is a line of paths, and then a message on each line. Once the shapes of the messages have been
// learned, the shredder, the scanner and the stored form must agree with Parse and Lookup, and give every
// byte back.
//
// Paths look like `a.0 ?b`, where `?` asks only for presence. Each message is sent several times, with
// another digit in the place of each `#`.

#include <thread>

#include "fuzz/columns.h"
#include "json/message_codec.h"
#include "json/node.h"
#include "json/path_scanner.h"
#include "json/random_json.h"
#include "json/shape_step.h"
#include "json/stored_shredder.h"

namespace freshet::fuzz {
namespace {

constexpr size_t kMaxPaths = 6;
constexpr size_t kMaxLines = 7;
constexpr size_t kCopies = 8;  // Fewer messages of a shape are not stored as a group.

class ShapeRoutes {
 public:
  ShapeRoutes(const std::vector<json::Path>& paths, const std::vector<json::Need>& needs)
      : paths_(paths), needs_(needs), shredder_(paths), scanner_(paths), stored_shredder_(paths, needs) {}

  // Lessons are taken in only once many bytes have missed, which a long message that is not JSON sees to.
  void Teach(Texts examples) {
    static const std::string ballast = "~!" + std::string(size_t{200} << 10, 'x');
    examples.resize(std::max(examples.size(), kCopies));
    const ColumnPtr messages = ExactColumn(examples);
    messages->Resize(examples.size() + 1);
    messages->Values<std::string_view>().back() = ballast;
    shredder_.Shred(*messages, AllRows(messages->size()));
    std::string stored;
    json::EncodeMessages(stored, *messages, AllRows(messages->size()));
  }

  // Returns whether the messages could be shredded as they were stored.
  bool Compare(const Texts& texts) {
    const ColumnPtr messages = ExactColumn(texts);
    const std::vector<uint32_t> rows = AllRows(texts.size());
    const json::Shredded expected = GeneralRoute(*messages);
    const json::Shredded shredded = shredder_.Shred(*messages, rows);
    Check(shredded.malformed == expected.malformed, "the shredder refuses what Parse does");
    for (size_t path = 0; path < paths_.size(); ++path)
      Check(HaveSameBytes(*shredded.columns[path], *expected.columns[path]), "the shredder equals Lookup");
    CompareScanner(*messages, expected);

    std::string encoded;
    json::EncodeMessages(encoded, *messages, rows);
    const Exact bytes(encoded);
    ByteReader in(bytes.view());
    const json::StoredMessages stored(in, texts.size(), nullptr);
    Check(in.done() && HaveSameBytes(*stored.Bodies(), *messages), "stored messages come back unchanged");
    auto stored_paths = stored_shredder_.Shred(stored);
    if (!stored_paths) return false;
    Check(expected.malformed.empty(), "the stored shredder declines what Parse refuses");
    for (size_t path = 0; path < paths_.size(); ++path) {
      const ColumnPtr column = stored_paths->Read(path, rows);
      const Column& actual = *column;
      const Column& wanted = *expected.columns[path];
      const auto is_alike = [&](uint32_t row) { return actual.HasValue(row) == wanted.HasValue(row); };
      Check(needs_[path] == json::Need::kValue ? HaveSameBytes(actual, wanted)
                                               : std::ranges::all_of(rows, is_alike),
            "the stored shredder equals Lookup");
    }
    return true;
  }

 private:
  void CompareScanner(const Column& messages, const json::Shredded& expected) {
    for (uint32_t row = 0; row < messages.size(); ++row) {
      if (!scanner_.Scan(messages.Bytes(row))) continue;
      Check(!std::ranges::contains(expected.malformed, row), "the scanner declines what Parse refuses");
      for (size_t path = 0; path < paths_.size(); ++path) {
        const Column& wanted = *expected.columns[path];
        Check(scanner_.Value(path) == (wanted.HasValue(row) ? wanted.Bytes(row) : ""),
              "the scanner equals Lookup");
      }
    }
  }

  json::Shredded GeneralRoute(const Column& messages) const {
    json::Shredded result;
    for (size_t path = 0; path < paths_.size(); ++path)
      result.columns.push_back(Column::Make(Type::Optional(Kind::kJsonNode), messages.size()));
    for (uint32_t row = 0; row < messages.size(); ++row) {
      const std::optional<json::Node> root = json::Parse(messages.Bytes(row));
      if (!root) result.malformed.push_back(row);
      for (size_t path = 0; path < paths_.size(); ++path) {
        std::optional<json::Node> node = root;
        for (const std::string& key : paths_[path]) node = node ? json::Lookup(*node, key) : std::nullopt;
        node ? result.columns[path]->SetBytes(row, *node) : result.columns[path]->SetNull(row);
      }
    }
    return result;
  }

  std::vector<json::Path> paths_;
  std::vector<json::Need> needs_;
  json::Shredder shredder_;
  json::PathScanner scanner_;
  json::StoredShredder stored_shredder_;
};

ShapeRoutes RoutesFor(std::string_view line) {
  std::vector<json::Path> paths;
  std::vector<json::Need> needs;
  while (!line.empty() && paths.size() < kMaxPaths) {
    std::string_view keys = TakeUntil(line, " ");
    needs.push_back(keys.starts_with('?') ? json::Need::kPresence : json::Need::kValue);
    if (keys.starts_with('?')) keys.remove_prefix(1);
    for (json::Path& path = paths.emplace_back(); !keys.empty();) path.emplace_back(TakeUntil(keys, "."));
  }
  return {paths, needs};
}

bool CompareRoutes(std::string_view input) {
  ShapeRoutes routes = RoutesFor(TakeUntil(input, "\n"));
  Texts lines;
  while (!input.empty() && lines.size() < kMaxLines) lines.emplace_back(TakeUntil(input, "\n"));
  Texts texts;
  for (size_t copy = 1; copy <= kCopies; ++copy) {
    for (const std::string& line : lines)
      std::ranges::replace(texts.emplace_back(line), '#', static_cast<char>('0' + copy));
  }
  // At first the later lines meet shapes that they had no part in, and in which more is constant.
  routes.Teach({texts.begin(), texts.begin() + std::ssize(lines) / 2});
  routes.Compare(texts);
  routes.Teach({texts.begin(), texts.begin() + 2 * std::ssize(lines)});
  if (routes.Compare(texts)) return true;
  return std::erase_if(texts, [](const std::string& text) { return !IsValidJson(text); }) > 0 &&
         routes.Compare(texts);
}

bool RunShapes(std::string_view input) {
  bool shredded_as_stored = false;
  // What EncodeMessages learns belongs to the thread.
  std::thread([&] { shredded_as_stored = CompareRoutes(input); }).join();
  return shredded_as_stored || !json::CanTakeSteps();
}

Texts ShapesSeeds() {
  Texts seeds = {R"(before.id after.id after.note ?after op
{"before":{"id":"k#","note":"same #"},"after":{"id":"k#","note":"same #"},"op":"u"}
{"before":{"id":"k1#","note":null},"after":{"id":"k1#","note":"a text that is longer than one window #"},"op":"u"}
{"before":null,"after":{"id":-#.5e#,"note":"\u00e#"},"op":"c"}
)"};
  testing::RandomJson random(1);
  for (uint32_t shape = 0; shape < 40; ++shape) {
    std::string seed = shape % 2 == 0 ? "? ?a a.a a.b.0 -1.é 0.0\n" : "a b 0 -1 ?q\"\n";
    for (uint32_t line = 0; line < 4; ++line) {
      std::string message = random.Message(line == 2 ? shape + 1 : shape);
      std::ranges::replace(message, '\n', '\r');
      std::ranges::replace(message, '5', '#');
      seed += message + '\n';
    }
    seeds.push_back(std::move(seed));
  }
  return seeds;
}

const Registration kShapes({.name = "shapes", .run = RunShapes, .seeds = ShapesSeeds});

}  // namespace
}  // namespace freshet::fuzz
