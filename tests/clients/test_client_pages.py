"""The manual's examples of commands, curl, psql and psycopg."""

import datetime
import json
import re
import shutil
from decimal import Decimal

import psycopg
import pytest

from bench.freshet_server import HOST, make_certificate
from bench.postgres_server import programs
from harness import PATIENCE_S, ROOT, parse_lines
from pages import example, shell, start
from tools.ports import reserve_ports

SHOP = """
    CREATE TABLE customers (id Int32 NOT NULL, city Utf8, PRIMARY KEY (id));
    ALTER TABLE customers ADD CHANGEFEED updates WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_IMAGE');
    CREATE TABLE dimension (id Int32 NOT NULL, city Utf8, PRIMARY KEY (id)) WITH (STORE = COLUMN);
    CREATE TRANSFER keep_dimension FROM `customers/updates` TO dimension WITH (FORMAT = 'DEBEZIUM_JSON');
    INSERT INTO customers (id, city) VALUES (1, 'Oslo'), (2, "L'Aquila");
    CREATE TOPIC events;
"""
CITIES = "SELECT id, city FROM dimension"
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl")


@pytest.fixture
def shop(serve):
    server = serve()
    server.query(SHOP)
    return server


def test_commands_on_a_data_directory(freshet):
    freshet.run(SHOP, "--data=db")
    assert " 2 | L'Aquila\n(1 row)" in shell(freshet, example("docs/commands.md", "freshet run --data db"))
    freshet.file("monday.jsonl", "1\n2\n")
    shell(freshet, 2 * example("docs/commands.md", "freshet topic write --data db"))
    assert freshet.bodies("events", "--data=db") == ["1", "2"]


def test_a_command_through_a_server(freshet, shop):
    shop.query("CREATE USER loader PASSWORD 'secret'; GRANT INSERT ON events TO loader")
    freshet.file("monday.jsonl", "1\n2\n")
    shell(freshet, example("docs/commands.md", "export FRESHET_URL", {"http://127.0.0.1:8765": shop.url}))
    assert shop.query("SELECT messages FROM `.sys/topics` WHERE name = 'events'") == [{"messages": 2}]


def test_checking_backing_up_and_restoring(freshet, shop):
    freshet.run(SHOP, "--data=db")
    rows = freshet.rows(CITIES, "--data=db")
    freshet.variables["FRESHET_PASSWORD"] = shop.password
    places = {"http://127.0.0.1:8765": shop.url}
    shell(freshet, example("docs/operations.md", "freshet check", places))
    shell(freshet, example("docs/operations.md", "freshet backup", places))
    freshet.run("DELETE FROM customers", "--data=db")
    shell(freshet, example("docs/operations.md", "mv db"))
    assert freshet.rows(CITIES, "--data=db") == rows != []


def test_debeziums_messages_from_a_file(freshet):
    events = [
        {"op": "u", "after": {"id": 1, "city": city}, "source": {"lsn": lsn}}
        for city, lsn in [("Lima", 9), ("Oslo", 8)]
    ]
    freshet.file("customers.jsonl", "\n".join(map(json.dumps, events)))
    assert " 1 | Lima | " in shell(freshet, example("docs/debezium.md", "export FRESHET_DATA"))


def test_the_example_scripts(freshet):
    folder = ROOT / "examples"
    shutil.copytree(folder, freshet.folder / "examples")
    printed = shell(freshet, example("examples/README.md", "freshet run examples"))
    assert printed == (folder / "scd1_transfer.out").read_text()
    printed = shell(freshet, example("examples/README.md", "freshet run --data logs"))
    assert printed.endswith((folder / "access_log.out").read_text())


