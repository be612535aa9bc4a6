// Flipped bytes and missing files, and copies of a store that is being written.

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "store/backup.h"
#include "store/blob_files.h"
#include "store/log_check.h"
#include "support/back_up.h"
#include "support/errors.h"
#include "support/temp_directory.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;
using testing::BackUp;
using testing::ErrorOf;
using testing::TempDirectory;

std::string NumberedKey(uint32_t number) { return StoreKey(1, Tag::kRow, number); }

void CommitOne(Store& store, Space space, uint32_t number, const std::string& value) {
  WriteBatch batch(store);
  batch.Put(space, NumberedKey(number), value);
  batch.Commit();
}

void FlipBits(const fs::path& path, uint64_t offset, int bits) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ bits));
}

std::vector<fs::path> FilesLike(const std::string& directory, std::string_view part) {
  std::vector<fs::path> files;
  for (const auto& file : fs::directory_iterator(directory + "/store")) {
    if (file.path().filename().string().contains(part)) files.push_back(file);
  }
  return files;
}

// Has table and blob files, a deleted range, and commits that are only in the log.
void FillEveryKindOfFile(const std::string& directory) {
  {
    Store store(directory);
    for (uint32_t number = 0; number < 4; ++number)
      CommitOne(store, Space::kChunks, number, std::string(number == 0 ? kSmallestBlobBytes : 10, 'c'));
    WriteBatch batch(store);
    batch.DeleteRange(Space::kChunks, NumberedKey(2), NumberedKey(3));
    batch.Commit();
  }
  Store store(directory);
  for (uint32_t number = 0; number < 5; ++number) CommitOne(store, Space::kRows, number, "row");
}

std::string Contents(const Store& store) {
  std::string all;
  for (const Space space : {Space::kRows, Space::kChunks}) {
    for (Cursor cursor = store.Read().Range(space, "", "\xFF"); cursor.valid(); cursor.Next())
      all.append(cursor.key()).append(cursor.value());
    for (uint32_t number = 0; number < 5; ++number)
      all += store.Read().Get(space, NumberedKey(number)).value_or("-");
  }
  return all;
}

TEST(Damage, AnyFlippedBitOfALogKeepsTheStoreFromOpening) {
  const TempDirectory directory;
  FillEveryKindOfFile(directory.path());
  for (const std::string_view kind : {".log", "MANIFEST", "CURRENT"}) {
    const fs::path file = FilesLike(directory.path(), kind).at(0);
    ASSERT_GT(fs::file_size(file), 10U);
    for (uint64_t offset = 0; offset < fs::file_size(file); ++offset) {
      for (const int bits : {0x01, 0x04, 0x40, 0xFF}) {
        FlipBits(file, offset, bits);
        ASSERT_EQ(ErrorOf([&] { const Store store(directory.path()); }).code, SqlState::kDataCorrupted)
            << file << " at " << offset << " by " << bits;
        FlipBits(file, offset, bits);
      }
    }
  }
  EXPECT_EQ(Store(directory.path()).Read().Get(Space::kRows, NumberedKey(4)), "row");
}

