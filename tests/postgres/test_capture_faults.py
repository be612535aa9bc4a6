"""The hand-over from copy to log, the slot, and whatever can go wrong with either."""

import contextlib
import itertools
import re
import socket
import threading

import pytest
from copy_gate import CopyGate
from feeds import assert_equal, changes, feed, mirror, resync, select, transfer

from harness import GROWING_TIMEOUTS_S, PATIENCE_S, wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');"
OTHER = TABLE.replace(" t ", " u ")
WIDE_ROWS = 3000
WIDE_TABLE = f"""
    CREATE TABLE t (id int PRIMARY KEY, v int, filler text);
    INSERT INTO t SELECT n, 0, repeat('x', 5000) FROM generate_series(1, {WIDE_ROWS}) n;"""
STATES = "SELECT state FROM `.sys/changefeeds` ORDER BY topic"


def through(gate, source):
    return source.declaration().replace(f":{gate.port}'", f":{gate.listener.getsockname()[1]}'")


def times_out_with(freshet, words):
    return any(
        words in freshet.run("AWAIT TRANSFER t_transfer", f"--timeout={timeout}", code=1).stderr
        for timeout in GROWING_TIMEOUTS_S
    )


def slot_has_passed(source, column, place):
    return source.value(f"SELECT {column} >= '{place}' {source.own_slots}")


def test_a_killed_copy_goes_on_without_gap_or_repeat(freshet, serve, source):
    source.sql(WIDE_TABLE)
    with CopyGate(source, 10 << 20) as gate:
        server = serve(data=freshet.data)
        server.query(through(gate, source) + mirror("t"))
        wait_until(lambda: server.query("SELECT messages FROM `.sys/changefeeds`")[0]["messages"] > 0)
        server.kill()
        source.sql("DELETE FROM t WHERE id = 1; UPDATE t SET v = 1 WHERE id = 2; INSERT INTO t VALUES (0, 0)")
        gate.open.set()
        seen = [(op, (after or before)["id"]) for op, before, after in changes(freshet, "t")]
        assert sorted(seen) == sorted([("d", 1), ("r", 2), *(("r", n) for n in range(WIDE_ROWS + 1))])
        assert_equal(freshet, source, "t", "id, v")


def test_changes_during_a_copy_follow_it_and_a_later_table_is_read_whole(freshet, serve, source):
    source.sql(WIDE_TABLE + OTHER)
    with CopyGate(source, 1 << 20) as gate:
        server = serve(data=freshet.data)
        with source.connect() as writer, writer.transaction():
            writer.execute("UPDATE u SET v = 'c'")  # The snapshot waits for it, so both tables share one.
            server.query(through(gate, source) + mirror("t", "u"))
        assert gate.holding.acquire(timeout=PATIENCE_S)
        source.sql(f"UPDATE t SET v = 1 WHERE id = {WIDE_ROWS}; ALTER TABLE u ALTER id TYPE bigint")
        gate.open.set()
        server.query("AWAIT TRANSFER u_transfer")
        server.stop()
        assert [(op, after["v"]) for op, _, after in changes(freshet, "t")[WIDE_ROWS - 1 :]] == [
            ("r", 0),
            ("u", 1),
        ]
        assert_equal(freshet, source, "u", "id, v")


class LossyGate(CopyGate):
    """Drops what matches `lost`. The server sends a small transaction's messages whole."""

    lost = None

    def pump(self, origin, destination, _):
        with contextlib.suppress(OSError):
            while data := origin.recv(1 << 16):
                destination.sendall(re.sub(self.lost, b"", data, flags=re.DOTALL) if self.lost else data)
            destination.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        (rb"d\0\0\0.w.{24}B.{20}", "a change outside a transaction"),
        (rb"d\0\0\0.w.{24}R.{4}public\0t\0.*?\0v\0.{8}", "a change before the description of its table"),
    ],
    ids=["begin", "relation"],
)
def test_a_change_out_of_order_is_refused_and_read_again(freshet, source, lost, words):
    source.sql(TABLE)
    with LossyGate(source, 0) as gate:
        freshet.run(through(gate, source) + mirror("t"))
        gate.lost = lost
        source.sql("INSERT INTO t VALUES (3, 'c')")
        assert f'08P01: source "pg" sent {words}' in freshet.run("AWAIT TRANSFER t_transfer", code=1).stderr
        gate.lost = None
        assert_equal(freshet, source, "t", "id, v")


