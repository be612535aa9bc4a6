"""Today's build opens each sample, gives the same answers, and goes on writing."""

import json

import pytest

from tests.format.samples import DROP_CAPTURE, SAMPLES, unpack


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def answers(request, freshet):
    return unpack(request.param, freshet)


def in_any_order(rows):
    return sorted(json.dumps(row) for row in rows)


def test_todays_version_has_a_sample(freshet):
    freshet.run("CREATE TOPIC t")
    version = (freshet.data / "FORMAT").read_text().split()[1]
    assert f"version-{version}.tar.xz" in [sample.name for sample in SAMPLES]


def test_it_gives_the_answers_that_it_gave(freshet, serve, answers):
    freshet("check")
    server = serve(variables={"PGHOST": freshet.variables["PGHOST"]})
    for query, rows in answers["queries"].items():
        assert in_any_order(server.query(query)) == in_any_order(rows), query
    for read, messages in answers["messages"].items():
        assert server.request("GET", read).lines() == messages, read
    assert server.query("SELECT * FROM `shop/people`", "analyst", "sample password") == [
        {"id": 1, "city": "Lima"}
    ]


@pytest.mark.usefixtures("answers")
def test_writing_goes_on_where_it_stood(freshet, serve):
    def select(query):
        return [tuple(row.values()) for row in freshet.rows(query)]

    server = serve(variables={"PGHOST": freshet.variables["PGHOST"]})
    server.query(DROP_CAPTURE)
    server.stop()
    freshet.run("""
        ALTER TRANSFER paused SET (STATE = 'ACTIVE');
        ALTER TRANSFER stopped SKIP MESSAGE;
        UPSERT INTO `shop/people` (id, city) VALUES (1, 'Pune'), (2, 'Kyiv');
        UPSERT INTO bulk (id, city) VALUES (5, 'back'), (6, 'moved');
        VERIFY TRANSFER to_hard; VERIFY TRANSFER to_soft; VERIFY TRANSFER to_history; VERIFY TRANSFER paused;
    """)
    assert select("SELECT id, city, is_current FROM history ORDER BY id, valid_from") == [
        (1, "Oslo", False),
        (1, "Lima", False),
        (1, "Pune", True),
        (2, "Bern", False),
        (2, "Kyiv", True),
    ]
    assert select("SELECT COUNT(*), COUNT(digest), COUNT_IF(city = 'moved') FROM bulk") == [(1198, 1197, 1)]
    # The transfers to outside systems are paused, and have all but those two changes.
    waiting = "SELECT lag_messages FROM `.sys/transfers` WHERE name IN ('to_kafka', 'to_clickhouse')"
    assert select(waiting) == [(2,), (2,)]

    # The producer has used the number 5. The other two are late, the second for a key that has been deleted.
    events = [(3, 1, 1), (1, 20, 200), (2, 40, 7)]
    lines = [json.dumps(dict(zip(("item", "time", "cents"), event, strict=True))) for event in events]
    freshet("topic", "write", "prices", "--producer=till", "--sequence=5", feed="\n".join(lines))
    assert select("SELECT * FROM latest") == select("SELECT * FROM strict") == [(1, 300)]
    assert select("SELECT item, cents, valid_from, valid_to FROM slotted ORDER BY item, valid_from") == [
        (1, 100, 10, 20),
        (1, 200, 20, 30),
        (1, 300, 30, None),
        (2, 5, 10, 40),
        (2, 7, 40, 50),
    ]

    # A key keeps its partition.
    freshet("topic", "write", "keyed", "--key-separator=|", feed="k0|new\nk1|new\n")
    assert len({(m["key"], m["partition"]) for m in freshet.messages("keyed") if m.get("key")}) == 2
    freshet("check")
