#include "transfer/rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "table/rows.h"
#include "transfer/versions.h"
#include "types/calendar.h"

namespace freshet {
namespace {

std::string_view TableOf(const ChangeBatch& changes, size_t row) {
  return changes.tables && changes.tables->HasValue(row) ? changes.tables->Bytes(row) : std::string_view();
}

// A key in a routed table is told apart by that table's path.
EncodedKeys MemoryKeys(const TargetLayout& layout, const ChangeBatch& changes) {
  EncodedKeys keys = LastingKeys(Project(changes.rows, layout.business_key));
  if (!changes.tables) return keys;
  EncodedKeys qualified;
  for (size_t row = 0; row < changes.size(); ++row)
    qualified.Add(std::string(keys[row]).append(TableOf(changes, row)));
  return qualified;
}

// A soft delete is a write that changes only the flag and the time.
void MarkSoftDeletes(const TargetLayout& layout, ChangeBatch& changes) {
  for (size_t row = 0; row < changes.size(); ++row) {
    SetFlag(*changes.rows.columns[*layout.is_deleted], row, !changes.IsWrite(row));
    if (changes.IsWrite(row)) continue;
    for (const size_t position : layout.values) {
      if (position != layout.update_time) changes.MarkUnchanged(position, row);
    }
  }
}

// Finds, for each change, the row whose values its key had just before: an earlier change, or a stored row.
class Donors {
 public:
  struct Donor {
    const Batch* rows;
    uint32_t row;
  };

  Donors(RuleContext& context, Dimension& dimension, const TargetLayout& layout, const ChangeBatch& changes,
         const std::vector<bool>& wanted)
      : previous_(PreviousOfSameKey(changes.BusinessKeys(layout))),
        before_(changes.size()),
        after_(changes.size()) {
    std::vector<uint32_t> asked;
    for (uint32_t row = 0; row < changes.size(); ++row) {
      if (previous_[row] == kNoRow && wanted[row]) asked.push_back(row);
    }
    if (asked.empty()) return;
    stored_ = dimension.Latest(context, Project(changes.rows, layout.business_key).Gather(asked));
    for (uint32_t i = 0; i < stored_.asked.size(); ++i)
      before_[asked[stored_.asked[i]]] = Donor{&stored_.rows, i};
  }

  // Every earlier row must have been settled.
  std::optional<Donor> Before(size_t row) const {
    return previous_[row] == kNoRow ? before_[row] : after_[previous_[row]];
  }
  void Settle(size_t row, std::optional<Donor> values) { after_[row] = values; }

