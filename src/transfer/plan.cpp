#include "transfer/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/limits.h"
#include "catalog/rights.h"
#include "catalog/stored_form.h"
#include "cdc/captured_table.h"
#include "cdc/debezium/decoder.h"
#include "json/stored_messages.h"
#include "table/rows.h"
#include "transfer/graph.h"
#include "transfer/outside.h"
#include "types/calendar.h"

namespace freshet {
namespace {

class FormatDecoder final : public Decoder {
 public:
  FormatDecoder(const DebeziumSetup& setup, bool is_captured) : decoder_(setup), is_captured_(is_captured) {}

  std::variant<DecodedMessages, TableDef> Decode(const Messages& messages) override {
    std::vector<CapturedRun> runs;
    for (uint32_t row = 0; is_captured_ && row < messages.size(); ++row) {
      if (row > 0 && &messages.Origin(row) == &messages.Origin(row - 1)) continue;
      runs.push_back({row, AttributeOf(messages.Origin(row).header, kTableAttribute)});
    }
    for (uint32_t row = 0; messages.has_outside_attributes() && row < messages.size(); ++row) {
      const std::string_view table = messages.OutsideAttribute(row, kTableHeader);
      if (table != (runs.empty() ? "" : runs.back().table)) runs.push_back({row, table});
    }
    if (const json::StoredMessages* stored = messages.stored_bodies()) {
      if (auto decoded = decoder_.DecodeStored(*stored, runs.empty() ? "" : runs.front().table))
        return *std::move(decoded);
    }
    return decoder_.Decode(messages.bodies(), messages.keys(), runs);
  }
  bool stamps_update_time() const override { return decoder_.stamps_update_time(); }
  std::string Learned() const override { return decoder_.Learned(); }
  void Recall(std::string_view learned) override { decoder_.Recall(learned); }

