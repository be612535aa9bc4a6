// Under a backlog, a transfer applies one batch while the last is synced.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "database/test_database.h"

namespace freshet {
namespace {

using testing::Lines;

// Each message is a batch. It makes a row with a random key, so that a repeat shows, and overwrites one of
// seven.
void MakeBacklog(testing::TestDatabase& db, std::string_view on_error, const Lines& bodies) {
  db.Run(fmt::format(R"(CREATE TOPIC events;
      CREATE TABLE dim (id Utf8 NOT NULL, n Int64, PRIMARY KEY (id)) WITH (STORE = COLUMN);
      CREATE TRANSFER keep FROM events TO dim USING ($msg) -> {{
            $n = Unwrap(CAST($msg._data AS Int64));
            RETURN [<| id: CAST(RandomUuid($n) AS Utf8), n: $n |>, <| id: CAST($n % 7 AS Utf8), n: -$n |>];
          }} WITH (BATCH_SIZE_BYTES = 1, ON_ERROR = '{}');
      ALTER TRANSFER keep SET (STATE = 'PAUSED');)",
                     on_error));
  for (const std::string& body : bodies)
    db.session().WriteMessages("events", std::vector<OutgoingMessage>{OutgoingMessage(body)});
  db.Run("ALTER TRANSFER keep SET (STATE = 'ACTIVE')");
}

Lines NumbersWithOneBad(int count, int bad) {
  Lines bodies;
  for (int n = 1; n <= count; ++n) bodies.push_back(n == bad ? "x" : std::to_string(n));
  return bodies;
}

constexpr const char* kTotals =
    "SELECT COUNT_IF(n > 0), SUM(IF(n > 0, n, 0)), COUNT_IF(n < 0), -SUM(IF(n < 0, n, 0)) FROM dim";

TEST(ConcurrentBacklog, StopsExactlyAtABadMessageAndResumesAfterIt) {
  testing::TestDatabase db;
  MakeBacklog(db, "STOP", NumbersWithOneBad(40, 11));
  EXPECT_EQ(db.Run(kTotals), Lines{"10|55|7|49"});
  db.Reopen();
  db.Run("ALTER TRANSFER keep SKIP MESSAGE");
  EXPECT_EQ(db.Run(kTotals), Lines{"39|809|7|259"});
}

TEST(ConcurrentBacklog, SetsABadMessageAsideOnce) {
  testing::TestDatabase db;
  MakeBacklog(db, "DEAD_LETTER", NumbersWithOneBad(40, 11));
  EXPECT_EQ(db.Run(kTotals), Lines{"39|809|7|259"});
  EXPECT_EQ(db.Run("SELECT offset FROM `.sys/dead_letters`"), Lines{"10"});
  EXPECT_EQ(db.Run("SELECT messages_read, rows_written, dead_letters FROM `.sys/transfers`"),
            Lines{"40|78|1"});
}

}  // namespace
}  // namespace freshet
