"""What docs/limits.md promises: refusals that name the limit and take little memory, and sizes that work."""

import json
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from limit_cases import EXPANDING_QUERIES, GROWING_QUERIES, PAST_A_LIMIT, ROWS, dense_json, listed, nested

from frontend import SYNC, Frontend, bind, close, execute, parse, query
from harness import PATIENCE_S
from serving import NUMBERS

MOST_KIB = 1_000_000
# A process starts with its parent's peak of memory, so a small one stands between pytest and the program.
MEASURED = """
import resource, subprocess, sys
print(subprocess.call(sys.argv[1:]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
AS_JSON = {"Content-Type": "application/json"}
FEED = "ADD CHANGEFEED f WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_AND_OLD_IMAGES')"


def peak_kib_of(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_script_past_a_limit_is_refused(freshet, name):
    script, words = PAST_A_LIMIT[name]
    file = freshet.folder / freshet.file("script.yql", script())
    command = [sys.executable, "-c", MEASURED, freshet.program, "run", file]
    result = subprocess.run(
        command, env=freshet.variables, capture_output=True, text=True, timeout=PATIENCE_S
    )
    file.unlink()
    code, peak_kib = map(int, result.stdout.split()[-2:])
    assert code == 1
    assert words in result.stderr
    assert len(result.stderr) < 1000
    assert peak_kib < MOST_KIB


def test_a_query_that_would_expand_past_a_limit_is_refused(serve):
    server = serve()
    with psycopg.connect(server.pg_url(), autocommit=True) as db:
        for text in [*EXPANDING_QUERIES.values(), "SELECT 1;" * 5_000_000]:
            with pytest.raises(psycopg.errors.ProgramLimitExceeded):
                db.execute(text)
        picked = nested("CASE ", "n", " WHEN 1 THEN 2 WHEN 2 THEN 3 WHEN 3 THEN 1 END", 4)
        part = nested("split_part(", "n || ',x'", ", ',', 1)", 4)
        modest = f"SELECT {picked} AS a, {part}, a + a AS b, n BETWEEN 2 AND 3 {ROWS} ORDER BY b"
        assert db.execute(modest).fetchall() == [(1, "3", 2, True), (2, "1", 4, False), (3, "2", 6, True)]
    assert peak_kib_of(server) < MOST_KIB


def test_a_query_that_would_build_huge_values_is_refused_and_gives_its_memory_back(serve):
    server = serve("--query-memory", "64")
    modest = """SELECT sum(length(regexp_replace(
                    replace(n || repeat('ab', 500000), 'a', 'cd'), '^.', repeat('e', 100), 'g')))
                FROM generate_series(1, 9) t (n)"""
    with psycopg.connect(server.pg_url(), autocommit=True) as db:
        for name, (text, code) in GROWING_QUERIES.items():
            with pytest.raises(psycopg.Error) as refusal:
                db.execute(text)
            assert refusal.value.sqlstate == code, name
        assert db.execute(modest).fetchall() == [(9 * 1_500_100,)]
    assert peak_kib_of(server) < MOST_KIB


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (lambda: f'{{"p": {dense_json(30_000_000)}}}', "more than 8388608 values"),
        (lambda: f'{{"p": "{dense_json(30_000_000)}"}}', "more than 8388608 values"),
        (lambda: "{" + listed('"{n}":1', 1_000_000, ",") + "}", "more than 100000 members"),
    ],
    ids=["values", "values in a text", "members"],
)
def test_a_request_of_dense_json_is_refused(serve, parameters, words):
    server = serve()
    body = f'{{"script": "DECLARE $p AS Struct<a: Int32>; SELECT $p", "parameters": {parameters()}}}'
    assert words in server.request("POST", "/v1/query", body, AS_JSON).error()["message"]
    assert peak_kib_of(server) < MOST_KIB


def test_a_topics_request_of_dense_json_is_refused(serve):
    server = serve()
    server.query("CREATE TOPIC m")
    assert server.request("POST", "/v1/topics/m", dense_json(30_000_000), AS_JSON).error()["code"] == "54000"
    assert peak_kib_of(server) < MOST_KIB


def test_json_may_have_just_as_many_values_as_the_limit(freshet):
    length = "SELECT Yson::GetLength(CAST('{}' AS Json)) AS n"
    assert freshet.rows(length.format(dense_json(8_388_608))) == [{"n": 8_388_607}]
    assert "8388608 values" in freshet.run(length.format(dense_json(8_388_609)), code=1).stderr


@pytest.mark.parametrize(
    "way",
    [
        "WITH (FORMAT = 'DEBEZIUM_JSON')",
        "USING ($m) -> ([<| id: Yson::ConvertToInt64(CAST($m._data AS Json).after.id) |>])",
    ],
    ids=["format", "lambda"],
)
def test_a_message_of_too_many_values_stops_its_transfer(serve, way):
    server = serve()
    server.query(
        f"CREATE TOPIC m; CREATE TABLE d (id Int64, PRIMARY KEY (id)); CREATE TRANSFER t FROM m TO d {way}"
    )
    for key, values in [(1, 5_000_000), (2, 30_000_000)]:
        server.write(
            "m", [f'{{"op": "c", "after": {{"id": {key}}}, "source": {{"a": {dense_json(values)}}}}}']
        )
    assert "8388608 values" in str(server.request("POST", "/v1/query", "AWAIT TRANSFER t").error())
    server.query("ALTER TRANSFER t SKIP MESSAGE; AWAIT TRANSFER t")
    assert server.query("SELECT id FROM d") == [{"id": 1}]
    assert peak_kib_of(server) < MOST_KIB


def test_a_connections_portals_share_one_limit_on_held_rows(serve):
    forty_megabytes = f"SELECT '{'x' * 4000}' || CAST(n AS String) FROM {NUMBERS(10_000)}"
    server = serve()
    with Frontend(server.pg_port).log_in(server.password) as client:
        client.say(query("SET syntax = 'yql'; BEGIN"))

        def fetch_one(portal):
            return client.say(parse(forty_megabytes), bind(portal=portal), execute(portal, 1), SYNC)

        assert fetch_one("a").endswith(" s Z(T)")
        client.say(close("P", "a"), SYNC)
        assert fetch_one("b").endswith(" s Z(T)")
        assert fetch_one("c") == "1 2 E(54000) Z(E)"


def test_a_message_of_10_mb_reaches_its_dimension(freshet):
    freshet.run("CREATE TOPIC m; CREATE TRANSFER t FROM m TO d WITH (FORMAT = 'DEBEZIUM_JSON', KEY = 'id')")
    row = {"id": 1, "text": listed("{n:09}", 1_000_000, " ")}
    message = json.dumps({"op": "c", "after": row})
    freshet("topic", "write", "m", feed=message)
    assert freshet.bodies("m") == [message]
    assert freshet.rows("SELECT id, text FROM d") == [row]


@pytest.mark.parametrize("scd", [1, 2])
def test_a_table_of_1000_columns_is_followed_and_exported(freshet, scd):
    names = listed("c{n}", 1000)
    rows = [{f"c{n}": row * 1000 + n for n in range(1000)} for row in range(50)]
    freshet.run(f"""
        CREATE TABLE s ({listed("c{n} Int64", 1000)}, PRIMARY KEY (c0));
        ALTER TABLE s {FEED};
        CREATE TRANSFER t FROM `s/f` TO d WITH (FORMAT = 'DEBEZIUM_JSON', SCD = {scd});
        UPSERT INTO s ({names}) VALUES {", ".join(str(tuple(row.values())) for row in rows)};
        UPDATE s SET c999 = -c999;
    """)
    expected = [row | {"c999": -row["c999"]} for row in rows]
    assert freshet.rows(f"SELECT {names} FROM d {'WHERE is_current' * (scd == 2)} ORDER BY c1") == expected
    freshet("export", "s", "s.parquet")
    freshet.run("DELETE FROM s")
    freshet("import", "s", "s.parquet")
    assert freshet.rows("SELECT * FROM s") == expected


@pytest.mark.parametrize("store", ["ROW", "COLUMN"])
def test_values_of_100000_rows_are_written(freshet, store):
    assert freshet.rows(f"""
        CREATE TABLE t (id Int64 NOT NULL, name Utf8, PRIMARY KEY (id)) WITH (STORE = {store});
        UPSERT INTO t (id, name) VALUES {listed("({n}, 'n{n}')", 100_000)};
        SELECT COUNT(*) AS n FROM t WHERE name = 'n' || CAST(id AS String);
    """) == [{"n": 100_000}]


def test_200_transfers_run_at_once(freshet):
    pipeline = f"""
        CREATE TABLE s{{n}} (id Int32 NOT NULL, PRIMARY KEY (id));
        ALTER TABLE s{{n}} {FEED};
        CREATE TRANSFER t{{n}} FROM `s{{n}}/f` TO d{{n}} WITH (FORMAT = 'DEBEZIUM_JSON');
    """
    freshet.run(listed(pipeline, 200, ""))
    freshet.run(listed("UPSERT INTO s{n} (id) VALUES ({n});", 200, ""))
    assert freshet.rows(listed("SELECT id FROM d{n};", 200, "")) == [{"id": n} for n in range(200)]
