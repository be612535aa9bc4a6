#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/short_text.h"
#include "support/errors.h"
#include "types/block_codec.h"
#include "types/column_codec.h"
#include "types/key_encoding.h"

namespace freshet {
namespace {

std::string KeyAt(const Column& column, size_t row) {
  std::string key;
  AppendKey(key, column, row);
  return key;
}

template <typename T>
void ExpectKeysAscend(Kind kind, const std::vector<T>& values) {
  const ColumnPtr column = Column::Make(Type::Optional(kind), values.size() + 1);
  column->SetNull(0);
  std::ranges::copy(values, column->Values<T>().begin() + 1);
  for (size_t row = 1; row < column->size(); ++row) {
    EXPECT_LT(KeyAt(*column, row - 1), KeyAt(*column, row)) << KindName(kind) << " row " << row;
    EXPECT_FALSE(KeyAt(*column, row).starts_with(KeyAt(*column, row - 1)));
  }
}

TEST(KeyEncoding, SortsAsTheValuesDoWithNullFirst) {
  using namespace std::string_view_literals;
  ExpectKeysAscend<int8_t>(Kind::kInt8, {-128, -1, 0, 127});
  ExpectKeysAscend<int64_t>(Kind::kInt64, {INT64_MIN, -256, -1, 0, 255, 256, INT64_MAX});
  ExpectKeysAscend<uint64_t>(Kind::kUint64, {0, 255, 256, uint64_t{1} << 63, UINT64_MAX});
  ExpectKeysAscend<double>(Kind::kDouble, {-INFINITY, -1.5, -1e-300, 0, 1e-300, 2, INFINITY, NAN});
  ExpectKeysAscend<std::string_view>(
      Kind::kString, {"", "\0"sv, "\0\0"sv, "\0\x01"sv, "\x01", "a", "a\0"sv, "a\xFF", "\xFF"});
}

ColumnPtr RandomColumn(const Type& type, size_t rows, std::mt19937& random) {
  ColumnPtr column = Column::Make(Type::Optional(type), rows);
  for (size_t row = 0; row < rows; ++row) {
    std::string bytes(column->layout() == Layout::kBytes ? random() % 40 : column->slot_bytes(), ' ');
    for (char& byte : bytes) byte = static_cast<char>(random());
    column->SetBytes(row, bytes);
    if (random() % 4 == 0) column->SetNull(row);
  }
  return column;
}

TEST(ColumnCodec, ReturnsTheChosenRowsOfEveryWidthAndRefusesCutBytes) {
  std::mt19937 random(3);
  for (const Type& type : std::vector<Type>{Kind::kUint8, Kind::kInt16, Kind::kFloat, Kind::kInt64,
                                            Kind::kUuid, Kind::kString}) {
    for (const size_t rows : {0, 1, 700}) {
      const ColumnPtr column = RandomColumn(type, rows, random);
      std::vector<uint32_t> chosen = AllRows(rows);
      std::ranges::shuffle(chosen, random);
      std::string stored;
      EncodeColumn(stored, *column, chosen);

      ByteReader whole(stored);
      const ColumnPtr decoded = DecodeColumn(whole, column->type(), rows);
      ASSERT_EQ(decoded->size(), rows);
      for (size_t row = 0; row < rows; ++row) ASSERT_EQ(KeyAt(*decoded, row), KeyAt(*column, chosen[row]));
      ByteReader cut(std::string_view(stored).substr(0, stored.size() - 1));
      EXPECT_EQ(testing::ErrorOf([&] { DecodeColumn(cut, column->type(), rows); }).code,
                SqlState::kDataCorrupted);
    }
  }
}

// Any rows, in any order, and some of them twice.
void ExpectPicksEqual(const Column& column, std::mt19937& random) {
  std::string stored;
  EncodeColumn(stored, column, AllRows(column.size()));
  std::vector<uint32_t> picks(random() % 2 == 0 ? column.size() : random() % 4);
  for (uint32_t& pick : picks) pick = random() % column.size();
  ByteReader in(stored);
  const ColumnPtr decoded = DecodeColumn(in, column.type(), column.size(), picks);
  ASSERT_TRUE(in.done());
  ASSERT_EQ(decoded->size(), picks.size());
  for (size_t i = 0; i < picks.size(); ++i) ASSERT_EQ(KeyAt(*decoded, i), KeyAt(column, picks[i]));
}

// Each choice steers the codec to another of its forms: affixes, a dictionary, packed bytes, LZ4.
ColumnPtr PatternedTexts(size_t rows, std::mt19937& random) {
  const auto pick = [&](std::initializer_list<size_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const std::string prefix(pick({0, 1, 31, 32, 40}), 'p');
  const std::string suffix(pick({0, 1, 2}), 'p');
  const size_t distinct = pick({1, 2, 17, 256, 257, 100'000});
  const size_t alphabet = pick({1, 2, 3, 16, 17, 256});
  const size_t longest = pick({1, 4, 34, 300});
  const size_t nulls_in_ten = pick({0, 1, 10});
  ColumnPtr column = Column::Make(Type::Optional(Kind::kString), rows);
  for (size_t row = 0; row < rows; ++row) {
    std::mt19937_64::result_type state = random() % distinct + 1;
    const auto next = [&] { return (state = state * 6364136223846793005 + 1442695040888963407) >> 33; };
    std::string middle(next() % longest, '\0');
    for (char& byte : middle) byte = static_cast<char>(alphabet == 3 ? next() % 3 : 'p' + next() % alphabet);
    column->SetBytes(row, std::string(prefix).append(middle).append(suffix));
    if (random() % 10 < nulls_in_ten) column->SetNull(row);
  }
  return column;
}

TEST(ColumnCodec, DecodesJustThePickedRows) {
  std::mt19937 random(6);
  for (int round = 0; round < 200; ++round) {
    const size_t rows = 1 + random() % (round % 2 == 0 ? 4 : 200);
    ExpectPicksEqual(*PatternedTexts(rows, random), random);
    ExpectPicksEqual(*RandomColumn(round % 3 == 0 ? Kind::kUuid : Kind::kInt16, rows, random), random);
  }
}

TEST(ColumnCodec, KeepsTheOneTextThatLacksTheAffixesOfTheOthers) {
  for (const std::string odd :
       {"", "<", "<id 7]", "<ix 7>", "<id >", "<id>", "<id 12345678901234567890123456789012345>"}) {
    for (size_t place = 0; place < 40; ++place) {
      Column column(Kind::kString, 40);
      for (size_t row = 0; row < 40; ++row)
        column.SetBytes(row, row == place ? odd : "<id " + std::to_string(row * 37) + ">");
      std::string stored;
      EncodeColumn(stored, column, AllRows(40));
      ByteReader in(stored);
      const ColumnPtr decoded = DecodeColumn(in, column.type(), 40);
      for (size_t row = 0; row < 40; ++row) ASSERT_EQ(decoded->Bytes(row), column.Bytes(row));
    }
  }
}

TEST(BlockCodec, PacksAsciiToSevenBitsAndKeepsAnyOtherByte) {
  std::mt19937 random(8);
  for (size_t size = 1; size < 400; ++size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() % 128);
    for (const bool is_ascii : {true, false}) {
      if (!is_ascii) bytes[random() % size] = '\xC3';
      std::string stored;
      AppendBlock(stored, bytes, Search::kNone);
      EXPECT_TRUE(!is_ascii || stored.size() <= 3 + size - size / 64 * 8) << size;
      std::string read(size, '\xFF');
      ByteReader in(stored);
      ReadBlock(in, read);
      ASSERT_EQ(read, bytes);
      ASSERT_TRUE(in.done());
    }
  }
}

TEST(SameText, AgreesWithTheLibraryWhereverTheTextsLie) {
  std::mt19937 random(9);
  std::string bytes(3 * 4096, 'a');
  for (char& byte : bytes) byte = random() % 40 == 0 ? 'b' : 'a';
  for (int round = 0; round < 50'000; ++round) {
    const size_t size = random() % 36;
    const auto left = std::string_view(bytes).substr(random() % 8192, size);
    const auto right =
        std::string_view(bytes).substr(random() % 8192, random() % 4 == 0 ? random() % 36 : size);
    ASSERT_EQ(SameText(left, right), left == right) << left << ' ' << right;
  }
}

TEST(ShortDigits, AreReadAsTheLibraryReadsThemOrLeftToIt) {
  std::mt19937 random(5);
  for (int round = 0; round < 20'000; ++round) {
    std::string text(random() % 19, '0');
    for (char& c : text) c = static_cast<char>(random() % 25 == 0 ? random() : '0' + random() % 10);
    const bool is_short =
        !text.empty() && text.size() <= 16 && text.find_first_not_of("0123456789") == text.npos;
    uint64_t number = 0;
    ASSERT_EQ(ParseShortDigits(text, number), is_short) << text;
    ASSERT_TRUE(!is_short || number == std::stoull(text)) << text;
  }
}

TEST(ColumnCodec, ReturnsTextsOfEveryPatternAndSurvivesDamage) {
  std::mt19937 random(4);
  for (int round = 0; round < 300; ++round) {
    const size_t rows = round % 10 == 0 ? 1200 : 1 + random() % 70;
    const ColumnPtr column = PatternedTexts(rows, random);
    std::string stored;
    EncodeColumn(stored, *column, AllRows(rows), round % 3 == 0 ? Effort::kThorough : Effort::kQuick);
    ByteReader in(stored);
    const ColumnPtr decoded = DecodeColumn(in, column->type(), rows);
    ASSERT_TRUE(in.done());
    for (size_t row = 0; row < rows; ++row) ASSERT_EQ(KeyAt(*decoded, row), KeyAt(*column, row)) << round;

    stored[random() % stored.size()] = static_cast<char>(random());
    try {
      ByteReader damaged(stored);
      EXPECT_EQ(DecodeColumn(damaged, column->type(), rows)->size(), rows);
    } catch (const Error& error) {
      EXPECT_EQ(error.code, SqlState::kDataCorrupted);
    }
  }
}

}  // namespace
}  // namespace freshet
