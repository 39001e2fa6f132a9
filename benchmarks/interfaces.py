"""Time every command, Python call and route on simulated cities of several sizes, with ten visits for each place.

    python benchmarks/interfaces.py [--places 2000 100000] [--only commands python routes]

A command is timed from a cold process, beside `import torch`, and with its peak memory. Training is cut to a few steps,
so a fit shows the cost of everything else. A warm call is the median of 30, each for another user at another minute.
"""

import argparse
import compileall
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow as pa

import wherenext
from wherenext.data.write import write_csv

LATER, BATCH, CALLS, COLD_RUNS, TRAINED_ROWS = 1000, 1000, 30, 3, 2000
PROGRAM = [sys.executable, "-m", "wherenext"]
COLD = ["--help", "recommend model --user {user}", "recommend model --user {user} --radius-km 3"]
COLD += ["recommend model --user {user} --query ramen"]
COMMANDS = [
    "recommend model --requests requests.jsonl --out replies.jsonl",
    "evaluate model later.csv",
    "evaluate model later.csv --report report.html",
    "describe places.csv visits.csv --out texts.csv --vectors-out vectors.npy",
    "tokenize places.csv --out ids.csv",
    "compare places.csv visits.csv --tokenizer geo-first --tokenizer pro-geo --later later.csv --config brief.toml",
    "protocol sthgcn visits.csv --places places.csv --split-only --out split",
    "update model --close {place}",
    "update model --places added.csv",
    "update model --visits later.csv",
    "update model --forget-user {user}",
    "fit --from model --out refitted --config brief.toml",
]
KINDS = {
    "plain": {},
    "radius": {"radius_km": 3},
    "query": {"query": "ramen"},
    "category": {"categories": ["Ramen"]},
    "new only, with reasons": {"new_only": True, "reasons": True},
    "caps": {"max_per_brand": 1, "max_per_category": 1},
}


def prepare(places: int) -> tuple[list[dict], dict[str, str]]:
    """Write a city's files into the current folder. Return requests at its later visits, and an ID of each kind."""
    city = wherenext.simulate(places, 10 * places + LATER, searches=0.1)
    visits, later = city.visits[:-LATER], city.visits[-LATER:]
    added = city.places[-100:].set_column(0, "place_id", [[f"added{number}" for number in range(100)]])
    for name, table in {"places": city.places, "visits": visits, "later": later, "added": added}.items():
        write_csv(table, f"{name}.csv")
    epochs = TRAINED_ROWS / len(visits)
    Path("brief.toml").write_text(f"[compact.training]\nepochs = {epochs:f}\ncooldown = 0\nheld_out = 0\n")
    rows = visits.take(np.random.default_rng(0).integers(len(visits), size=BATCH)).to_pylist()
    requests = [{"user": row["user_id"], "time": row["time"].replace(year=2026).isoformat()} for row in rows]
    Path("requests.jsonl").write_text("".join(f"{json.dumps(request)}\n" for request in requests))
    return requests, {"user": rows[0]["user_id"], "place": rows[0]["place_id"]}


def run(command: list[str], repeats: int = 1) -> str:
    def once() -> tuple[float, float]:
        start, peak = time.perf_counter(), 0
        with tempfile.TemporaryFile("w+") as said, psutil.Popen(command, stdout=said, stderr=said) as process:
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
            if process.returncode:
                said.seek(0)
                sys.exit(said.read())
        return time.perf_counter() - start, peak / 1e9

    return "{:.2f} s, {:.1f} GB".format(*np.median([once() for _ in range(repeats)], axis=0))


def timed(call, arguments=(None,)) -> str:
    def once(argument) -> float:
        start = time.perf_counter()
        call(argument)
        return time.perf_counter() - start

    seconds = statistics.median(map(once, arguments))
    return f"{seconds:.2f} s" if seconds > 0.1 else f"{1000 * seconds:.1f} ms"


def commands(requests: list[dict], names: dict[str, str]):
    yield '`python -c "import torch"`', run([sys.executable, "-c", "import torch"], COLD_RUNS)
    for line in COLD + COMMANDS:
        yield f"`{line}`", run(PROGRAM + line.format(**names).split(), COLD_RUNS if line in COLD else 1)


def python(requests: list[dict], names: dict[str, str]):
    model = wherenext.load("model")
    yield "`load`", timed(wherenext.load, ["model"] * 3)
    yield "`save`", timed(model.save, ["copy"] * 3)
    for kind, keys in KINDS.items():
        own = [request | keys for request in requests]
        yield f"`recommend`, {kind}", timed(lambda request: model.recommend(**request), own[:CALLS])
        yield f"`recommend_many`, {BATCH:,}, {kind}", timed(model.recommend_many, [own])
    yield f"`recommend_table`, {BATCH:,}", timed(model.recommend_table, [pa.Table.from_pylist(requests)])


def routes(requests: list[dict], names: dict[str, str]):
    start = time.perf_counter()
    with subprocess.Popen([*PROGRAM, "serve", "model", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            client = httpx.Client(base_url=address, timeout=None, trust_env=False)
            client.get("/health").raise_for_status()
            yield "`serve`, until it answers", f"{time.perf_counter() - start:.2f} s"
            posts = {"/v1/recommend": requests[:CALLS], "/v1/recommend/batch": [{"requests": requests}]}
            for path, bodies in (posts | {"/explorer/history": requests[:CALLS]}).items():
                yield f"`POST {path}`", timed(lambda body, p=path: client.post(p, json=body).raise_for_status(), bodies)
            for path in ("/v1/places/{place}", "/v1/model", "/explorer/map", "/", "/health", "/metrics"):
                yield f"`GET {path}`", timed(lambda p: client.get(p).raise_for_status(), [path.format(**names)] * 5)
        finally:
            server.terminate()


def main() -> None:
    parts = {part.__name__: part for part in (python, routes, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--places", type=int, nargs="+", default=[2000, 100_000])
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options, table = parser.parse_args(), defaultdict(list)
    # Bytecode is compiled as an installer does it, and Numba's loops as any earlier use would have.
    compileall.compile_dir(Path(wherenext.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        print("demo:", run([*PROGRAM, "demo", "--out", folder]), file=sys.stderr)
    for places in options.places:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            requests, names = prepare(places)
            fit = "fit places.csv visits.csv --out model --config brief.toml"
            table[f"`{fit}`"].append(run(PROGRAM + fit.split()))
            for label, figure in (row for part in options.only for row in parts[part](requests, names)):
                print(f"{places:,} places, {label}: {figure}", file=sys.stderr)
                table[label].append(figure)
    print("| |", *(f"{places:,} places |" for places in options.places), "\n|---|" + "---|" * len(options.places))
    for label, figures in table.items():
        print("|", " | ".join([label, *figures]), "|")


if __name__ == "__main__":
    main()
