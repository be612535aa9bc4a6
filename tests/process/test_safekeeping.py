"""check, backup and restore."""

import random
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from harness import wait_until

# Each time that a change is applied to `applied`, it leaves a row of its own.
PIPELINE = """
CREATE TABLE source (id Int32 NOT NULL, step Int32, PRIMARY KEY (id));
ALTER TABLE source ADD CHANGEFEED feed WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_AND_OLD_IMAGES');
CREATE TRANSFER to_latest FROM `source/feed` TO latest
    WITH (FORMAT = 'DEBEZIUM_JSON', FLUSH_INTERVAL = Interval('PT0.001S'));
CREATE TRANSFER to_history FROM `source/feed` TO history
    WITH (FORMAT = 'DEBEZIUM_JSON', SCD = 2, FLUSH_INTERVAL = Interval('PT0.001S'));
CREATE TABLE applied (tag Uuid NOT NULL, place Uint64, PRIMARY KEY (tag)) WITH (STORE = COLUMN);
CREATE TRANSFER apply FROM `source/feed` TO applied
    USING ($m) -> (<|tag: RandomUuid($m._offset), place: $m._offset|>)
    WITH (FLUSH_INTERVAL = Interval('PT0.05S'));
"""
HISTORY = """
CREATE TOPIC t;
CREATE TABLE h (id Int32 NOT NULL, valid_from Int32 NOT NULL, valid_to Int32, is_current Bool,
                PRIMARY KEY (id, valid_from)) WITH (STORE = {});
CREATE TRANSFER x FROM t TO h USING ($m) -> (<|id: 0, valid_from: 0|>) WITH (SCD = 2);
UPSERT INTO h (id, valid_from, valid_to, is_current)
VALUES (6, 1, NULL, true), (7, 1, 2, false), (7, 2, 4, false), (7, 5, NULL, true);
"""
EVERYTHING = "SELECT * FROM r; SELECT * FROM c ORDER BY id"


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def flip(file, offset=None):
    """In place, so that a process that has the file open sees it."""
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size // 2 if offset is None else offset)
        byte = stream.read(1)[0]
        stream.seek(-1, 1)
        stream.write(bytes([byte ^ 0x40]))


def largest(folder, pattern):
    return max(folder.glob(pattern), key=lambda file: file.stat().st_size)


@pytest.fixture
def rows(freshet):
    """Fills every kind of file, and gives what EVERYTHING returns."""
    noise = random.Random(1).randbytes(20_000).hex()
    freshet.run(f"""
        CREATE TABLE r (id Int32, PRIMARY KEY (id));
        CREATE TABLE c (id Int32 NOT NULL, v Utf8, PRIMARY KEY (id)) WITH (STORE = COLUMN);
        UPSERT INTO r (id) VALUES (1); UPSERT INTO c (id, v) VALUES (1, '{noise}')""")
    return freshet.rows("UPSERT INTO r (id) VALUES (2); UPSERT INTO r (id) VALUES (3);" + EVERYTHING)


def test_backups_taken_under_load_pass_check_and_verify_and_resume_exactly(freshet, serve):
    server = serve()
    server.query(PIPELINE)
    freshet.use(server)
    acknowledged, enough = [], Event()
    noise = random.Random(3).randbytes(100_000).hex()

    def write():
        while not enough.is_set():
            step = len(acknowledged)
            server.query(f"UPSERT INTO source (id, step) VALUES ({step % 7}, {step}), (100, {step})")
            acknowledged.append(step)
            # Blob files come and go meanwhile.
            server.query(f"DROP TOPIC IF EXISTS bulk{step % 2}; CREATE TOPIC bulk{step % 2}")
            server.write(f"bulk{step % 2}", [noise])

    taken = {}
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for name in ("first", "second"):
                goal = len(acknowledged) + 10
                wait_until(lambda goal=goal: writer.done() or len(acknowledged) >= goal)
                taken[name] = len(acknowledged)
                freshet("backup", name)
                assert "no damage" in freshet("check").stderr
        finally:
            enough.set()
        writer.result()

    for name, steps_before in taken.items():
        place = ("--data", f"{name}-restored")
        freshet("restore", name, *place)
        assert re.search("4 tables, [23] topics, 3 transfers: no damage", freshet("check", *place).stderr)
        last, latest, history, applied = freshet.rows(
            """SELECT step FROM source WHERE id = 100;
               UPSERT INTO source (id, step) VALUES (0, -1);
               VERIFY TRANSFER to_latest; VERIFY TRANSFER to_history;
               SELECT COUNT(*) AS times, COUNT(DISTINCT place) AS places FROM applied""",
            *place,
        )
        steps = last["step"] + 1
        assert steps >= steps_before
        assert latest["target_rows"] == history["target_rows"] == 8
        assert applied == {"times": 2 * steps + 1, "places": 2 * steps + 1}