def test_parameters(freshet):
    freshet.run("CREATE TABLE customers (id Uint64 NOT NULL, name Utf8, PRIMARY KEY (id))")
    script = example("docs/tables.md", "DECLARE $since")
    flags = " ".join(line.partition(" -- ")[2] for line in script.splitlines())
    shell(freshet, f"freshet run --data data {flags} {freshet.file('rows.yql', script)}")
    assert freshet.rows("SELECT * FROM customers") == [{"id": 7, "name": "Cy"}]
    freshet.run(example("docs/access.md", "DECLARE $pw"), "--param=pw=hidden")
    assert freshet.rows("SELECT name, variable FROM `.sys/secrets`") == [{"name": "pw", "variable": None}]


def test_an_imports_error(freshet):
    freshet.run("CREATE TABLE prices (id Int32 NOT NULL, price Decimal(12, 2), PRIMARY KEY (id))")
    freshet.file("prices.csv", "id,price\n" + "1,2.5\n" * 1040 + "2,19.999\n")
    refusal = freshet("import", "prices", "prices.csv", code=1).stderr
    assert refusal == example("docs/import-export.md", "error")


def test_a_debezium_record(freshet):
    def without_commit(record):
        record["payload"]["source"] |= dict.fromkeys(["ts_ms", "step", "txId"])
        return record

    freshet.run("""
        CREATE TABLE t (id Uint64 NOT NULL, city Utf8, zip Uint32, PRIMARY KEY (id));
        INSERT INTO t (id, city) VALUES (7, 'Oslo');
        ALTER TABLE t ADD CHANGEFEED f WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_AND_OLD_IMAGES');
        UPDATE t SET city = 'Bern';
    """)
    [written], shown = freshet.bodies("t/f"), example("docs/changefeeds.md", '{"payload"')
    assert without_commit(json.loads(written)) == without_commit(json.loads(shown))


def test_starting_a_server(freshet):
    pg, http = (f"{HOST}:{port}" for port in reserve_ports(freshet, 2))
    freshet.variables["FRESHET_PASSWORD"] = "secret"
    make_certificate(freshet.folder)
    plain = example("docs/server.md", "FRESHET_PASSWORD", {"\n": f" --pg-listen {pg} --http-listen {http}"})
    with_tls = example("docs/server.md", "freshet serve", {"0.0.0.0:5433": pg, "0.0.0.0:8765": http})
    for line, scheme in [(plain, "http"), (with_tls, "https")]:
        server = start(freshet, line, ready="listening for HTTP")
        place = [f"--url={scheme}://{http}", "--ca-file=server.crt"]
        assert freshet.rows("SELECT 1 AS n", *place) == [{"n": 1}]
        server.terminate()
        assert server.wait(PATIENCE_S) == 0


def test_the_service_as_its_unit_starts_it(freshet):
    [command] = re.findall("ExecStart=(.*)", (ROOT / "packaging/freshet.service").read_text())
    pg, http = (f"{HOST}:{port}" for port in reserve_ports(freshet, 2))
    command = command.replace("/var/lib/freshet", "data") + f" --pg-listen {pg}"
    places = {"/var/lib/freshet": "data", "127.0.0.1:8765": http, "sudo cat": "cat"}
    _start_it, log_in = example("docs/install.md", "sudo systemctl", places).split("\n", 1)
    server = start(freshet, f"{command} --http-listen {http}", ready="listening for HTTP")
    shell(freshet, f"{{ {log_in} }} <<< 'CREATE TOPIC kept;'")
    server.terminate()
    assert server.wait(PATIENCE_S) == 0

    make_certificate(freshet.folder)
    settings = example("docs/install.md", "FRESHET_OPTIONS", {"0.0.0.0:8765": http, "/etc/freshet/": ""})
    start(freshet, f"{settings.strip()} bash -c 'exec {command}'", ready="listening for HTTP")
    freshet.variables["FRESHET_PASSWORD"] = (freshet.folder / "data/admin-password").read_text().strip()
    place = [f"--url=https://{http}", "--ca-file=server.crt"]
    assert freshet.rows("SELECT name FROM `.sys/topics`", *place) == [{"name": "kept"}]