TEST(Damage, ALogThatIsTornAnywhereOrEndsInZerosIsSound) {
  const TempDirectory directory;
  {
    Store store(directory.path());
    // The first record leaves less than a header of its block, and the third spans two more.
    for (const size_t bytes : {32724, 10, 70'000, 10})
      CommitOne(store, Space::kRows, 0, std::string(bytes, 'x'));
  }
  const fs::path log = FilesLike(directory.path(), ".log").at(0);
  const uint64_t size = fs::file_size(log);
  for (uint64_t end = 0; end <= size; end += (end + 100) % 32768 < 200 || size - end < 200 ? 1 : 97)
    ASSERT_NO_THROW(CheckLog(log, end)) << end;
  fs::resize_file(log, size + 50'000);
  EXPECT_NO_THROW(CheckLog(log, size + 50'000));
  FlipBits(log, size + 40'000, 1);
  EXPECT_EQ(ErrorOf([&] { CheckLog(log, size + 50'000); }).code, SqlState::kDataCorrupted);
}

TEST(Damage, SectorsThatAPowerCutLeftUnwrittenCostOnlyTheLastCommit) {
  const TempDirectory sound;
  {
    Store store(sound.path());
    CommitOne(store, Space::kRows, 0, "acknowledged");
    CommitOne(store, Space::kRows, 1, std::string(40'000, 'x'));
  }
  for (const uint64_t written : {512, 32'768, 33'280}) {
    const TempDirectory copy;
    fs::copy(sound.path(), copy.path(), fs::copy_options::recursive);
    const fs::path log = FilesLike(copy.path(), ".log").at(0);
    const uint64_t size = fs::file_size(log);
    fs::resize_file(log, written);
    fs::resize_file(log, size);
    const Store store(copy.path());
    EXPECT_EQ(store.Read().Get(Space::kRows, NumberedKey(0)), "acknowledged");
    EXPECT_EQ(store.Read().Get(Space::kRows, NumberedKey(1)), std::nullopt);
  }
}

TEST(Damage, AFlipInARecordThatEndsInZerosDoesNotPassForAPowerCut) {
  const TempDirectory directory;
  {
    Store store(directory.path());
    CommitOne(store, Space::kRows, 0, std::string(100, 'x') + std::string(1000, '\0'));
  }
  const fs::path log = FilesLike(directory.path(), ".log").at(0);
  const uint64_t size = fs::file_size(log);
  for (uint64_t offset = 0; offset < size; ++offset) {
    for (const int bits : {0x01, 0xA4}) {
      FlipBits(log, offset, bits);
      ASSERT_EQ(ErrorOf([&] { CheckLog(log, size); }).code, SqlState::kDataCorrupted)
          << offset << " by " << bits;
      FlipBits(log, offset, bits);
    }
  }
}

TEST(Damage, AFlippedByteOfATableOrBlobFileIsNeverServedAndFailsABackup) {
  const TempDirectory sound;
  FillEveryKindOfFile(sound.path());
  const auto copy_to = [&](const TempDirectory& copy) {
    fs::copy(sound.path(), copy.path(), fs::copy_options::recursive);
    return copy.path();
  };
  const std::string expected = Contents(Store(copy_to(TempDirectory())));
  for (const std::string_view kind : {".sst", ".blob"}) {
    const fs::path file = FilesLike(sound.path(), kind).at(0);
    const uint64_t size = fs::file_size(file);
    for (uint64_t offset = 0; offset < size; offset += offset < 40 || size - offset < 60 ? 13 : size / 10) {
      SCOPED_TRACE(file.string() + " at " + std::to_string(offset));
      const TempDirectory copy;
      FlipBits(copy_to(copy) / fs::relative(file, sound.path()), offset, 0x10);
      const Error error = ErrorOf([&] {
        Store store(copy.path());
        EXPECT_EQ(Contents(store), expected);
        BackUp(store, copy.path() + "/backup");
      });
      EXPECT_EQ(error.code, SqlState::kDataCorrupted) << error.message;
    }
  }
}

TEST(Damage, AMissingFileIsReported) {
  for (const std::string_view kind : {".log", ".sst", ".blob", "MANIFEST", "CURRENT"}) {
    const TempDirectory directory;
    FillEveryKindOfFile(directory.path());
    fs::remove(FilesLike(directory.path(), kind).at(0));
    EXPECT_EQ(ErrorOf([&] { Contents(Store(directory.path())); }).code, SqlState::kDataCorrupted) << kind;
  }
}

// One family fills and is flushed, so the first log stays for the other.
void CommitToTwoLogs(Store& store) {
  CommitOne(store, Space::kRows, 0, "first");
  for (uint32_t number = 0; number < 3; ++number)
    CommitOne(store, Space::kMeta, number, std::string(size_t{4} << 20, 'm'));
  CommitOne(store, Space::kRows, 1, "second");
}

TEST(Damage, EitherOfTwoLogsIsMissedAndCanBePutBack) {
  const TempDirectory directory;
  {
    Store store(directory.path());
    CommitToTwoLogs(store);
  }
  const std::vector<fs::path> logs = FilesLike(directory.path(), ".log");
  ASSERT_EQ(logs.size(), 2U);
  for (const fs::path& log : logs) {
    fs::rename(log, directory.path() + "/aside");
    const Error error = ErrorOf([&] { const Store store(directory.path()); });
    EXPECT_EQ(error.code, SqlState::kDataCorrupted);
    EXPECT_TRUE(error.message.contains(log.string())) << error.message;
    fs::rename(directory.path() + "/aside", log);
  }
  const Store store(directory.path());
  EXPECT_EQ(store.Read().Get(Space::kRows, NumberedKey(0)), "first");
  EXPECT_EQ(store.Read().Get(Space::kRows, NumberedKey(1)), "second");
  EXPECT_EQ(FilesLike(directory.path(), ".mark").size(), 1U);
}

TEST(Damage, ALogDeletedUnderAnOpenStoreFailsABackupAndClosingSavesItsCommits) {
  for (const size_t which : {0, 1}) {
    const TempDirectory directory;
    {
      Store store(directory.path());
      CommitToTwoLogs(store);
      fs::remove(FilesLike(directory.path(), ".log").at(which));
      EXPECT_EQ(ErrorOf([&] { BackUp(store, directory.path() + "/backup"); }).code, SqlState::kDataCorrupted);
    }
    const Store store(directory.path());
    EXPECT_EQ(store.Read().Get(Space::kRows, NumberedKey(0)), "first");
    EXPECT_EQ(store.Read().Get(Space::kRows, NumberedKey(1)), "second");
  }
}

TEST(Backup, HasAStagedCommitWholeOrNotAtAllAndEveryAcknowledgedOne) {
  constexpr uint32_t kRows = 300;
  const TempDirectory directory;
  Store store(directory.path(), {.spill_bytes = 1024});
  std::atomic<int> acknowledged = 0;
  std::atomic<int> allowed = 0;
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (acknowledged >= allowed) {
        std::this_thread::yield();
        continue;
      }
      WriteBatch batch(store);
      for (uint32_t number = 0; number < kRows; ++number)
        batch.Put(Space::kRows, NumberedKey(number), std::to_string(acknowledged + 1));
      batch.Commit();
      ++acknowledged;
    }
  });
  for (int round = 0; round < 15; ++round) {
    const TempDirectory backup;
    const TempDirectory restored;
    const int before = acknowledged + 1;
    allowed = before + 10;
    while (acknowledged < before) std::this_thread::yield();
    BackUp(store, backup.path());
    BackupReader(backup.path()).RestoreTo(restored.path(), [](size_t) {});
    const Store copy(restored.path());
    const std::string first = copy.Read().Get(Space::kRows, NumberedKey(0)).value_or("0");
    EXPECT_GE(std::stoi(first), before);
    for (uint32_t number = 1; number < kRows; ++number)
      ASSERT_EQ(copy.Read().Get(Space::kRows, NumberedKey(number)), first);
  }
}

TEST(Backup, KeepsItsFilesWhileTheStoreCompactsAndThenLetsThemGo) {
  const TempDirectory directory;
  FillEveryKindOfFile(directory.path());
  Store store(directory.path());
  const std::string expected = Contents(store);
  const TempDirectory backup;
  BackupWriter writer(backup.path());
  std::optional<LiveFiles> files(store);
  WriteBatch emptying(store);
  emptying.DeleteObject(1);
  emptying.Commit();
  store.ReclaimDisk();
  for (const std::string& name : files->names())
    files->Read(name, [&](const FilePiece& piece) { writer.Add(piece); });
  writer.Finish();
  files.reset();
  // A background job may hold a snapshot a little longer.
  for (int tries = 0; !FilesLike(directory.path(), ".blob").empty(); ++tries) {
    ASSERT_LT(tries, 12'000);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    store.ReclaimDisk();
  }

  const TempDirectory restored;
  BackupReader(backup.path()).RestoreTo(restored.path(), [](size_t) {});
  EXPECT_EQ(Contents(Store(restored.path())), expected);
}

TEST(Backup, RefusesAPieceWithAPathOrAWrongChecksumAndLeavesNothing) {
  const TempDirectory directory;
  for (const FilePiece& piece : {FilePiece{"../file", ""}, {"a/b", ""}, {"", ""}, {"file", "bytes", 1}})
    EXPECT_EQ(ErrorOf([&] { BackupWriter(directory.path()).Add(piece); }).code, SqlState::kProtocolViolation);
  EXPECT_TRUE(fs::is_empty(directory.path()));
}

}  // namespace
}  // namespace freshet