def test_a_closed_directory_comes_back_and_neither_copy_is_open_to_others(freshet, rows):
    freshet("backup", "deep/copy")
    assert "no damage" in freshet("check", "--data", "deep/copy").stderr
    shutil.rmtree(freshet.data)
    freshet("restore", "deep/copy")
    assert freshet.rows(EVERYTHING) == rows
    for folder in (freshet.folder / "deep/copy/files", freshet.data / "store"):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_file_of_several_pieces_comes_through_a_server(freshet, serve):
    message = random.Random(2).randbytes(1_200_000).hex()
    server = serve()
    server.query("CREATE TOPIC t")
    server.write("t", [message])
    freshet.use(server)
    freshet("backup", "copy")
    assert largest(freshet.folder / "copy/files", "*").stat().st_size > 1 << 20
    freshet("restore", "copy", "--data", "restored")
    assert freshet.bodies("t", "--data", "restored") == [message]


def test_only_admin_may_check_or_back_up(freshet, serve):
    server = serve()
    server.query(f"CREATE USER eve PASSWORD '{server.password}'; GRANT ALL ON `/` TO eve")
    freshet.use(server)
    for command in (["check"], ["backup", "copy"]):
        assert "only admin may" in freshet(*command, "--user", "eve", code=1).stderr
    assert contents(freshet.folder / "copy") == {}


@pytest.mark.usefixtures("rows")
def test_nothing_is_overwritten(freshet):
    freshet("backup", "copy")
    before = contents(freshet.folder)
    assert "not an empty directory" in freshet("backup", "copy", code=1).stderr
    assert "already holds data" in freshet("restore", "copy", code=1).stderr
    assert "is a backup" in freshet.run("SELECT 1", "--data", "copy", code=1).stderr
    assert "is a backup" in freshet("restore", "copy", "--data", "copy", code=1).stderr
    assert "among the stored files" in freshet("backup", freshet.data / "store/9.log", code=1).stderr
    for folder in (freshet.data / "store", "copy/files"):
        assert "among the stored files" in freshet.run("SELECT 1", "--data", folder, code=1).stderr
    assert contents(freshet.folder) == before


def test_a_mistyped_directory_is_not_taken_for_an_empty_one(freshet):
    assert "no data directory" in freshet("check", code=1).stderr
    assert "no data directory" in freshet("backup", "copy", code=1).stderr
    assert "no backup" in freshet("restore", "copy", code=1).stderr
    assert not freshet.data.exists()


@pytest.mark.usefixtures("rows")
def test_a_damaged_or_unfinished_backup_is_refused(freshet):
    freshet("backup", "sound")
    copy = freshet.folder / "copy"
    for pattern, harm, cause in [
        ("files/*.blob", flip, "blob has a wrong checksum"),
        ("files/MANIFEST*", lambda file: file.write_bytes(file.read_bytes()[:-1]), "bytes, not"),
        ("files/*.sst", lambda file: file.unlink(), "sst is missing"),
        ("BACKUP", flip, "the list BACKUP has a wrong checksum"),
        ("BACKUP", lambda file: file.rename(copy / "BACKUP.new"), "never finished"),
    ]:
        shutil.copytree(freshet.folder / "sound", copy)
        harm(largest(copy, pattern))
        assert cause in freshet("restore", "copy", "--data", "restored", code=1).stderr
        assert not list(freshet.folder.glob("restored/store*/*"))
        if pattern == "BACKUP":
            assert not (freshet.folder / "restored").exists()
        else:
            assert "cut short" in freshet.run("SELECT 1", "--data", "restored", code=1).stderr
            shutil.rmtree(freshet.folder / "restored")
        checked = freshet("check", "--data", "copy", code=1)
        assert cause in checked.stdout + checked.stderr
        shutil.rmtree(copy)


def test_a_restore_that_was_cut_short_is_not_opened_as_empty(freshet, rows):
    freshet("backup", "copy")
    (freshet.data / "store").rename(freshet.data / "store.restoring")
    for command in (["run", "-c", "SELECT 1"], ["check"], ["backup", "other"]):
        assert "cut short" in freshet(*command, code=1).stderr
    (freshet.data / "store.restoring").chmod(0o755)
    freshet("restore", "copy")
    assert freshet.rows(EVERYTHING) == rows
    assert stat.S_IMODE((freshet.data / "store").stat().st_mode) == 0o700


