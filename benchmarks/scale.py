"""Fit simulated cities of growing size, with ten visits for each place, and time requests to all of them in turns.

    python benchmarks/scale.py FOLDER [--places 10000 100000 1000000] [--requests-only]

Each `wherenext fit` has default settings and a process of its own. The last day's visits are kept from it, and a random
few thousand of them are the cases. FOLDER keeps the tables and the models.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import wherenext
from wherenext.data.simulate import DAYS

CASES, REQUESTS, BATCH = 4000, 600, 4000
KINDS = {"radius of 3 km": {"radius_km": 3}, "no radius": {}, "query and radius": {"radius_km": 3, "query": "ramen"}}


def write_city(folder: Path, places: int) -> None:
    count = 10 * places
    city = wherenext.simulate(places, count + count // (DAYS - 1))
    later = city.visits[count:]
    is_case = np.random.default_rng(0).permutation(len(later)) < CASES
    tables = {"places": city.places, "visits": city.visits[:count]}
    tables["later"] = later.append_column("case", [np.where(is_case, "yes", "no")])
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")


def fit(folder: Path) -> str:
    command = [sys.executable, "-m", "wherenext", "fit", "places.parquet", "visits.parquet", "--out", "model"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        sys.exit("The fit failed.")
    return f"fit {time.perf_counter() - start:.0f} s, peak {usage.ru_maxrss / 1e6:.1f} GB"


def time_requests(folders: dict[int, Path]) -> None:
    models, asked, seconds = {}, {}, defaultdict(list)
    for places, folder in folders.items():
        later = pq.read_table(folder / "later.parquet", columns=["user_id", "time"]).rename_columns(["user", "time"])
        asked[places] = later.take(np.random.default_rng(0).integers(len(later), size=len(KINDS) * REQUESTS + BATCH))
        start = time.perf_counter()
        models[places] = wherenext.load(folder / "model")
        models[places].recommend(**asked[places][:1].to_pylist()[0])
        print(f"{places:,} places: load and first request {time.perf_counter() - start:.1f} s")
    for number in range(len(KINDS) * REQUESTS):
        kind = list(KINDS)[number // REQUESTS]
        for places, model in models.items():
            request = asked[places][number : number + 1].to_pylist()[0] | KINDS[kind]
            start = time.perf_counter()
            model.recommend(**request)
            seconds[places, kind].append(time.perf_counter() - start)
    for places, model in models.items():
        batch = asked[places][-BATCH:].append_column("radius_km", pa.repeat(3.0, BATCH))
        start = time.perf_counter()
        model.recommend_table(batch)
        rate = BATCH / (time.perf_counter() - start)
        medians = "; ".join(f"{kind} {1000 * np.median(seconds[places, kind]):.2f} ms" for kind in KINDS)
        print(f"{places:,} places: {medians}; a table with the radius {rate:,.0f} requests/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--places", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--requests-only", action="store_true", help="Use the models of an earlier run.")
    options = parser.parse_args()
    folders = {places: options.folder / str(places) for places in options.places}
    if not options.requests_only:
        for places, folder in folders.items():
            # A child's peak memory starts at its parent's, so this process stays small until the fits are done.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_city, folder, places).result()
            print(f"{places:,} places: {fit(folder)}", flush=True)
        for places, folder in folders.items():
            model = wherenext.load(folder / "model")
            print(f"{places:,} places: {model.curve[-1].step:,} steps")
            print(wherenext.evaluate(model, folder / "later.parquet", cases=("case", "yes")), flush=True)
    time_requests(folders)


if __name__ == "__main__":
    main()
