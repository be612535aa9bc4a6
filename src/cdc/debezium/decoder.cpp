#include "cdc/debezium/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "base/names.h"
#include "cdc/debezium/event_reader.h"
#include "cdc/debezium/row_builder.h"

namespace freshet {
namespace {

using debezium::Action;
using debezium::Event;
using debezium::RowBuilder;
using debezium::Shape;
using debezium::UpdateTime;

std::vector<std::string> KeyNames(const TransferDef& transfer, const TableDef* target) {
  std::vector<std::string> names;
  if (target == nullptr) return names;
  for (const size_t position : debezium::BusinessKey(transfer, *target)) {
    names.push_back(target->columns[position].name);
  }
  if (names.empty()) {
    throw Error{.code = SqlState::kInvalidObjectDefinition,
                .message = fmt::format("table \"{}\" has no key but valid_from", target->path),
                .hint = "Under SCD 2, create it with a key such as PRIMARY KEY (id, valid_from)."};
  }
  return names;
}

void CheckLocalSource(const TransferDef& transfer, const TableDef& source, const TableDef& target) {
  const debezium::ColumnMatcher matcher(target);
  std::vector<bool> filled(target.columns.size());
  for (const ColumnDef& column : source.columns) {
    const std::optional<size_t> position = matcher.Match(column.name);
    if (!position) continue;
    if (debezium::IsMaintained(transfer, target.columns[*position].name))
      debezium::RefuseMaintained(column.name);
    filled[*position] = true;
  }
  for (const size_t position : debezium::BusinessKey(transfer, target)) {
    if (filled[position]) continue;
    const std::string& name = target.columns[position].name;
    const std::string near = DidYouMean(name, source.ColumnNames());
    throw Error{.code = SqlState::kInvalidObjectDefinition,
                .message = fmt::format(R"(key column "{}" of table "{}" is not a column of table "{}")", name,
                                       target.path, source.path),
                .hint = near.empty() ? "Give the target its source's key, or use a lambda in place of FORMAT."
                                     : near};
  }
}

}  // namespace

class DebeziumDecoder::Impl {
 public:
  explicit Impl(const DebeziumSetup& setup)
      : source_{.transfer = setup.transfer,
                .types = debezium::FieldTypes(setup),
                .sequence = debezium::SequenceReader(setup.transfer.sequence_by),
                .is_local = setup.source_table != nullptr},
        reader_(KeyNames(setup.transfer, setup.target), source_.sequence.paths()),
        log_(setup.log) {
    if (setup.target != nullptr) target_ = std::make_shared<TableDef>(*setup.target);
    Recall({});
    if (setup.source_table == nullptr) return;
    for (const ColumnDef& column : setup.source_table->columns) local_fields_.Add(column.name, {});
    if (target_) CheckLocalSource(setup.transfer, *setup.source_table, *target_);
    if (source_.transfer.key.empty()) source_.transfer.key = KeyNames({}, setup.source_table);
    const bool has_time = debezium::ColumnMatcher(*setup.source_table).Match(kUpdateTimeColumn).has_value();
    source_.update_time = has_time ? UpdateTime::kFromSource : UpdateTime::kStamped;
  }

  std::variant<DecodedMessages, TableDef> Decode(const Column& bodies, const Column* keys,
                                                 std::span<const CapturedRun> captured) {
    source_.is_captured = false;
    source_.types.Trim();
    last_declared_ = nullptr;
    reader_.Start(bodies);
    Draft draft{.table = target_};
    if (target_) draft.rows = std::make_unique<RowBuilder>(source_, *target_, reader_.names(), bodies.size());
    DecodedMessages decoded;
    std::string_view captured_table;
    json::Node captured_schema;
    for (uint32_t message = 0; message < bodies.size(); ++message) {
      if (!captured.empty() && captured.front().first == message) {
        captured_table = captured.front().table;
        captured_schema = {};
        source_.is_captured = !captured_table.empty();
        captured = captured.subspan(1);
      }
      const std::string_view key = keys != nullptr && keys->HasValue(message) ? keys->Bytes(message) : "";
      try {
        if (source_.is_captured && captured_schema.empty())
          captured_schema = source_.types.DeclareCaptured(captured_table);
        if (Event* event = reader_.Read(message)) {
          if (source_.is_captured) event->schema = captured_schema;
          Take(draft, *event, message, key);
        } else {
          debezium::RefuseAvro(bodies.Bytes(message), "message");
          decoded.malformed.push_back(message);
        }
      } catch (Error& error) {
        decoded.errors.emplace_back(message, std::move(error));
      }
    }
    if (draft.table != target_) return *draft.table;
    if (draft.rows) {
      ReportLosses(draft.rows->losses());
      decoded.changes = draft.rows->Finish(&bodies);
    }
    return decoded;
  }

