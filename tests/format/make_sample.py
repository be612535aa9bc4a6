"""Writes a sample of the stored format: a data directory, with the answers that it gave when it was made.

    python -m tests.format.make_sample build/release/freshet tests/format

It starts PostgreSQL, Kafka and ClickHouse, and needs the packages that `make test-integration` installs.
The archive goes into the folder, and is named after the format's version.
Never replace one that a release has written.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from bench.freshet_server import FreshetServer
from bench.postgres_server import PostgresServer
from tools.clickhouse import ClickHouseCluster
from tools.kafka import KafkaBroker
from tools.kafka_client import KafkaClient

FOLDER = Path(__file__).resolve().parent
# Without a LOCATION the server is the one that PGHOST names, so a sample leads nowhere by itself.
CAPTURE = """
    CREATE EXTERNAL DATA SOURCE pg WITH (SOURCE_TYPE = 'PostgreSQL', DATABASE_NAME = 'postgres',
        AUTH_METHOD = 'BASIC', LOGIN = 'postgres', SCHEMA = 'public', SSLMODE = 'prefer');
    ALTER TABLE pg.parts ADD CHANGEFEED updates
        WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_IMAGE', INITIAL_SCAN = TRUE, EXCLUDE_COLUMNS = 'note');
    ALTER TOPIC `pg/parts/updates` ADD CONSUMER keeper WITH (important = TRUE);
    CREATE TRANSFER to_parts FROM `pg/parts/updates` TO parts WITH (FORMAT = 'DEBEZIUM_JSON');
"""
# The secret has no value, so nothing connects to these.
DISCONNECT = """
    CREATE OR ALTER EXTERNAL DATA SOURCE broker WITH (SOURCE_TYPE = 'Kafka', LOCATION = 'broker.invalid:9092',
        AUTH_METHOD = 'BASIC', LOGIN = 'app', PASSWORD_SECRET_PATH = 'from_the_environment',
        SESSION_TIMEOUT = Interval('PT20S'));
    CREATE OR ALTER EXTERNAL DATA SOURCE house WITH (SOURCE_TYPE = 'ClickHouse', LOCATION = 'house.invalid',
        DATABASE_NAME = 'default', AUTH_METHOD = 'BASIC', LOGIN = 'app',
        PASSWORD_SECRET_PATH = 'from_the_environment');
    DROP SECRET house_password;
"""
ANALYSTS_TRANSFER = """
    CREATE TRANSFER routed FROM `shop/people/feed` TO `routes/even` USING ($msg) -> (
        <|n: $msg._offset, __ydb_table: IF($msg._offset % 2 = 1, 'odd')|>
    ) WITH (DIRECTORY = 'routes', FLUSH_INTERVAL = Interval('PT0.05S'));
    AWAIT TRANSFER routed;
