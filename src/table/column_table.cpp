#include "table/column_table.h"

#include <algorithm>
#include <utility>

#include "table/rows.h"

namespace freshet {
namespace {

// For fewer keys than this, the filters are quicker than building the index would be.
constexpr size_t kManyKeys = 256;

// Hides the stored rows of the overridden keys, and gives the rows that replace them last.
class OverriddenScan final : public Scan {
 public:
  OverriddenScan(const Snapshot& snapshot, std::shared_ptr<const TableDef> table, ScanRequest request,
                 Overrides overrides)
      : table_(std::move(table)),
        columns_(request.columns),
        overrides_(std::move(overrides)),
        next_(overrides_.begin()) {
    for (const size_t position : table_->KeyPositions()) request.columns.push_back(position);
    stored_ = ScanSegments(snapshot, table_, std::move(request));
  }

  std::optional<Batch> Next() override {
    while (std::optional<Batch> rows = stored_->Next()) {
      const EncodedKeys keys(std::span(rows->columns).subspan(columns_.size()), rows->rows);
      std::vector<uint32_t> kept = AllRows(rows->rows);
      std::erase_if(kept, [&](uint32_t row) { return overrides_.contains(keys[row]); });
      rows->columns.resize(columns_.size());
      if (!kept.empty()) return rows->Gather(kept);
    }
    const std::scoped_lock lock(mutex_);
    RowDecoder decoder(*table_, columns_);
    for (; next_ != overrides_.end() && decoder.size() < kSegmentRows && decoder.bytes() < kSegmentBytes;
         ++next_) {
      if (next_->second) decoder.Add(*next_->second);
    }
    if (decoder.size() == 0) return std::nullopt;
    return decoder.Take();
  }

 private:
  const std::shared_ptr<const TableDef> table_;
  const std::vector<size_t> columns_;
  const Overrides overrides_;
  std::unique_ptr<Scan> stored_;
  std::mutex mutex_;
  Overrides::const_iterator next_;
};

// Turns encoded rows back into batches for the writer.
class RowCollector {
 public:
  using Flusher = std::function<void(const Batch& rows, const EncodedKeys& keys)>;

  RowCollector(const TableDef& table, std::vector<size_t> positions, Flusher flusher)
      : table_(table),
        positions_(std::move(positions)),
        decoder_(table, positions_),
        flusher_(std::move(flusher)) {}

  void Add(std::string_view cells) {
    decoder_.Add(cells);
    if (decoder_.size() >= kSegmentRows || decoder_.bytes() >= kSegmentBytes) Flush();
  }

  void Flush() {
    if (decoder_.size() == 0) return;
    const Batch rows = decoder_.Take();
    flusher_(rows, KeysOf(table_, positions_, rows));
  }