def test_tables_added_under_load_see_each_change_once(freshet, source):
    tables = ["a", "b", "c"]
    source.sql(
        "".join(
            f"CREATE TABLE {table} (id int PRIMARY KEY, n int); INSERT INTO {table} VALUES (1, 0);"
            for table in tables
        )
    )
    done = threading.Event()

    def count():
        with source.connect() as connection:
            while not done.wait(0.001):
                connection.execute("".join(f"UPDATE {table} SET n = n + 1;" for table in tables))

    writer = threading.Thread(target=count)
    writer.start()
    try:
        freshet.run(source.declaration() + "".join(map(feed, tables)))
    finally:
        done.set()
        writer.join()
    last = source.value("SELECT n FROM a")
    for table in tables:
        counts = [after["n"] for _, _, after in changes(freshet, table)]
        assert counts == list(range(counts[0], last + 1))
    assert len(source.slots()) == 1


def test_a_reader_never_sees_half_a_transaction(freshet, serve, source):
    source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int);INSERT INTO t SELECT n, 0 FROM generate_series(1, 6000) n"
    )
    server = serve()
    tiny_batches = ", BATCH_SIZE_BYTES = 1, FLUSH_INTERVAL = Interval('PT0.001S')"
    server.query(
        source.declaration() + feed("t") + transfer("t", options=tiny_batches) + "AWAIT TRANSFER t_transfer"
    )

    def has_reached(round_number):
        [row] = server.query("SELECT MIN(n) AS low, MAX(n) AS high FROM t")
        assert row["low"] == row["high"]
        return row["low"] == round_number

    for round_number in range(1, 4):
        source.sql(f"UPDATE t SET n = {round_number}")
        wait_until(lambda n=round_number: has_reached(n))


def test_a_short_command_confirms_what_it_read(freshet, source):
    source.sql(TABLE)
    freshet.run(source.declaration() + feed("t"))
    source.sql("DELETE FROM t")
    end = source.value("SELECT pg_current_wal_flush_lsn()")
    assert len(changes(freshet, "t")) == 4
    wait_until(lambda: slot_has_passed(source, "confirmed_flush_lsn", end))


def test_an_idle_table_holds_no_log(serve, source):
    source.sql(TABLE)
    serve().query(source.declaration() + mirror("t") + "AWAIT TRANSFER t_transfer")
    source.sql("CREATE TABLE busy AS SELECT generate_series(1, 10000)")
    end = source.value("SELECT pg_current_wal_flush_lsn()")

    def is_freed():
        source.sql(
            "CHECKPOINT"
        )  # The server moves a slot only at such marks, which it also writes by itself.
        return slot_has_passed(source, "restart_lsn", end)

    wait_until(is_freed)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        ("SELECT pg_drop_replication_slot('{0}')", "is gone"),
        (
            "SELECT pg_drop_replication_slot('{0}'), pg_create_logical_replication_slot('{0}', 'pgoutput')",
            "skipped",
        ),
        ("SELECT pg_replication_slot_advance('{0}', pg_current_wal_flush_lsn())", "skipped"),
        ("DROP PUBLICATION {0}", "publication"),
    ],
)
def test_a_gap_stops_every_changefeed_until_its_resync(freshet, source, harm, cause):
    source.sql(TABLE + OTHER)
    freshet.run(source.declaration() + mirror("t", "u"))
    wait_until(lambda: not source.value(f"SELECT active {source.own_slots}"))
    source.sql("DELETE FROM t WHERE id = 1; DELETE FROM u WHERE id = 1")
    source.sql(harm.format(*source.slots()))
    source.sql("INSERT INTO t VALUES (3)")
    error = freshet.run("SELECT * FROM t", code=1).stderr
    assert cause in error
    assert "RESYNC CHANGEFEED" in error
    assert select(freshet, resync("t") + STATES) == [("ACTIVE",), ("ERROR",)]
    assert_equal(freshet, source, "t", "id, v")
    freshet.run(resync("u"))
    assert_equal(freshet, source, "u", "id, v")


def test_a_slot_that_holds_much_is_warned_of_and_then_lost(freshet, lone_source):
    source = lone_source
    source.sql(TABLE)
    freshet.run(source.declaration() + mirror("t"))
    source.server.settings["max_slot_wal_keep_size"] = "32MB"
    source.server.restart()

    def fill_segments(count):
        for _ in range(count):
            source.sql("UPDATE t SET v = v || '.'")
            source.sql("SELECT pg_switch_wal()")

    fill_segments(2)
    assert "MiB of WAL" in freshet.run("SELECT * FROM t").stderr
    fill_segments(4)
    source.sql("CHECKPOINT")
    assert "max_slot_wal_keep_size" in freshet.run("SELECT * FROM t", code=1).stderr
    freshet.run(resync("t"))
    assert_equal(freshet, source, "t", "id, v")


