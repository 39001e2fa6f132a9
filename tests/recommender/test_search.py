import numpy as np
import pyarrow as pa
import pytest
from towns import QUICK, ids, places_at, wander

import wherenext
from wherenext.generators.matching import tidy

CENTRE = (60.005, 25.005)
NAMED = [
    ("Café Éclair", "Bakery", "1 Mill Lane"),
    ("Starling Dome", "Observatory", "2 Mill Lane"),
    ("Noodle Barge", "Ramen", "3 Quay Street"),
    ("Slurp House", "Ramen", "4 Tower Road"),
    ("西湖牛肉面馆", "餐饮 > 面馆", "文三路5号"),
    ("ร้านก๋วยเตี๋ยวเรือ", "ร้านอาหาร", ""),
]


@pytest.fixture(scope="module")
def town():
    """A model that has seen no search, and no visit to any of the named places."""
    rng = np.random.default_rng(0)
    others = wherenext.simulate(places=80, visits=0).places.to_pylist()
    rows = NAMED + [(row["name"], row["category"], row["address"]) for row in others if row["category"] != "Ramen"]
    name, category, address = map(list, zip(*rows, strict=True))
    lat, lon = 60 + rng.random(len(rows)) / 100, 25 + rng.random(len(rows)) / 100
    places = places_at(lat, lon, name=name, category=category, address=address)
    return wherenext.fit(places, wander(places["place_id"].to_pylist()[len(NAMED) :], 1500, 20), compact=QUICK)


@pytest.mark.parametrize("user", [None, "u0"])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ramen", {"p2", "p3"}),
        ("observatories", {"p1"}),
        ("RAMEN near me", {"p2", "p3"}),
        ("cafe eclair", {"p0"}),
        ("starl", {"p1"}),
        ("tower road", {"p3"}),
        ("牛肉面", {"p4"}),
        ("我想去西湖边上吃一碗牛肉面怎么走", {"p4"}),
        ("ก๋วยเตี๋ยว", {"p5"}),
    ],
)
def test_a_model_without_a_search_log_finds_places_that_nobody_has_chosen(town, user, query, expected):
    reply = town.recommend(user, near=CENTRE, query=query, k=len(expected))
    assert (set(ids(reply)), reply.notes) == (expected, [])


@pytest.mark.parametrize("typed", ["starlng", "Stalring", "starlling"])
def test_a_typo_is_mended_and_the_caller_is_told(town, typed):
    reply = town.recommend(near=CENTRE, query=typed, k=1)
    assert (ids(reply), reply.notes) == (["p1"], [f'Searched for "starling", since no place has "{typed}".'])


def test_a_favourite_that_does_not_match_never_outranks_a_match(model, city):
    favourite = next(row["place_id"] for row in city.places.to_pylist() if row["category"] == "Coffee Shop")
    history = [{"place_id": favourite, "time": f"2025-05-{day:02}T08:00"} for day in range(1, 29)]
    assert ids(model.recommend(history=history, time="2025-05-29T08:00", k=1)) == [favourite]
    reply = model.recommend(history=history, time="2025-05-29T08:00", query="ramen", k=4)
    assert [place.category for place in reply.places] == ["Ramen"] * 4


def test_a_filter_finds_matches_that_are_far_too_many_for_the_shortlist():
    rng = np.random.default_rng(0)
    places = places_at(50 + rng.random(900) / 5, 8 + rng.random(900) / 5, category=["Bakery", "Garage", "Clinic"] * 300)
    model = wherenext.fit(places, wander(places["place_id"].to_pylist()[:60], 1000, 10), compact=QUICK)
    some = [f"p{row}" for row in range(600, 630)]
    reply = model.recommend("u0", query="bakeries", near=(50, 8), include=some)
    assert sorted(ids(reply)) == some[::3]
    everything = model.recommend("u0", query="bakeries", near=(50, 8), k=900).places
    assert sum(place.score for place in everything) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("query", ["xylophone", "!!!"])
def test_a_query_that_matches_nothing_says_so(town, query):
    reply = town.recommend("u0", query=query, time="2025-04-01T12:00")
    assert reply.notes == [f'Nothing matches "{query}", so these are the usual recommendations.']
    assert reply.places == town.recommend("u0", time="2025-04-01T12:00").places


def test_a_search_keeps_to_its_filters(town):
    assert ids(town.recommend(near=CENTRE, query="ramen", exclude=["p2"], k=1)) == ["p3"]


def test_words_that_only_the_log_connects_to_a_place_are_learned_without_users_or_times():
    rng = np.random.default_rng(0)
    places = places_at(50 + np.arange(40) / 50, [8.0] * 40, name=[f"Shop {row}" for row in range(40)])
    stands_north, wants_tea = rng.random((2, 600)) < 0.5
    log = {
        "query": np.where(wants_tea, "cuppa", "grub"),
        "lat": np.where(stands_north, 50.7, 50.1) + rng.normal(0, 0.002, 600),
        "lon": [8.0] * 600,
        "place_id": [f"p{row}" for row in np.where(stands_north, 30, 2) + wants_tea],
    }
    model = wherenext.fit(places, pa.table(log), compact=QUICK)
    asked = [("Cuppa", 50.7), ("grub", 50.7), ("cuppa", 50.1), ("grub", 50.1)]
    found = [ids(model.recommend(query=query, near=(lat, 8), k=1))[0] for query, lat in asked]
    assert found == ["p31", "p30", "p3", "p2"]


def test_a_users_history_personalises_a_search(model, city):
    cafes = [row["place_id"] for row in city.places.to_pylist() if row["category"] == "Coffee Shop"]
    for favourite in cafes[:3]:
        history = [{"place_id": favourite, "time": f"2025-05-{day}T08:00"} for day in range(12, 17)]
        assert ids(model.recommend(history=history, query="coffee", time="2025-05-19T08:00", k=1)) == [favourite]


@pytest.mark.parametrize(
    ("query", "tidied"),
    [("  Pizza NEAR me", "pizza"), ("nearest ATM", "atm"), ("Bear Meadow", "bear meadow"), ("near me", "")],
)
def test_words_that_only_say_here_are_dropped(query, tidied):
    assert tidy(query) == tidied
