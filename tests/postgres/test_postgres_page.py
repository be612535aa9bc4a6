"""The manual's examples that read PostgreSQL."""

import signal

import pytest

from harness import PATIENCE_S
from pages import example, start

HISTORY = "SELECT city, is_current FROM customers ORDER BY valid_from"
MOVED = [{"city": "Oslo", "is_current": False}, {"city": "Lima", "is_current": True}]


@pytest.fixture
def shop(source):
    source.sql(
        "CREATE TABLE customers (id int PRIMARY KEY, city text); INSERT INTO customers VALUES (1, 'Oslo')"
    )
    return source


def test_the_command(freshet, shop):
    places = {"postgres://app@localhost/shop": shop.url}
    line = example("README.md", "freshet sync", places)
    assert example("docs/postgres.md", "freshet sync", places) == line
    following = start(freshet, line, ready="Following")
    following.send_signal(signal.SIGINT)
    assert following.wait(PATIENCE_S) == 0
    shop.sql("UPDATE customers SET city = 'Lima'")
    assert freshet.rows(HISTORY, "--data=warehouse") == MOVED


def test_the_statements(freshet, shop):
    places = {
        "'...'": f"'{shop.server.password}'",
        "localhost:5432": f"127.0.0.1:{shop.server.port}",
        "'shop'": f"'{shop.name}'",
        "'app'": "'postgres'",
    }
    freshet.run(example("docs/postgres.md", "CREATE SECRET", places))
    shop.sql("UPDATE customers SET city = 'Lima'")
    assert freshet.rows(HISTORY) == MOVED
