"""Ten times the events and keys: the rate beside the small run's, the memory, and opening the result."""

import dataclasses
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from bench import duckdb_contender, freshet_contender
from bench.job import Job
from bench.measurement import Measurement, typical, warm
from bench.options import Options
from bench.results import Figure
from bench.streams import memory_figure, print_measurements, run_peer, tables_are_equal
from bench.workloads import SOFT_DELETES

FACTOR = 10
LEAST_SHARE_OF_SMALL_RATE = 0.7
LONGEST_OPENING_S = 1


def first_key(events: Path) -> str:
    with events.open() as lines:
        return str(json.loads(next(lines))["payload"]["after"]["id"])


def time_opening(program: Path, data: Path, key: str) -> float:
    """A whole command that looks one row up, from its start to its exit."""
    query = "DECLARE $id AS Utf8; SELECT * FROM dimension WHERE id = $id"
    started = time.perf_counter()
    printed = subprocess.check_output(
        [program, "run", "--data", data, "--format=json", f"--param=id={key}", "-c", query]
    )
    elapsed_s = time.perf_counter() - started
    if json.loads(printed)["id"] != key:
        raise RuntimeError(f"the look-up of {key} gave {printed!r}")
    return elapsed_s


def race(options: Options) -> bool:
    small_stream = SOFT_DELETES.stream(options.events, options.seed)
    stream = SOFT_DELETES.stream(options.events * FACTOR, options.seed)
    print(f"scd1 with {stream.events:,} events and {stream.keys:,} keys", flush=True)
    small: list[Measurement] = []
    large: list[Measurement] = []
    openings_s: list[float] = []
    with tempfile.TemporaryDirectory(dir=options.scratch) as name:
        folder = Path(name)
        data, small_file, file = folder / "freshet", small_stream.file(options.streams), stream.file(folder)
        for _ in range(options.rounds):
            for rounds, events in ((small, small_file), (large, file)):
                shutil.rmtree(data, ignore_errors=True)
                warm(events, events)  # The kernel soon drops pages that were read only once.
                rounds.append(freshet_contender.run(options.freshet, SOFT_DELETES, events, data))
            openings_s.append(time_opening(options.freshet, data, first_key(file)))
        file.unlink()

        table, expected = folder / "freshet.parquet", folder / "duckdb.parquet"
        freshet_contender.export(options.freshet, data, table)
        last_events = dataclasses.replace(stream, part="last").file(folder)
        run_peer(duckdb_contender.AT_ONCE, Job(SOFT_DELETES, last_events, [], folder / "duckdb", expected))
        is_right = tables_are_equal("DuckDB, given each key's last event", table, expected)

    print_measurements(small_stream.events, {"Small": small})
    print_measurements(stream.events, {"Large": large})
    share = FACTOR * typical(small).elapsed_s / typical(large).elapsed_s
    figures = [
        Figure("large: rate", share, "of the small run's", least=LEAST_SHARE_OF_SMALL_RATE),
        memory_figure("large", large, stream.keys),
        Figure("large: opening and one look-up, at worst", max(openings_s), "s", most=LONGEST_OPENING_S),
    ]
    return options.report(figures) and is_right
