"""Where several models' recommendations lie around the same user (Pro-GEO, Fig. 9)."""

from collections.abc import Mapping

import numpy as np

from wherenext.arrays import Floats
from wherenext.data.places import Places
from wherenext.decode.ranking import Ranking
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.evaluate import model_ranker, rank_cases
from wherenext.evaluation.metrics import SHOWN, estimate, geography
from wherenext.evaluation.report.charts import bars, key
from wherenext.evaluation.report.maps import dots, map_figure, named_dots
from wherenext.evaluation.report.page import Html, section, side_by_side, tag
from wherenext.geo import distance_km
from wherenext.recommender.model import Recommender

MOST_CASES = 500
BACKDROP = 4000
MEASURES = {
    "km": "Mean km from the user",
    "E–W km": "East–west extent, km",
    "N–S km": "North–south extent, km",
    "same category": "Of the answer's category",
}


def around_a_user(models: Mapping[str, Recommender], cases: Cases) -> list[Html]:
    """Return the section, unless no case has a location. The models share their places and users."""
    places = next(iter(models.values())).places
    located = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(cases.contexts.here(places)[0])))
    if not len(located):
        return []
    drawn = located[:MOST_CASES]
    cases = cases.take(np.isin(np.arange(len(cases)), drawn))
    rankings = {label: rank_cases(model, model_ranker(model), cases, SHOWN) for label, model in models.items()}
    here = cases.contexts.here(places)
    spreads = {label: geography(ranking, places, cases.answers, *here) for label, ranking in rankings.items()}

    examples: dict[str, int] = {}
    for case in np.searchsorted(np.sort(drawn), drawn).tolist():
        examples.setdefault("A search" if cases.contexts.query[case] else "A next place", case)
    parts = [key({"the user": "ink", "recommended": "accent", "where they went": "visit"})]
    for title, case in sorted(examples.items()):
        parts += [tag("h3", title), _example(case, cases, places, rankings, spreads)]
    means = []
    for name, title in MEASURES.items():
        rows = {label: found for label, own in spreads.items() if (found := estimate(own[name], cases.groups))}
        means += [bars(title, rows, ".2f")] if rows else []
    parts += [tag("h3", f"The mean of {len(cases):,} cases"), side_by_side(*means)]

    note = f"The best {SHOWN} places for cases drawn at random. One case proves little, so read the means below."
    if len(models) == 1:
        note += " For IDs without geography, fit with --tokenizer rq-cosine and pass that model as --beside."
    return [section("Recommendations around a user (Pro-GEO, Fig. 9)", note, *parts)]


def _example(
    case: int, cases: Cases, places: Places, rankings: dict[str, Ranking], spreads: dict[str, dict[str, Floats]]
) -> Html:
    # Only to the nearest 100 m, since a report gets passed around.
    lat, lon = (axis[[case]].round(3) for axis in cases.contexts.here(places))
    lists = {label: ranking.place[ranking.request == case] for label, ranking in rankings.items()}
    shown = np.concatenate([cases.answers[[case]], *lists.values()])
    frame = dots(np.append(places.lat[shown], lat), np.append(places.lon[shown], lon))
    km = distance_km(lat, lon, places.lat, places.lon)
    nearest = np.random.default_rng(0).permutation(np.flatnonzero(km <= 2 * km[shown].max()))[:BACKDROP]
    figures = []
    for label, rows in lists.items():
        layers = [
            dots(places.lat[nearest], places.lon[nearest], colour="place", size=2),
            named_dots(places, cases.answers[[case]], colour="visit", size=13, hollow=True),
            named_dots(places, rows, colour="accent", size=9, marks=list(range(1, len(rows) + 1))),
            dots(lat, lon, colour="ink", size=5),
        ]
        extents = f"E–W {spreads[label]['E–W km'][case]:,.1f} km, N–S {spreads[label]['N–S km'][case]:,.1f} km"
        figures.append(map_figure(label, extents if len(rows) else "Nothing was within reach.", layers, frame))
    return side_by_side(*figures)