def test_prometheus_is_pointed_at_the_default_port_as_a_user_without_grants(freshet, serve):
    settings = example("docs/monitoring.md", "scrape_configs")
    [(user, target)] = re.findall(r'username: (\w+),.*targets: \["(.*)"\]', settings, re.DOTALL)
    assert target in freshet("serve", "--help").stdout
    server = serve()
    server.query(f"CREATE USER {user} PASSWORD 'from the file'")
    assert server.metrics(user, "from the file")["freshet_disk_free_bytes"] > 0


@needs_curl
def test_http(freshet, shop):
    places = {"admin:secret": f"admin:{shop.password}", "localhost:8765": shop.url}
    query = example("docs/server.md", "curl -u admin:secret 'localhost:8765/v1/query", places)
    assert shell(freshet, query) == '{"id":1,"city":"Oslo"}\n'
    [refusal] = parse_lines(shell(freshet, query.replace("customers", "custmers")))
    del refusal["error"]["position"]
    assert refusal == json.loads(example("docs/server.md", '{"error"'))

    freshet.file("events.jsonl", "1\n2\n3\n")
    write = example("docs/server.md", "curl -u admin:secret 'localhost:8765/v1/topics/events", places)
    assert shell(freshet, write) == example("docs/server.md", '{"written"')

    shop.query(
        "UPSERT INTO customers SELECT * FROM AS_TABLE(ListMap(ListFromRange(3, 700), ($n) -> (<|id: $n|>)))"
    )
    read = example("docs/server.md", "curl -u admin:secret 'localhost:8765/v1/topics/customers", places)
    assert [message["offset"] for message in parse_lines(shell(freshet, read))] == list(range(500, 600))


def test_psycopg(shop):
    printed = []
    names = {"psycopg": psycopg, "url": shop.pg_url(), "print": printed.extend}
    exec(example("docs/postgres-clients.md", "with psycopg"), names)
    assert sorted(printed) == [("L'Aquila", 1), ("Oslo", 2)]


def test_psql(freshet, serve):
    server = serve()
    freshet.variables["URL"] = server.pg_url()
    psql = f"'{programs()}/psql' "
    freshet.file("deploy.yql", SHOP.replace('"L\'Aquila"', "'Lima'"))
    shell(freshet, example("docs/postgres-clients.md", "psql", {"psql ": psql}))
    freshet.file("customers.csv", "id,city\n3,Oslo\n")
    load, save = example("docs/postgres-clients.md", "\\copy").splitlines()
    freshet.file("copy.sql", f"{load}\nAWAIT TRANSFER keep_dimension;\n{save}\n")
    shell(freshet, psql + '"$URL" -v ON_ERROR_STOP=1 -f copy.sql')
    assert sorted((freshet.folder / "oslo.csv").read_text().split()) == ["1,Oslo", "3,Oslo", "id,city"]


def test_a_query_in_postgresqls_dialect(serve):
    server = serve()
    placed = datetime.datetime.now(datetime.UTC)
    with psycopg.connect(server.pg_url(), autocommit=True) as db:
        db.execute("""
            CREATE TABLE customers (id Int32 NOT NULL, profile Json, PRIMARY KEY (id));
            CREATE TABLE "sales/orders" (
                id Int32 NOT NULL, customer Int32, placed Timestamp, amount Decimal(8, 2), PRIMARY KEY (id));
            INSERT INTO customers VALUES (1, '{"tier": "gold"}');
        """)
        orders = "INSERT INTO sales.orders VALUES (1, 1, %s, 1.25), (2, 1, %s, 2.25), (3, 1, '2001-01-01', 9)"
        db.execute(orders, [placed, placed])
        rows = db.execute(example("docs/postgres-clients.md", "SELECT to_char")).fetchall()
    assert rows == [(f"{placed:%Y-%m}", "gold", Decimal("1.75"))]
