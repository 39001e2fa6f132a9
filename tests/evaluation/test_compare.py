import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from typer.testing import CliRunner

from wherenext.cli.app import app
from wherenext.data.simulate import simulate
from wherenext.data.write import write_csv
from wherenext.errors import InputError
from wherenext.evaluation.compare import compare, judge
from wherenext.evaluation.evaluate import evaluate
from wherenext.evaluation.studies import STUDIES
from wherenext.recommender.fitting import fit

QUICK = {"compact": {"width": 8, "training": {"epochs": 1, "cooldown": 0}}}


@pytest.fixture(scope="module")
def town():
    return simulate(places=150, visits=1500)


@pytest.fixture(scope="module")
def split(town):
    visits = town.visits.sort_by("time")
    return visits.slice(0, 1300), visits.slice(1300)


@pytest.mark.parametrize("study", STUDIES)
def test_each_study_gives_a_row_of_its_own_to_each_variant(town, study):
    rows = compare(
        town.places, study=study, tokenizer={"name": "rq-vae", "vae": {"steps": 20}} if study == "tokenizers" else {}
    ).rows
    assert [row.label for row in rows] == [variant.label for variant in STUDIES[study].variants]
    # The three ways that add no level share their codes, and a rotation by −θ may mirror one by θ.
    assert len({row.quality for row in rows}) >= {"collisions": 2, "rotations": 6}.get(study, len(rows))


def test_the_accuracy_is_that_of_fit_and_evaluate_and_the_report_shows_it(town, split, tmp_path):
    known, later = split
    comparison = compare(
        town.places, known, study=["rq-kmeans", "geo-first"], later=later, report=tmp_path / "page.html", **QUICK
    )
    model = fit(town.places, known, tokenizer="geo-first", **QUICK)
    expected = evaluate(model, later).tables[0].rows["wherenext"]
    first, second = (row.accuracy for row in comparison.rows)
    assert comparison.cases == 200
    for name in ("Acc@1", "Acc@10", "NDCG@10"):
        assert second[name].value == pytest.approx(expected[name].value)
        assert second[name].difference.value == pytest.approx(second[name].value - first[name].value)
    assert 'difference from "rq-kmeans"' in str(comparison)
    assert f">{second['NDCG@10'].value:.3f}<" in (tmp_path / "page.html").read_text("utf-8")


def test_held_out_visits_shape_no_id(town):
    visits = town.visits.sort_by("time")
    places = visits["place_id"].to_pylist()
    moved = visits.set_column(
        visits.column_names.index("place_id"), "place_id", pa.array(places[:-100] + places[:1] * 100)
    )
    usual, changed = (compare(town.places, log, study=["pro-geo", "rq-cosine"], **QUICK) for log in (visits, moved))
    assert usual.cases == 150
    assert [row.quality for row in usual.rows] == [row.quality for row in changed.rows]
    assert usual.rows[0].accuracy != changed.rows[0].accuracy


def test_several_seeds_give_the_mean_of_each(town, tmp_path):
    np.save(tmp_path / "own.npy", np.random.default_rng(0).normal(size=(150, 4)))
    shared = {"study": "geography", "encoder": {"vectors": tmp_path / "own.npy"}}
    singles = [compare(town.places, seed=seed, **shared).rows[1].quality.mean_km for seed in (3, 4)]
    assert singles[0] != singles[1]
    assert compare(town.places, seed=3, seeds=2, **shared).rows[1].quality.mean_km == pytest.approx(np.mean(singles))


def test_a_planted_gain_is_significant_and_a_reshuffle_is_not():
    rng = np.random.default_rng(0)
    hits = rng.random(600) < 0.4
    runs = [hits, hits | (rng.random(600) < 0.1), rng.permutation(hits)]
    first, better, same = (row["Acc@1"] for row in judge([{"Acc@1": run * 1.0} for run in runs], np.arange(600)))
    assert first.p_value is None
    assert better.p_value < 0.001 < 0.5 < same.p_value


def test_the_command_runs_the_collision_study_on_marked_searches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    town = simulate(places=150, visits=1200, searches=1.0)
    visits = town.visits.sort_by("time")
    later = visits.slice(1000).append_column("part", pc.if_else(np.arange(200) % 2 == 0, "valid", "test"))
    for name, table in (("places", town.places), ("visits", visits.slice(0, 1000)), ("later", later)):
        write_csv(table, f"{name}.csv")
    (tmp_path / "quick.toml").write_text("[compact]\nwidth = 8\n[compact.training]\nepochs = 1\ncooldown = 0\n")
    command = (
        "compare places.csv visits.csv --later later.csv --cases part=valid --study collisions --tokenizer rq-kmeans "
        "--codes 2,2,2 -k 3 --config quick.toml --json"
    )
    found = json.loads(CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout)
    assert found["cases"] == 100
    assert [len(row["quality"]["sizes"]) for row in found["rows"]] == [3, 3, 3, 5]
    mrr = {row["label"]: row["accuracy"]["MRR@3"]["value"] for row in found["rows"]}
    assert min(mrr["suffix"], mrr["opq"]) > mrr["closest"] > mrr["random"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"study": "figure 4"}, "Choose from tokenizers"),
        ({"study": ["pro-geo"]}, "at least two"),
        ({"study": ["pro-geo", "kmeans"]}, "rq-kmeans"),
        ({"study": "levels", "tokenizer": {"codes": (8, 8)}}, "between 2 and 2"),
        ({"seeds": 0}, "at least one seed"),
        ({"cases": ("part", "valid")}, "with --later"),
        ({"later": "later.csv"}, "give the visits"),
    ],
)
def test_a_request_that_cannot_be_met_is_explained(town, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(town.places, **arguments)


def test_too_few_visits_to_hold_out_are_explained(town):
    with pytest.raises(InputError, match="too few visits"):
        compare(town.places, town.visits.slice(0, 9))
