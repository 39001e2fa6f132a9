"""Time reading and checking a log of visits, beside DuckDB loading the same file into a table.

    python benchmarks/reading.py FOLDER [--rows 2500000 5000000 10000000] [--times iso] [--repeats 5]

The logs are made up, and are written to FOLDER once. Every run has a process of its own, and the first of
each reader only warms up. The figures are medians.
"""

import argparse
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb

from wherenext.data.read import read_places, read_visits

PLACES = 100_000
VISITS_PER_USER = 50
TIMES = {
    "iso": "strftime(moment, '%Y-%m-%dT%H:%M:%S-05:00')",
    "local": "strftime(moment, '%Y-%m-%d %H:%M:%S')",
    "epoch": "epoch(moment)::BIGINT",
    "written": "strftime(moment, '%a %b %d %H:%M:%S +0000 %Y')",
}


def write_places(path: Path) -> None:
    duckdb.sql(f"""
        SELECT md5(i::VARCHAR)[:24] AS place_id, 40.5 + i % 317 / 1000 AS lat, -74.2 + i // 317 / 1000 AS lon
        FROM range({PLACES}) t(i)
    """).write_csv(str(path))


def write_visits(path: Path, rows: int, times: str) -> None:
    """A year of visits in no order, which is the hardest case for sorting."""
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.sql(f"""
        SELECT 'u' || hash(i) % {rows // VISITS_PER_USER} AS user_id,
               md5((hash(i + {rows}) % {PLACES})::VARCHAR)[:24] AS place_id, {TIMES[times]} AS time
        FROM (SELECT i, TIMESTAMP '2024-01-01' + to_seconds(hash(-i - 1) % 31536000) AS moment FROM range({rows}) t(i))
    """).write_csv(str(path))


def run(reader: str, places: Path, visits: Path) -> tuple[float, float]:
    """Return the seconds taken, and the peak memory in GB."""
    catalogue = read_places(places)
    start = time.perf_counter()
    if reader == "wherenext":
        read_visits(visits, catalogue)
    else:
        duckdb.execute("SET enable_progress_bar = false")
        duckdb.execute("CREATE TABLE visits AS FROM read_csv(?)", [str(visits)])
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_500_000, 5_000_000, 10_000_000])
    parser.add_argument("--times", choices=TIMES, default="iso")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(write_places, places := options.folder / "places.csv").result()
        for rows in options.rows:
            visits = options.folder / f"visits-{options.times}-{rows}.csv"
            if not visits.exists():
                pool.submit(write_visits, visits, rows, options.times).result()
            readers = ["duckdb", "wherenext"] * (options.repeats + 1)
            runs = [pool.submit(run, reader, places, visits).result() for reader in readers][2:]
            (peer, peer_gb), (ours, our_gb) = (map(statistics.median, zip(*runs[at::2], strict=True)) for at in (0, 1))
            print(
                f"{rows:,} rows, {options.times} times, {visits.stat().st_size / 1e6:.0f} MB: DuckDB {peer:.2f} s, "
                f"{peer_gb:.2f} GB; wherenext {ours:.2f} s, {our_gb:.2f} GB; {ours / peer:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
