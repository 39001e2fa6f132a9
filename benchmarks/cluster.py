"""Two processes beside one: training under torchrun, and `wherenext batch` on Ray. Each time is a whole command's.

python benchmarks/cluster.py training DATA/nyc-user WORK
python benchmarks/cluster.py requests DATA/nyc-user WORK --ray ADDRESS      with the model that `training` left
python benchmarks/cluster.py places DATA/nyc-user WORK --ray ADDRESS        simulated places; DATA is not read
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import wherenext
from wherenext.data.read import read_places, read_visits
from wherenext.recommender.folder import read_manifest

TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
SCHEDULE = "[compact.training]\nepochs = 1\ncooldown = 1\naccumulation = 2\n"
REQUESTS, PLACES, FITTED_ON = 100_000, 1_000_000, 100_000


def seconds(*words, threads=1, launcher=()):
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    began = time.perf_counter()
    command = [sys.executable, *launcher, "-m", "wherenext", *words]
    done = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began


def training(data, work, _):
    (work / "schedule.toml").write_text(SCHEDULE)
    fit = "fit", data / "places.csv", data / "train.csv.gz", "--config", work / "schedule.toml", "--out"
    print(f"One process, one thread: {seconds(*fit, work / 'model'):.1f} s", flush=True)
    print(f"One process, two threads: {seconds(*fit, work / 'threads', threads=2):.1f} s", flush=True)
    print(f"Two processes: {seconds(*fit, work / 'team', launcher=TORCHRUN):.1f} s")
    print("The same files as one thread's:", read_manifest(work / "team") == read_manifest(work / "model"))


def requests(data, work, address):
    visits = read_visits(data / "later.csv.gz", read_places(data / "places.csv"))
    rows = np.resize(np.arange(len(visits)), REQUESTS)
    pq.write_table(
        pa.table({"user": np.array(visits.users)[visits.user[rows]], "time": visits.time[rows]}),
        work / "requests.parquet",
    )
    compare("recommend", work / "model", work / "requests.parquet", REQUESTS, address)


def places(_, work, address):
    if not (work / "tokenizer").exists():
        table = wherenext.simulate(places=PLACES, visits=100).places
        pq.write_table(table, work / "places.parquet")
        pq.write_table(table[:FITTED_ON], work / "sample.parquet")
        seconds("tokenize", work / "sample.parquet", "--out", work / "sample.csv", "--save", work / "tokenizer")
        seconds("batch", "embed", work / "tokenizer", work / "places.parquet", "--out", work / "vectors")
    compare("embed", work / "tokenizer", work / "places.parquet", PLACES, address)
    compare("encode", work / "tokenizer", work / "vectors", PLACES, address)


def compare(job, model, source, rows, address):
    with tempfile.TemporaryDirectory() as out:
        alone = seconds("batch", job, model, source, "--out", f"{out}/alone")
        on_ray = seconds("batch", job, model, source, "--out", f"{out}/ray", "--ray", address)
        files = sorted(Path(out, "alone").iterdir())
        same = all(file.read_bytes() == Path(out, "ray", file.name).read_bytes() for file in files)
        size = sum(file.stat().st_size for file in files) / rows
    print(f"{job}, {rows:,} rows: {alone:.1f} s on one thread, {on_ray:.1f} s on Ray.", end=" ")
    print(f"{size:.0f} bytes a row. The same files: {same}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    measures = {measure.__name__: measure for measure in (training, requests, places)}
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--ray", default="auto")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    measures[given.measure](given.data, given.work, given.ray)
