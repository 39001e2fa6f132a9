"""A simulated city of any size, with a known structure. Every name, address and visit in it is invented."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import cKDTree

from wherenext.arrays import Bools, Floats, Ints
from wherenext.data import city_plan as plan
from wherenext.data.clock import DAY, HOUR
from wherenext.data.visits import NONE
from wherenext.errors import InputError
from wherenext.geo import EARTH_RADIUS_KM

NAME = "Simulated City"
CENTRE = (38.5, -97.0)
"""Open country in the middle of one time zone, America/Chicago."""
FIRST_MONDAY = np.datetime64("2025-04-07T00:00:00")
DAYS = 56
PLACES_PER_NEIGHBOURHOOD = 45
BLOCK_KM = 1.5
"""The distance between neighbouring neighbourhoods, whatever the city's size."""
VISITS_PER_USER = 120
COMMUTE_KM = 2.5
STROLL_KM = 0.5
"""The mean length of a jump from where someone is to where they look for a place."""
CHOICES = 3
"""How many of the nearest places compete, by appeal, for someone who explores."""
FOLLOW_RATE = 0.75
SWITCH_RATE = 0.1
"""How often a place that was just tried becomes the favourite."""

NUMBER_OF = {category.name: number for number, category in enumerate(plan.CATEGORIES)}
HOME, WORK = NUMBER_OF[plan.HOME], NUMBER_OF[plan.WORK]
HOURS = [hours for category in plan.CATEGORIES for hours in category.hours]
NEXT_CATEGORY = np.array([NUMBER_OF.get(plan.FOLLOWS.get(name, ""), NONE) for name in NUMBER_OF])


@dataclass(frozen=True, eq=False)
class City:
    """Two tables in the public format, and what was planted in them. Places are given as rows of `places`."""

    places: pa.Table
    visits: pa.Table
    """In time order, with local times."""
    users: list[str]
    neighbourhood: Ints
    """Of each place."""
    home: Ints
    """Of each user."""
    work: Ints
    explored: Bools
    """Whether each visit was a free choice nearby, rather than home, work or a favourite."""


