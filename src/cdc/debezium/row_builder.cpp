#include "cdc/debezium/row_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "cdc/captured_table.h"
#include "cdc/debezium/decoder.h"
#include "cdc/debezium/members.h"
#include "json/convert.h"
#include "types/calendar.h"

namespace freshet::debezium {
namespace {

using json::Node;

bool HasUpdateTime(Node row) {
  for (json::Cursor field(row); field.Next();) {
    if (EqualsIgnoringCase(field.name(), kUpdateTimeColumn)) return true;
  }
  return false;
}

std::string HowToRetypeKey(const TransferDef& transfer) {
  const std::string afresh = fmt::format(
      "copy the table afresh: run DROP TRANSFER `{0}`; ALTER TABLE `{1}` RENAME TO `{1}_old`; drop the "
      "changefeed "
      "\"{2}\", and make the changefeed and the transfer again, as freshet sync does.",
      transfer.path, transfer.target, transfer.source);
  if (transfer.schema_changes == SchemaChanges::kEvolve)
    return "A key cannot take that type in place, so " + afresh;
  return fmt::format(
      "To widen an integer key, run ALTER TRANSFER `{}` SET (SCHEMA_CHANGES = 'EVOLVE'); or else {}",
      transfer.path, afresh);
}

}  // namespace

void RefuseKeylessDelete() {
  throw Error{.code = SqlState::kDataException,
              .message = "the delete has no key",
              .detail = "Neither its \"before\" nor the message's key holds every key column.",
              .hint = "Keep the messages' keys, or set REPLICA IDENTITY FULL on a PostgreSQL source."};
}

RowBuilder::RowBuilder(SourceKnowledge& source, const TableDef& target, std::span<const std::string> names,
                       size_t expected_rows)
    : source_(source),
      target_(target),
      names_(names),
      matcher_(target),
      key_(BusinessKey(source.transfer, target)),
      update_time_(target.FindColumn(kUpdateTimeColumn)),
      after_(target.columns.size()),
      before_(target.columns.size()),
      capacity_(std::max<size_t>(expected_rows, 1)) {
  if (update_time_ &&
      (!IsInstant(target.columns[*update_time_].type.base().kind()) || target.IsKey(*update_time_))) {
    update_time_.reset();
  }
  for (const ColumnDef& column : target.columns) {
    changes_.rows.columns.push_back(Column::Make(column.type.Nullable(), capacity_));
  }
  changes_.commit_times = Column::Make(Type::Optional(Kind::kTimestamp64), capacity_);
  if (!source.sequence.paths().empty()) changes_.sequences = Column::Make(Kind::kString, capacity_);
  changes_.ops.reserve(capacity_);
  changes_.messages.reserve(capacity_);
}

RowBuilder::Slots& RowBuilder::SlotsFor(Node schema) {
  const NamedTypes* types = source_.types.Schema(schema);
  Slots& slots = slots_[types];
  if (slots.of_key.empty()) {
    slots.schema = types;
    slots.of_names.resize(names_.size());
    for (const size_t column : key_) slots.of_key.push_back(&SlotFor(slots, target_.columns[column].name));
  }
  return slots;
}

const RowBuilder::Slot& RowBuilder::SlotFor(Slots& slots, std::string_view field) {
  if (const auto found = slots.by_name.find(field); found != slots.by_name.end()) return found->second;
  Slot slot{.name = std::string(field),
            .type = source_.types.Of(slots.schema, field),
            .column = matcher_.Match(field)};
  if (slot.column) {
    const ColumnDef& column = target_.columns[*slot.column];
    slot.exact = column.name == field;
    slot.is_maintained = IsMaintained(source_.transfer, column.name);
    slot.is_too_narrow =
        source_.transfer.schema_changes == SchemaChanges::kEvolve &&
        (target_.IsKey(*slot.column) ? KeyIsTooNarrow : IsTooNarrow)(column.type.base(), slot.type);
  }
  return slots.by_name.emplace(field, std::move(slot)).first->second;
}

// Gives back the cell that is left without a column, or else an empty one.
RowBuilder::Cell RowBuilder::Place(Cells& cells, const Cell& cell) {
  if (!cell.slot->column) return cell;
  Cell& placed = cells[*cell.slot->column];
  if (placed.slot == nullptr || (cell.slot->exact && !placed.slot->exact)) return std::exchange(placed, cell);
  if (placed.slot == cell.slot) return {};
  if (placed.slot->exact) return cell;
  throw Error{
      .code = SqlState::kAmbiguousColumn,
      .message = fmt::format(R"(fields "{}" and "{}" match one column)", placed.slot->name, cell.slot->name),
      .hint = "Give the column exactly the name of one of them."};
}

void RowBuilder::Locate(Node object, Slots& slots, Cells& cells) {
  std::ranges::fill(cells, Cell{});
  if (object.empty()) return;
  for (json::Cursor field(object); field.Next();)
    Place(cells, {field.value(), &SlotFor(slots, field.name())});
}

void RowBuilder::LocateAfter(const Event& event, Slots& slots) {
  std::ranges::fill(after_, Cell{});
  const auto place = [&](const Cell& cell) {
    if (const Cell unknown = Place(after_, cell); unknown.slot != nullptr) CheckUnknown(unknown, event);
  };
  if (event.after_values.empty()) {
    for (json::Cursor field(event.after); field.Next();)
      place({field.value(), &SlotFor(slots, field.name())});
  }
  for (size_t i = 0; i < event.after_values.size(); ++i) {
    if (event.after_values[i].empty()) continue;
    if (slots.of_names[i] == nullptr) slots.of_names[i] = &SlotFor(slots, names_[i]);
    const Slot* slot = slots.of_names[i];
    if (slot->column && after_[*slot->column].slot == nullptr) {
      after_[*slot->column] = {event.after_values[i], slot};
    } else {
      place({event.after_values[i], slot});
    }
  }
}

void RowBuilder::CheckUnknown(const Cell& cell, const Event& event) const {
  const SchemaChanges policy = source_.transfer.schema_changes;
  if (policy == SchemaChanges::kIgnore) return;
  if (event.shape == Shape::kFlattened && IsAddedField(cell.slot->name)) return;
  // The column is added when a value shows its type.
  if (policy == SchemaChanges::kEvolve && cell.slot->type.encoding == Encoding::kUndeclared &&
      (!HasValue(cell.value) || IsPlaceholder(cell.value))) {
    return;
  }
  throw Error{
      .code = SqlState::kUndefinedColumn,
      .message = fmt::format(R"(table "{}" has no column for field "{}")", target_.path, cell.slot->name),
      .hint = "Add the column, or set SCHEMA_CHANGES to 'EVOLVE' or 'IGNORE'."};
}

// Fills the key's cells of before_. A placeholder is no key.
void RowBuilder::LocateOldKey(const Event& event, Slots& slots) {
  if (!event.before_key.empty() &&
      (event.before.empty() || std::ranges::none_of(event.before_key, &Node::empty))) {
    for (size_t i = 0; i < key_.size(); ++i) before_[key_[i]] = {event.before_key[i], slots.of_key[i]};
  } else {
    Locate(event.before, slots, before_);
  }
  for (const size_t column : key_) {
    if (IsUnchanged(before_[column].value)) before_[column] = {};
  }
}

bool RowBuilder::IsUnchanged(Node value) const {
  return source_.is_captured ? IsCapturedPlaceholder(value) : !source_.is_local && IsPlaceholder(value);
}

bool RowBuilder::HasKey(const Cells& cells) const {
  return std::ranges::all_of(key_, [&](size_t column) { return HasValue(cells[column].value); });
}

// Takes from the message's key what the cells lack of theirs.
void RowBuilder::CompleteKey(Cells& cells, std::string_view key, Slots& slots) {
  const MessageKey parsed(key);
  if (parsed.value().empty()) return;
  // Stored text may be a view of a cell, so the key has to last as long as the column.
  char* const copy = changes_.rows.columns[key_.front()]->Allocate(parsed.value().size());
  const Node value(copy, parsed.value().copy(copy, parsed.value().size()));
  for (const size_t column : key_)
    changes_.rows.columns[column]->Retain(*changes_.rows.columns[key_.front()]);

  Cells found(cells.size());
  if (IsObject(value)) {
    Locate(value, IsObject(parsed.schema()) ? SlotsFor(parsed.schema()) : slots, found);
  } else if (key_.size() == 1) {
    found[key_.front()] = {value, slots.of_key.front()};
  }
  for (const size_t column : key_) {
    if (!HasValue(cells[column].value) && !found[column].value.empty()) cells[column] = found[column];
  }
}

// A null is a key only in a row table whose key column may be NULL.
void RowBuilder::CheckKey(const Cells& cells, const Event& event) const {
  for (const size_t position : key_) {
    const Node value = cells[position].value;
    const ColumnDef& column = target_.columns[position];
    if (HasValue(value) || (!value.empty() && column.type.is_optional())) continue;
    if (!event.is_write()) RefuseKeylessDelete();
    throw Error{.code = SqlState::kNotNullViolation,
                .message = fmt::format("the message has no value for key column \"{}\"", column.name),
                .hint = "The target's key must be made of fields that every row of the source has."};
  }
}

void RowBuilder::Add(const Event& event, uint32_t message, std::string_view key) {
  const size_t first_row = changes_.ops.size();
  sequence_.clear();
  source_.sequence.Append(sequence_, event);
  try {
    if (event.is_write()) {
      AddWrite(event, key);
    } else if (event.action == Action::kTruncate) {
      const size_t row = AppendRow(RowOp::kTruncate);
      for (const ColumnPtr& column : changes_.rows.columns) column->SetNull(row);
      if (source_.update_time != UpdateTime::kFromSource) Stamp(event.commit_us, row);
    } else {
      AddDelete(event, key);
    }
  } catch (const Error&) {
    DropRowsFrom(first_row);
    throw;
  }
  for (size_t row = first_row; row < changes_.ops.size(); ++row) {
    changes_.messages.push_back(message);
    changes_.commit_times->Values<int64_t>()[row] = event.commit_us.value_or(0);
    if (!event.commit_us) changes_.commit_times->SetNull(row);
    if (changes_.sequences) changes_.sequences->SetBytes(row, sequence_);
  }
}

void RowBuilder::AddDelete(const Event& event, std::string_view key) {
  Slots& slots = SlotsFor(event.schema);
  LocateOldKey(event, slots);
  if (!HasKey(before_)) {
    // YDB records the delete of a row that did not exist, which has no image.
    if (event.before.empty() && key.empty() && IsFromYdb(event)) return;
    CompleteKey(before_, key, slots);
    CheckKey(before_, event);
  }
  if (update_time_ && source_.update_time == UpdateTime::kUnknown && !event.before.empty() &&
      HasUpdateTime(event.before)) {
    source_.update_time = UpdateTime::kFromSource;
  }
  AppendDelete(event);
}

void RowBuilder::AddWrite(const Event& event, std::string_view key) {
  Slots& slots = SlotsFor(event.schema);
  LocateAfter(event, slots);
  ResolvePlaceholders(event, slots);
  if (!HasKey(after_)) {
    CompleteKey(after_, key, slots);
    CheckKey(after_, event);
  }
  if (update_time_) {
    source_.update_time =
        after_[*update_time_].slot == nullptr ? UpdateTime::kStamped : UpdateTime::kFromSource;
  }
  if (!event.before.empty()) LocateOldKey(event, slots);
  const auto reads_the_same = [&](size_t column) { return before_[column].value == after_[column].value; };
  if (event.before.empty() || std::ranges::all_of(key_, reads_the_same) || !HasKey(before_))
    return AppendWrite(event);

  const size_t row = changes_.ops.size();
  AppendDelete(event);
  AppendWrite(event);
  // One key may be written in two ways, as 1 and 1.0.
  const auto is_the_same = [&](size_t position) {
    const Column& column = *changes_.rows.columns[position];
    return column.HasValue(row + 1) && column.Bytes(row) == column.Bytes(row + 1);
  };
  if (!std::ranges::all_of(key_, is_the_same)) return;
  DropRowsFrom(row);
  AppendWrite(event);
}

// Puts the old row's value, where the message has it, in the place of each placeholder, and lists the rest.
void RowBuilder::ResolvePlaceholders(const Event& event, Slots& slots) {
  kept_.clear();
  if (source_.is_local) return;
  for (size_t column = 0; column < after_.size(); ++column) {
    if (IsUnchanged(after_[column].value)) kept_.push_back(column);
  }
  if (kept_.empty()) return;
  Locate(event.before, slots, before_);
  std::erase_if(kept_, [&](size_t column) {
    // An old row that is only its key has nulls and empty values elsewhere, and a large value is neither.
    const Node old = before_[column].value;
    const bool known = HasValue(old) && old.size() > 2 && !IsUnchanged(old);
    after_[column].value = known ? old : Node();
    return known || target_.IsKey(column);
  });
}

void RowBuilder::AppendDelete(const Event& event) {
  const size_t row = AppendRow(RowOp::kDelete);
  for (size_t column = 0; column < after_.size(); ++column) {
    if (!std::ranges::contains(key_, column)) changes_.rows.columns[column]->SetNull(row);
  }
  for (const size_t column : key_) Store(before_[column], column, row);
  if (source_.update_time != UpdateTime::kFromSource) Stamp(event.commit_us, row);
}

void RowBuilder::AppendWrite(const Event& event) {
  const bool is_partial_create = event.action == Action::kCreate && !kept_.empty();
  const size_t row = AppendRow(event.action == Action::kSnapshot ? RowOp::kSnapshot
                               : is_partial_create               ? RowOp::kPartialCreate
                                                                 : RowOp::kWrite);
  for (size_t column = 0; column < after_.size(); ++column) {
    const Slot* slot = after_[column].slot;
    if (slot != nullptr && slot->is_maintained) RefuseMaintained(slot->name);
    if (slot != nullptr && slot->is_too_narrow) {
      throw Error{.code = SqlState::kDatatypeMismatch,
                  .message = fmt::format("field \"{}\" has the type {}, which its column does not hold",
                                         slot->name, slot->type.type.ToString()),
                  .hint = target_.IsKey(column) ? HowToRetypeKey(source_.transfer) : ""};
    }
    Store(after_[column], column, row);
  }
  for (const size_t column : kept_) unchanged_.emplace_back(row, column);
  if (source_.update_time == UpdateTime::kStamped) Stamp(event.commit_us, row);
}

size_t RowBuilder::AppendRow(RowOp op) {
  if (changes_.ops.size() == capacity_) {
    capacity_ *= 2;
    for (const ColumnPtr& column : changes_.rows.columns) column->Resize(capacity_);
    changes_.commit_times->Resize(capacity_);
    if (changes_.sequences) changes_.sequences->Resize(capacity_);
  }
  changes_.ops.push_back(op);
  return changes_.ops.size() - 1;
}

void RowBuilder::Store(const Cell& cell, size_t column, size_t row) {
  Column& values = *changes_.rows.columns[column];
  if (!HasValue(cell.value)) return values.SetNull(row);
  values.SetNullLevel(row, 0);
  try {
    const Loss loss = StoreValue(cell.value, cell.slot->type, values, row);
    if (loss != Loss::kNone) losses_.emplace_back(row, column, loss);
  } catch (Error& error) {
    error.message = fmt::format("cannot store {} in column \"{}\" of type {}: {}", json::Describe(cell.value),
                                target_.columns[column].name, values.type().base().ToString(), error.message);
    if (target_.IsKey(column) && source_.is_captured) error.hint = HowToRetypeKey(source_.transfer);
    throw;
  }
}

void RowBuilder::Stamp(std::optional<int64_t> commit_us, size_t row) {
  if (!update_time_ || !commit_us) return;
  Column& column = *changes_.rows.columns[*update_time_];
  column.SetNullLevel(row, 0);
  // Commit times are positive, so the usual types need no division.
  const Kind kind = column.kind();
  if (kind == Kind::kTimestamp64 ||
      (kind == Kind::kTimestamp && *commit_us <= TimeRangeOf(Kind::kTimestamp).max)) {
    column.Values<int64_t>()[row] = *commit_us;
    return;
  }
  if (SetMicros(column, row, *commit_us)) return;
  throw Error{.code = SqlState::kNumericValueOutOfRange,
              .message = fmt::format("the message's commit time is out of the range of column \"{}\"",
                                     kUpdateTimeColumn),
              .hint = "Check that source.ts_ms counts milliseconds, or make the column a Timestamp64."};
}

void RowBuilder::DropRowsFrom(size_t row) {
  changes_.ops.resize(row);
  for (std::vector<Mark>* marks : {&unchanged_, &losses_}) {
    while (!marks->empty() && marks->back().row >= row) marks->pop_back();
  }
}

void RowBuilder::CheckRequiredValues() const {
  if (changes_.ops.empty() || changes_.ops.back() == RowOp::kDelete) return;
  for (size_t position = 0; position < target_.columns.size(); ++position) {
    const ColumnDef& column = target_.columns[position];
    if (column.type.is_optional() || changes_.rows.columns[position]->HasValue(changes_.ops.size() - 1) ||
        position == update_time_ || IsMaintained(source_.transfer, column.name) ||
        std::ranges::contains(kept_, position)) {
      continue;
    }
    throw Error{
        .code = SqlState::kNotNullViolation,
        .message = fmt::format("the message has no value for column \"{}\", which is NOT NULL", column.name),
        .hint = "Let the column be NULL, with ALTER TABLE and DROP NOT NULL."};
  }
}

RowBuilder::Losses RowBuilder::losses() const {
  Losses losses;
  for (const Mark& mark : losses_) ++losses[{target_.columns[mark.column].name, mark.loss}];
  return losses;
}

ChangeRows RowBuilder::Finish(const Column* bodies) {
  const size_t rows = changes_.ops.size();
  changes_.rows.rows = rows;
  for (const ColumnPtr& column : changes_.rows.columns) {
    column->Resize(rows);
    if (bodies != nullptr && column->layout() == Layout::kBytes) column->Retain(*bodies);
  }
  changes_.commit_times->Resize(rows);
  if (changes_.sequences) changes_.sequences->Resize(rows);
  if (!unchanged_.empty()) changes_.unchanged.resize(target_.columns.size());
  for (const Mark& mark : unchanged_) {
    changes_.unchanged[mark.column].resize(rows);
    changes_.unchanged[mark.column][mark.row] = true;
  }
  return std::move(changes_);
}

}  // namespace freshet::debezium
