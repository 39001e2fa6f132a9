"""A model beside the baselines, on visits that came after those it was fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, even_batches
from wherenext.config.reading import Reading
from wherenext.data.contexts import Contexts
from wherenext.data.read import AS_FOUND, Source
from wherenext.decode.eligible import EVERYWHERE, Eligible, Selection
from wherenext.decode.ranking import Ranking
from wherenext.errors import InputError
from wherenext.evaluation.baselines import Baselines
from wherenext.evaluation.cases import Cases, Mark, checked_ks
from wherenext.evaluation.metrics import Estimate, accuracy, coverage, estimate, geography, ranks_of
from wherenext.evaluation.text_table import aligned
from wherenext.progress import track
from wherenext.recommender.model import Recommender

MODEL = "wherenext"
NEXT_PLACE_KS = (1, 5, 10)
SEARCH_KS = (1, 10, 50, 100)
SEARCH_MEASURES = ("E–W km", "N–S km", "same category")

Ranker = Callable[[Contexts, Eligible, Ints], Ranking]


@dataclass(frozen=True)
class Table:
    title: str
    cases: int
    rows: dict[str, dict[str, Estimate]]
    """Each method's measures. The model comes first."""
    unreachable: int = 0
    """The cases whose answer is closed or out of range, by the catalogue. No method may give it."""

    @property
    def heading(self) -> str:
        lost = f", of which {self.unreachable:,} count as misses: the catalogue has the answer closed or out of range"
        return f"{self.title}: {self.cases:,} cases{lost if self.unreachable else ''}"

    def __str__(self) -> str:
        names = list(next(iter(self.rows.values())))
        lines = [["", *names]]
        lines += [[method, *(_cell(row.get(name), name) for name in names)] for method, row in self.rows.items()]
        return "\n".join([self.heading, *aligned(lines)])


@dataclass(frozen=True)
class Evaluation:
    tables: list[Table]

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.tables), "± is a 95% interval, allowing for each user's cases being alike."])


def evaluate(
    model: Recommender,
    later: Source,
    *,
    cases: Mark | None = None,
    ks: Sequence[int] | None = None,
    new_only: bool = False,
    reading: Reading | dict[str, Any] | None = None,
) -> Evaluation:
    """Rank the whole catalogue for each later visit, given the visits before it and its time.

    `cases` is a column and a value: only those rows are scored, and the others serve as history. With `new_only`, the
    cases are the visits to new places, and only new places may be recommended.
    """
    if not isinstance(model, Recommender):
        raise InputError(f"evaluate takes a fitted model, not {model!r}. Open a folder with wherenext.load.")
    return evaluate_cases(model, read_later(model, later, cases, Reading.of(reading)), ks, new_only)


def read_later(model: Recommender, later: Source, marked: Mark | None = None, reading: Reading = AS_FOUND) -> Cases:
    return Cases.read(later, model.places, model.visits, marked, reading)


def evaluate_cases(
    model: Recommender, cases: Cases, ks: Sequence[int] | None = None, new_only: bool = False
) -> Evaluation:
    ks = checked_ks(ks)
    cases = cases.take(~cases.is_return) if new_only else cases
    if not len(cases):
        raise InputError("There are no cases to evaluate among the later visits.")
    baselines, tables = Baselines(model.places, model.visits), []
    has_query = np.array([bool(query) for query in cases.contexts.query])
    for title, chosen, rules, usual_ks in (
        ("Next place", ~has_query, baselines.for_next_place, NEXT_PLACE_KS),
        ("Search", has_query, baselines.for_search, SEARCH_KS),
    ):
        if chosen.any():
            rankers = {MODEL: model_ranker(model)} | {
                name: partial(baselines.rank, rule) for name, rule in rules.items()
            }
            title += ", new places only" if new_only else ""
            tables += _tables(title, model, cases.take(chosen), rankers, ks or usual_ks, new_only)
    return Evaluation(tables)


def model_ranker(model: Recommender, beams: int | None = None) -> Ranker:
    """Return the model's ranking as a request would get it."""

    def rank(contexts: Contexts, eligible: Eligible, k: Ints) -> Ranking:
        queries = model.queries.vet(contexts.query, [[] for _ in contexts.query])
        return model.rank(replace(contexts, query=queries), eligible, k, beams)

    return rank


def rank_cases(model: Recommender, ranker: Ranker, cases: Cases, k: int, new_only: bool = False) -> Ranking:
    """Return the ranker's `k` best places of the model's catalogue for every case."""
    batches, parts = even_batches(len(cases), model.generator.requests_per_batch), []
    for batch in track(batches, "Evaluating", len(batches)):
        contexts = cases.contexts.take(batch)
        selections = [
            Selection(np.unique(contexts.trails.place[start:stop]), inverted=True) if new_only else EVERYWHERE
            for start, stop in zip(contexts.start, contexts.stop, strict=True)
        ]
        ranking = ranker(contexts, model.eligible(contexts, selections), np.full(len(contexts), k))
        parts.append((int(batch[0]), ranking))
    return Ranking.joined(parts)


def _tables(
    title: str, model: Recommender, cases: Cases, rankers: dict[str, Ranker], ks: Sequence[int], new_only: bool
) -> list[Table]:
    subsets: dict[str, Bools] = {title: np.ones(len(cases), bool)}
    if cases.is_return.any() and not cases.is_return.all():
        subsets |= {f"{title}, returns": cases.is_return, f"{title}, new places": ~cases.is_return}
    is_lost = ~_are_reachable(model, cases)
    tables = [Table(name, int(chosen.sum()), {}, int(is_lost[chosen].sum())) for name, chosen in subsets.items()]
    for method, ranker in rankers.items():
        ranking = rank_cases(model, ranker, cases, max(ks), new_only)
        spatial = geography(ranking, model.places, cases.answers, *cases.contexts.here(model.places))
        measures: dict[str, Floats | Bools] = accuracy(ranks_of(ranking, cases.answers), ks)
        measures |= {name: spatial[name] for name in ("km", *(SEARCH_MEASURES if cases.contexts.query[0] else ()))}
        for table, chosen in zip(tables, subsets.values(), strict=True):
            estimates = {name: estimate(values[chosen], cases.groups[chosen]) for name, values in measures.items()}
            table.rows[method] = {name: found for name, found in estimates.items() if found}
            table.rows[method]["coverage"] = coverage(ranking, model.places, chosen)
    return tables


def _are_reachable(model: Recommender, cases: Cases) -> Bools:
    parts = []
    for batch in even_batches(len(cases), model.generator.requests_per_batch):
        answers = [Selection(answer, inverted=False) for answer in cases.answers[batch, None]]
        parts.append(model.eligible(cases.contexts.take(batch), answers).counts > 0)
    return np.concatenate(parts)


def _cell(found: Estimate | None, measure: str) -> str:
    if found is None:
        return ""
    digits = 1 if measure.endswith("km") else 3
    margin = "" if found.margin is None else f" ±{found.margin:.{digits}f}".replace("±0.", "±.")
    return f"{found.value:.{digits}f}{margin}"
