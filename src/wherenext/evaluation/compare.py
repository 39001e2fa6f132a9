"""Tokenizers side by side on one catalogue: the quality of their IDs, and the accuracy of a model fitted on each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.config.settings import Settings
from wherenext.data.read import Source, Tables, read_tables
from wherenext.data.visits import NONE, Visits
from wherenext.describe.embedded import Embedded
from wherenext.errors import InputError
from wherenext.evaluation.cases import Cases, Mark, checked_ks
from wherenext.evaluation.comparison import Accuracy, Comparison, Row
from wherenext.evaluation.metrics import accuracy, estimate, ranks_of
from wherenext.evaluation.significance import holm, paired_p_value
from wherenext.evaluation.studies import Study, Variant, choose_study
from wherenext.progress import log
from wherenext.sid import Quality, Tokenizer, measure

if TYPE_CHECKING:
    from wherenext.recommender.model import Recommender

MOST_HELD_OUT = 10_000
MODELS_IN_REPORT = 3
USUAL_KS = (1, 10)

Scores = dict[str, Floats]
"""Each measure's value for each case."""


def compare(
    places: Source,
    visits: Source | None = None,
    *,
    study: str | Sequence[str] = "tokenizers",
    later: Source | None = None,
    cases: Mark | None = None,
    ids_only: bool = False,
    seeds: int = 1,
    ks: Sequence[int] | None = None,
    report: str | Path | None = None,
    config: str | Path | None = None,
    **settings: Any,
) -> Comparison:
    """Compare the tokenizers of a named study, or those of a list of names, on the same vectors.

    Given visits, a model is fitted for each and scored on `later`, or else on the latest visits, which are held out.
    `cases` marks rows of `later` as in `evaluate`. With `ids_only` the visits only serve the places' texts. Figures are
    means over `seeds` seeds. `report` names an HTML page to write, and keyword settings are those of `fit`.
    """
    chosen, planned = Settings.of(config, **settings), choose_study(study)
    ks = checked_ks(ks) or USUAL_KS
    if seeds < 1:
        raise InputError("There must be at least one seed.")
    if cases and later is None:
        raise InputError("Cases are rows of the later visits, so give those with --later (in Python, later=).")
    # Settings that one variant cannot take are refused before the others have been fitted.
    for variant in planned.variants:
        variant.applied_to(chosen)

    tables, test = read_tables(places, visits, chosen.reading), None
    if len(tables.visits) and not ids_only:
        known, test = _cases(tables, later, cases, chosen)
        tables = replace(tables, visits=known)
    elif later is not None:
        raise InputError("Later visits score models, so give the visits to fit them on, and do not ask for IDs only.")
    bench = _Bench(tables, chosen, test, ks, models_kept=MODELS_IN_REPORT if report else 0)
    comparison = bench.run(planned, seeds)
    if report:
        from wherenext.evaluation.report.of_comparison import write_comparison

        write_comparison(report, comparison, bench.embedded.places, bench.codes, bench.models, test)
        log.info("Wrote the report to %s.", report)
    return comparison


def _cases(tables: Tables, later: Source | None, marked: Mark | None, settings: Settings) -> tuple[Visits, Cases]:
    """Return the visits to learn from, and the cases to score."""
    from wherenext.train.supervised import latest_rows

    visits = tables.visits
    if later is not None:
        return visits, Cases.read(later, tables.places, visits, marked, settings.reading)
    is_held = np.zeros(len(visits), bool)
    is_held[latest_rows(visits, MOST_HELD_OUT, settings.seed)] = True
    # The other answers to a held-out search would give it away.
    is_held |= (visits.search != NONE) & np.isin(visits.search, visits.search[is_held])
    if is_held.all() or not is_held.any():
        raise InputError(
            "There are too few visits to score models on. Give later ones with --later, or use --ids-only "
            "(in Python, later= or ids_only=True)."
        )
    known = visits.take(~is_held)
    return known, Cases.of(known, visits.take(is_held))


@dataclass(eq=False)
class _Bench:
    """What all the variants share: the texts, the vectors and the cases."""

    tables: Tables
    settings: Settings
    cases: Cases | None
    ks: Sequence[int]
    models_kept: int
    codes: dict[str, Ints] = field(default_factory=dict)
    """For the report: each variant's IDs at the first seed, and the models of the first few."""
    models: dict[str, "Recommender"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.embedded = Embedded.of(self.tables, self.settings)

    def run(self, study: Study, seeds: int) -> Comparison:
        qualities, scores = [], []
        for number, variant in enumerate(study.variants, 1):
            log.info("Fitting %s (%d of %d).", variant.label, number, len(study.variants))
            runs = [self._fit(variant, self.settings.seed + offset) for offset in range(seeds)]
            qualities.append(Quality.mean([quality for quality, _ in runs]))
            scores.append({name: np.mean([run[name] for _, run in runs], axis=0) for name in runs[0][1]})
        accuracies = judge(scores, self.cases.groups) if self.cases else [{} for _ in scores]
        rows = [
            Row(*row) for row in zip([variant.label for variant in study.variants], qualities, accuracies, strict=True)
        ]
        return Comparison(study.title, len(self.cases or ()), seeds, rows)

    def _fit(self, variant: Variant, seed: int) -> tuple[Quality, Scores]:
        places, settings = self.embedded.places, variant.applied_to(self.settings).but(seed=seed)
        seen = np.random.default_rng(seed).permutation(len(places)) if variant.shuffled else np.arange(len(places))
        tokenizer, codes = Tokenizer.fit_encode(
            self.embedded.vectors, places.lat[seen], places.lon[seen], settings.tokenizer, seed
        )
        self.codes.setdefault(variant.label, codes)
        quality = measure(codes, places.lat, places.lon, tokenizer.sizes, places.text("category"))
        return quality, self._score(variant.label, self.cases, tokenizer, codes, settings) if self.cases else {}

    def _score(self, label: str, cases: Cases, tokenizer: Tokenizer, codes: Ints, settings: Settings) -> Scores:
        # Comparing IDs alone needs no PyTorch.
        from wherenext.evaluation.evaluate import model_ranker, rank_cases
        from wherenext.recommender.catalogue import Catalogue
        from wherenext.recommender.fitting import fit_catalogue

        model = fit_catalogue(Catalogue.of(self.embedded, tokenizer, codes), self.tables.visits, settings)
        if len(self.models) < self.models_kept:
            self.models.setdefault(label, model)
        ranks = ranks_of(rank_cases(model, model_ranker(model), cases, max(self.ks)), cases.answers)
        return {name: np.asarray(values, np.float64) for name, values in accuracy(ranks, self.ks).items()}


def judge(scores: Sequence[Scores], groups: Ints) -> list[dict[str, Accuracy]]:
    """Return each variant's accuracy, and how it differs from the first's on the same cases."""
    found: list[dict[str, Accuracy]] = [{} for _ in scores]
    for name, first in scores[0].items():
        p_values = holm(np.array([paired_p_value(other[name] - first, groups) for other in scores[1:]]))
        for row, variant, p_value in zip(found, scores, [None, *p_values.tolist()], strict=True):
            difference = None if p_value is None else estimate(variant[name] - first, groups)
            row[name] = Accuracy(float(variant[name].mean()), difference, p_value)
    return found
