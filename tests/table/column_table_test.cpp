#include <gtest/gtest.h>

#include <map>
#include <random>
#include <thread>

#include "base/hash.h"
#include "store/record.h"
#include "support/errors.h"
#include "support/temp_directory.h"
#include "table/key_index.h"
#include "table/segment.h"
#include "table/transaction.h"

namespace freshet {
namespace {

TEST(KeyIndex, MatchesAMapEvenWhenHashesCollide) {
  std::mt19937 random(5);
  KeyIndex index;
  std::map<std::string, uint32_t> model;
  for (uint32_t step = 0; step < 30'000; ++step) {
    const std::string key = std::string(random() % 3 * 10, 'k') + std::to_string(random() % 300);
    const uint64_t hash = StableHash(key) & 0xF0000000;  // One shard, and 16 hashes for 900 keys.
    const auto known = model.find(key);
    const auto expected = known == model.end() ? std::nullopt : std::optional(known->second);
    const auto segment = [](KeyIndex::Place place) {
      return place ? std::optional(place.segment) : std::nullopt;
    };
    ASSERT_EQ(segment(index.Find(key, hash)), expected);
    if (random() % 3 == 0) {
      ASSERT_EQ(segment(index.Erase(key, hash)), expected);
      model.erase(key);
    } else {
      ASSERT_EQ(segment(index.Put(key, hash, {.segment = step})), expected);
      model[key] = step;
    }
  }
}

using Contents = std::map<int64_t, int64_t>;

// A table of keys and values, in a store whose batches and buffers spill early.
class TableTest : public ::testing::TestWithParam<StoreKind> {
 protected:
  TableTest() {
    CatalogEdit edit(catalog_);
    TableDef table{.id = edit.NewId(), .path = "t", .store = GetParam()};
    table.key = {table.AddColumn("k", Kind::kInt64).id};
    table.AddColumn("v", Type::Optional(Kind::kInt64));
    table.AddColumn("unused", Type::Optional(Kind::kString));
    edit.Put(table);
    edit.Commit();
  }

  static void Write(Transaction& transaction, WriteKind kind, const Contents& rows) {
    const TableDef& table = transaction.schema().Table("t");
    const std::vector<size_t> columns = {0, 1};
    const Batch batch = Batch::Make(table.Fields(columns), rows.size());
    for (size_t row = 0; const auto& [key, value] : rows) {
      batch.columns[0]->Values<int64_t>()[row] = key;
      batch.columns[1]->Values<int64_t>()[row++] = value;
    }
    transaction.Write(table, kind, columns, batch);
  }

  static Contents Read(Transaction& transaction) {
    Contents contents;
    const auto scan = transaction.OpenScan(transaction.schema().Table("t"), {.columns = {0, 1}});
    while (const auto rows = scan->Next()) {
      for (size_t row = 0; row < rows->rows; ++row) {
        const int64_t key = rows->columns[0]->Values<int64_t>()[row];
        EXPECT_TRUE(contents.emplace(key, rows->columns[1]->Values<int64_t>()[row]).second) << key;
      }
    }
    return contents;
  }

  static Contents Numbers(int64_t count, int64_t value) {
    Contents rows;
    for (int64_t key = 0; key < count; ++key) rows.emplace_hint(rows.end(), key, value);
    return rows;
  }

  void Commit(WriteKind kind, const Contents& rows) {
    Transaction transaction(tables_, {.locked_tables = {"t"}, .reads_own_writes = false});
    Write(transaction, kind, rows);
    transaction.Commit();
  }

  Contents ReadLatest() {
    Transaction transaction(tables_);
    return Read(transaction);
  }

  TableStats Stats() { return Tables::Stats(store_.Read(), catalog_.Latest()->Table("t")); }

