import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from towns import BARELY, assert_alike, ids, places_at, wander

import wherenext
from wherenext import InputError
from wherenext.geo import distance_km

NOON = "2025-05-28T12:00"


@pytest.fixture(scope="module")
def user(city):
    return city.users[0]


@pytest.fixture(scope="module")
def history(city, user):
    rows = city.visits[:-600].to_pylist()
    return [{"place_id": row["place_id"], "time": row["time"]} for row in rows if row["user_id"] == user]


def test_a_reply_has_the_keys_of_the_contract(model, user):
    reply = json.loads(model.recommend(user, time=NOON).model_dump_json())
    assert list(reply) == ["places", "notes"]
    assert set(reply["places"][0]) >= {"place_id", "score", "distance_km", "sid", "name", "category", "lat", "lon"}
    scores = [place["score"] for place in reply["places"]]
    assert len(scores) == 10
    assert scores == sorted(scores, reverse=True)
    assert 0 < sum(scores) <= 1


def test_replies_do_not_depend_on_batching(model, city):
    here = {"lat": 38.5, "lon": -97.0}
    extras = [{}, {"new_only": True}, {"query": "ramen"}, {"radius_km": 1, **here}, {"history": []}, {"k": 50}, here]
    requests = [{"user": user, "time": NOON, **extra} for user, extra in zip(city.users, extras, strict=False)]
    whole = model.recommend_many(requests)
    for size in (1, 3):
        parts = [model.recommend_many(requests[at : at + size]) for at in range(0, 7, size)]
        assert_alike([reply for part in parts for reply in part], whole)


@pytest.mark.parametrize("seed", range(20))
def test_a_reply_holds_min_k_eligible_places_and_none_outside_its_filters(model, city, user, history, seed):
    rng = np.random.default_rng(seed)
    table = city.places.to_pylist()
    every_id, categories = [row["place_id"] for row in table], sorted({row["category"] for row in table})
    centre = table[rng.integers(len(table))]
    filters = {
        "radius_km": rng.uniform(0.1, 2),
        "new_only": True,
        "categories": rng.choice(categories, 6).tolist(),
        "include": rng.choice(every_id, 120).tolist(),
        "exclude": rng.choice(every_id, 60).tolist(),
    }
    filters = {key: value for key, value in filters.items() if rng.random() < 0.5}
    eligible = {
        row["place_id"]
        for row in table
        if distance_km(centre["lat"], centre["lon"], row["lat"], row["lon"]) <= filters.get("radius_km", np.inf)
        and not ("new_only" in filters and row["place_id"] in {visit["place_id"] for visit in history})
        and row["category"] in filters.get("categories", categories)
        and row["place_id"] in filters.get("include", every_id)
        and row["place_id"] not in filters.get("exclude", [])
    }
    found = ids(reply := model.recommend(user, near=(centre["lat"], centre["lon"]), k=12, **filters))
    assert len(set(found)) == len(found) == min(12, len(eligible))
    assert set(found) <= eligible
    assert any("within reach" in note for note in reply.notes) == (len(eligible) < 12)


def test_a_user_who_has_seen_everything_gets_an_empty_list_and_spoils_nothing(model, user):
    everything = [{"place_id": place, "time": "2025-05-01T10:00"} for place in model.places.ids]
    sated, usual = model.recommend_many([{"history": everything, "new_only": True}, {"user": user}])
    assert (sated.places, sated.notes) == ([], ["Fewer than 10 places are within reach: 0."])
    assert len(usual.places) == 10


def test_an_empty_include_allows_nothing(model):
    assert model.recommend(include=[]).places == []


def test_a_radius_without_a_location_is_never_ignored(model):
    reply = model.recommend("stranger", radius_km=1)
    assert reply.places == []
    assert any("needs a location" in note for note in reply.notes)


def test_a_stranger_gets_nearby_places_and_a_note(model, city):
    corner = min(city.places.to_pylist(), key=lambda row: row["lat"] + row["lon"])
    reply = model.recommend("stranger", near=(corner["lat"], corner["lon"]), time=NOON)
    everywhere = distance_km(corner["lat"], corner["lon"], model.places.lat, model.places.lon)
    assert np.median([place.distance_km for place in reply.places]) < np.median(everywhere)
    assert reply.notes == ['Unknown user "stranger": these places suit someone with no history.']


def test_a_given_history_replaces_the_stored_one_in_any_order(model, user, history):
    assert model.recommend(user, history=history[::-1], time=NOON) == model.recommend(user, time=NOON)
    assert ids(model.recommend(user, history=[], time=NOON)) != ids(model.recommend(user, time=NOON))


