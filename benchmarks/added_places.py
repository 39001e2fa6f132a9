"""How well places are recommended that `fit` never saw and `update` added.

    python benchmarks/added_places.py DATA_SET_FOLDER [--cases test] [--keep MODEL]

A random 5% of the places, and every visit to them, are left out of the fit. `update` then adds those places without a
visit. The cases are the later visits to them, and as everywhere a case's history is all of its user's earlier rows.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import wherenext
from wherenext.data.read import read_cases
from wherenext.decode.ranking import Ranking
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.evaluate import model_ranker, rank_cases
from wherenext.evaluation.metrics import estimate, ranks_of
from wherenext.geo import distance_km

HELD_OUT_SHARE = 0.05
K = 10


def read(path: Path) -> pa.Table:
    text = dict.fromkeys(["place_id", "user_id", "time"], pa.string())
    return pyarrow.csv.read_csv(path, convert_options=pyarrow.csv.ConvertOptions(column_types=text))


def nearest_first(places):
    def rank(contexts, eligible, k):
        lat, lon = contexts.here(places)
        request, place = np.indices((len(contexts), len(places))).reshape(2, -1)
        km = np.nan_to_num(distance_km(lat[:, None], lon[:, None], places.lat, places.lon)).ravel()
        allowed = eligible.allows(request, place)
        return Ranking.best(request[allowed], place[allowed], -km[allowed], k, place[allowed])

    return rank


def accuracy(model, ranker, cases: Cases, new_only: bool = False) -> str:
    found = estimate(ranks_of(rank_cases(model, ranker, cases, K, new_only), cases.answers) <= K, cases.groups)
    return f"{found.value:.3f} ±{found.margin:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", choices=["valid", "test"], default="valid")
    parser.add_argument("--keep", type=Path, help="Keep the fitted model here, and reuse it if it is there.")
    options = parser.parse_args()

    places, visits = read(options.folder / "places.csv"), read(options.folder / "train.csv.gz")
    is_held = np.random.default_rng(0).permutation(len(places)) < HELD_OUT_SHARE * len(places)
    held = places.filter(is_held)
    with tempfile.TemporaryDirectory() as scratch:
        fitted = options.keep or Path(scratch, "fitted")
        if not fitted.exists():
            is_seen = pc.invert(pc.is_in(visits["place_id"], held["place_id"].combine_chunks()))
            wherenext.fit(places.filter(~is_held), visits.filter(is_seen), out=fitted)
        model = wherenext.update(shutil.copytree(fitted, Path(scratch, "updated")), places=held)

    later, is_marked = read_cases(options.folder / "later.csv.gz", model.places, "case", options.cases)
    is_added = np.isin(later.place, model.places.rows(held["place_id"].to_pylist()))
    every = Cases.of(model.visits, later, is_added)
    groups = {
        f"{options.cases} cases at added places": (Cases.of(model.visits, later, is_added & is_marked), False),
        "all later visits to them": (every, False),
        "a user's first visit": (every.take(~every.is_return), False),
        "a user's first visit, new places only": (every.take(~every.is_return), True),
        f"{options.cases} cases at other places": (Cases.of(model.visits, later, ~is_added & is_marked), False),
    }
    print(f"{len(held)} places added to {len(places) - len(held):,}. Acc@{K} of the model, and of nearest first:")
    for name, (cases, new_only) in groups.items():
        rankers = model_ranker(model), nearest_first(model.places)
        print(f"{name} ({len(cases):,}):", *(accuracy(model, ranker, cases, new_only) for ranker in rankers), sep="  ")


if __name__ == "__main__":
    main()
