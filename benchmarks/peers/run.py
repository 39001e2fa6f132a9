"""Fit wherenext, RecTools SASRec and Cornac TIGER one after another, and time them in turns on the same requests.

    python benchmarks/peers/run.py DATA/nyc-user --sasrec VENV/bin/python --tiger VENV/bin/python [--cases valid]

Each peer needs an environment of its own: `rectools[torch]==0.19.0`, and `cornac==3.0.1 torch transformers`. Every
method gets each request's whole history. Only wherenext has a use for its times.
"""

import argparse
import csv
import gzip
import json
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np
from timing import ROUNDS

from wherenext.config.settings import Settings
from wherenext.data.read import read_tables
from wherenext.recommender.fitting import build_catalogue


def read_rows(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def make_job(folder, cases):
    """Return what every method is given, and the answers."""
    histories, requests, answers = defaultdict(list), [], []
    for row in read_rows(folder / "train.csv.gz"):
        histories[row["user_id"]].append({"place_id": row["place_id"], "time": row["time"]})
    sequences = [[visit["place_id"] for visit in history] for history in histories.values()]
    for row in read_rows(folder / "later.csv.gz"):
        if row["case"] == cases:
            requests.append({"user": row["user_id"], "history": list(histories[row["user_id"]]), "time": row["time"]})
            answers.append(row["place_id"])
        histories[row["user_id"]].append({"place_id": row["place_id"], "time": row["time"]})

    settings = Settings.of(encoder="sentence-transformers/all-MiniLM-L6-v2", describe={"profiles": False})
    catalogue = build_catalogue(read_tables(folder / "places.csv"), settings)
    vectors = dict(zip(catalogue.places.ids, catalogue.vectors.tolist(), strict=True))
    return {"folder": str(folder), "sequences": sequences, "vectors": vectors, "requests": requests}, answers


def report(name, fitted, rounds, answers):
    for call, rankings in fitted["rankings"].items():
        lists = list(zip(rankings, answers, strict=True))
        hits = [np.mean([answer in ranking[:k] for ranking, answer in lists]) for k in (1, 5, 10)]
        one = np.median([seconds for each in rounds for seconds in each[call]["singles"]])
        rates = np.percentile([len(answers) / each[call]["batch"] for each in rounds], [25, 50, 75])
        print(
            f"{name} ({call}): Acc@1/5/10 {hits[0]:.3f} {hits[1]:.3f} {hits[2]:.3f}; fit {fitted['fit_s']:.0f} s; "
            f"one request {1000 * one:.2f} ms; batch {rates[1]:,.0f} requests/s "
            f"(quartiles {rates[0]:,.0f} and {rates[2]:,.0f})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sasrec", metavar="PYTHON")
    parser.add_argument("--tiger", metavar="PYTHON")
    parser.add_argument("--cases", choices=["valid", "test"], default="test")
    options = parser.parse_args()
    job, answers = make_job(options.folder, options.cases)
    methods = [
        ("wherenext", sys.executable, "ours.py", ["{}"]),
        ("wherenext, quick", sys.executable, "ours.py", ['{"training": {"epochs": 0.2, "cooldown": 0.5}}']),
        ("SASRec", options.sasrec, "sasrec.py", []),
        ("TIGER", options.tiger, "tiger.py", []),
    ]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        given, processes, fitted, rounds = Path(scratch, "job.json"), {}, {}, defaultdict(list)
        given.write_text(json.dumps(job))
        for name, python, script, words in methods:
            if python:
                command = [python, Path(__file__).with_name(script), given, *words]
                processes[name] = stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, text=True))
                fitted[name] = json.loads(processes[name].stdout.readline())
        for _ in range(ROUNDS):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                rounds[name].append(json.loads(process.stdout.readline()))
    for name in processes:
        report(name, fitted[name], rounds[name], answers)


if __name__ == "__main__":
    main()
