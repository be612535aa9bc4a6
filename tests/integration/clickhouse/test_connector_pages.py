"""The manual's examples that use Kafka or ClickHouse."""

import json

import pytest

from pages import example, shell
from tools.clickhouse import HOST, USER

EVENT = ('{"id": 1}', json.dumps({"op": "c", "after": {"id": 1, "city": "Oslo"}, "source": {"ts_ms": 1}}))


def reaching(freshet, house, location):
    """The places of a source's statement. Unlike the manual's server, this one wants a password."""
    server = house.shards[0]
    freshet.variables["FRESHET_SECRET_PW"] = server.password
    login = f"AUTH_METHOD = 'BASIC', LOGIN = '{USER}', PASSWORD_SECRET_PATH = 'pw'"
    return {location: f"{HOST}:{server.port}", "'default', AUTH_METHOD = 'NONE'": f"'{house.name}', {login}"}


@pytest.mark.parametrize("is_sharded", [False, True])
def test_clickhouse(freshet, debian, is_sharded):
    if is_sharded:
        shards = example("docs/clickhouse.md", "CREATE TABLE ships_part", {"default": debian.name})
        for statement in shards.split(";")[:-1]:
            debian.on_each(statement)
    freshet.run(example("docs/clickhouse.md", "CREATE EXTERNAL", reaching(freshet, debian, "localhost:8123")))
    server = debian.shards[0]
    url = f"'{USER}:{server.password}@{HOST}:{server.port}/?database={debian.name}'"
    assert shell(freshet, example("docs/clickhouse.md", "curl", {"localhost:8123": url})) == "1\tTern\n"


def test_kafka(freshet, kafka):
    read, published = kafka.create_topic(), kafka.create_topic()
    kafka.write(read, [EVENT])
    places = {"localhost:9092": kafka.listeners.plain, "shop.public.customers": read}
    [row] = freshet.rows(example("docs/kafka.md", "CREATE EXTERNAL", places))
    assert (row["city"], row["is_current"]) == ("Oslo", True)

    freshet.run("CREATE TOPIC `pg/customers/updates`")
    freshet.run(example("docs/kafka.md", "CREATE TRANSFER publish", {"bus.customers": f"bus.{published}"}))
    freshet("topic", "write", "pg/customers/updates", feed="a change")
    assert [message.value() for message in kafka.read(published)] == [b"a change"]


def test_a_worker(freshet, kafka, debian):
    topic = kafka.create_topic()
    kafka.write(topic, [EVENT])
    places = {"kafka:9092": kafka.listeners.plain, "bus.customers": f"bus.{topic}", "loaders": topic}
    places |= reaching(freshet, debian, "clickhouse:8123")
    freshet.run(2 * example("docs/scaling.md", "CREATE EXTERNAL", places))
    assert debian.tuples("SELECT id, city FROM customers_current") == [(1, "Oslo")]
