"""VERIFY and REBUILD of a transfer that PostgreSQL feeds."""

import pytest

CUSTOMERS = """
    CREATE TABLE customers (id int PRIMARY KEY, name text, spent numeric(9, 2), ssn text);
    INSERT INTO customers SELECT id, 'n' || id, id / 4.0, 'secret' FROM generate_series(1, 5) id"""
CHANGES = "UPDATE customers SET name = 'new' WHERE id = 5; DELETE FROM customers WHERE id = 4"
VERIFY = "VERIFY TRANSFER customers_transfer"
REBUILD = "ALTER TRANSFER customers_transfer REBUILD"


def sync(freshet, source, *flags):
    source.sql(CUSTOMERS)
    freshet("sync", source.url, "--table=customers", "--exclude-column=ssn", *flags)
    source.sql(CHANGES)


def differences(freshet, statement, code=0):
    return freshet.run(statement, "--format=csv", code=code).stdout.splitlines()[1]


@pytest.mark.parametrize("flags", [[], ["--soft-delete"], ["--scd=2"]])
def test_verify_finds_and_repairs_what_differs(freshet, source, flags):
    sync(freshet, source, *flags)
    assert differences(freshet, VERIFY) == "4,4,0,0,0,[]"
    freshet.run("DELETE FROM customers WHERE id = 1; UPDATE customers SET name = 'wrong' WHERE id = 2")
    source.sql("""
        ALTER TABLE customers ADD COLUMN tier int DEFAULT 3;
        ALTER TABLE customers ALTER tier SET DEFAULT NULL""")
    assert differences(freshet, VERIFY, code=1) == '4,3,1,0,3,"[1,2,3,5]"'
    freshet.run(VERIFY + " WITH (REPAIR = TRUE)")
    assert differences(freshet, VERIFY) == "4,4,0,0,0,[]"
    assert len(source.slots()) == 1


def test_verify_counts_rows_that_the_target_cannot_take(freshet, source):
    source.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 999), (300, 1)")
    freshet.run(f"""{source.declaration()}
        ALTER TABLE pg.t ADD CHANGEFEED f
            WITH (FORMAT = 'DEBEZIUM_JSON', MODE = 'NEW_IMAGE', INITIAL_SCAN = TRUE);
        CREATE TABLE dim (id Int8 NOT NULL, n Int8, PRIMARY KEY (id));
        CREATE TRANSFER x FROM `pg/t/f` TO dim WITH (FORMAT = 'DEBEZIUM_JSON', ON_ERROR = 'DEAD_LETTER')""")
    counts, _, keys = differences(freshet, "VERIFY TRANSFER x", code=1).partition(',"')
    assert (counts, "300" in keys, "2" in keys) == ("3,1,2,0,0", True, True)


@pytest.mark.parametrize("flags", [[], ["--soft-delete"], ["--scd=2"]])
@pytest.mark.parametrize("after_gap", [False, True])
def test_rebuild_gives_the_same_rows(freshet, source, flags, after_gap):
    sync(freshet, source, *flags)
    if after_gap:
        freshet.run(VERIFY)
        source.drop_slots()
        source.sql("DELETE FROM customers WHERE id = 3")
        freshet.run("ALTER TABLE pg.customers RESYNC CHANGEFEED updates", code=1)
    order = "id, valid_from" if flags == ["--scd=2"] else "id"
    query = f"SELECT * WITHOUT last_update_timestamp FROM customers ORDER BY {order}"
    expected = freshet.rows(query)
    freshet.run(
        f"UPDATE customers SET name = 'wrong' WHERE id = 2; DELETE FROM customers WHERE id = 1; {REBUILD}"
    )
    assert freshet.rows(query) == expected
    source.sql("UPDATE customers SET name = 'later'")
    freshet.run(VERIFY)


def test_rebuild_does_not_take_an_added_column_for_a_dropped_one(freshet, source):
    sync(freshet, source, "--scd=2")
    source.sql("ALTER TABLE customers ADD tier int; UPDATE customers SET tier = 3 WHERE id = 1")
    tiers = "SELECT tier FROM customers WHERE id = 1 ORDER BY valid_from"
    assert freshet.rows(tiers) == [{"tier": None}, {"tier": 3}]
    assert "has no field" not in freshet.run(REBUILD).stderr
    assert freshet.rows(tiers) == [{"tier": None}, {"tier": 3}]