 private:
  std::vector<uint32_t> previous_;
  FoundRows stored_;
  std::vector<std::optional<Donor>> before_;
  std::vector<std::optional<Donor>> after_;
};

Error NoStoredValue(const TargetLayout& layout, size_t position) {
  return {.code = SqlState::kObjectNotInPrerequisiteState,
          .message = fmt::format(
              R"(the message leaves column "{}" unchanged, but table "{}" has no row for its key)",
              layout.table.columns[position].name, layout.table.path),
          .hint = "Take a new snapshot of the source, or set REPLICA IDENTITY FULL on it."};
}

// Stored values may make a row larger than any message showed.
void RejectLargeRows(const TargetLayout& layout, const ChangeBatch& changes, RejectedMessages& rejected) {
  const std::vector<size_t> sizes = RowSizes(changes.rows);
  for (size_t row = 0; row < changes.size(); ++row) {
    try {
      CheckRowSize(layout.table, StoredRowBound(layout.table, sizes[row]), 0);
    } catch (Error& error) {
      rejected.errors.emplace(changes.origins[row].message, std::move(error));
    }
  }
}

}  // namespace

Rules::Rules(const TransferDef& transfer, const TargetLayout& layout, KeyChanges::Pairing pairing)
    : layout_(layout), key_changes_(layout, pairing) {
  if (transfer.scd == 2 && layout.lambda_gives_valid_from) {
    dimension_ = SlottedHistory(layout);
    return;
  }
  // Only our own capture pairs within batches, and its times are PostgreSQL's microseconds.
  const CommitTimeGrain grain = pairing == KeyChanges::Pairing::kWithinBatches ? CommitTimeGrain::kTransaction
                                                                               : CommitTimeGrain::kCoarse;
  dimension_ = transfer.scd == 2 ? AppendedHistory(layout, transfer.initial_valid_from_us, grain)
                                 : CurrentRows(layout);
  ordering_.emplace(*dimension_);
}

void Rules::Tidy(RuleContext& context) {
  if (ordering_) ordering_->Tidy(context);
}

void Rules::Apply(RuleContext& context, ChangeBatch changes) {
  if (!std::ranges::contains(changes.ops, RowOp::kTruncate))
    return Store(context, Admit(context, std::move(changes)));
  const std::vector<uint32_t> all = AllRows(changes.size());
  for (size_t begin = 0; begin < changes.size();) {
    const size_t end =
        std::find(changes.ops.begin() + begin, changes.ops.end(), RowOp::kTruncate) - changes.ops.begin();
    Store(context, Admit(context, changes.Gather(Rows(all).subspan(begin, end - begin))));
    if (end < changes.size()) Truncate(context, changes.Gather(Rows(all).subspan(end, 1)));
    begin = end + 1;
  }
}

ChangeBatch Rules::Admit(RuleContext& context, ChangeBatch changes) {
  const bool remembers =
      changes.sequences || context.counts.dead_letters > 0 || context.delivery == Delivery::kRetry;
  if (!ordering_ || !remembers || changes.size() == 0) return changes;
  const std::vector<uint32_t> admitted = ordering_->Admit(context, changes, MemoryKeys(layout_, changes));
  if (admitted.size() == changes.size()) return changes;

  std::optional<MessageId> counted;
  for (uint32_t row = 0; row < changes.size(); ++row) {
    if (std::ranges::binary_search(admitted, row) || counted == changes.origins[row].message) continue;
    counted = changes.origins[row].message;
    ++context.counts.stale_messages;
  }
  return changes.Gather(admitted);
}

void Rules::Truncate(RuleContext& context, const ChangeBatch& truncate) {
  if (Admit(context, truncate).size() == 0) return;
  const uint64_t stale_messages = context.counts.stale_messages;
  for (const auto scan = context.target.ScanAll(); const std::optional<Batch> rows = scan->Next();) {
    const std::vector<uint32_t> current = layout_.CurrentRows(*rows);
    ChangeBatch deletes = truncate.Gather(std::vector<uint32_t>(current.size(), 0));
    std::ranges::fill(deletes.ops, RowOp::kDelete);
    for (const size_t position : layout_.business_key) {
      deletes.rows.columns[position]->CopyRows(AllRows(current.size()), *rows->columns[position], current);
    }
    Store(context, Admit(context, std::move(deletes)));
  }
  context.counts.stale_messages = stale_messages;  // Sparing a newer row does not make the truncate stale.
}

void Rules::Store(RuleContext& context, ChangeBatch changes) {
  if (changes.size() == 0) return;
  if (!changes.tables) return StoreInOneTable(context, std::move(changes));
  std::map<std::string_view, std::vector<uint32_t>> by_table;
  for (uint32_t row = 0; row < changes.size(); ++row) by_table[TableOf(changes, row)].push_back(row);
  for (const auto& [path, rows] : by_table) {
    RuleContext routed{path.empty() ? context.target : context.routed_target(path),
                       context.memory,
                       {},
                       context.counts,
                       context.store};
    StoreInOneTable(routed, changes.Gather(rows));
  }
}

void Rules::StoreInOneTable(RuleContext& context, ChangeBatch changes) {
  StampMissingTimes(layout_, changes);
  if (layout_.is_deleted) {
    changes.rows.columns[*layout_.is_deleted] =
        Column::Make(layout_.table.columns[*layout_.is_deleted].type, changes.size());
    MarkSoftDeletes(layout_, changes);
  }
  const std::optional<Batch> carried = key_changes_.TakeCarriedRow(context, changes);
  if (!changes.unchanged.empty() || key_changes_.MayContinueLater(context, changes))
    changes = FillUnchanged(context, changes, carried);
  context.counts.rows_written += changes.size();
  dimension_->Apply(context, changes);
}

ChangeBatch Rules::FillUnchanged(RuleContext& context, const ChangeBatch& changes,
                                 const std::optional<Batch>& carried) {
  const auto is_move = [&](size_t row) { return key_changes_.Continues(changes, row); };
  std::vector<std::vector<size_t>> gaps(changes.size());
  std::vector<bool> wanted(changes.size());
  for (size_t position = 0; position < changes.unchanged.size(); ++position) {
    for (size_t row = 0; row < changes.unchanged[position].size(); ++row) {
      if (!changes.unchanged[position][row] || (!changes.IsWrite(row) && !layout_.is_deleted)) continue;
      gaps[row].push_back(position);
      wanted[is_move(row) ? row - 1 : row] = true;
    }
  }

  const bool carries = key_changes_.MayContinueLater(context, changes);
  if (carries) wanted.back() = true;

  ChangeBatch filled = changes.Gather(AllRows(changes.size()));
  filled.unchanged.clear();
  Donors donors(context, *dimension_, layout_, changes, wanted);
  RejectedMessages rejected;
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < changes.size(); ++row) {
    const auto donor =
        row == 0 && carried ? Donors::Donor{&*carried, 0} : donors.Before(is_move(row) ? row - 1 : row);
    if (carries && donor && row + 1 == changes.size())
      key_changes_.Carry(context, changes, *donor->rows, donor->row);
    const bool is_soft_delete = layout_.is_deleted && !changes.IsWrite(row);
    if (is_soft_delete && (!donor || !layout_.IsCurrent(*donor->rows, donor->row))) {
      donors.Settle(row, donor);  // There is no live row to mark.
      continue;
    }
    if (!gaps[row].empty() && !donor) {
      rejected.errors.emplace(changes.origins[row].message, NoStoredValue(layout_, gaps[row][0]));
      continue;
    }
    for (const size_t position : gaps[row]) {
      filled.rows.columns[position]->CopyRow(row, *donor->rows->columns[position], donor->row);
    }
    if (layout_.is_deleted) filled.ops[row] = RowOp::kWrite;
    if (filled.IsWrite(row)) donors.Settle(row, Donors::Donor{&filled.rows, row});
    kept.push_back(row);
  }
  RejectLargeRows(layout_, filled, rejected);
  if (!rejected.errors.empty()) throw RejectedMessages(std::move(rejected));
  return filled.Gather(kept);
}

}  // namespace freshet