  std::optional<DecodedMessages> DecodeStored(const json::StoredMessages& messages,
                                              std::string_view captured_table) {
    // Rows that are not plain show late, and tend to recur.
    constexpr int kCallsSkippedAfterFailure = 8;
    if (calls_to_skip_ > 0) --calls_to_skip_;
    if (calls_to_skip_ > 0 || !target_) return std::nullopt;
    std::optional<debezium::PlainEvents> events = reader_.ReadStored(messages);
    if (!events) return std::nullopt;
    source_.is_captured = !captured_table.empty();
    source_.types.Trim();
    last_declared_ = nullptr;
    RowBuilder rows(source_, *target_, reader_.names(), messages.size());
    bool added = false;
    try {
      if (source_.is_captured) events->schema = source_.types.DeclareCaptured(captured_table);
      added = rows.AddAll(*events);
    } catch (const Error& error) {
      if (error.code == SqlState::kDataCorrupted) throw;
    }
    if (!added) {
      calls_to_skip_ = kCallsSkippedAfterFailure;
      return std::nullopt;
    }
    const Event any{.action = Action::kWrite, .schema = events->schema};
    NoteShape(any);
    if (!events->writes.empty()) ReportDroppedFields(any);
    ReportLosses(rows.losses());
    return DecodedMessages{.changes = rows.Finish(nullptr)};
  }

  bool stamps_update_time() const {
    if (!target_ || source_.update_time == UpdateTime::kFromSource) return false;
    const std::optional<size_t> position = target_->FindColumn(kUpdateTimeColumn);
    return position && IsInstant(target_->columns[*position].type.base().kind()) &&
           !target_->IsKey(*position);
  }

  std::string Learned() const {
    return {static_cast<char>(tombstones_), static_cast<char>(source_.update_time)};
  }

  void Recall(std::string_view learned) {
    const Tombstones at_first =
        source_.sequence.NeedsEnvelope() ? Tombstones::kFollowDeletes : Tombstones::kUnknown;
    tombstones_ = learned.empty() ? at_first : static_cast<Tombstones>(learned.front());
    if (source_.is_local) return;
    source_.update_time = learned.empty() ? UpdateTime::kUnknown : static_cast<UpdateTime>(learned.back());
  }

 private:
  // What the messages so far show of the topic's tombstones. The numbers are stored.
  enum class Tombstones : uint8_t {
    kUnknown,
    kFollowDeletes,  // In envelopes.
    kAreDeletes,     // Among flattened rows.
    kFollowRewrites  // Among flattened rows that mark their own deletes.
  };

  // The target as the batch's messages so far need it. Once it differs from the real one, rows are built only
  // to tell good messages from bad.
  struct Draft {
    std::shared_ptr<const TableDef> table;
    std::unique_ptr<RowBuilder> rows;
  };

  void Take(Draft& draft, const Event& event, uint32_t message, std::string_view key) {
    if (event.action == Action::kNothing) return;
    if (event.action == Action::kTombstone && !TombstoneDeletes(key)) return;
    NoteShape(event);
    if (!draft.table) {
      if (std::optional<TableDef> table = FirstTarget(event, key))
        Adopt(draft, *std::move(table), event, key);
      return;
    }
    try {
      draft.rows->Add(event, message, key);
    } catch (const Error&) {
      if (source_.transfer.schema_changes != SchemaChanges::kEvolve || !event.is_write()) throw;
      std::optional<TableDef> table = EvolveTarget(source_.transfer, source_.types, *draft.table, event);
      if (!table) throw;
      Adopt(draft, *std::move(table), event, key);
    }
    // If the target must change, the next decoder reads this message again.
    if (draft.table == target_ && event.is_write()) ReportDroppedFields(event);
  }

  // Throws, leaving the draft as it is, if the message would be bad in that table too.
  void Adopt(Draft& draft, TableDef table, const Event& event, std::string_view key) {
    Draft next{.table = std::make_shared<TableDef>(std::move(table))};
    next.rows = std::make_unique<RowBuilder>(source_, *next.table, reader_.names(), 1);
    next.rows->Add(event, 0, key);
    next.rows->CheckRequiredValues();
    std::swap(draft, next);
  }

  // A delete makes the table too, so that a later but older write is known to be stale, unless the table
  // would then lack columns for good.
  std::optional<TableDef> FirstTarget(const Event& event, std::string_view key) {
    if (!event.is_write()) {
      if (event.action != Action::kDelete) return std::nullopt;
      if (event.before.empty() && key.empty() && !IsFromYdb(event)) debezium::RefuseKeylessDelete();
      if (event.before.empty() && !key.contains('{')) return std::nullopt;
      if (source_.transfer.schema_changes != SchemaChanges::kEvolve || source_.transfer.sequence_by.empty()) {
        return std::nullopt;
      }
    }
    return TargetFromEvent(source_.transfer, source_.types, event, key);
  }

