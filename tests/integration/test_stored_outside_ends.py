"""The transfers of tests/format's samples that have an end in Kafka or ClickHouse, given servers again."""

import json
import sys

import pytest

from harness import ROOT, wait_until
from pages import example, shell
from tests.format.samples import DROP_CAPTURE, SAMPLES, unpack

STATUS = "SELECT state, error, lag_messages FROM `.sys/transfers` WHERE name = '{}'".format


def replacing(declaration):
    return declaration.replace("SOURCE IF NOT EXISTS", "SOURCE").replace("CREATE EXT", "CREATE OR ALTER EXT")


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def server(request, freshet, serve):
    """It has one change that the sample's transfers have not seen."""
    unpack(request.param, freshet)
    running = serve(variables={"PGHOST": freshet.variables["PGHOST"]})
    running.query(f"{DROP_CAPTURE}; UPSERT INTO `shop/people` (id, city) VALUES (3, 'Pune')")
    return running


@pytest.fixture
def topics(kafka):
    names = [kafka.create_topic(name="sample.people"), kafka.create_topic(2, name="sample.stock")]
    yield names
    for deletion in kafka.admin.delete_topics(names).values():
        deletion.result()


def test_they_go_on_from_their_positions_in_kafka(server, kafka, topics):
    people, stock = topics
    for partition in (0, 1):
        kafka.write(stock, [(None, "{}")] * 10, partition=partition)
    server.query(replacing(kafka.declaration("broker")))

    server.query("ALTER TRANSFER to_kafka SET (STATE = 'ACTIVE'); AWAIT TRANSFER to_kafka")
    [message] = kafka.read(people)
    assert json.loads(message.value())["payload"]["after"] == {"id": 3, "city": "Pune"}

    # It had read three messages of one partition and four of the other, in a topic with another id.
    wait_until(lambda: server.query(STATUS("kafka_letters"))[0]["lag_messages"])
    assert server.query(STATUS("kafka_letters"))[0]["lag_messages"] == 13
    server.query("ALTER TRANSFER kafka_letters SET (STATE = 'ACTIVE')")
    wait_until(lambda: server.query(STATUS("kafka_letters"))[0]["state"] == "ERROR")
    assert "is no longer the topic" in server.query(STATUS("kafka_letters"))[0]["error"]


def test_one_goes_on_from_its_position_into_clickhouse(server, clickhouse):
    house = clickhouse.shards[0]
    house.sql("DROP TABLE IF EXISTS sample_people")
    house.sql(
        "CREATE TABLE sample_people (id Int32, city Nullable(String), _version UInt64, _deleted UInt8) "
        "ENGINE = ReplacingMergeTree(_version) ORDER BY id"
    )
    server.query(replacing(house.declaration("house")))
    server.query("ALTER TRANSFER to_clickhouse SET (STATE = 'ACTIVE'); AWAIT TRANSFER to_clickhouse")
    assert house.rows("SELECT id, city FROM sample_people") == [{"id": 3, "city": "Pune"}]


def test_the_manuals_command_makes_a_sample_that_opens(freshet):
    places = {
        "build/release/freshet tests/format": f"'{freshet.program}' '{freshet.folder}'",
        ".env/bin/python": sys.executable,
    }
    shell(freshet, f"cd '{ROOT}'; " + example("docs/reliability.md", "PYTHONPATH=", places))
    [sample] = freshet.folder.glob("version-*.tar.xz")
    assert unpack(sample, freshet)["queries"]
    assert "no damage" in freshet("check").stderr
