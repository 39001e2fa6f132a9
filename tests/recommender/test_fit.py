import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from towns import BARELY, QUICK, always_open, ids, places_at, wander

import wherenext
from wherenext.data.clock import as_datetime
from wherenext.data.contexts import Contexts
from wherenext.data.request import Request
from wherenext.recommender.situate import situate


def fingerprint(model, folder):
    model.save(folder)
    return json.loads((folder / "manifest.json").read_text())["fingerprint"]


def test_evaluating_leaves_the_model_unchanged(model, city, tmp_path):
    before = fingerprint(model, tmp_path / "before")
    wherenext.evaluate(model, city.visits[-600:-500])
    assert fingerprint(model, tmp_path / "after") == before


def test_one_seed_gives_one_model_whatever_the_order_of_the_rows(city, tmp_path):
    rng, visits = np.random.default_rng(0), city.visits[:1000]
    shuffled = city.places.take(rng.permutation(len(city.places))), visits.take(rng.permutation(len(visits)))
    first = fingerprint(wherenext.fit(city.places, visits, compact=BARELY), tmp_path / "first")
    assert fingerprint(wherenext.fit(*shuffled, compact=BARELY), tmp_path / "shuffled") == first
    assert fingerprint(wherenext.fit(city.places, visits, compact=BARELY, seed=1), tmp_path / "other") != first


def test_the_model_knows_the_visits_that_it_held_out(model, city):
    assert len(model.visits) == len(city.visits) - 600
    assert model.curve[0].held_out is not None
    last = city.visits[:-600].to_pylist()[-1]
    contexts = situate([Request(user=last["user_id"])], model.places, model.visits, [[]])
    assert model.places.ids[contexts.last_places()[0]] == last["place_id"]


def test_a_new_process_in_another_time_zone_gives_the_same_reply(model, model_folder, city):
    request = {"user": city.users[1], "time": "2025-05-28T17:00Z", "query": "coffee"}
    script = (
        f"import sys, wherenext; print(wherenext.load(sys.argv[1]).recommend(**{request}).model_dump_json());"
        "assert 'transformers' not in sys.modules"
    )
    environment = os.environ | {"TZ": "Asia/Tokyo"}
    printed = subprocess.check_output([sys.executable, "-c", script, model_folder], env=environment, text=True)
    assert printed.strip() == model.recommend(**request).model_dump_json()


def test_an_instant_is_local_time_where_the_user_is():
    places = places_at([40.7, 35.7], [-74.0, 139.7])
    model = wherenext.fit(places, wander(["p0", "p1"]), compact=BARELY)
    tuesday = "2012-04-03T18:00Z"
    requests = [
        Request(time=tuesday, lat=40.71, lon=-74.01),
        Request(time=tuesday, history=[{"place_id": "p1", "time": tuesday}]),
        Request(time=tuesday, history=[{"place_id": "p0", "time": tuesday}, {"place_id": "p1", "time": "2013-01-01"}]),
    ]
    contexts: Contexts = situate(requests, model.places, model.visits, [[], [], []])
    assert [f"{as_datetime(local):%a %H:%M}" for local in contexts.local] == ["Tue 14:00", "Wed 03:00", "Tue 14:00"]


def test_ids_come_back_unchanged_from_a_saved_model(tmp_path):
    odd = ["007", "7", "NA", "9007199254740993", "=1+1"]
    places = pa.table({"place_id": odd, "lat": [1.0, 1.1, 1.2, 1.3, 1.4], "lon": [2.0] * 5})
    wherenext.fit(places, wander(odd), tokenizer={"codes": (32, 32, 32)}, compact=BARELY).save(tmp_path / "model")
    reply = wherenext.load(tmp_path / "model").recommend("u0")
    assert sorted(ids(reply)) == sorted(odd)
    assert sum(place.score for place in reply.places) == pytest.approx(1, abs=1e-3)


def test_one_place_and_one_visit_are_enough():
    model = wherenext.fit(places_at([1.0], [2.0]), wander(["p0"], count=1), compact=BARELY)
    assert ids(model.recommend()) == ["p0"]


def test_each_of_300_identical_branches_can_be_recommended():
    places = places_at([50.0] * 100 + list(np.linspace(50, 50.1, 200)), [8.0] * 300, name=["Chain"] * 300)
    model = wherenext.fit(places, wander(["p0", "p150"]), compact=BARELY)
    assert len(set(ids(model.recommend("u0", k=300)))) == 300
    replies = model.recommend_many({"include": [place]} for place in model.places.ids)
    assert [ids(reply) for reply in replies] == [[place] for place in model.places.ids]


def test_twenty_places_far_from_ten_thousand_are_still_recommended_there():
    city = wherenext.simulate(places=10_000, visits=4000)
    rng = np.random.default_rng(0)
    village = places_at(44 + rng.random(20) / 100, -90 + rng.random(20) / 100)
    places = pa.concat_tables([always_open(city.places), village], promote_options="default")
    model = wherenext.fit(places, city.visits, compact=QUICK)
    assert set(ids(model.recommend(near=(44, -90)))) <= set(village["place_id"].to_pylist())


def test_a_catalogue_without_visits_is_refused(city):
    with pytest.raises(wherenext.InputError, match="no visits"):
        wherenext.fit(city.places)
