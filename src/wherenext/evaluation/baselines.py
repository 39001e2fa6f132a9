"""Simple rules that a model has to beat. They get the same contexts and the same eligible places as the model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import coo_array, csr_array

from wherenext.arrays import Bools, Floats, Ints
from wherenext.data.clock import hour_of_day
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.visits import NONE, Visits
from wherenext.decode.eligible import Eligible
from wherenext.decode.ranking import Ranking
from wherenext.evaluation.gravity import Gravity
from wherenext.generators.matching import COSINE, COVERAGE, text_index, tidy
from wherenext.geo import distance_km, to_points
from wherenext.topk import top_k

Scores = tuple[Ints, Floats]
"""The distinct places that a rule has an opinion on, and a positive score for each."""
NO_OPINION: Scores = np.empty(0, np.int64), np.empty(0)


@dataclass(frozen=True)
class Case:
    history: Ints
    hours: Floats
    """The hour of day of each visit in the history."""
    hour: float
    lat: float
    lon: float
    query: str
    k: int
    """How many places are wanted, and no more than are eligible."""
    allows: Callable[[Ints], Bools]


Rule = Callable[[Case], Scores]


class Baselines:
    """Counts from the log that the model was fitted on."""

    def __init__(self, places: Places, visits: Visits) -> None:
        self._places, self._visits = places, visits
        self._popularity = (1 + np.bincount(visits.place, minlength=len(places))) * ~places.closed
        self._by_popularity = np.argsort(-self._popularity, kind="stable")
        self._popularity_rank = np.argsort(self._by_popularity)
        self.for_next_place: dict[str, Rule] = {
            "popular": lambda case: NO_OPINION,
            "popular and near": self._popular_and_near,
            "most visited": lambda case: _tally(case.history, np.ones(len(case.history))),
            "habit": _habit,
            "Markov": self._markov,
        }
        self.for_search: dict[str, Rule] = {
            "nearest match": self._nearest_match,
            "popular and near": self._popular_and_near_match,
            "text match with distance": self._text_with_distance,
        }

    def rank(self, rule: Rule, contexts: Contexts, eligible: Eligible, k: Ints) -> Ranking:
        """Return the rule's best eligible places. Popularity breaks its ties and fills its short lists."""
        lat, lon = contexts.here(self._places)
        lists = []
        for number, (start, stop) in enumerate(zip(contexts.start, contexts.stop, strict=True)):
            history, hours = contexts.trails.place[start:stop], hour_of_day(contexts.trails.local[start:stop])
            hour = float(hour_of_day(contexts.local[number]))
            wanted = int(min(k[number], eligible.counts[number])), partial(_allows, eligible, number)
            case = Case(history, hours, hour, lat[number], lon[number], contexts.query[number], *wanted)
            lists.append(self._best_eligible(*rule(case), case))
        request = np.repeat(np.arange(len(contexts)), [len(places) for places, _ in lists])
        place, score = (np.concatenate(column) for column in zip(*lists, strict=True))
        return Ranking.best(request, place, np.log(score + 1e-300), k, self._popularity_rank[place])

    def _best_eligible(self, places: Ints, scores: Floats, case: Case) -> Scores:
        """Return a list that holds the `k` best eligible places. It looks deeper only if the filters demand it."""
        for depth in self._depths(case):
            best = top_k(scores, depth)
            filling = self._by_popularity[: depth if len(best) == len(places) else 0]
            filling = filling[~np.isin(filling, places[best])]
            found, values = np.append(places[best], filling), np.append(scores[best], np.zeros(len(filling)))
            allowed = case.allows(found)
            if allowed.sum() >= case.k:
                break
        return found[allowed], values[allowed]

    def _depths(self, case: Case) -> Iterator[int]:
        depth = 4 * max(case.k, 1)
        while depth < len(self._places):
            yield depth
            depth *= 4
        yield len(self._places)

    def _popular_and_near(self, case: Case) -> Scores:
        if np.isnan(case.lat):
            return NO_OPINION
        for depth in self._depths(case):
            places, pulls = self._gravity.strongest(to_points(case.lat, case.lon), depth)
            if case.allows(places).sum() >= case.k:
                break
        return places, pulls

    def _markov(self, case: Case) -> Scores:
        """Where people went next from the last place. The user's own moves count ten times."""
        if not len(case.history):
            return NO_OPINION
        last, moves = case.history[-1], self._moves
        row, own = slice(moves.indptr[last], moves.indptr[last + 1]), case.history[1:][case.history[:-1] == last]
        return _tally(np.append(moves.indices[row], own), np.append(moves.data[row], np.full(len(own), 10)))

    def _nearest_match(self, case: Case) -> Scores:
        return self._good_matches_first(case, lambda places, km: 1 / (km + 0.3))

    def _popular_and_near_match(self, case: Case) -> Scores:
        return self._good_matches_first(case, lambda places, km: self._popularity[places] / (km + 0.3) ** 3)

    def _text_with_distance(self, case: Case) -> Scores:
        matches = text_index(self._places).match([tidy(case.query)])
        return matches.place, np.exp(matches.measures[:, COSINE] - 0.05 * np.log(self._km(case, matches.place) + 0.2))

    def _good_matches_first(self, case: Case, merit: Callable[[Ints, Floats], Floats]) -> Scores:
        """Order by merit the places that hold nearly as much of the query as any does. Weaker matches follow."""
        matches = text_index(self._places).match([tidy(case.query)])
        coverage = matches.measures[:, COVERAGE].astype(np.float64)
        merits = merit(matches.place, self._km(case, matches.place))
        return matches.place, np.where(coverage >= 0.9 * coverage.max(initial=0), merits, 1e-20 * coverage)

    def _km(self, case: Case, places: Ints) -> Floats:
        return np.nan_to_num(distance_km(case.lat, case.lon, self._places.lat[places], self._places.lon[places]))

    @cached_property
    def _gravity(self) -> Gravity:
        return Gravity(self._places.points, self._popularity)

    @cached_property
    def _moves(self) -> csr_array:
        user, place = self._visits.user, self._visits.place
        rows = np.flatnonzero((user[1:] == user[:-1]) & (user[1:] != NONE))
        return coo_array((np.ones(len(rows)), (place[rows], place[rows + 1])), shape=(len(self._places),) * 2).tocsr()


def _allows(eligible: Eligible, request: int, places: Ints) -> Bools:
    return eligible.allows(np.full(len(places), request), places)


def _habit(case: Case) -> Scores:
    """The user's own places, each visit weighted by how recent it is and how near to this hour of the day."""
    hours_apart = np.abs((case.hour - case.hours + 12) % 24 - 12)
    return _tally(case.history, 0.95 ** np.arange(len(case.history))[::-1] * (0.1 + np.exp(-(hours_apart**2) / 4.5)))


def _tally(places: Ints, weights: Floats) -> Scores:
    distinct, inverse = np.unique(places, return_inverse=True)
    return distinct, np.bincount(inverse, weights, len(distinct)).astype(np.float64)
