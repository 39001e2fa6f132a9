"""Training batches. Some rows are disguised as the kinds of request that a log never holds."""

from dataclasses import dataclass, replace

import numpy as np

from wherenext.arrays import Ints
from wherenext.data.contexts import Contexts
from wherenext.generators.queries import VARIANTS, QueryWriter
from wherenext.generators.seam import Corpus
from wherenext.geo import to_degrees

FEWEST_BATCHES = 64
"""A network needs some hundred steps, so a small log gets small batches."""
FROM_CATALOGUE = 8
"""Searches in each batch for places drawn evenly from the catalogue, so that a place nobody has chosen can be found."""

# The share of rows in each disguise.
MADE_UP_QUERY, WITHOUT_QUERY = 0.05, 0.1
ANONYMOUS, ANONYMOUS_SEARCHER = 0.02, 0.3
MOVED_ON = 0.04
NOWHERE = 0.2
"""Of the rows that are made anonymous."""


@dataclass(frozen=True, eq=False)
class Lesson:
    rows: Ints
    seed: int


def plan(corpus: Corpus, batch_size: int, rng: np.random.Generator) -> list[Lesson]:
    """Return one shuffled pass over the log."""
    logged = len(corpus.visits)
    batches = max(FEWEST_BATCHES, -(-logged // batch_size))
    rows = np.array_split(np.resize(rng.permutation(logged), max(logged, batches)), batches)
    return [Lesson(*lesson) for lesson in zip(rows, rng.integers(1 << 62, size=batches).tolist(), strict=True)]


def stage(lesson: Lesson, corpus: Corpus, writer: QueryWriter) -> tuple[Contexts, Contexts, Ints]:
    """Return the lesson's situations as they were logged and as they are shown, and their answers."""
    rng = np.random.default_rng(lesson.seed)
    visits, places = corpus.visits, corpus.places
    # The catalogue's searches borrow their time from a row of the log.
    rows = np.append(lesson.rows, rng.integers(len(visits), size=FROM_CATALOGUE))
    logged = Contexts.before(visits, rows)
    answers = np.append(visits.place[lesson.rows], rng.integers(len(places), size=FROM_CATALOGUE))
    is_borrowed = np.arange(len(rows)) >= len(lesson.rows)
    for_query, for_user, for_location = rng.random((3, len(rows)))

    had_query = np.array([bool(query) for query in logged.query])
    has_history = logged.stop > logged.start
    is_made_up = is_borrowed | (for_query < MADE_UP_QUERY)
    loses_query = had_query & (for_query > 1 - WITHOUT_QUERY * np.where(has_history, 3, 0.5))
    queries = ["" if lost else query for query, lost in zip(logged.query, loses_query.tolist(), strict=True)]
    for row in np.flatnonzero(is_made_up).tolist():
        queries[row] = writer.write(int(answers[row]), int(rng.integers(VARIANTS)))

    # A user with a history may be somewhere that it does not show, and a stranger may stand where this user stood.
    is_anonymous = is_borrowed | (for_user < np.where(is_made_up, ANONYMOUS_SEARCHER, ANONYMOUS))
    has_moved_on = has_history & (for_user > 1 - np.where(is_made_up, ANONYMOUS_SEARCHER, MOVED_ON))
    lat, lon = logged.here(places)
    scatter = rng.normal(size=(FROM_CATALOGUE, 3)) * rng.lognormal(0, 1.2, (FROM_CATALOGUE, 1))
    lat[is_borrowed], lon[is_borrowed] = to_degrees(places.points[answers[is_borrowed]] + scatter)
    was_given = ~np.isnan(logged.lat) & ~(loses_query & has_history)
    is_given = np.where(is_anonymous, for_location > NOWHERE, has_moved_on | was_given)

    stop = logged.stop - has_moved_on
    lat, lon = np.where(is_given, lat, np.nan), np.where(is_given, lon, np.nan)
    start = np.where(is_anonymous, stop, logged.start)
    return logged, replace(logged, start=start, stop=stop, lat=lat, lon=lon, query=queries), answers
