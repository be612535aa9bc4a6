"""What the table holds after writes, deletes and changes of schema."""

import json
import random

import pytest
from clickhouse_loads import TRUNCATE, UNCHANGED, dead_letters, delete, send, start, transfer, write

from bench.postgres_server import PostgresServer
from harness import wait_until

CURRENT = "SELECT id, city FROM t_current ORDER BY id"


def test_a_missing_table_is_created_and_its_view_shows_the_live_rows(freshet, house):
    start(freshet, house)
    send(freshet, write(id=1, city="Oslo"), write(id=2, city="Lima"), write(id=3, city="Pune"))
    send(freshet, write(id=1, city="Bern"), delete(id=2, city="Lima"), delete(id=3), write(id=3, city=None))

    assert house.tuples(CURRENT) == [(1, "Bern"), (3, None)]
    assert list(house.types("t_current")) == ["id", "city", "last_update_timestamp"]
    assert house.tuples("SELECT id, city, _version, _deleted FROM t FINAL ORDER BY id") == [
        (1, "Bern", 4, 0),
        (2, None, 5, 1),
        (3, None, 7, 0),
    ]
    # A reader's filter must not run before the versions are settled.
    assert house.tuples("SELECT id FROM t_current WHERE city IN ('Oslo', 'Lima')") == []
    house.sql("OPTIMIZE TABLE t FINAL")
    assert house.tuples(CURRENT) == [(1, "Bern"), (3, None)]


def test_a_soft_delete_keeps_the_last_values(freshet, house):
    start(freshet, house, "ON_DELETE = 'SOFT'")
    send(freshet, write(id=1, city="Oslo"), write(id=2, city="Lima"), write(id=3, city="Pune"))
    send(freshet, delete(id=1), write(id=2, city="Bern"), delete(id=2), delete(id=9), delete(id=3))
    send(freshet, delete(id=1, ts_ms=3000), write(id=3, city="Kyiv"))

    micros = "toUnixTimestamp64Micro" if house.is_modern else ""
    kept = f"SELECT id, city, is_deleted, {micros}(last_update_timestamp) FROM t FINAL WHERE _deleted = 0"
    assert house.tuples(kept + " ORDER BY id") == [
        (1, "Oslo", True, 2_000_000),
        (2, "Bern", True, 2_000_000),
        (3, "Kyiv", False, 1_000_000),
    ]
    assert house.tuples(CURRENT) == [(3, "Kyiv")]


def test_soft_deletes_of_more_keys_than_one_query_takes(freshet, house):
    start(freshet, house, "ON_DELETE = 'SOFT'")
    send(freshet, *(write(id=n, city=f"c{n}") for n in range(4500)))
    send(freshet, *(delete(id=n) for n in range(1, 4500)))
    assert house.tuples(
        "SELECT count() FROM t FINAL WHERE is_deleted AND city = concat('c', toString(id))"
    ) == [(4499,)]
    assert house.tuples(CURRENT) == [(0, "c0")]


def test_an_unchanged_value_comes_from_the_batch_or_the_table(freshet, house):
    start(freshet, house, "ON_ERROR = 'DEAD_LETTER'")
    send(freshet, write(id=1, city="Oslo", n=0), write(id=2, city="Lima", n=0), write(id=4, city="Rome", n=0))
    send(
        freshet,
        write(id=1, city=UNCHANGED, n=1),
        write(id=2, city="Bern", n=1),
        write(id=2, city=UNCHANGED, n=2),
        write(id=3, city=UNCHANGED, n=1),
        delete(id=4),
        write(op="c", id=5, city=UNCHANGED, n=1),
    )
    assert house.tuples("SELECT id, city, n FROM t_current ORDER BY id") == [(1, "Oslo", 1), (2, "Bern", 2)]
    letters = dead_letters(freshet)
    assert list(letters) == [6, 8]
    assert 'leaves column "city" unchanged' in letters[6]
    assert "changes the key" in letters[8]


@pytest.mark.parametrize("on_delete", ["HARD", "SOFT"])
def test_a_truncate_deletes_only_what_came_before(freshet, house, on_delete):
    start(freshet, house, f"ON_DELETE = '{on_delete}'")
    send(freshet, write(id=1, city="Oslo"), write(id=2, city="Lima"))
    send(freshet, write(id=3, city="Pune"), TRUNCATE, write(id=2, city="Bern"))
    assert house.tuples(CURRENT) == [(2, "Bern")]
    kept = house.tuples("SELECT city FROM t FINAL WHERE _deleted = 0 ORDER BY id")
    assert kept == ([("Oslo",), ("Bern",), ("Pune",)] if on_delete == "SOFT" else [("Bern",)])