def test_visits_count_up_to_and_including_the_time_of_the_request(model, user, history):
    moment = history[20]["time"]
    assert model.recommend(user, time=moment) == model.recommend(user, history=history[:21], time=moment)
    earlier = moment - timedelta(seconds=1)
    assert model.recommend(user, time=earlier) == model.recommend(user, history=history[:20], time=earlier)


def test_unknown_places_are_skipped_with_a_note(model, user, history):
    reply = model.recommend(user, history=[*history, {"place_id": "gone", "time": NOON}], time=NOON, exclude=["typo"])
    assert reply.places == model.recommend(user, time=NOON).places
    assert reply.notes == [
        'Skipped unknown places in "history": "gone".',
        'Skipped unknown places in "exclude": "typo".',
    ]


def test_one_instant_gives_one_reply_however_it_is_spelled(model, user):
    epoch = datetime.fromisoformat("2025-05-28T17:00Z").timestamp()
    spellings = [NOON, "2025-05-28T17:00Z", "2025-05-29T02:00+09:00", epoch, int(epoch * 1000), str(int(epoch))]
    first, *others = (model.recommend(user, time=time) for time in spellings)
    assert others == [first] * len(others)
    assert model.recommend(user, time="2025-05-28T17:00") != first


def test_values_cut_from_a_frame_are_taken_as_they_are(model):
    typed = {"user": np.int64(7), "time": np.datetime64(NOON, "ns"), "k": np.int32(3), "near": np.array([38.5, -97])}
    plain = {"user": "7", "time": NOON, "k": 3, "near": (38.5, -97)}
    some = model.places.ids[:9]
    assert model.recommend(**typed, include=np.array(some)) == model.recommend(**plain, include=some)


def test_numpy_times_inside_a_history_are_local_times_too(model):
    replies = [
        model.recommend(history=[{"place_id": "sim003", "time": time}], time=NOON)
        for time in (
            "2025-05-28T11:00",
            np.datetime64("2025-05-28T11:00", "ns"),
            np.datetime64("2025-05-28T11:00", "s"),
        )
    ]
    assert replies[0] == replies[1] == replies[2]


@pytest.mark.parametrize("keys", [{"near": (np.nan, np.nan)}, {"near": (38.5, -97), "radius_km": np.float32("nan")}])
def test_nan_given_by_name_never_drops_a_location_or_a_radius(model, keys):
    with pytest.raises(InputError, match="NaN"):
        model.recommend(**keys)


def test_a_category_is_found_by_any_of_its_parts():
    places = places_at([1.0, 1.1, 1.2, 1.3], [2.0] * 4, category=["Gym / Fitness", "Sport > Gym", "Gymnastics", None])
    model = wherenext.fit(places, wander(["p0", "p1"]), compact=BARELY)
    assert sorted(ids(model.recommend(categories=["GYM"]))) == ["p0", "p1"]
    assert model.recommend(categories=["-"]).places == []


def test_habits_outlast_the_end_of_the_log(model, user, history):
    found = ids(model.recommend(user, time="2041-05-28T12:00", k=3))
    assert set(found) <= {visit["place_id"] for visit in history}


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"radius": 3}, '"radius": unknown key .did you mean "radius_km"'),
        ({"k": 0}, '"k"'),
        ({"k": 10**9}, '"k"'),
        ({"lat": 38.5}, 'both "lat" and "lon"'),
        ({"near": (139.7, 35.6)}, '"lat"'),
        ({"near": 5}, '"near"'),
        ({"near": "38.5,-97"}, '"near"'),
        ({"radius_km": float("inf")}, '"radius_km"'),
        ({"user": 2.0**53}, '"user": .*lost digits'),
        ({"user_id": "1"}, 'did you mean "user"'),
        ({"colour": "red"}, "the keys are user, history"),
        ({"time": "01.12.2026 12:30"}, "write it as 2026-12-01T12:30"),
        ({"categories": "Pizza"}, r'\["Pizza"\]'),
        ({"history": ["p1"]}, r'^Bad request: "history.0": [^;]*\[\{"place_id"[^;]*$'),
        ({"history": pd.DataFrame({"place_id": ["p1"]})}, "to_dict"),
        ({"history": [{"place": "p1", "time": "2025-05-28"}]}, 'did you mean "place_id"'),
        ({"time": "20250528"}, '"time"'),
        ({"history": [{"place_id": "a"}]}, '"history.0.time"'),
    ],
)
def test_a_bad_request_is_refused_by_the_name_of_its_key(model, keys, named):
    with pytest.raises(InputError, match=named):
        model.recommend(**keys)
