#pragma once

#include <map>
#include <string>
#include <vector>

#include "cdc/change_rows.h"
#include "cdc/debezium/events.h"
#include "cdc/debezium/plain_events.h"
#include "cdc/debezium/sequence.h"
#include "cdc/debezium/target_columns.h"
#include "cdc/debezium/values.h"

namespace freshet::debezium {

enum class UpdateTime : uint8_t { kUnknown, kStamped, kFromSource };

// What a transfer knows of its source, from one batch to the next.
struct SourceKnowledge {
  TransferDef transfer;
  FieldTypes types;
  SequenceReader sequence;
  bool is_local = false;     // Then there are no placeholders: a value that looks like one is data.
  bool is_captured = false;  // Then only our own spellings of the placeholder count.
  UpdateTime update_time = UpdateTime::kUnknown;
};

// Builds the rows that one batch's events give in one definition of the target.
class RowBuilder {
 public:
  // How many values of a column lost what.
  using Losses = std::map<std::pair<std::string, Loss>, uint64_t>;

  // `names` are the fields of the events' after_values. The arguments must outlast the builder.
  RowBuilder(SourceKnowledge& source, const TableDef& target, std::span<const std::string> names,
             size_t expected_rows);

  // Throws, having added nothing, if the message is bad or the target would first have to evolve. Text is
  // left as views of the event. `key` is the message's, and empty if it has none.
  void Add(const Event& event, uint32_t message, std::string_view key);
  // In the place of every Add(). If it throws or gives false, the builder is of no further use.
  bool AddAll(PlainEvents& events);
  // Throws if the last row, being a write, lacks a value for a NOT NULL column.
  void CheckRequiredValues() const;

  Losses losses() const;
  // `bodies` are those of the events given to Add(), if any were.
  ChangeRows Finish(const Column* bodies);

 private:
  // What becomes of the fields of one name.
  struct Slot {
    std::string name;
    FieldType type;
    std::optional<size_t> column;
    bool exact = false;
    bool is_maintained = false;
    bool is_too_narrow = false;
  };
  // The slots of the messages that have one schema.
  struct Slots {
    const NamedTypes* schema = nullptr;
    std::map<std::string, Slot, std::less<>> by_name;
    std::vector<const Slot*> of_names;
    std::vector<const Slot*> of_key;
  };
  struct Cell {
    json::Node value;
    const Slot* slot = nullptr;
  };
  // A cell for each column.
  using Cells = std::vector<Cell>;
  struct Mark {
    uint32_t row;
    uint32_t column;
    Loss loss = Loss::kNone;
  };

  Slots& SlotsFor(json::Node schema);
  const Slot& SlotFor(Slots& slots, std::string_view field);
  static Cell Place(Cells& cells, const Cell& cell);
  void Locate(json::Node object, Slots& slots, Cells& cells);
  void LocateAfter(const Event& event, Slots& slots);
  void CheckUnknown(const Cell& cell, const Event& event) const;
  void LocateOldKey(const Event& event, Slots& slots);
  void CompleteKey(Cells& cells, std::string_view key, Slots& slots);
  bool IsUnchanged(json::Node value) const;
  bool HasKey(const Cells& cells) const;
  void CheckKey(const Cells& cells, const Event& event) const;

  void AddWrite(const Event& event, std::string_view key);
  void AddDelete(const Event& event, std::string_view key);
  void ResolvePlaceholders(const Event& event, Slots& slots);
  void AppendDelete(const Event& event);
  void AppendWrite(const Event& event);
  size_t AppendRow(RowOp op);
  void Store(const Cell& cell, size_t column, size_t row);
  void Stamp(std::optional<int64_t> commit_us, size_t row);
  void DropRowsFrom(size_t row);

  bool AddWrites(PlainEvents& events, Slots& slots);
  bool AddDeletes(PlainEvents& events, const Slots& slots);
  bool AddSequences(PlainEvents& events);
  bool StoreAll(const Column& nodes, Rows rows, const Slot& slot, size_t position);

  SourceKnowledge& source_;
  const TableDef& target_;
  std::span<const std::string> names_;
  ColumnMatcher matcher_;
  std::vector<size_t> key_;
  std::optional<size_t> update_time_;

  std::map<const NamedTypes*, Slots> slots_;
  Cells after_;
  Cells before_;
  std::vector<size_t> kept_;  // The columns of after_ that hold placeholders.
  std::string sequence_;

  ChangeRows changes_;
  size_t capacity_;
  std::vector<Mark> unchanged_;
  std::vector<Mark> losses_;
};

[[noreturn]] void RefuseKeylessDelete();

}  // namespace freshet::debezium
