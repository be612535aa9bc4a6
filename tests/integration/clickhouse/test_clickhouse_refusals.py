"""What cannot be done right is refused with the reason, by CREATE TRANSFER wherever that can know."""

import re

import pytest
from clickhouse_loads import TRUNCATE, dead_letters, delete, send, start, transfer, write

OURS = "_version UInt64, _deleted UInt8"
REPLACING = "ENGINE = ReplacingMergeTree(_version)"
UNSUITED = {
    f"(id Int64, {OURS}) ENGINE = MergeTree ORDER BY id": "its engine, MergeTree, does not keep",
    f"(id Int64, {OURS}) ENGINE = ReplacingMergeTree ORDER BY id": "does not keep the row with the highest",
    f"(id Int64, v UInt64, {OURS}) ENGINE = ReplacingMergeTree(v) ORDER BY id": "does not keep the row",
    f"(id Int64, _version UInt32, _deleted UInt8) {REPLACING} ORDER BY id": "no column _version UInt64",
    f"(id Int64, _version UInt64) {REPLACING} ORDER BY id": "no column _deleted UInt8",
    f"(id Int64, {OURS}) {REPLACING} ORDER BY intHash32(id)": "cannot be the key of its rows",
    f"(id Int64, {OURS}) {REPLACING} ORDER BY (id, _version)": "cannot be the key of its rows",
    f"(id Float64, {OURS}) {REPLACING} ORDER BY id": "cannot be the key of its rows",
    f"(id Int64, d Date, {OURS}) {REPLACING} PARTITION BY toYYYYMM(d) ORDER BY id": "in its old partition",
    f"(id Int64, a Array(Int8), {OURS}) {REPLACING} ORDER BY id": "no YQL type stands for Array(Int8)",
}


def refusal(freshet, statement):
    return freshet.run(statement, code=1).stderr


@pytest.fixture
def declared(freshet, house):
    freshet.run(house.declaration() + "CREATE TOPIC events")
    return freshet


def test_tables_in_which_a_keys_rows_would_not_replace_each_other(declared, house):
    for definition, reason in UNSUITED.items():
        house.sql(f"CREATE TABLE t {definition}")
        assert reason in refusal(declared, transfer()), definition
        house.sql("DROP TABLE t")
    assert declared.rows("SELECT name FROM `.sys/transfers`") == []


def test_soft_deletes_need_the_column_that_the_hint_names(declared, house):
    house.create("id Int64")
    soft = transfer("ON_DELETE = 'SOFT'")
    hint = re.search(r"In ClickHouse, add the column (.*) to the table\.", refusal(declared, soft))
    house.sql(f"ALTER TABLE t ADD COLUMN {hint[1]}")
    declared.run(soft)
    send(declared, write(id=1), delete(id=1))
    assert house.tuples("SELECT id, is_deleted FROM t FINAL") == [(1, 1)]


def test_a_table_without_a_key(freshet, today):
    today.create("id Int64", "ORDER BY tuple() SETTINGS allow_suspicious_primary_key = 1")
    assert "all its rows would merge into one" in start(freshet, today, code=1).stderr


def test_sharding_that_does_not_follow_from_the_key(declared, house):
    house.create("id Int64, city String", table="part")
    for sharding in ("", ", rand()", ", cityHash64(id, city)", ", id + rand(id)", ", id + toUInt32(now())"):
        house.sql(f"CREATE TABLE t AS part ENGINE = Distributed(shards, {house.name}, part{sharding})")
        assert "no sharding key that follows from the key" in refusal(declared, transfer()), sharding
        house.sql("DROP TABLE t")


def test_every_shard_is_checked(freshet, debian):
    freshet.run(debian.declaration() + "CREATE TOPIC events")
    debian.create_sharded("id Int64, n Int64")
    for definition, reason in {
        f"(id Int64, n Int64, {OURS}) ENGINE = MergeTree ORDER BY id": "its engine, MergeTree",
        f"(id Int64, n Int64, {OURS}) {REPLACING} ORDER BY (id, n)": "its shards differ in ORDER BY",
        f"(id Int64, n Int8, {OURS}) {REPLACING} ORDER BY id": 'the column "n" Int64',
        None: "1 of its 2 shards have the table",
    }.items():
        debian.shards[1].sql("DROP TABLE part", debian.name)
        if definition:
            debian.shards[1].sql(f"CREATE TABLE part {definition}", debian.name)
        assert reason in refusal(freshet, transfer())