  testing::TempDirectory directory_;
  Store store_{directory_.path(), {.spill_bytes = 256 << 10}};
  Catalog catalog_{store_};
  Topics topics_{catalog_, SystemClock()};
  Tables tables_{catalog_, topics_, SystemClock(), StandardErrorLog()};
};

TEST_P(TableTest, ATransactionLargerThanMemoryReadsItsOwnWritesAndCommitsWhole) {
  const Contents before = Numbers(kSegmentRows + 100, 1);
  Commit(WriteKind::kReplace, before);
  Transaction reader(tables_);
  Transaction writer(tables_);
  Contents after = Numbers(kSegmentRows + 200, 2);
  Write(writer, WriteKind::kUpsert, after);
  Write(writer, WriteKind::kErase, {{7, 0}});
  after.erase(7);
  EXPECT_EQ(Read(writer), after);
  EXPECT_EQ(ReadLatest(), before);
  writer.Commit();
  EXPECT_EQ(ReadLatest(), after);
  EXPECT_EQ(Read(reader), before);
  EXPECT_EQ(Stats().rows, after.size());
}

TEST_P(TableTest, ADroppedWriteLeavesNoTraceInTheIndex) {
  Commit(WriteKind::kReplace, {{1, 1}, {2, 2}});
  {
    Transaction dropped(tables_, {.locked_tables = {"t"}, .reads_own_writes = false});
    Write(dropped, WriteKind::kErase, {{1, 0}});
    Write(dropped, WriteKind::kReplace, {{3, 3}});
  }
  Commit(WriteKind::kInsert, {{3, 30}});
  Commit(WriteKind::kReplace, {{1, 10}});
  EXPECT_EQ(ReadLatest(), (Contents{{1, 10}, {2, 2}, {3, 30}}));
}

TEST_P(TableTest, ConcurrentCompactionKeepsEveryRowAndBoundsTheWaste) {
  std::atomic<bool> done = false;
  Contents model = Numbers(2000, 0);
  Commit(WriteKind::kReplace, model);
  std::thread reader([&] {
    while (!done) EXPECT_EQ(ReadLatest().size(), 2000U);
  });
  std::mt19937 random(11);
  for (int64_t round = 1; round <= 150; ++round) {
    Contents rows;
    for (size_t count = 1 + random() % 300; count > 0; --count) rows[random() % 2000] = round;
    Commit(WriteKind::kReplace, rows);
    for (const auto& [key, value] : rows) model[key] = value;
  }
  done = true;
  reader.join();
  tables_.Compact();
  EXPECT_EQ(ReadLatest(), model);
  EXPECT_LE(Stats().dead_rows, 2 * model.size());
  EXPECT_LT(Stats().segments, 30U);
}

class ColumnTableTest : public TableTest {};

TEST_P(ColumnTableTest, ACalmTableLosesMostOfItsDeadRows) {
  Contents model = Numbers(1000, 0);
  Commit(WriteKind::kReplace, model);
  Commit(WriteKind::kReplace, Numbers(200, 1));
  tables_.Compact();
  EXPECT_EQ(Stats().dead_rows, 200U);
  Commit(WriteKind::kReplace, Numbers(300, 2));
  EXPECT_EQ(Stats().dead_rows, 300U);
  tables_.Compact();
  EXPECT_EQ(Stats().dead_rows, 0U);
  for (int64_t key = 0; key < 300; ++key) model[key] = 2;
  EXPECT_EQ(ReadLatest(), model);
}

// With a stored column removed, whatever reads it fails.
TEST_P(ColumnTableTest, ReadsTouchOnlyTheColumnsAndSegmentsThatTheyNeed) {
  Commit(WriteKind::kReplace, {{1, 1}, {100, 100}});
  Commit(WriteKind::kReplace, {{50, 50}});
  const TableDef table = catalog_.Latest()->Table("t");
  const ObjectId wide = ListSegments(store_.Read(), table.id).front().id;
  const auto remove = [&](ColumnId column) {
    WriteBatch batch(store_);
    batch.Delete(Space::kSegments, StoreKey(table.id, Tag::kSegmentColumn, wide, column));
    batch.Commit();
  };
  remove(table.columns[2].id);
  EXPECT_EQ(ReadLatest().size(), 3U);

  remove(table.columns[0].id);
  EXPECT_THROW(ReadLatest(), Error);
  Transaction transaction(tables_);
  const Batch keys = Batch::Make(table.Fields(table.KeyPositions()), 2);
  keys.columns[0]->Values<int64_t>()[0] = 49;
  keys.columns[0]->Values<int64_t>()[1] = 50;
  EXPECT_EQ(transaction.Lookup(table, keys, table.AllPositions()).asked, std::vector<uint32_t>{1});
}

TEST_P(ColumnTableTest, ImpossibleRowNumbersAreDamage) {
  Commit(WriteKind::kReplace, {{1, 1}, {2, 2}});
  const ObjectId table = catalog_.Latest()->Table("t").id;
  const ObjectId segment = ListSegments(store_.Read(), table).front().id;
  const auto put = [&](Tag tag, const std::string& value) {
    WriteBatch batch(store_);
    batch.Put(Space::kMeta, StoreKey(table, tag, segment), value);
    batch.Commit();
  };
  put(Tag::kDeadRows, "\2");
  EXPECT_EQ(ReadLatest(), (Contents{{1, 1}}));
  put(Tag::kDeadRows, "\4");
  EXPECT_EQ(testing::ErrorOf([&] { ReadLatest(); }).code, SqlState::kDataCorrupted);

  std::string info;
  for (const uint64_t field : {segment, kSegmentRows + 1}) WriteField(info, field);
  put(Tag::kSegmentInfo, info);
  EXPECT_EQ(testing::ErrorOf([&] { ListSegments(store_.Read(), table); }).code, SqlState::kDataCorrupted);
  EXPECT_EQ(testing::ErrorOf([&] { ReadSegmentInfo(store_.Read(), table, segment); }).code,
            SqlState::kDataCorrupted);
}

TEST_P(ColumnTableTest, AFewWritesAfterOpeningReadOnlyTheirKeysSegments) {
  Contents model;
  for (int64_t first = 0; first < 70; first += 10) {
    Commit(WriteKind::kReplace, {{first, 0}, {first + 1, 0}});
    model.insert({{first, 0}, {first + 1, 0}});
  }
  const TableDef table = catalog_.Latest()->Table("t");
  const std::string last_keys = StoreKey(
      table.id, Tag::kSegmentColumn, ListSegments(store_.Read(), table.id).back().id, table.columns[0].id);
  const auto exchange_last_keys = [&](const std::string& stored) {
    const std::string before = *store_.Read().Get(Space::kSegments, last_keys);
    WriteBatch batch(store_);
    batch.Put(Space::kSegments, last_keys, stored);
    batch.Commit();
    return before;
  };
  const std::string intact = exchange_last_keys("");

  Tables reopened(catalog_, topics_, SystemClock(), StandardErrorLog());
  Transaction transaction(reopened, {.locked_tables = {"t"}, .reads_own_writes = false});
  Write(transaction, WriteKind::kErase, {{10, 0}});
  Write(transaction, WriteKind::kInsert, {{10, 1}});
  Write(transaction, WriteKind::kReplace, {{20, 2}});
  Write(transaction, WriteKind::kErase, {{30, 0}});
  exchange_last_keys(intact);  // In time for compaction; the transaction's snapshot keeps the damage.
  transaction.Commit();

  // More keys make it index the whole table, in the middle of a commit.
  Transaction many(reopened, {.locked_tables = {"t"}, .reads_own_writes = false});
  Write(many, WriteKind::kErase, {{40, 0}});
  Write(many, WriteKind::kInsert, {{30, 4}, {40, 4}, {99, 4}});
  many.Commit();
  for (const auto& [key, value] : Contents{{10, 1}, {20, 2}, {30, 4}, {40, 4}, {99, 4}}) model[key] = value;
  EXPECT_EQ(ReadLatest(), model);
}

// Each run starts with no index, and its snapshot goes on listing segments that have since lost all their
// rows.
TEST_P(ColumnTableTest, ConcurrentCommitsOfOneTransactionStayWhenTheRestIsDropped) {
  std::mt19937 random(3);
  Contents committed;
  for (int64_t run = 0; run < 60; ++run) {
    Tables reopened(catalog_, topics_, SystemClock(), StandardErrorLog());
    {
      Transaction transaction(reopened, {.locked_tables = {"t"}, .reads_own_writes = false});
      Contents model = committed;
      for (int64_t step = 0; step < 8; ++step) {
        const Contents rows = {{random() % 12, run * 10 + step}};
        const bool erases = random() % 3 == 0;
        Write(transaction, erases ? WriteKind::kErase : WriteKind::kReplace, rows);
        model.erase(rows.begin()->first);
        if (!erases) model.insert(*rows.begin());
        if (random() % 2 == 0) continue;
        transaction.CommitSoFar();
        committed = model;
      }
      if (run % 2 == 0) {
        transaction.Commit();
        committed = model;
      }
    }
    ASSERT_EQ(ReadLatest(), committed) << run;
    ASSERT_EQ(Stats().rows, committed.size());
  }
}

TEST_P(ColumnTableTest, ConcurrentCommitThatFailsIsFollowedByNoOther) {
  for (const auto next : std::array<void (*)(Transaction&), 2>{[](Transaction& t) { t.Commit(); },
                                                               [](Transaction& t) { t.CommitSoFar(); }}) {
    {
      Transaction transaction(tables_, {.locked_tables = {"t"}, .reads_own_writes = false});
      Write(transaction, WriteKind::kReplace, {{1, 1}});
      transaction.batch().OnCommit([] { throw Error{.code = SqlState::kIoError, .message = "too late"}; });
      transaction.CommitSoFar();
      Write(transaction, WriteKind::kReplace, {{1, 2}, {2, 2}});
      EXPECT_EQ(testing::ErrorOf([&] { next(transaction); }).code, SqlState::kIoError);
    }
    EXPECT_EQ(ReadLatest(), (Contents{{1, 1}}));
  }
  Commit(WriteKind::kReplace, {{1, 3}});
  EXPECT_EQ(ReadLatest(), (Contents{{1, 3}}));
}

TEST_P(TableTest, ConcurrentWritersAndBufferedRowsEndARunOfCommits) {
  Transaction transaction(tables_, {.locked_tables = {"t"}, .reads_own_writes = false});
  Write(transaction, WriteKind::kReplace, {{1, 1}});
  EXPECT_EQ(transaction.MayCommitSoFar(), GetParam() == StoreKind::kColumn);
  std::thread other([&] { Commit(WriteKind::kReplace, {{1, 2}}); });
  while (transaction.MayCommitSoFar()) std::this_thread::yield();
  transaction.Commit();
  other.join();
  EXPECT_EQ(ReadLatest(), (Contents{{1, 2}}));
}

INSTANTIATE_TEST_SUITE_P(BothKinds, TableTest, ::testing::Values(StoreKind::kRow, StoreKind::kColumn));
INSTANTIATE_TEST_SUITE_P(Columns, ColumnTableTest, ::testing::Values(StoreKind::kColumn));

}  // namespace
}  // namespace freshet