def simulate(places: int = 400, visits: int = 20_000, seed: int = 0, searches: float = 0.0) -> City:
    """Return eight weeks in an invented city. `searches` is the share of visits that carry `query`, `lat` and `lon`."""
    if places < 1 or visits < 0 or not 0 <= searches <= 1:
        raise InputError("A simulated city needs at least 1 place, 0 or more visits, and searches between 0 and 1.")
    rng = np.random.default_rng(seed)
    town = _Town(places, rng)
    people = _People(town, max(1, -(-visits // VISITS_PER_USER)), rng)
    user, second, origin, place, explored = people.live(visits)

    place_table = town.table()
    users = _numbered("u", len(people.home))
    columns = {
        "user_id": users.take(user),
        "place_id": place_table["place_id"].take(place),
        "time": FIRST_MONDAY + second,
    }
    if searches:
        silent = rng.random(visits) >= searches
        wording = 2 * town.category[place] + (rng.random(visits) < 0.3)
        generic = _pick([query for category in plan.CATEGORIES for query in category.queries], wording, silent)
        by_name = ~explored & ~silent & (rng.random(visits) < 0.5)
        columns["query"] = pc.if_else(by_name, place_table["name"].take(pa.array(place, mask=~by_name)), generic)
        lat, lon = _to_degrees(town.xy[origin] + rng.normal(0, 0.05, (visits, 2)))
        columns |= {"lat": pa.array(lat, mask=silent), "lon": pa.array(lon, mask=silent)}
    return City(
        place_table, pa.table(columns), users.to_pylist(), town.neighbourhood, people.home, people.work, explored
    )


class _Town:
    """Places in round neighbourhoods on a grid. Positions are in km east and north of the centre."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self.rng = rng
        neighbourhoods = -(-count // PLACES_PER_NEIGHBOURHOOD)
        side = int(np.ceil(np.sqrt(neighbourhoods)))
        cells = np.column_stack(np.divmod(np.arange(neighbourhoods), side))
        centres = BLOCK_KM * (cells - cells.mean(axis=0) + rng.uniform(-0.15, 0.15, cells.shape))
        self.neighbourhood = rng.permutation(count) % neighbourhoods
        self.offset = rng.normal(0, BLOCK_KM / 7, (count, 2))
        self.xy = centres[self.neighbourhood] + self.offset

        district = rng.permutation(neighbourhoods) % len(plan.DISTRICTS)
        shares = np.array([category.shares for category in plan.CATEGORIES], np.float32).T
        self.category = _draw(shares[district[self.neighbourhood]], rng)
        self.category[: len(NUMBER_OF)] = np.arange(len(NUMBER_OF))[:count]
        self.hours = 2 * self.category + (rng.random(count) < 0.25)
        self.appeal = rng.lognormal(0, 0.8, count)
        self._tree = cKDTree(self._by_category(self.xy, self.category), balanced_tree=False)

    def near(self, xy: Floats, category: Ints, mean_km: float) -> Ints:
        """Jump from each point, and return the places of its category nearest to the landing [N, CHOICES]."""
        landing = xy + self.rng.normal(0, 1, xy.shape) * self.rng.exponential(mean_km / 1.25, (len(xy), 1))
        _, found = self._tree.query(self._by_category(landing, category), range(1, min(CHOICES, len(self.xy)) + 1))
        found = np.asarray(found)
        # Where a category has too few places, the nearest stands in for those of other categories.
        return np.where(self.category[found] == self.category[found[:, :1]], found, found[:, :1])

    def is_open(self, places: Ints, day: int, hour: int) -> Bools:
        """Return whether each place is open throughout an hour."""
        opens, closes, days = np.array(HOURS).T
        return np.asarray(((opens <= hour) & (hour < closes) & (day % 7 < days))[self.hours[places]])

    def table(self) -> pa.Table:
        count, rng, kinds = len(self.xy), self.rng, plan.CATEGORIES
        brand = _pick([kind.brand for kind in kinds], self.category, rng.random(count) > 0.3)
        name = _words(
            _pick(plan.ADJECTIVES.split(), rng.integers(1 << 30, size=count)),
            _pick(plan.NOUNS.split(), rng.integers(1 << 30, size=count)),
            _pick([kind.sign for kind in kinds], self.category),
        )
        delivers = np.array([kind.delivers for kind in kinds])[self.category] & (rng.random(count) < 0.6)
        lat, lon = _to_degrees(self.xy)
        return pa.table(
            {
                "place_id": _numbered("sim", count),
                "lat": lat,
                "lon": lon,
                "name": pc.coalesce(brand, name),
                "category": _pick(list(NUMBER_OF), self.category),
                "address": self._addresses(),
                "city": pa.repeat(NAME, count),
                "brand": brand,
                "opening_hours": _pick([str(hours) for hours in HOURS], self.hours),
                "delivery_km": pa.array(rng.integers(2, 6, count).astype(float), mask=~delivers),
            }
        )

    def _addresses(self) -> pa.Array:
        """Streets run east, 150 m apart, so places that share one are close."""
        east, north = self.offset.T
        trees = plan.TREES.split()
        street = np.floor(north / 0.15).astype(int) + 5 * self.neighbourhood
        number = pa.array((100 + 100 * east).clip(1).astype(int)).cast(pa.string())
        road = _pick([f"{road}," for road in plan.ROADS.split()], self.neighbourhood)
        quarters = [tree + ending for tree in trees for ending in plan.ENDINGS.split()]
        return _words(number, _pick(trees, street), road, _pick(quarters, 13 * self.neighbourhood))

    @staticmethod
    def _by_category(xy: Floats, category: Ints) -> Floats:
        """Stack the categories far apart, so that one tree finds the nearest place of any of them."""
        return np.column_stack([xy, 1e5 * category])


class _People:
    """Everyone lives the same hour at once, so the loop runs over outings and never over visits."""

    def __init__(self, town: _Town, count: int, rng: np.random.Generator) -> None:
        self.town, self.rng = town, rng
        # Numbered by neighbourhood, so that one search of the tree warms the cache for the next.
        homes = np.flatnonzero(town.category == HOME)
        self.home = np.sort(rng.choice(homes, count))
        self.home = self.home[np.argsort(town.neighbourhood[self.home], kind="stable")]
        self.work = town.near(town.xy[self.home], np.full(count, WORK), COMMUTE_KM)[:, 0]
        self.energy = rng.lognormal(0, 0.5, count)
        self.curiosity = rng.beta(3, 6, count)
        self.taste = rng.gamma(0.7, 1, (count, len(NUMBER_OF))) + 0.01
        self.favourite = np.full((count, len(NUMBER_OF)), NONE)
        self.favourite[:, HOME], self.favourite[:, WORK] = self.home, self.work
        self.here = self.home.copy()

    def live(self, visits: int) -> tuple[Ints, Ints, Ints, Ints, Bools]:
        """Return each visit's user, second since the first Monday, origin and place, and whether it was explored."""
        outings = [(day, outing) for day in range(DAYS) for outing in (plan.WEEKEND if day % 7 >= 5 else plan.WEEKDAY)]
        turnouts = np.cumsum([0] + [outing.turnout for _, outing in outings])
        crowds = np.diff(np.round(turnouts / turnouts[-1] * visits)).astype(int)
        log = []
        for (day, outing), crowd in zip(outings, crowds.tolist(), strict=True):
            if outing in (plan.WEEKDAY[0], plan.WEEKEND[0]):
                self.here = self.home.copy()
            urge = self.rng.exponential(size=len(self.home)) / self.energy
            users = np.sort(np.argpartition(urge, crowd - 1)[:crowd])
            origin = self.here[users]
            self.here[users], explored = self._choose(users, self._intend(users, outing), day, outing.hour)
            second = day * DAY + outing.hour * HOUR + self.rng.integers(HOUR, size=crowd)
            order = np.argsort(second, kind="stable")
            log.append([column[order] for column in (users, second, origin, self.here[users], explored)])
        user, second, origin, place, explored = (np.concatenate(column) for column in zip(*log, strict=True))
        return user, second, origin, place, explored

    def _intend(self, users: Ints, outing: plan.Outing) -> Ints:
        """Return the category that each user wants: by taste, unless the last place suggests one of the outing's."""
        offered = np.array([NUMBER_OF[name] for name in outing.categories])
        by_taste = offered[_draw(self.taste[users[:, None], offered], self.rng)]
        suggested = NEXT_CATEGORY[self.town.category[self.here[users]]]
        follows = (np.isin(suggested, offered) | (suggested == HOME)) & (self.rng.random(len(users)) < FOLLOW_RATE)
        return np.where(follows, suggested, by_taste)

    def _choose(self, users: Ints, category: Ints, day: int, hour: int) -> tuple[Ints, Bools]:
        """Return an open place for each user, and whether they explored for it."""
        town, place = self.town, self.favourite[users, category]
        curious = (self.rng.random(len(users)) < self.curiosity[users]) & (category != HOME) & (category != WORK)
        explored = curious | (place == NONE) | ~town.is_open(place, day, hour)

        rows = np.flatnonzero(explored)
        options = town.near(town.xy[self.here[users[rows]]], category[rows], STROLL_KM)
        pull = town.appeal[options] * town.is_open(options, day, hour)
        found = pull.any(axis=1)
        tried = options[np.arange(len(rows)), _draw(pull, self.rng)]
        adopts = found & ((place[rows] == NONE) | (curious[rows] & (self.rng.random(len(rows)) < SWITCH_RATE)))
        self.favourite[users[rows[adopts]], category[rows[adopts]]] = tried[adopts]
        place[rows], explored[rows] = np.where(found, tried, self.home[users[rows]]), found
        return place, explored


def _draw(weights: Floats, rng: np.random.Generator) -> Ints:
    """Return one column for each row, with chances in proportion to its weights."""
    bounds = weights.cumsum(axis=1)
    return np.asarray((bounds > rng.random((len(weights), 1)) * bounds[:, -1:]).argmax(axis=1))


def _to_degrees(xy: Floats) -> tuple[Floats, Floats]:
    east, north = np.degrees(xy.T / EARTH_RADIUS_KM)
    return (CENTRE[0] + north).round(6), (CENTRE[1] + east / np.cos(np.radians(CENTRE[0]))).round(6)


def _pick(words: Sequence[str | None], numbers: Ints, missing: Bools | None = None) -> pa.Array:
    """Return the word of each number, starting over when the words run out."""
    choices = pa.array(words, pa.string())
    return choices.take(pa.array(numbers % len(choices), mask=missing))


def _words(*parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, " ")


def _numbered(prefix: str, count: int) -> pa.Array:
    """Return IDs whose order as text is their order as numbers."""
    digits = pc.utf8_lpad(pa.array(np.arange(count)).cast(pa.string()), len(str(count - 1)), "0")
    return pc.binary_join_element_wise(prefix, digits, "")