@pytest.mark.parametrize(
    ("harm", "mend", "cause"),
    [
        ("DROP TABLE t", TABLE, "dropped, renamed or replaced"),
        (f"ALTER TABLE t RENAME TO old; {TABLE.replace('PRIMARY', 'CONSTRAINT k PRIMARY')}", "", "replaced"),
        (
            "ALTER PUBLICATION {0} DROP TABLE t; DELETE FROM t; ALTER PUBLICATION {0} ADD TABLE t",
            "",
            "publication",
        ),
        (
            "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v); INSERT INTO t VALUES (1, 'z')",
            "DELETE FROM t WHERE v = 'z'; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)",
            "from (id) to (id, v)",
        ),
    ],
)
def test_a_table_that_can_no_longer_be_followed_stops_alone(freshet, source, harm, mend, cause):
    source.sql(TABLE + OTHER)
    freshet.run(source.declaration() + mirror("t", "u"))
    source.sql("INSERT INTO t VALUES (3, 'still delivered')")
    source.sql(harm.format(*source.slots()))
    source.sql("DELETE FROM u WHERE id = 1")
    assert cause in freshet.run("SELECT * FROM t", code=1).stderr
    assert select(freshet, STATES) == [("ERROR",), ("ACTIVE",)]
    assert select(freshet, "SELECT v FROM t ORDER BY v") == [("a",), ("b",), ("still delivered",)]
    assert_equal(freshet, source, "u", "id, v")
    source.sql(mend)
    freshet.run(resync("t"))
    assert_equal(freshet, source, "t", "id, v")


def test_a_lost_key_is_noticed_under_full_identity(freshet, source):
    source.sql(TABLE + "ALTER TABLE t REPLICA IDENTITY FULL")
    freshet.run(source.declaration() + mirror("t"))
    source.sql("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 'twin')")
    assert "from (id) to ()" in freshet.run("SELECT * FROM t", code=1).stderr
    assert select(freshet, "SELECT v FROM t ORDER BY v") == [("a",), ("b",)]


def test_it_answers_and_confirms_while_the_transfer_is_paused(serve, source):
    source.sql(TABLE)
    server = serve()
    server.query(source.declaration() + mirror("t") + "AWAIT TRANSFER t_transfer")
    server.query("ALTER TRANSFER t_transfer SET (STATE = 'PAUSED')")
    source.sql("DELETE FROM t")
    end = source.value("SELECT pg_current_wal_flush_lsn()")
    wait_until(lambda: slot_has_passed(source, "confirmed_flush_lsn", end))
    reply = f"SELECT reply_time FROM pg_stat_replication WHERE pid IN (SELECT active_pid {source.own_slots})"
    first = source.sql(reply)
    wait_until(lambda: source.sql(reply) > first)
    assert server.query("SELECT COUNT(*) AS n FROM t") == [{"n": 2}]


def test_it_reconnects_and_a_crashed_server_repeats_nothing(freshet, serve, lone_source):
    source = lone_source
    source.sql(TABLE)
    server = serve(data=freshet.data)
    server.query(source.declaration() + mirror("t") + "AWAIT TRANSFER t_transfer")
    for key, hard in [(3, True), (4, False)]:
        source.sql(f"INSERT INTO t VALUES ({key})")
        server.query("AWAIT TRANSFER t_transfer")
        logged = len(server.log)
        source.server.stop(hard)
        wait_until(lambda: server.query("SELECT error FROM `.sys/changefeeds`")[0]["error"])
        source.server.start()
        server.query("AWAIT TRANSFER t_transfer")
        outage = [line for line in server.log[logged:].splitlines() if 'capture from "pg"' in line]
        assert "will try again" in outage[0]
        assert ["has resumed" in line for line in outage] == [False] * (len(outage) - 1) + [True]
        untimed = [line.partition(" ")[2] for line in outage]
        assert all(earlier != later for earlier, later in itertools.pairwise(untimed))
    server.stop()
    assert source.server.password not in server.log
    assert [after["id"] for _, _, after in changes(freshet, "t")] == [1, 2, 3, 4]
    source.server.stop()
    assert times_out_with(freshet, "Connection refused. Is the server running")


def test_a_timeout_names_the_transactions_that_a_snapshot_waits_for(freshet, serve, source):
    source.sql(TABLE + OTHER)
    with source.connect() as writer, writer.transaction():
        writer.execute("DELETE FROM u")
        server = serve()
        server.query(source.declaration() + mirror("t"))
        server.stop()
        assert times_out_with(freshet, "pg_stat_activity")
    assert_equal(freshet, source, "t", "id, v")
