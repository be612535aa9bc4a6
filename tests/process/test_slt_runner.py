"""The .slt runner must be able to fail, or the files that it runs prove nothing."""

import subprocess

import pytest

from pages import example


def run_slt(freshet, text):
    command = [freshet.program.parent / "tests" / "slt", freshet.file("case.slt", text)]
    return subprocess.run(command, cwd=freshet.folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("record", "report"),
    [
        ("statement ok\nSELEC 1", "error 42601"),
        ("statement error 42601\nSELECT 1", "but there was none"),
        ("statement error 42P01\nSELEC 1", "expected error 42P01"),
        ("query error 42601\nSELEC 1\n----\nother words", "other words"),
        ("query I\nSELECT 1\n----\n2", "expected:\n  2\nactual:\n  1"),
        ("query I\nSELECT 1", "expected:\n  (no rows)"),
        ("query I\nSELECT 2; SELECT 1\n----\n1\n2", "actual:\n  2\n  1"),
        ("query I rowsort\nSELECT 2; SELECT 1\n----\n1\n1", "actual:\n  1\n  2"),
        ("query T\nSELECT 'abc'\n----\na<any>b", "actual:\n  abc"),
        ("query I\nSELECT 'a'\n----\na", "of the types I"),
        ("query II\nSELECT 1\n----\n1", "of the types II"),
        ("query I\n$x = 1", "no result"),
        ("query I rowsrot\nSELECT 1\n----\n1", 'does not take "rowsrot"'),
        ("read t\n----\nmessage", "actual:\n  (no rows)"),
        ("write t error=42704\nmessage", "but there was none"),
        ("warning anything", "nothing was logged"),
        ("include missing.slt", "cannot find missing.slt"),
        ("statment ok", "unknown record"),
    ],
)
def test_a_record_that_does_not_hold_is_reported_with_its_line(freshet, record, report):
    result = run_slt(freshet, f"statement ok\nCREATE TOPIC t\n\n# Line 5 is next.\n{record}\n")
    assert result.returncode == 1
    assert "case.slt:5: " in result.stdout
    assert report in result.stdout


def test_foreach_runs_every_value_in_a_fresh_database(freshet):
    freshet.file("topic.slt", "statement ok\nCREATE TOPIC t\n\nwrite t\n${N}\n")
    result = run_slt(
        freshet, "foreach N 1 2 3\n\ninclude topic.slt\n\nonly N=3\nwrite t\nx\n\nread t\n----\n1\n"
    )
    assert "FAILED case.slt N=2" in result.stdout
    assert "actual:\n  3\n  x" in result.stdout
    assert result.stdout.endswith("1 passed, 2 failed\n")


def test_the_manuals_example_passes(freshet):
    done = run_slt(freshet, example("docs/development.md", "foreach"))
    assert done.returncode == 0, done.stdout + done.stderr
