#include "json/shredder.h"

#include <mutex>
#include <optional>

#include "json/path_scanner.h"
#include "json/path_tree.h"
#include "json/shapes.h"

namespace freshet::json {
namespace {

// The result's columns. Messages are named by their place in the selection.
class ColumnWriter {
 public:
  ColumnWriter(size_t path_count, const Column& messages, Rows selection, Shredded& result)
      : selection_(selection), starts_null_(selection.size() < messages.size()), columns_(result.columns) {
    const Type type = Type::Optional(Kind::kJsonNode);
    for (size_t path = 0; path < path_count; ++path) {
      columns_.push_back((starts_null_ ? Column::MakeNull : Column::Make)(type, messages.size()));
      columns_.back()->Retain(messages);
    }
  }

  void Write(const ShapeGroup& group) const {
    const uint32_t* const rows = selection_.data() + group.first;
    for (size_t path = 0; path < columns_.size(); ++path) {
      Column& column = *columns_[path];
      const Placement where = group.shape.placements[path];
      if (where.is_absent() != starts_null_) {
        for (const uint32_t row : group.rows) column.SetNullLevel(rows[row], starts_null_ ? 0 : 1);
      }
      if (where.is_absent()) continue;
      group.ForEachValue(where, [rows, values = column.Values<std::string_view>().data()](
                                    uint32_t row, std::string_view value) { values[rows[row]] = value; });
    }
  }

  // `value_of(path)` is empty where the path leads nowhere.
  template <typename ValueOf>
  void Write(uint32_t place, ValueOf value_of) const {
    const uint32_t row = selection_[place];
    for (size_t path = 0; path < columns_.size(); ++path) {
      const std::string_view value = value_of(path);
      columns_[path]->Values<std::string_view>()[row] = value;
      columns_[path]->SetNullLevel(row, value.empty() ? 1 : 0);
    }
  }

 private:
  Rows selection_;
  bool starts_null_;
  std::vector<ColumnPtr>& columns_;
};

}  // namespace

// Each call borrows a set of shapes and leaves what it learned to a later one.
struct Shredder::State {
  struct Tools {
    PathScanner scanner;
    Shapes shapes;
  };

  PathTree tree;
  const PathScanner unused_scanner;
  std::mutex mutex;
  std::vector<std::unique_ptr<Tools>> idle_tools;

  std::unique_ptr<Tools> Borrow() {
    const std::scoped_lock lock(mutex);
    if (idle_tools.empty()) return std::make_unique<Tools>(unused_scanner);
    std::unique_ptr<Tools> tools = std::move(idle_tools.back());
    idle_tools.pop_back();
    return tools;
  }

  void Return(std::unique_ptr<Tools> tools) {
    const std::scoped_lock lock(mutex);
    idle_tools.push_back(std::move(tools));
  }
};

Shredder::Shredder(const std::vector<Path>& paths)
    : state_(std::make_unique<State>(PathTree(paths), PathScanner(paths))) {}
Shredder::~Shredder() = default;

Shredded Shredder::Shred(const Column& messages, Rows rows) const {
  Shredded result;
  const ColumnWriter writer(state_->tree.path_count(), messages, rows, result);
  std::vector<std::string_view> texts(rows.size());
  const std::string_view* const values = messages.Values<std::string_view>().data();
  for (size_t i = 0; i < rows.size(); ++i) texts[i] = messages.HasValue(rows[i]) ? values[rows[i]] : "";
  std::unique_ptr<State::Tools> tools = state_->Borrow();
  auto& [scanner, shapes] = *tools;
  std::optional<JsonReader> reader;
  std::vector<uint32_t> found;
  for (const uint32_t place : shapes.Match(texts, [&](const ShapeGroup& group) { writer.Write(group); })) {
    const std::string_view text = texts[place];
    if (!shapes.WantsLesson() && scanner.Scan(text)) {
      writer.Write(place, [&](size_t path) { return scanner.Value(path); });
      continue;
    }
    if (!reader) reader.emplace();
    const std::span<const JsonExtent> outline =
        text.empty() ? std::span<const JsonExtent>() : reader->Outline(text);
    if (outline.empty()) {
      writer.Write(place, [](size_t) { return std::string_view(); });
      if (messages.HasValue(rows[place])) result.malformed.push_back(rows[place]);
      continue;
    }
    state_->tree.Resolve(text, outline, found);
    writer.Write(place, [&](size_t path) {
      return found[path] == PathTree::kNowhere ? std::string_view() : outline[found[path]].Value(text);
    });
    shapes.Learn(text, outline, found);
  }
  state_->Return(std::move(tools));
  return result;
}

}  // namespace freshet::json