def test_a_sequence_outranks_the_log(freshet, house):
    created = start(freshet, house, "SEQUENCE_BY = 'source.lsn', ON_ERROR = 'DEAD_LETTER'")
    send(freshet, write(20, id=1, city="new"), write(10, id=1, city="old"), delete(30, id=2))
    send(freshet, write(15, id=1, city="late"), write(25, id=2, city="late"), write(None, id=3, city="scan"))
    send(
        freshet,
        write(5, id=4, city="first"),
        write(5, id=4, city="second"),
        write(2**64 - 1, id=5, city="top"),
    )
    send(freshet, write(-1, id=6), write(1.5, id=6), write("7", id=6), TRUNCATE)

    assert ("a _version of 64 bits" in created.stderr) != house.is_modern
    assert house.tuples(CURRENT) == [(1, "new"), (3, "scan"), (4, "second"), (5, "top")]
    assert house.types("t")["_version"] == ("UInt128" if house.is_modern else "UInt64")
    letters = dead_letters(freshet)
    assert list(letters) == [9, 10, 11, 12]
    assert all("not one whole number" in letters[offset] for offset in (9, 10, 11))
    assert "a truncate cannot be applied to ClickHouse under a sequence" in letters[12]


def test_a_retried_dead_letter_does_not_overwrite_a_later_change(freshet, house):
    house.create("id Int64, n Nullable(Int8)")
    start(freshet, house, "ON_ERROR = 'DEAD_LETTER'")
    send(freshet, write(id=1, n=1000), write(id=2, n=2000), write(id=1, n=1))
    house.sql("ALTER TABLE t MODIFY COLUMN n Nullable(Int16)")
    freshet.run("ALTER TRANSFER load RETRY DEAD LETTERS")
    assert dead_letters(freshet) == {}
    assert house.tuples("SELECT id, n FROM t_current ORDER BY id") == [(1, 1), (2, 2000)]


def test_columns_are_added_and_widened(freshet, house):
    start(freshet, house, "COLUMN_ENCODINGS = 'seen:Timestamp'")
    send(freshet, write(id=1, price=5))
    send(freshet, write(id=2, price=2.5, tags=["a"], seen=1500))
    send(freshet, write(id=3, price=1, seen=2500))

    micros = "toUnixTimestamp64Micro" if house.is_modern else ""
    assert house.tuples(f"SELECT id, price, tags, {micros}(seen) FROM t_current ORDER BY id") == [
        (1, 5, None, None),
        (2, 2.5, '["a"]', 1_500_000),
        (3, 1, None, 2_500_000),
    ]
    assert house.types("t_current")["price"] == "Nullable(Float64)"


def test_widened_columns_keep_their_values(freshet, house):
    narrow = "a:Int16, b:Decimal(9, 2), c:Int64, d:Float, e:Decimal(18, 1), day:Date"
    wide = "a:Int64, b:Decimal(22, 4), c:Decimal(22, 2), d:Double, e:Decimal(40, 1), day:MicroTimestamp"
    start(freshet, house, f"COLUMN_ENCODINGS = '{narrow}'")
    send(freshet, write(id=1, a=-32768, b=-1234567.89, c=-(2**63) + 1, d=1.25, e=-12.5, day=-7243))
    send(freshet, write(id=2))
    freshet.run(f"ALTER TRANSFER load SET (COLUMN_ENCODINGS = '{wide}')")
    send(freshet, write(id=3, a=2**40, b=0.0001, c=0.25, d=0.1, e=10**38))

    assert house.tuples("SELECT a, toString(b * 100), toString(c), d, e FROM t_current ORDER BY id") == [
        (-32768, "-123456789" + ("" if house.is_modern else ".0000"),
         "-9223372036854775807" + ("" if house.is_modern else ".00"), 1.25, "-12.5"),
        (None,) * 5,
        (2**40, "0.01" + ("" if house.is_modern else "00"), "0.25", 0.1, str(10**38)),
    ]  # fmt: skip
    finer = send(freshet, write(id=3, day=1), code=0 if house.is_modern else 1)
    if house.is_modern:
        assert house.tuples("SELECT day FROM t_current WHERE id != 2 ORDER BY id") == [
            ("1950-03-04 00:00:00.000000",),
            ("1970-01-01 00:00:00.000001",),
        ]
    else:
        assert 'would not convert column "day" from Date32 to Timestamp64' in finer.stderr


def test_a_table_evolves_by_default_only_if_a_transfer_made_it(freshet, house):
    start(freshet, house)
    send(freshet, write(id=1))
    freshet.run("DROP TRANSFER load;" + transfer())
    send(freshet, write(id=2, city="Oslo"))
    assert house.tuples(CURRENT) == [(1, None), (2, "Oslo")]

    house.sql("DROP TABLE t")
    house.create("id Int64")
    freshet.run("DROP TRANSFER load;" + transfer())
    assert house.rows("SELECT * FROM t_current ORDER BY id") == [{"id": 1}, {"id": 2}]


