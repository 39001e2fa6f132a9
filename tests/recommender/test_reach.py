from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from opening_hours import OpeningHours
from towns import BARELY, ids, places_at, wander

import wherenext
from wherenext.data.places import Places
from wherenext.geo import distance_km
from wherenext.recommender.hours import Hours
from wherenext.recommender.model import Recommender

HOURS = [None, "24/7", "Mo-Fr 09:00-17:00", "Fr,Su 22:00-03:00", "07:30-11:15; We off", "Jun 08:00-20:00", "off"]


def with_columns(model, **columns):
    table = model.places.table
    for name, values in columns.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values, table[name].type))
    catalogue = replace(model.catalogue, places=Places(table))
    return Recommender(model.settings, catalogue, model.generator.over(catalogue.corpus(model.visits)), model.curve)


def is_reachable(place, time, lat, lon):
    clock = time.astimezone(ZoneInfo(place["zone"])).replace(tzinfo=None)
    is_open = not (place["opening_hours"] and OpeningHours(place["opening_hours"]).is_closed(clock))
    in_range = place["delivery_km"] is None or distance_km(lat, lon, place["lat"], place["lon"]) <= place["delivery_km"]
    return is_open and in_range and not place["closed"]


@pytest.mark.parametrize("ranges", [[None], [None, 0.0, 1.0, 3.0], [0.5, 2.0, 4.0, 900.0]])
@pytest.mark.parametrize("hours", [[None], HOURS])
def test_exactly_the_open_places_in_range_are_given_with_unchanged_scores(model, hours, ranges):
    rng, count = np.random.default_rng(0), len(model.places)
    columns = {"opening_hours": hours, "delivery_km": ranges, "closed": [False] * 9 + [True]}
    limited = with_columns(model, **{name: rng.choice(values, count).tolist() for name, values in columns.items()})
    free = with_columns(limited, opening_hours=[None] * count, delivery_km=[None] * count)
    filters = [{}, {"radius_km": 2}, {"new_only": True}, {"include": model.places.ids[::3]}] * 3
    requests = [
        {"user": model.visits.users[number], "k": count, **own}
        | {"time": datetime(2025, 5, 28, tzinfo=UTC) + timedelta(minutes=int(rng.integers(10_080)))}
        | {"lat": model.places.lat[number], "lon": model.places.lon[number]}
        for number, own in enumerate(filters)
    ]
    facts = {place["place_id"]: place for place in limited.places.table.to_pylist()}
    for request, reply, unlimited in zip(
        requests, limited.recommend_many(requests), free.recommend_many(requests), strict=True
    ):
        situation = request["time"], request["lat"], request["lon"]
        assert reply.places == [place for place in unlimited.places if is_reachable(facts[place.place_id], *situation)]


def test_caps_hours_and_ranges_hold_together(model):
    rng, count = np.random.default_rng(0), len(model.places)
    columns = {"opening_hours": HOURS, "delivery_km": [None, 1.0, 30.0]}
    limited = with_columns(model, **{name: rng.choice(values, count).tolist() for name, values in columns.items()})
    request = {"user": model.visits.users[0], "time": "2025-06-02T10:00", "new_only": True}
    best_of_each = {}
    for place in limited.recommend(k=count, **request).places:
        best_of_each.setdefault(place.category, place)
    assert limited.recommend(k=30, max_per_category=1, **request).places == list(best_of_each.values())


def test_the_search_finds_the_few_weak_places_that_are_open(model):
    request = {"user": model.visits.users[0], "time": "2025-06-02T04:00"}
    weakest = ids(model.recommend(k=200, **request))[-10:]
    hours = ["24/7" if name in weakest else "08:00-20:00" for name in model.places.ids]
    assert ids(with_columns(model, opening_hours=hours).recommend(**request)) == weakest


@pytest.fixture(scope="module")
def two_cities():
    hours = ["Tu 13:00-15:00", "We 02:00-04:00"] * 2 + ["Mo-Su 00:00-24:00; PH off", "sunrise-sunset"]
    hours += ["ask the owner", "24/7 unknown"]
    lat, lon = [40.7, 40.7, 35.7, 35.7] + [40.7] * 4, [-74.0, -74.0, 139.7, 139.7] + [-74.0] * 4
    places = places_at(lat, lon, opening_hours=hours)
    return wherenext.fit(places, wander(places["place_id"].to_pylist()), compact=BARELY)


def test_each_place_keeps_its_own_clock(two_cities):
    # Tuesday 14:00 in New York, Wednesday 03:00 in Tokyo.
    found = ids(two_cities.recommend(time="2025-06-03T18:00Z", include=["p0", "p1", "p2", "p3"]))
    assert sorted(found) == ["p0", "p3"]


@pytest.mark.parametrize(
    ("time", "expected"),
    [("2025-07-03T12:00", ["p4", "p5"]), ("2025-07-04T12:00", ["p5"]), ("2025-07-03T23:00", ["p4"])],
)
def test_holidays_and_sunsets_are_those_of_the_place(two_cities, time, expected):
    assert sorted(ids(two_cities.recommend(time=time, near=(40.7, -74), include=["p4", "p5"]))) == expected


def test_unreadable_and_unknown_hours_count_as_open(two_cities):
    assert {"p6", "p7"} <= set(ids(two_cities.recommend(time="2025-07-03T03:00")))


def test_fitting_names_unreadable_hours(caplog):
    wherenext.fit(places_at([1.0], [2.0], opening_hours=["9am till late"]), wander(["p0"]), compact=BARELY)
    assert "1 places count as always open" in caplog.text
    assert "9am till late" in caplog.text


def test_unchecked_delivery_ranges_are_noted(model):
    reply = with_columns(model, delivery_km=[1.0] * len(model.places)).recommend()
    assert len(reply.places) == 10
    assert reply.notes == ["Without a location, the places' delivery ranges were not checked."]


def test_a_request_with_a_radius_asks_about_the_hours_of_no_other_place(model, monkeypatch):
    asked, are_open = [], Hours.are_open
    monkeypatch.setattr(Hours, "are_open", lambda self, rows, time: asked.extend(rows) or are_open(self, rows, time))
    here = model.places.lat[0], model.places.lon[0]
    model.recommend(near=here, radius_km=0.5)
    assert asked == []
    with_columns(model, opening_hours=["24/7"] * len(model.places)).recommend(near=here, radius_km=0.5)
    assert sorted(asked) == np.flatnonzero(distance_km(*here, model.places.lat, model.places.lon) <= 0.5).tolist()


def test_a_batch_asks_about_each_kind_of_hours_not_each_place(model, monkeypatch):
    asked, are_open = [], Hours.are_open
    monkeypatch.setattr(Hours, "are_open", lambda self, rows, time: asked.extend(rows) or are_open(self, rows, time))
    limited = with_columns(model, opening_hours=np.resize(["24/7", "08:00-20:00"], len(model.places)).tolist())
    limited.recommend_many({"time": f"2025-06-02T{hour:02}:00"} for hour in range(24))
    assert len(asked) == 2 * 24
