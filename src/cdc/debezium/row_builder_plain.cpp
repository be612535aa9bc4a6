// RowBuilder's route for plain events, a column at a time. It must give what Add() would, so it gives up at
// whatever Add() has a rule for: a placeholder, a changed or missing key, an unknown field, an error.

#include <algorithm>

#include "cdc/debezium/members.h"
#include "cdc/debezium/row_builder.h"

namespace freshet::debezium {

bool RowBuilder::StoreAll(const Column& nodes, Rows rows, const Slot& slot, size_t position) {
  Column& column = *changes_.rows.columns[position];
  if (column.layout() == Layout::kBytes) column.Retain(nodes);
  const bool is_key = std::ranges::contains(key_, position);
  for (const uint32_t row : rows) {
    const json::Node value = NodeAt(nodes, row);
    if (!HasValue(value)) {
      if (is_key) return false;
      column.SetNull(row);
      continue;
    }
    if (IsUnchanged(value)) return false;
    const Loss loss = StoreValue(value, slot.type, column, row);
    if (loss != Loss::kNone) losses_.emplace_back(row, position, loss);
  }
  return true;
}

bool RowBuilder::AddWrites(PlainEvents& events, Slots& slots) {
  std::vector<bool> is_given(target_.columns.size());
  for (const uint32_t field : events.fields) {
    const Slot& slot = SlotFor(slots, names_[field]);
    if (!slot.column && source_.transfer.schema_changes == SchemaChanges::kIgnore) continue;
    if (!slot.column || is_given[*slot.column] || slot.is_maintained || slot.is_too_narrow) return false;
    is_given[*slot.column] = true;
    const ColumnPtr nodes = events.After(field);
    if (!StoreAll(*nodes, events.writes, slot, *slot.column)) return false;
    const auto part = std::ranges::find(key_, *slot.column);
    if (part == key_.end()) continue;
    const ColumnPtr old = events.OldKey(part - key_.begin(), events.updates);
    const auto keeps_key = [&](uint32_t row) { return NodeAt(*old, row) == NodeAt(*nodes, row); };
    if (!std::ranges::all_of(events.updates, keeps_key)) return false;
  }
  for (size_t position = 0; position < is_given.size(); ++position) {
    if (is_given[position]) continue;
    if (std::ranges::contains(key_, position)) return false;
    for (const uint32_t row : events.writes) changes_.rows.columns[position]->SetNull(row);
  }
  return !update_time_ || is_given[*update_time_] == (source_.update_time == UpdateTime::kFromSource);
}

bool RowBuilder::AddDeletes(PlainEvents& events, const Slots& slots) {
  for (size_t position = 0; position < target_.columns.size(); ++position) {
    const size_t part = std::ranges::find(key_, position) - key_.begin();
    if (part == key_.size()) {
      for (const uint32_t row : events.deletes) changes_.rows.columns[position]->SetNull(row);
    } else if (!StoreAll(*events.OldKey(part, events.deletes), events.deletes, *slots.of_key[part],
                         position)) {
      return false;
    }
  }
  return true;
}

bool RowBuilder::AddSequences(PlainEvents& events) {
  std::vector<ColumnPtr> parts(source_.sequence.paths().size());
  for (size_t part = 0; part < parts.size(); ++part) parts[part] = events.Sequence(part, changes_.messages);
  std::vector<json::Node> nodes(parts.size());
  const Event event{.sequence = nodes};
  for (const uint32_t row : changes_.messages) {
    for (size_t part = 0; part < parts.size(); ++part) nodes[part] = NodeAt(*parts[part], row);
    if (std::ranges::any_of(nodes, &json::Node::empty)) return false;
    sequence_.clear();
    source_.sequence.Append(sequence_, event);
    changes_.sequences->SetBytes(row, sequence_);
  }
  return true;
}

bool RowBuilder::AddAll(PlainEvents& events) {
  const size_t count = events.actions.size();
  Check(changes_.ops.empty() && count <= capacity_, "plain events fill a new builder");
  if (update_time_ && source_.update_time == UpdateTime::kUnknown) return false;
  changes_.messages = AllRows(count);
  changes_.ops.resize(count);
  std::ranges::transform(events.actions, changes_.ops.begin(), [](Action action) {
    return action == Action::kDelete     ? RowOp::kDelete
           : action == Action::kSnapshot ? RowOp::kSnapshot
                                         : RowOp::kWrite;
  });
  std::ranges::copy(events.commit_times_us, changes_.commit_times->Values<int64_t>().begin());

  Slots& slots = SlotsFor(events.schema);
  if (!events.writes.empty() && !AddWrites(events, slots)) return false;
  if (!events.deletes.empty() && !AddDeletes(events, slots)) return false;
  if (changes_.sequences && !AddSequences(events)) return false;
  if (update_time_ && source_.update_time == UpdateTime::kStamped) {
    for (size_t row = 0; row < count; ++row) Stamp(events.commit_times_us[row], row);
  }
  return true;
}

}  // namespace freshet::debezium