@pytest.mark.usefixtures("rows")
def test_a_restore_empties_no_folder_through_a_link(freshet):
    freshet("backup", "copy")
    before = contents(freshet.data)
    (freshet.folder / "new").mkdir()
    (freshet.folder / "new/store.restoring").symlink_to(freshet.data)
    assert "Not a directory" in freshet("restore", "copy", "--data", "new", code=1).stderr
    assert contents(freshet.data) == before


@pytest.mark.usefixtures("rows")
def test_a_flipped_byte_in_each_kind_of_file_is_named_and_never_served(freshet):
    # The log's fifth and sixth bytes are the length of its first record.
    places = [
        ("*.log", 5),
        ("*.log", None),
        ("*.sst", 3),
        ("*.blob", None),
        ("MANIFEST*", None),
        ("CURRENT", None),
    ]
    sound = freshet.data.rename(freshet.folder / "sound")
    for pattern, offset in places:
        shutil.copytree(sound, freshet.data)
        file = largest(freshet.data / "store", pattern)
        flip(file, offset)
        checked = freshet("check", code=1)
        assert file.name in checked.stdout + checked.stderr
        assert "XX001" in freshet.run(EVERYTHING, code=1).stderr
        assert "XX001" in freshet("backup", "copy", code=1).stderr
        assert contents(freshet.folder / "copy") == {}
        shutil.rmtree(freshet.data)


@pytest.mark.usefixtures("rows")
def test_a_server_names_the_damaged_file_and_table_and_refuses_a_backup(freshet, serve):
    freshet.use(serve())
    blob = largest(freshet.data / "store", "*.blob")
    flip(blob)
    lines = freshet("check", code=1).stdout.splitlines()
    assert [line.split(":")[0] for line in lines] == [f'file "{blob.name}"', 'table "c"']
    assert blob.name in freshet("backup", "copy", code=1).stderr
    assert contents(freshet.folder / "copy") == {}


@pytest.mark.usefixtures("rows")
def test_check_goes_past_a_damaged_table_file_if_the_directory_opens(freshet):
    sound = freshet.data.rename(freshet.folder / "sound")
    whole_reports = 0
    for file in (sound / "store").glob("*.sst"):
        shutil.copytree(sound, freshet.data)
        flip(freshet.data / "store" / file.name, 3)
        checked = freshet("check", code=1)
        assert file.name in checked.stdout + checked.stderr
        assert "freshet check" not in checked.stderr
        opens = freshet.start("run", "-c", "SELECT * FROM `.sys/topics`").wait() == 0
        assert ("files, 2 tables" in checked.stderr) == opens
        whole_reports += opens
        shutil.rmtree(freshet.data)
    assert whole_reports > 0


def rotate(log):
    log.rename(f"{log}.1")
    log.touch()


@pytest.mark.parametrize("then", ["SELECT 1", "CREATE TOPIC later"])
@pytest.mark.parametrize("harm", [Path.unlink, rotate, lambda log: log.write_bytes(b"")])
def test_a_server_that_loses_its_log_says_so_and_saves_its_commits_when_it_stops(freshet, serve, harm, then):
    server = serve()
    server.query("CREATE TABLE t (id Int32, PRIMARY KEY (id)); UPSERT INTO t (id) VALUES (1)")
    freshet.use(server)
    [log] = freshet.data.glob("store/*.log")
    harm(log)
    server.query(then)
    assert freshet("check", code=1).stdout.startswith(f'file "{log.name}"')
    assert log.name in freshet("backup", "copy", code=1).stderr
    server.stop()
    assert freshet.rows("SELECT id FROM t", "--data", freshet.data) == [{"id": 1}]


@pytest.mark.parametrize(
    ("store", "change", "fault"),
    [
        ("COLUMN", "valid_to = 3 WHERE valid_to = 2", "has versions that overlap"),
        ("ROW", "valid_to = NULL, is_current = true WHERE valid_to = 4", "has versions that overlap"),
        (
            "ROW",
            "valid_to = 2 WHERE valid_to = 4",
            "has a version whose valid_to is not after its valid_from",
        ),
        (
            "COLUMN",
            "is_current = true WHERE valid_to = 4",
            "has a version whose is_current contradicts its valid_to",
        ),
    ],
)
def test_a_broken_history_is_named_by_its_key(freshet, store, change, fault):
    freshet.run(HISTORY.format(store))
    assert freshet("check").stdout == ""
    freshet.run(f"UPDATE h SET {change}")
    assert freshet("check", code=1).stdout == f'transfer "x": key [7] of table "h" {fault}\n'