  void NoteShape(const Event& event) {
    if (event.action == Action::kTombstone || tombstones_ == Tombstones::kFollowRewrites) return;
    if (event.shape != Shape::kFlattened) {
      if (tombstones_ == Tombstones::kUnknown) tombstones_ = Tombstones::kFollowDeletes;
    } else if (event.action == Action::kDelete && !source_.transfer.sequence_by.empty()) {
      tombstones_ = Tombstones::kFollowRewrites;
    } else {
      tombstones_ = Tombstones::kAreDeletes;
    }
  }

  // Until a row shows the topic's shape a tombstone deletes, which does no harm just after a delete.
  bool TombstoneDeletes(std::string_view key) const {
    if (tombstones_ == Tombstones::kFollowDeletes || tombstones_ == Tombstones::kFollowRewrites) return false;
    if (key.empty() && tombstones_ == Tombstones::kUnknown) return false;
    if (source_.transfer.sequence_by.empty()) return true;
    throw Error{.code = SqlState::kDataException,
                .message = "a tombstone has no fields for SEQUENCE_BY to read",
                .hint = "Set the connector's delete.tombstone.handling.mode to rewrite."};
  }

  // A target that follows its source's columns keeps one that the source has dropped. Only a declaration
  // shows that: a message without a schema may leave out any NULL.
  void ReportDroppedFields(const Event& event) {
    if (!source_.is_local && event.schema.empty()) return;
    if (source_.transfer.schema_changes == SchemaChanges::kIgnore || !target_ || log_ == nullptr) return;
    // A rebuild reads messages from before a column was added.
    if (target_->path.starts_with(kDraftPrefix)) return;
    const debezium::NamedTypes* declared =
        source_.is_local ? &local_fields_ : source_.types.Schema(event.schema);
    if (declared == nullptr || declared->empty() || std::exchange(last_declared_, declared) == declared)
      return;
    for (const ColumnDef& column : target_->columns) {
      if (declared->Find(column.name) != nullptr || column.name == kUpdateTimeColumn ||
          debezium::IsMaintained(source_.transfer, column.name) ||
          !dropped_fields_.insert(column.name).second) {
        continue;
      }
      log_->Write(
          Severity::kWarning,
          fmt::format(
              R"(transfer "{}": the source has no field "{}", so that column is NULL in the rows written now; )"
              "drop it from the target if its old values are not needed",
              source_.transfer.path, column.name));
    }
  }

  // Each time that a count has doubled.
  void ReportLosses(const RowBuilder::Losses& losses) {
    for (const auto& [what, count] : losses) {
      const uint64_t before = std::exchange(losses_[what], losses_[what] + count);
      if (log_ == nullptr || std::bit_width(before) == std::bit_width(before + count)) continue;
      log_->Write(
          Severity::kWarning,
          fmt::format("transfer \"{}\": in column \"{}\", {} ({} so far)", source_.transfer.path, what.first,
                      what.second == debezium::Loss::kInfinity
                          ? "infinite values became the type's first or last value"
                          : "values lost their nanoseconds",
                      before + count));
    }
  }

  debezium::SourceKnowledge source_;
  debezium::EventReader reader_;
  Log* log_;
  std::shared_ptr<const TableDef> target_;
  Tombstones tombstones_ = Tombstones::kUnknown;
  int calls_to_skip_ = 0;  // Of DecodeStored().
  RowBuilder::Losses losses_;
  const debezium::NamedTypes* last_declared_ = nullptr;  // Within one batch.
  debezium::NamedTypes local_fields_;
  std::set<std::string> dropped_fields_;
};

DebeziumDecoder::DebeziumDecoder(const DebeziumSetup& setup) : impl_(std::make_unique<Impl>(setup)) {}
DebeziumDecoder::~DebeziumDecoder() = default;

std::variant<DecodedMessages, TableDef> DebeziumDecoder::Decode(const ColumnPtr& bodies,
                                                                const ColumnPtr& keys,
                                                                std::span<const CapturedRun> captured) {
  return impl_->Decode(*bodies, keys.get(), captured);
}

std::optional<DecodedMessages> DebeziumDecoder::DecodeStored(const json::StoredMessages& messages,
                                                             std::string_view captured_table) {
  return impl_->DecodeStored(messages, captured_table);
}

bool DebeziumDecoder::stamps_update_time() const { return impl_->stamps_update_time(); }
std::string DebeziumDecoder::Learned() const { return impl_->Learned(); }
void DebeziumDecoder::Recall(std::string_view learned) { impl_->Recall(learned); }

TableDef TargetFor(const TransferDef& transfer, const TableDef& source_table) {
  std::vector<Field> fields = source_table.Fields();
  for (Field& field : fields) field.type = debezium::CopiedType(field.type);
  return debezium::MakeTarget(transfer, fields,
                              transfer.key.empty() ? KeyNames({}, &source_table) : transfer.key);
}

void CheckDebeziumOptions(const TransferDef& transfer) {
  debezium::ParseColumnEncodings(transfer.column_encodings);
  const debezium::SequenceReader sequence(transfer.sequence_by);
}

}  // namespace freshet