 private:
  const TableDef& table_;
  std::vector<size_t> positions_;
  RowDecoder decoder_;
  Flusher flusher_;
};

std::vector<bool> Found(const std::vector<RowAddress>& addresses) {
  std::vector<bool> found(addresses.size());
  std::ranges::transform(addresses, found.begin(), &RowAddress::found);
  return found;
}

}  // namespace

ColumnWriter& ColumnTable::writer() {
  if (!writer_) writer_ = store_.Writer(*locked_snapshot_, *table_);
  return *writer_;
}

std::vector<bool> ColumnTable::Exist(const Snapshot& snapshot, const EncodedKeys& keys) {
  if (locked_snapshot_) return Found(writer().Locate(*locked_snapshot_, *table_, keys));
  if (keys.size() >= kManyKeys) {
    // The index answers for the snapshot too while nobody has written the table since.
    const ObjectLocks::Guard lock(catalog_.locks(), {table_->id});
    const Snapshot now = catalog_.store().Read();
    if (ReadTableState(now, *table_).version == ReadTableState(snapshot, *table_).version) {
      return Found(store_.Writer(now, *table_)->Locate(now, *table_, keys));
    }
  }
  return Found(LocateRows(snapshot, *table_, keys, store_.filters()));
}

FoundRows ColumnTable::Lookup(const Snapshot& snapshot, const EncodedKeys& keys,
                              std::span<const size_t> columns) {
  const bool index_matches = locked_snapshot_ && !writer().uncommitted();
  return ReadRows(snapshot, *table_,
                  index_matches ? writer().Locate(snapshot, *table_, keys)
                                : LocateRows(snapshot, *table_, keys, store_.filters()),
                  columns);
}

void ColumnTable::Upsert(WriteBatch& batch, const Batch& rows, const EncodedKeys& keys) {
  writer().Upsert(CommitTo(batch), rows, keys);
}

void ColumnTable::Erase(WriteBatch& batch, const EncodedKeys& keys) { writer().Erase(CommitTo(batch), keys); }

uint64_t ColumnTable::Flush(WriteBatch& batch) {
  writer().Flush(CommitTo(batch));
  return writer().live_rows();
}

EncodedRows ColumnTable::Fetch(const Snapshot& snapshot, const EncodedKeys& keys,
                               std::span<const size_t> columns) {
  const FoundRows found = Lookup(snapshot, keys, columns);
  const RowEncoder encoder(*table_, columns, found.rows);
  EncodedRows rows(keys.size());
  for (size_t row = 0; row < found.asked.size(); ++row) encoder.Append(rows[found.asked[row]].emplace(), row);
  return rows;
}

std::unique_ptr<Scan> ColumnTable::OpenScan(const Snapshot& snapshot, ScanRequest request,
                                            Overrides overrides) {
  if (overrides.empty()) return ScanSegments(snapshot, table_, std::move(request));
  return std::make_unique<OverriddenScan>(snapshot, table_, std::move(request), std::move(overrides));
}

uint64_t ColumnTable::Apply(const RowCommit& commit, PendingWrites& writes) {
  const std::vector<size_t> all = table_->AllPositions();
  RowCollector erased(*table_, table_->KeyPositions(),
                      [&](const Batch&, const EncodedKeys& keys) { Erase(commit.batch, keys); });
  RowCollector written(*table_, all,
                       [&](const Batch& rows, const EncodedKeys& keys) { Upsert(commit.batch, rows, keys); });
  const auto write = [&](std::string_view key, const PendingChange& change,
                         const std::optional<std::string>& stored) {
    const std::string row = *writes.Resolve(change, stored);
    CheckRowSize(*table_, row.size(), key.size());
    written.Add(row);
  };

  // Partial rows wait, sorted by where their stored rows lie, so that each segment is read once.
  ScratchMap partial_rows(catalog_.store());
  writes.ForEach({}, [&](std::string_view key, const PendingChange& change) {
    if (change.kind == ChangeKind::kErase) return erased.Add(change.cells);
    const bool is_whole =
        change.kind == ChangeKind::kReset || PositionsIn(*table_, change.cells).size() == all.size();
    const RowAddress address = is_whole ? RowAddress{} : writer().Locate(commit.snapshot, *table_, key);
    if (!address.found()) return write(key, change, std::nullopt);
    std::string place;
    AppendBigEndian(place, address.segment);
    AppendBigEndian(place, address.row);
    partial_rows.Put(place, std::string(change.cells));
  });

  ObjectId segment = kNoObject;
  Batch stored_rows;
  std::optional<RowEncoder> encoder;
  partial_rows.ForEach("", "", [&](std::string_view place, std::string_view cells) {
    ByteReader in(place);
    if (const auto id = in.BigEndian<ObjectId>(); std::exchange(segment, id) != id) {
      stored_rows =
          ReadSegment(commit.snapshot, *table_, ReadSegmentInfo(commit.snapshot, table_->id, id), all);
      encoder.emplace(*table_, all, stored_rows);
    }
    std::optional<std::string> stored(std::in_place);
    encoder->Append(*stored, in.BigEndian<uint32_t>());
    write({}, {ChangeKind::kUpdate, cells}, stored);
  });
  erased.Flush();
  written.Flush();

  writer().Finish(CommitTo(commit.batch));
  commit.batch.OnCommit([this] { store_.CompactIfDue(*table_, *writer_); });
  return writer().live_rows();
}

}  // namespace freshet