def test_a_running_transfer_follows_a_table_that_somebody_alters(freshet, serve, house):
    house.create("id Int64, n Nullable(Int32), is_deleted UInt8")
    start(freshet, house, "ON_DELETE = 'SOFT'")
    server = serve()

    def load(*messages):
        server.write("events", messages)
        server.query("AWAIT TRANSFER load")

    load(write(id=1, n=1))
    house.sql("ALTER TABLE t MODIFY COLUMN n Nullable(Int64)")
    load(write(id=2, n=-2))
    house.sql("ALTER TABLE t ADD COLUMN city String")
    house.sql("INSERT INTO t (id, n, city, _version) VALUES (7, 7, 'Oslo', 0)")
    load(delete(id=7))
    house.sql("ALTER TABLE t ADD COLUMN note String")
    load(write(id=8, n=8, city="Lima", note="new"))
    assert house.tuples("SELECT id FROM t_current WHERE note = 'new'") == [(8,)]
    assert house.tuples("SELECT id, n, city, is_deleted FROM t FINAL ORDER BY id") == [
        (1, 1, "", 0),
        (2, -2, "", 0),
        (7, 7, "Oslo", 1),
        (8, 8, "Lima", 0),
    ]


def test_a_lambda_writes_deletes_and_leaves_defaults_to_the_server(freshet, house):
    house.create(
        "id Int64, city String, origin String DEFAULT 'web', size UInt64 MATERIALIZED length(city), "
        "tags Array(String) DEFAULT ['x']",
        "PARTITION BY id % 2 ORDER BY id",
    )
    created = freshet.run(
        house.declaration()
        + """
        CREATE TOPIC events;
        $rows = ($message) -> {
            $json = CAST($message._data AS Json);
            RETURN [<| id: Yson::ConvertToInt64($json.id), city: Yson::ConvertToString($json.city),
                       __delete: Yson::ConvertToBool($json.gone),
                       __sequence: Yson::ConvertToUint64($json.at) |>];
        };
        CREATE TRANSFER load FROM events TO ch.t USING $rows;
        """
    )
    assert "a _version of 64 bits" in created.stderr

    def message(at, id, city=None):
        return json.dumps({"id": id, "city": city, "gone": city is None, "at": at})

    send(freshet, message(2, 1, "Oslo"), message(2, 2, "Lima"), message(2, 3, "Pune"))
    send(freshet, message(1, 1, "late"), message(3, 2), message(1, 3))
    assert house.tuples(
        "SELECT id, city, origin, size, tags FROM t FINAL WHERE _deleted = 0 ORDER BY id"
    ) == [
        (1, "Oslo", "web", 4, ["x"]),
        (3, "Pune", "web", 4, ["x"]),
    ]


def test_todays_engine_may_itself_hide_deleted_rows(freshet, today):
    today.sql(
        "CREATE TABLE t (id Int64, city LowCardinality(Nullable(String)), n Int8, _version UInt64, "
        "_deleted UInt8) ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY id"
    )
    start(freshet, today)
    send(freshet, write(id=1, city="Oslo", n=1), write(id=2, city="Lima", n=1))
    send(freshet, write(id=1, city=UNCHANGED, n=2), write(id=2, city=UNCHANGED, n=2), delete(id=2))
    freshet.run("DROP TRANSFER load;" + transfer())
    assert today.tuples("SELECT id, city, n FROM t FINAL") == [(1, "Oslo", 2)]


def test_a_block_that_was_inserted_before_is_not_dropped_as_a_duplicate(freshet, today):
    today.create("id Int64, city String", "ORDER BY id SETTINGS non_replicated_deduplication_window = 10")
    start(freshet, today)
    send(freshet, write(id=1, city="Oslo"))
    today.sql("ALTER TABLE t DELETE WHERE 1 SETTINGS mutations_sync = 1")
    freshet.run("DROP TRANSFER load;" + transfer())
    assert today.tuples(CURRENT) == [(1, "Oslo")]


