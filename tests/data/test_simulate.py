import re

import numpy as np
import pytest

from wherenext.data.city_plan import FOLLOWS
from wherenext.data.read import read_tables
from wherenext.data.simulate import simulate
from wherenext.errors import InputError
from wherenext.geo import distance_km

DAYS = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"]


@pytest.fixture(scope="module")
def city():
    return simulate(searches=0.25)


@pytest.fixture(scope="module")
def tables(city):
    return read_tables(city.places, city.visits)


def test_one_seed_gives_one_city():
    one, same, other = (simulate(50, 500, seed) for seed in (1, 1, 2))
    assert (one.places, one.visits) == (same.places, same.visits)
    assert one.visits != other.visits


@pytest.mark.parametrize(("places", "visits"), [(1, 0), (1, 1), (2, 10), (3, 120), (5, 121), (18, 1000), (500, 7)])
def test_any_size_is_exact_and_readable(places, visits):
    city = simulate(places, visits, searches=0.5)
    tables = read_tables(city.places, city.visits if visits else None)
    assert (len(tables.places), len(tables.visits), len(city.visits)) == (places, visits, visits)


@pytest.mark.parametrize("given", [{"places": 0}, {"visits": -1}, {"searches": 2}])
def test_impossible_sizes_are_refused(given):
    with pytest.raises(InputError):
        simulate(**given)


def test_it_says_that_it_is_simulated_and_has_every_kind_of_column(tables):
    places = tables.places
    assert set(places.text("city")) == {"Simulated City"}
    assert {"Ramen", "Coffee Shop"} <= set(places.text("category"))
    assert all(re.fullmatch(r"\d+ \w+ \w+, \w+", address) for address in places.text("address"))
    assert 0 < np.isfinite(places.numbers("delivery_km")).mean() < 0.5
    assert 2 < len(set(places.text("brand"))) < 10


def test_a_larger_city_is_wider_and_no_denser():
    small, large = (read_tables(simulate(count, 0).places).places for count in (1600, 14_400))
    assert np.ptp(large.lat) / np.ptp(small.lat) == pytest.approx(3, rel=0.15)
    gaps = [np.median(places.tree.query(places.points, 2)[0][:, 1]) for places in (small, large)]
    assert gaps[0] == pytest.approx(gaps[1], rel=0.1)


def test_neighbourhoods_are_compact(city, tables):
    nearest = tables.places.tree.query(tables.places.points, 2)[1][:, 1]
    assert (city.neighbourhood[nearest] == city.neighbourhood).mean() > 0.95


@pytest.mark.parametrize("places", [3, 400])
def test_nobody_visits_a_closed_place(places):
    city = simulate(places, 5000)
    hours = dict(zip(city.places["place_id"].to_pylist(), city.places["opening_hours"].to_pylist(), strict=True))
    for visit in city.visits.to_pylist():
        if (rule := hours[visit["place_id"]]) != "24/7":
            last_day, opens, closes = re.fullmatch(r"Mo-(\w\w) (\d\d):00-(\d\d):00", rule).groups()
            assert visit["time"].weekday() <= DAYS.index(last_day)
            assert int(opens) <= visit["time"].hour < int(closes)


def test_people_work_on_weekdays_and_end_the_day_at_home(city, tables):
    visits = tables.visits
    hour, weekend = visits.local // 3600 % 24, (visits.local // 86_400 + 3) % 7 >= 5
    at_work = visits.place == city.work[visits.user]
    assert at_work[(hour == 9) & ~weekend].all()
    assert not at_work[weekend].any()
    assert (visits.place == city.home[visits.user])[hour >= 22].all()


def test_one_category_leads_to_another(tables):
    category = np.array(tables.places.text("category"))[tables.visits.place]
    late = tables.visits.local[1:] // 3600 % 24 == 20
    follows = category[1:] == FOLLOWS["Gym"]
    assert follows[late & (category[:-1] == "Gym")].mean() > 3 * follows[late & (category[:-1] != "Gym")].mean()


def test_exploring_stays_near_and_most_visits_are_returns():
    city = simulate(4000, 20_000, searches=1)
    places = read_tables(city.places).places
    rows = places.rows(city.visits["place_id"].to_pylist())
    km = distance_km(city.visits["lat"], city.visits["lon"], places.lat[rows], places.lon[rows])
    by_km = np.histogram(km[city.explored], [0, 1, 2, 3, 4])[0]
    assert (np.diff(by_km) < 0).all()
    assert 0.55 < 1 - len(set(zip(city.visits["user_id"].to_pylist(), rows, strict=True))) / len(rows) < 0.85


def test_a_share_of_visits_are_searches(tables):
    searched = tables.visits.query >= 0
    assert searched.mean() == pytest.approx(0.25, abs=0.02)
    np.testing.assert_array_equal(searched, np.isfinite(tables.visits.lat))
    ramen = tables.visits.place[tables.visits.query == tables.visits.queries.index("noodle soup")]
    assert set(np.array(tables.places.text("category"))[ramen]) == {"Ramen"}