 private:
  DebeziumDecoder decoder_;
  const bool is_captured_;
};

// For messages that go on as they are.
class NoDecoder final : public Decoder {
 public:
  std::variant<DecodedMessages, TableDef> Decode(const Messages&) override { return DecodedMessages{}; }
};

bool DefinedAlike(const TableDef* left, const TableDef* right) {
  return left == right ||
         (left != nullptr && right != nullptr && EncodeDefinition(*left) == EncodeDefinition(*right));
}

void CheckColumnsRemain(const TransferDef& transfer, const TableDef& target) {
  for (const std::string& name : transfer.columns) {
    if (target.FindColumn(name)) continue;
    throw Error{.code = SqlState::kUndefinedColumn,
                .message = fmt::format(R"(column "{}", which the lambda fills, was dropped from table "{}")",
                                       name, target.path),
                .hint = "Add it again, or set STATE = 'ACTIVE' to go on without it."};
  }
}

template <typename Action>
std::optional<Error> ErrorOf(Action action) {
  try {
    action();
    return std::nullopt;
  } catch (Error& error) {
    return std::move(error);
  }
}

void KeepRows(ChangeRows& changes, Rows kept) {
  const auto keep = [&](auto& values) {
    if (values.empty()) return;
    for (size_t i = 0; i < kept.size(); ++i) values[i] = values[kept[i]];
    values.resize(kept.size());
  };
  changes.rows = changes.rows.Gather(kept);
  keep(changes.ops);
  keep(changes.messages);
  for (std::vector<bool>& flags : changes.unchanged) keep(flags);
  for (ColumnPtr* column : {&changes.sequences, &changes.commit_times, &changes.tables}) {
    if (*column) *column = (*column)->Gather(kept);
  }
}

// Why rows shaped for `target` cannot go to `table`; empty if they can.
std::string Mismatch(const TableDef& target, const TableDef& table) {
  if (table.store != target.store) return "one is a row table and the other a column table";
  if (table.Fields(table.KeyPositions()) != target.Fields(target.KeyPositions())) return "their keys differ";
  for (const ColumnDef& column : target.columns) {
    const auto position = table.FindColumn(column.name);
    if (!position || table.columns[*position].type.base() != column.type.base()) {
      return fmt::format("it has no column \"{}\" of the type {}", column.name,
                         column.type.base().ToString());
    }
  }
  return {};
}

}  // namespace

const TableDef* SourceTable(const Schema& schema, const TransferDef& transfer) {
  return transfer.outside_source ? nullptr : schema.FindTable(schema.Topic(transfer.source).table);
}

TransferPlan::TransferPlan(SchemaPtr schema, const TransferDef& transfer, const Clock& clock, Log& log,
                           OutsideFacts outside)
    : schema_(std::move(schema)),
      transfer_(transfer),
      outside_table_(std::move(outside.table)),
      partitions_(transfer.outside_source ? outside.partitions : schema_->Topic(transfer.source).partitions),
      target_(outside_table_ ? &*outside_table_ : schema_->FindTable(transfer.target)),
      source_table_(SourceTable(*schema_, transfer)),
      reads_captured_table_(!transfer.outside_source && schema_->Topic(transfer.source).source != kNoObject) {
  if (transfer.format == TransferFormat::kAsIs) {
    decoder_ = std::make_unique<NoDecoder>();
    return;
  }
  if (transfer.format == TransferFormat::kLambda) {
    if (transfer.outside_target && target_ == nullptr) ThrowNoOutsideTable(transfer);
    CheckColumnsRemain(transfer, target_ != nullptr ? *target_ : schema_->Table(transfer.target));
    layout_ = std::make_unique<TargetLayout>(transfer, *target_, false);
    const auto lambda = expr::LoadExpression({.name = "the transfer's lambda", .text = transfer.lambda});
    lambda_ = CompileLambda(lambda, transfer, *layout_, clock);
    decoder_ = std::move(lambda_->decoder);
    return;
  }
  decoder_ = std::make_unique<FormatDecoder>(DebeziumSetup{transfer, target_, source_table_, &log},
                                             reads_captured_table_);
  stamps_update_time_ = decoder_->stamps_update_time();
  if (target_ != nullptr) layout_ = std::make_unique<TargetLayout>(transfer, *target_, stamps_update_time_);
}

bool TransferPlan::Fits(const Schema& schema) const {
  if (schema.version == schema_->version) return true;
  return transfer_.directory.empty() &&
         (transfer_.outside_source || schema.Topic(transfer_.source).partitions == partitions_) &&
         (transfer_.outside_target || DefinedAlike(target_, schema.FindTable(transfer_.target))) &&
         DefinedAlike(source_table_, SourceTable(schema, transfer_));
}

std::vector<std::string> TransferPlan::Tables() const {
  std::vector<std::string> paths = {transfer_.target, transfer_.memory};
  for (const auto& [path, table] : schema_->tables) {
    if (!transfer_.directory.empty() && MayWrite(transfer_, path)) paths.push_back(path);
  }
  return paths;
}

std::variant<DecodedMessages, TableDef> TransferPlan::Decode(const Messages& messages) {
  DecodedPiece piece = DecodeUnchecked(messages);
  CheckRows(piece);
  return std::move(piece.result);
}

DecodedPiece TransferPlan::DecodeUnchecked(Messages messages) {
  auto result = decoder_->Decode(messages);
  // Values are views of their messages. Copying them together now, while those are in this core's cache,
  // spares the rules a cache miss for each.
  auto* decoded = std::get_if<DecodedMessages>(&result);
  if (const json::StoredMessages* stored = messages.stored_bodies();
      decoded != nullptr && (stored == nullptr || stored->is_unpacked())) {
    for (ColumnPtr& column : decoded->changes.rows.columns) {
      if (column->layout() != Layout::kBytes || column->ByteSize() > messages.bytes()) continue;
      if (column.use_count() > 1) column = column->As(column->type());
      column->OwnText();
    }
  }
  return {std::move(messages), std::move(result), decoder_->Learned(), decoder_->stamps_update_time()};
}

void TransferPlan::CheckRows(DecodedPiece& piece) {
  auto* decoded = std::get_if<DecodedMessages>(&piece.result);
  if (decoded == nullptr || decoded->changes.ops.empty()) return;
  if (std::exchange(stamps_update_time_, piece.stamps_update_time) != stamps_update_time_) {
    *layout_ = TargetLayout(transfer_, *target_, stamps_update_time_);
    rules_.reset();
  }
  DropUnfitMessages(*decoded);
}

std::optional<Error> TransferPlan::CheckRow(const ChangeRows& changes, size_t row, size_t row_bytes) const {
  if (changes.sequences && !changes.sequences->HasValue(row)) {
    return Error{.code = SqlState::kNullValueNotAllowed,
                 .message = "__sequence is NULL",
                 .hint = "Give every row a sequence, so that it has a place in the order."};
  }
  if (layout_->valid_from && changes.commit_times && changes.commit_times->HasValue(row) &&
      !MicrosToKind(changes.commit_times->Values<int64_t>()[row],
                    changes.rows.columns[*layout_->valid_from]->kind())) {
    return Error{.code = SqlState::kNumericValueOutOfRange,
                 .message = "the source's commit time is out of the range of valid_from"};
  }
  if (changes.ops[row] == RowOp::kTruncate) {
    if (changes.sequences || partitions_ == 1) return std::nullopt;
    return Error{.code = SqlState::kObjectNotInPrerequisiteState,
                 .message = "a truncate has no place in the order of a topic with several partitions",
                 .hint = "Create the transfer with SEQUENCE_BY, or use a topic of one partition."};
  }
  return ErrorOf([&] {
    for (const size_t position : layout_->required) {
      if (changes.rows.columns[position]->HasValue(row)) continue;
      const bool unchanged = position < changes.unchanged.size() && !changes.unchanged[position].empty() &&
                             changes.unchanged[position][row];
      if (!target_->IsKey(position) && (unchanged || changes.ops[row] == RowOp::kDelete)) continue;
      ThrowNotNullViolation(*target_, target_->columns[position]);
    }
    if (row_bytes < kSmallRowBytes) return;
    const Batch key = Project(changes.rows, target_->KeyPositions()).Slice(row, 1);
    CheckRowSize(*target_, StoredRowBound(*target_, row_bytes), EncodedKeys(key.columns, 1)[0].size());
  });
}

void TransferPlan::DropUnfitMessages(DecodedMessages& decoded) {
  ChangeRows& changes = decoded.changes;
  std::map<uint32_t, Error> errors;
  if (changes.tables) Route(changes, errors);
  const bool all_are_small = RowSizeBound(changes.rows) < kSmallRowBytes;
  const std::vector<size_t> sizes = all_are_small ? std::vector<size_t>() : RowSizes(changes.rows);
  const bool all_are_plain = !changes.sequences && !layout_->valid_from &&
                             std::ranges::none_of(layout_->required, [&](size_t position) {
                               return changes.rows.columns[position]->may_have_nulls();
                             });
  for (size_t row = 0; row < changes.ops.size(); ++row) {
    if (all_are_plain && all_are_small && changes.ops[row] != RowOp::kTruncate) continue;
    if (auto error = CheckRow(changes, row, all_are_small ? 0 : sizes[row]))
      errors.emplace(changes.messages[row], std::move(*error));
  }
  if (errors.empty()) return;

  std::vector<uint32_t> kept = AllRows(changes.ops.size());
  std::erase_if(kept, [&](uint32_t row) { return errors.contains(changes.messages[row]); });
  KeepRows(changes, kept);
  for (auto& [message, error] : errors) decoded.errors.push_back({message, std::move(error)});
  std::ranges::sort(decoded.errors, {}, &MessageError::message);
}

void TransferPlan::Route(ChangeRows& changes, std::map<uint32_t, Error>& errors) {
  const ColumnPtr paths = Column::MakeNull(Type::Optional(Kind::kString), changes.ops.size());
  std::map<std::string_view, std::variant<std::string, Error>> resolved;
  for (size_t row = 0; row < changes.ops.size(); ++row) {
    if (!changes.tables->HasValue(row)) continue;
    const auto [entry, is_new] = resolved.try_emplace(changes.tables->Bytes(row));
    if (is_new) entry->second = Resolve(entry->first);
    if (const auto* error = std::get_if<Error>(&entry->second)) {
      errors.emplace(changes.messages[row], *error);
    } else if (const auto& path = std::get<std::string>(entry->second); path != transfer_.target) {
      paths->SetNullLevel(row, 0);
      paths->SetBytes(row, path);
    }
  }
  changes.tables = paths;
}

std::variant<std::string, Error> TransferPlan::Resolve(std::string_view name) const {
  const auto refuse = [&](std::string_view why, std::string hint = {}) {
    return Error{
        .code = SqlState::kInvalidParameterValue,
        .message = fmt::format("__ydb_table names {:?}, but {}", name.substr(0, limits::kNameBytes), why),
        .hint = std::move(hint)};
  };
  if (transfer_.directory.empty()) {
    return refuse("the transfer has no DIRECTORY",
                  "Set one with ALTER TRANSFER ... SET (DIRECTORY = '...').");
  }
  // A path that climbs out of the root keeps its dots, and so names nothing.
  const std::filesystem::path base = name.starts_with('/') ? "" : transfer_.directory.substr(1);
  std::string path = (base / std::filesystem::path(name).relative_path()).lexically_normal().string();
  if (!MayWrite(transfer_, path) || path.starts_with("..")) {
    return refuse(fmt::format("that is outside the DIRECTORY \"{}\"", transfer_.directory));
  }
  const Rights creator(schema_, Identify(*schema_, transfer_.creator));
  if (auto error = ErrorOf([&] { creator.Table(Privilege::kInsert, path); }))
    return refuse(error->message, error->hint);
  const TableDef& table = schema_->Table(path);
  if (&table == source_table_) return refuse("that is the transfer's own source");
  if (const std::string why = Mismatch(*target_, table); !why.empty()) {
    return refuse(fmt::format("that table is unlike the target \"{}\": {}", target_->path, why));
  }
  return path;
}

std::unique_ptr<Rules> TransferPlan::TakeRules(ObjectId version, int64_t now_us) {
  // Starting afresh is also when expired tombstones and events are erased.
  const int64_t lifetime_us =
      std::clamp(transfer_.tombstone_retention_us / 8, kMicrosPerMinute, kMicrosPerDay);
  if (!rules_ || !std::ranges::contains(versions_seen_, version) || now_us - rules_made_us_ > lifetime_us) {
    const bool pairs_messages =
        transfer_.format != TransferFormat::kLambda && source_table_ == nullptr && partitions_ == 1;
    rules_ = std::make_unique<Rules>(transfer_, *layout_,
                                     !pairs_messages         ? KeyChanges::Pairing::kWithinMessages
                                     : reads_captured_table_ ? KeyChanges::Pairing::kWithinBatches
                                                             : KeyChanges::Pairing::kAcrossMessages);
    rules_made_us_ = now_us;
  }
  versions_seen_[0] = version;
  return std::move(rules_);
}

void TransferPlan::KeepRules(std::unique_ptr<Rules> rules, ObjectId commit) {
  rules_ = std::move(rules);
  versions_seen_[1] = commit;
}

}  // namespace freshet
