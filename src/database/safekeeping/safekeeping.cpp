#include "database/safekeeping/safekeeping.h"

#include "database/safekeeping/invariants.h"
#include "database/system_view.h"
#include "store/backup.h"
#include "store/directory.h"

namespace freshet {
namespace {

class CheckReport {
 public:
  CheckReport(ResultSink& sink, const Cancellation& cancellation) : sink_(sink), cancellation_(cancellation) {
    sink_.BeginResult(fields_);
  }

  void Add(std::string_view kind, std::string_view name, const std::function<void()>& check) {
    cancellation_.ThrowIfRequested();
    std::optional<std::string> damage;
    try {
      check();
    } catch (const Error& error) {
      if (error.code != SqlState::kDataCorrupted && error.code != SqlState::kIoError) throw;
      damage = error.message;
      has_damage_ = true;
    }
    RowBuilder row(fields_);
    row.Add(kind, name, damage);
    sink_.AddRows(row.batch());
  }

  template <typename Files>
  void AddFiles(const Files& files) {
    for (const std::string& name : files.names())
      Add("file", name,
          [&] { files.Read(name, [&](const FilePiece&) { cancellation_.ThrowIfRequested(); }); });
  }

  void AddFilesOf(Store& store) {
    const LiveFiles files(store);
    AddFiles(files);
    // A damaged file is the usual cause, and has been named.
    if (!has_damage_) files.ThrowIfIncomplete();
  }

 private:
  const std::vector<Field> fields_ = {
      {"kind", Kind::kUtf8}, {"name", Kind::kString}, {"damage", Type::Optional(Kind::kString)}};
  ResultSink& sink_;
  const Cancellation& cancellation_;
  bool has_damage_ = false;
};

// Opening would make a store where there is none, and a mistyped name would then pass for a sound, empty one.
void RequireStore(const std::string& directory) {
  if (HoldsStore(directory)) return;
  ThrowIfRestoreIsUnfinished(directory);
  throw Error{.code = SqlState::kUndefinedObject,
              .message = fmt::format("there is no data directory at \"{}\"", directory),
              .hint = "Name one with --data, or a running server with --url."};
}

void CheckObjects(const Catalog& catalog, CheckReport& report, const Cancellation& cancellation) {
  const Snapshot snapshot = catalog.store().Read();
  const SchemaPtr schema = catalog.At(snapshot);
  const Inspection inspection{snapshot, *schema, cancellation};
  const auto add_all = [&](std::string_view kind, const auto& definitions) {
    for (const auto& [path, definition] : definitions)
      report.Add(kind, path, [&] { CheckInvariants(inspection, *definition); });
  };
  add_all("table", schema->tables);
  add_all("topic", schema->topics);
  add_all("transfer", schema->transfers);
}

}  // namespace

void CheckStore(const Catalog& catalog, ResultSink& sink, const Cancellation& cancellation) {
  CheckReport report(sink, cancellation);
  report.AddFilesOf(catalog.store());
  CheckObjects(catalog, report, cancellation);
  sink.EndResult();
}

void CheckDirectory(const std::string& directory, ResultSink& sink, const Cancellation& cancellation) {
  CheckReport report(sink, cancellation);
  if (IsBackup(directory)) {
    report.AddFiles(BackupReader(directory));
  } else {
    RequireStore(directory);
    try {
      Store store(directory);
      report.AddFilesOf(store);
      CheckObjects(Catalog(store), report, cancellation);
    } catch (Error& error) {
      if (error.code == SqlState::kDataCorrupted)
        error.hint = "This keeps the rest from being checked. freshet restore brings a backup back.";
      throw;
    }
  }
  sink.EndResult();
}

void ReadBackupOf(Store& store, ResultSink& sink, const Cancellation& cancellation) {
  const Field fields[] = {{"file", Kind::kUtf8},
                          {"bytes", Kind::kString},
                          {"checksum", Kind::kUint32},
                          {"total_bytes", Kind::kUint64}};
  const LiveFiles files(store);
  files.ThrowIfIncomplete();
  const uint64_t total_bytes = files.total_bytes();
  sink.BeginResult(fields);
  for (const std::string& name : files.names()) {
    files.Read(name, [&](const FilePiece& piece) {
      cancellation.ThrowIfRequested();
      RowBuilder row(fields);
      row.Add(piece.file, piece.bytes, piece.checksum, total_bytes);
      sink.AddRows(row.batch());
    });
  }
  sink.EndResult();
}

void ReadBackupOf(const std::string& data_directory, ResultSink& sink, const Cancellation& cancellation) {
  RequireStore(data_directory);
  Store store(data_directory);
  ReadBackupOf(store, sink, cancellation);
}

}  // namespace freshet