def test_a_resync_deletes_the_keys_that_vanished(freshet, debian):
    with PostgresServer({"fsync": "off"}) as postgres:
        postgres.sql("""
            CREATE TABLE towns (id int PRIMARY KEY, city text);
            INSERT INTO towns VALUES (1, 'Oslo'), (2, 'Lima'), (3, 'Pune')""")
        freshet.run(f"""
            {debian.declaration()}
            CREATE SECRET pw WITH (VALUE = '{postgres.password}');
            CREATE EXTERNAL DATA SOURCE pg WITH (
                SOURCE_TYPE = 'PostgreSQL', LOCATION = '127.0.0.1:{postgres.port}', USE_TLS = 'FALSE',
                DATABASE_NAME = 'postgres', AUTH_METHOD = 'BASIC', LOGIN = 'postgres',
                PASSWORD_SECRET_PATH = 'pw');
            ALTER TABLE pg.towns ADD CHANGEFEED feed
                WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_IMAGE', INITIAL_SCAN = TRUE);
            CREATE TRANSFER hard FROM `pg/towns/feed` TO ch.t WITH (FORMAT = 'DEBEZIUM_JSON');
            CREATE TRANSFER soft FROM `pg/towns/feed` TO ch.kept
                WITH (FORMAT = 'DEBEZIUM_JSON', ON_DELETE = 'SOFT');
        """)
        assert debian.tuples(CURRENT) == [(1, "Oslo"), (2, "Lima"), (3, "Pune")]
        wait_until(lambda: not postgres.sql("SELECT 1 FROM pg_replication_slots WHERE active"))
        postgres.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
        postgres.sql("DELETE FROM towns WHERE id = 2; UPDATE towns SET city = 'Bern' WHERE id = 3")
        assert "RESYNC" in freshet.run("AWAIT TRANSFER hard", code=1).stderr
        freshet.run("ALTER TABLE pg.towns RESYNC CHANGEFEED feed")

    assert debian.tuples(CURRENT) == [(1, "Oslo"), (3, "Bern")]
    assert debian.tuples("SELECT id, city, is_deleted FROM kept FINAL ORDER BY id") == [
        (1, "Oslo", 0),
        (2, "Lima", 1),
        (3, "Bern", 0),
    ]


def test_a_view_of_the_users_own_is_left_alone(freshet, house):
    house.create("id Int64")
    house.sql("CREATE VIEW t_current AS SELECT count() AS n FROM t FINAL WHERE _deleted = 0")
    start(freshet, house)
    send(freshet, write(id=5))
    assert house.rows("SELECT * FROM t_current") == [{"n": 1}]


@pytest.mark.parametrize("on_delete", ["HARD", "SOFT"])
def test_sharded_rows_equal_a_local_dimension_also_after_a_replay(freshet, house, on_delete):
    house.create_sharded("id Int64, city Nullable(String), n Nullable(Int64), is_deleted Nullable(UInt8)")
    options = f"ON_DELETE = '{on_delete}'"
    start(freshet, house, options)
    freshet.run(transfer(options, "load_twin").replace("ch.t", "twin"))
    choices = random.Random(7)
    live = set()
    for batch in range(4):
        messages = [TRUNCATE] if batch == 2 else []
        live = set() if messages else live
        for n in range(150):
            key, chance = choices.randrange(60), choices.random()
            if chance < 0.3:
                messages.append(delete(id=key))
                live.discard(key)
            else:
                city = UNCHANGED if key in live and chance < 0.6 else f"c{batch}.{n}"
                messages.append(write(id=key, city=city, n=n))
                live.add(key)
        send(freshet, *messages)

    columns = "id, city, n" + (", is_deleted" if on_delete == "SOFT" else "")
    expected = freshet.rows(f"SELECT {columns} FROM twin ORDER BY id")
    kept = f"SELECT {columns} FROM t FINAL WHERE _deleted = 0 ORDER BY id"
    assert house.rows(kept) == expected
    assert house.tuples("SELECT id FROM t_current ORDER BY id") == [(key,) for key in sorted(live)]
    keys = [{row["id"] for row in shard.rows("SELECT id FROM part", house.name)} for shard in house.shards]
    assert all(keys) and sum(map(len, keys)) == len(set.union(*keys))

    versions = house.rows("SELECT id, _version FROM t FINAL ORDER BY id")
    freshet.run("DROP TRANSFER load;" + transfer(options))
    assert house.rows(kept) == expected
    assert house.rows("SELECT id, _version FROM t FINAL ORDER BY id") == versions


def test_keys_that_move_when_partitions_are_multiplied_stay_in_order(freshet, house):
    def send_all(city, code=0):
        lines = [f"{key}|{write(id=key, city=city)}" for key in range(40)]
        return send(freshet, *lines, flags=["--key-separator", "|"], code=code)

    start(freshet, house, partitions=2)
    send_all("old")
    freshet.run("ALTER TOPIC events SET (MIN_ACTIVE_PARTITIONS = 6)")
    send_all("new")
    assert house.tuples(CURRENT) == [(key, "new") for key in range(40)]

    freshet.run("ALTER TOPIC events SET (MIN_ACTIVE_PARTITIONS = 7)")
    assert "Keys have moved between partitions" in send_all("newest", code=1).stderr
    assert house.tuples("SELECT DISTINCT city FROM t_current") == [("new",)]