def test_a_new_column_of_a_sharded_table_waits_for_the_statements_that_the_error_gives(freshet, house):
    house.create_sharded("id Int64")
    start(freshet, house, "SCHEMA_CHANGES = 'EVOLVE'")
    error = send(freshet, write(id=1, city="Oslo"), code=1).stderr
    on_shards, on_front = re.search(r"On every shard run (.*); and then (.*)\.", error).groups()
    house.on_each(on_shards)
    house.on_each(on_front)
    freshet.run("ALTER TRANSFER load SET (STATE = 'ACTIVE')")
    assert house.tuples("SELECT id, city FROM t_current") == [(1, "Oslo")]


@pytest.mark.parametrize(
    ("before", "after", "value", "reason"),
    [
        ("id:Int32", "id:Int64", 1, 'cannot widen key column "id" from Int32 to Int64'),
        ("n:Decimal(30, 0)", "n:Decimal(40, 0)", 10**38, 'not convert column "n" from Decimal(30,0) to Utf8'),
    ],
)
def test_a_column_that_cannot_be_widened(freshet, debian, before, after, value, reason):
    start(freshet, debian, f"COLUMN_ENCODINGS = '{before}'")
    send(freshet, write(id=1, n=1))
    freshet.run(f"ALTER TRANSFER load SET (COLUMN_ENCODINGS = '{after}')")
    assert reason in send(freshet, write(id=2**40, n=value), code=1).stderr


def test_a_batch_over_too_many_partitions_stops_the_transfer(freshet, today):
    today.create("id Int64", "PARTITION BY id ORDER BY id")
    start(freshet, today)
    error = send(freshet, *(write(id=key) for key in range(101)), code=1).stderr
    assert "stopped" in error and "Give the table fewer partitions" in error


def test_options_that_need_stored_state(freshet, debian):
    freshet.run(debian.declaration() + "CREATE TOPIC events")
    for options, reason in {
        "SCD = 2": "SCD does not apply",
        "SEQUENCE_BY = 'source.file, source.pos'": "a SEQUENCE_BY of several numbers cannot order rows",
        "SEQUENCE_BY = 'source.sequence'": "a SEQUENCE_BY of several numbers cannot order rows",
    }.items():
        assert reason in refusal(freshet, transfer(options))
    debian.create("id Int64")
    statement = "CREATE TRANSFER load FROM events TO ch.t USING ($m) -> ([<| id: 1, __sequence: (1, 2) |>])"
    assert "a __sequence that is a tuple cannot order rows" in refusal(freshet, statement)


def test_versions_of_another_origin(declared, house):
    declared.run(transfer())
    send(declared, write(id=1), write(id=1))
    declared.run("DROP TRANSFER load; CREATE TOPIC other")

    incomparable = "versions are offsets in 1 partitions of events, and cannot be compared with"
    assert incomparable in refusal(declared, transfer(topic="other"))
    assert incomparable + " sequences" in refusal(declared, transfer("SEQUENCE_BY = 'source.lsn'"))
    declared.run("DROP TOPIC events; CREATE TOPIC events")
    assert "offset 1 of partition 0, which the topic has not reached" in refusal(declared, transfer())

    house.sql("TRUNCATE TABLE t")
    declared.run(transfer(topic="other"))
    declared("topic", "write", "other", feed=write(id=2))
    assert house.tuples("SELECT id FROM t_current") == [(2,)]


def test_messages_that_span_partitions(freshet, debian):
    created = start(freshet, debian, "ON_ERROR = 'DEAD_LETTER'", partitions=2)
    assert "all the messages for one row must be in one partition" in created.stderr
    send(freshet, write(id=1), write(before={"id": 1}, id=2), TRUNCATE)
    letters = dead_letters(freshet)
    assert "the message changes a key" in letters[1]
    assert "several partitions" in letters[2]
    assert debian.tuples("SELECT id FROM t_current") == [(1,)]


def test_a_key_that_18_16_could_not_read_back(freshet, debian):
    freshet.run(debian.declaration() + "CREATE TOPIC events;" + transfer().replace("'id'", "'null'"))
    assert 'cannot have a key column "null"' in send(freshet, write(null=1), code=1).stderr
    assert debian.types("t") == {}