"""
VIEWS = {
    "tables": "name, store, primary_key, row_count, ttl",
    "topics": "name, partitions, start_offset, consumers",
    "consumers": "topic, name, important, transfer, committed_offset",
    "changefeeds": "name, table_name, topic, format, mode",
    "transfers": (
        "name, source, target, consumer, creator, state, error_partition, error_offset, error_data, "
        "messages_read, rows_written, malformed_messages, stale_messages, dead_letters"
    ),
    "dead_letters": "transfer, `partition`, offset, key, data, error",
    "users": "name, is_admin, has_password",
    "grants": "user_name, path, privileges",
    "secrets": "name, variable",
    "sources": "name, type, location, database_name, login, password_secret, changefeeds",
}


def price(item, time, cents):
    return json.dumps({"item": item, "time": time, "cents": cents}) + "\n"


def run_command(program, data, *arguments, feed="", code=0):
    done = subprocess.run([program, *arguments, "--data", data], input=feed, text=True, capture_output=True)
    assert done.returncode == code, done.stderr


def fill(command):
    command("run", FOLDER / "objects.yql")
    # Messages of one shape, enough for a blob file; and some of none.
    digests = (hashlib.sha256(b"%d" % number).hexdigest() for number in range(700))
    shaped = "".join(f'k{n % 2}|{{"n":{n},"digest":"{digest}"}}\n' for n, digest in enumerate(digests))
    command("topic", "write", "keyed", "--key-separator=|", feed=shaped + "k0|\n")
    command("topic", "write", "keyed", "--attribute=origin=sample", feed="plain text\n[1, {}]\n")
    prices = price(1, 10, 100) + price(1, 30, 300) + price(2, 10, 5) + price(2, 50, 0) + price(None, 1, 1)
    command("topic", "write", "prices", "--producer=till", "--sequence=1", feed=prices, code=1)


def fill_from_outside(command):
    with KafkaBroker() as broker, ClickHouseCluster(shards=1) as cluster:
        kafka = KafkaClient(broker.listeners)
        kafka.create_topic(name="sample.people")
        stock = kafka.create_topic(2, name="sample.stock")
        counts = [json.dumps({"id": n % 2, "count": n, "day": 20_000 + n}) for n in range(5)]
        kafka.write(stock, [(None, count) for count in counts[0::2]], partition=0)
        kafka.write(stock, [(None, count) for count in [*counts[1::2], "[]", "{"]], partition=1)
        command("run", feed=kafka.declaration("broker") + cluster.shards[0].declaration("house"))
        command("run", FOLDER / "outside.yql", code=1)
        command("run", feed=DISCONNECT)


def fill_from_postgres(command, postgres):
    postgres.sql(
        "CREATE TABLE parts (id int PRIMARY KEY, cost numeric(8, 2), made date, sizes int[], note text)"
    )
    postgres.sql("INSERT INTO parts VALUES (1, 2.5, '1999-12-31', '{1,2}'), (2, NULL, NULL, NULL)")
    command("run", feed=CAPTURE)
    postgres.sql("DELETE FROM parts WHERE id = 2")
    # The later deletes are stored as single bits.
    command("run", feed="".join(f"DELETE FROM bulk WHERE id = {number};" for number in (5, 600, 1199)))


def ask(server):
    def names(view):
        return [row["name"] for row in server.query(f"SELECT name FROM `.sys/{view}`")]

    queries = [f"SELECT {columns} FROM `.sys/{view}`" for view, columns in VIEWS.items()]
    queries += [f"SELECT * FROM `{table}`" for table in names("tables")]
    queries += [f"SHOW CREATE TABLE `{table}`" for table in names("tables")]
    queries += [f"SHOW CREATE TRANSFER `{transfer}`" for transfer in names("transfers")]
    queries += [f"SHOW CREATE EXTERNAL DATA SOURCE `{source}`" for source in names("sources")]
    queries += [f"SHOW CREATE TOPIC `{topic}`" for topic in ("keyed", "prices")]
    reads = [
        f"/v1/topics/{row['topic']}?partition={row['partition']}&from=0&limit={row['end_offset']}"
        for row in server.query("SELECT * FROM `.sys/partitions` WHERE end_offset > 0")
    ]
    return {
        "queries": {query: server.query(query) for query in queries},
        "messages": {read: server.request("GET", read).lines() for read in reads},
    }


def worth_keeping(member):
    """RocksDB's diary and its record of options are never read, and name the machine's paths."""
    if Path(member.name).name.startswith(("LOG", "OPTIONS")):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(program, folder):
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() as postgres:
        os.environ.update(PGHOST="127.0.0.1", PGPORT=str(postgres.port), PGPASSWORD=postgres.password)
        data, answers = Path(scratch, "data"), Path(scratch, "answers.json")
        command = functools.partial(run_command, program, data)
        fill(command)
        fill_from_outside(command)
        fill_from_postgres(command, postgres)
        with FreshetServer(program, data) as server:
            server.query(ANALYSTS_TRANSFER, "analyst", "sample password")
            answers.write_text(json.dumps(ask(server), indent=1))
        # The last commits of a command stay in the log.
        command("run", feed="CREATE SECRET last; DROP SECRET last")
        for kind in ("chunks-*.blob", "segments-*.blob", "*.sst", "*.log"):
            assert any(file.stat().st_size > 0 for file in data.glob(f"store/{kind}")), kind
        sample = folder / f"version-{(data / 'FORMAT').read_text().split()[1]}.tar.xz"
        with tarfile.open(sample, "w:xz") as archive:
            for path in (data, answers):
                archive.add(path, path.name, filter=worth_keeping)
    print(f"wrote {sample}, {sample.stat().st_size} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
