"""Accuracy on benchmark sets, beside the baselines, as the mean over seeds.

    python benchmarks/accuracy.py DATA nyc-user tokyo-part [--cases valid] [--seeds 3] [--variant no-memory ...]

A set is a folder with `places.csv`, `train.csv.gz` and `later.csv.gz`, whose `case` column marks the cases. An interval
is that of one seed's figure, averaged: it covers the choice of users, and not the luck of the seed.
"""

import argparse
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import numpy as np

import wherenext
from wherenext.config.tokenizing import TokenizerName
from wherenext.evaluation.baselines import Baselines
from wherenext.evaluation.evaluate import model_ranker, rank_cases, read_later
from wherenext.evaluation.metrics import estimate, ranks_of
from wherenext.generators.compact.features import FeatureMaker

VARIANTS = {
    "default": {},
    "no-memory": {"compact": {"memory": 0}},
    "no-leads": {"compact": {"leads": 0}},
    "no-time": {},
    "minilm": {"encoder": "sentence-transformers/all-MiniLM-L6-v2"},
    **{name: {"tokenizer": name} for name in get_args(TokenizerName)},
}
make_features = FeatureMaker.make


def make_without_time(maker, contexts, *rest):
    """Give every request the time of its last visit, in training and in testing."""
    last = np.where(contexts.stop > contexts.start, contexts.stop - 1, 0)
    trails = contexts.trails
    return make_features(maker, replace(contexts, time=trails.time[last], local=trails.local[last]), *rest)


def score(model, ranker, cases):
    ranks = ranks_of(rank_cases(model, ranker, cases, 10), cases.answers)
    found = {f"Acc@{k}": estimate(ranks <= k, cases.groups) for k in (1, 5, 10)}
    if cases.is_return.any():
        new = cases.take(~cases.is_return)
        ranks = ranks_of(rank_cases(model, ranker, new, 10, new_only=True), new.answers)
        found["discovery Acc@10"] = estimate(ranks <= 10, new.groups)
    return found


def show(label, runs):
    means = {name: np.mean([(run[name].value, run[name].margin) for run in runs], axis=0) for name in runs[0]}
    print(f"{label}: {', '.join(f'{name} {x:.4f} ±{margin:.3f}' for name, (x, margin) in means.items())}", flush=True)


def measure(folder, variant, options):
    runs = []
    for seed in range(options.seeds):
        began = time.perf_counter()
        model = wherenext.fit(folder / "places.csv", folder / "train.csv.gz", seed=seed, **VARIANTS[variant])
        fit_s = time.perf_counter() - began
        if options.keep:
            model.save(options.keep / f"{folder.name}-{variant}-{seed}")
        cases = read_later(model, folder / "later.csv.gz", ("case", options.cases))
        runs.append(score(model, model_ranker(model), cases))
        show(f"  seed {seed}, fit {fit_s:.0f} s", runs[-1:])
        if options.exhaustive:
            show("  the same, scoring every place", [score(model, model_ranker(model, len(model.places)), cases)])
    show(f"{folder.name}, {len(cases):,} cases, {variant}", runs)
    if variant == "default":
        baselines = Baselines(model.places, model.visits)
        for name, rule in (baselines.for_search if cases.contexts.query[0] else baselines.for_next_place).items():
            show(f"  {name}", [score(model, partial(baselines.rank, rule), cases)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--cases", choices=["valid", "test"], default="valid")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--variant", nargs="+", choices=VARIANTS, default=["default"])
    parser.add_argument("--exhaustive", action="store_true", help="Also score every place, to check the beam.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Save the models here.")
    options = parser.parse_args()
    for name in options.sets:
        for variant in options.variant:
            with patch.object(FeatureMaker, "make", make_without_time) if variant == "no-time" else nullcontext():
                measure(options.data / name, variant, options)


if __name__ == "__main__":
    main()
