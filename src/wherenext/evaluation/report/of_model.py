"""The report of `evaluate` and `demo`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wherenext.arrays import Ints
from wherenext.config.tokenizing import Tokenizing
from wherenext.data.places import Places
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.evaluate import MODEL, Evaluation, Table
from wherenext.evaluation.report.around import around_a_user
from wherenext.evaluation.report.charts import bars
from wherenext.evaluation.report.maps import overview
from wherenext.evaluation.report.page import Html, section, side_by_side, table, tag, write_page
from wherenext.evaluation.report.sections import clusters, sweep, training
from wherenext.evaluation.studies import STUDIES
from wherenext.progress import track
from wherenext.recommender.model import Recommender
from wherenext.sid import Quality, Tokenizer, measure

MOST_SWEPT = 20_000
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "No geography": {"name": "rq-cosine"},
    "Distance alone": {"name": "pro-geo", "geography": {"rotations": ["distance+", "distance-"]}},
    "Azimuth alone": {"name": "pro-geo", "geography": {"rotations": ["azimuth+", "azimuth-"]}},
    "Both: Geo-RoPE": {"name": "pro-geo"},
}


def write_report(
    path: str | Path, subject: str, evaluation: Evaluation, models: Mapping[str, Recommender], cases: Cases
) -> None:
    """Write the page about the first of `models`, which `evaluation` scored. The others are shown beside it."""
    model = next(iter(models.values()))
    sections = [
        _accuracy(evaluation),
        _ids(models),
        *_Retokenizing(model).sections(),
        *around_a_user(models, cases),
        training(models),
    ]
    sizes = f"{len(model.places):,} places, {len(model.visits):,} visits and {len(model.visits.users):,} users"
    write_page(path, "wherenext report", f"{subject} Generator: {model.settings.generator}, with {sizes}.", sections)


def _accuracy(evaluation: Evaluation) -> Html:
    note = "The model beside simple rules on the same cases. A whisker is the 95% interval."
    return section("Accuracy", note, *(part for found in evaluation.tables for part in _scores(found)))


def _scores(found: Table) -> list[Html]:
    names = [name for name in found.rows[MODEL] if name.startswith("Acc@")]
    charts = (bars(name, {method: row[name] for method, row in found.rows.items()}) for name in names[:3])
    everything = tag("details", tag("summary", "All measures"), tag("pre", str(found), class_="scrolls"))
    return [tag("h3", found.heading), side_by_side(*charts), everything]


def _ids(models: Mapping[str, Recommender]) -> Html:
    figures = {
        label: _quality(model.places, model.catalogue.codes, model.catalogue.tokenizer).figures()
        for label, model in models.items()
    }
    label, model = next(iter(models.items()))
    lines = [["", *figures[label]], *([name, *own.values()] for name, own in figures.items())]
    note = "Distances are to the centre of a place's ID. They shrink as IDs multiply, so read both together."
    return section("Semantic IDs", note, table(lines), overview(model.places, model.catalogue.codes, label))


def _quality(places: Places, codes: Ints, tokenizer: Tokenizer) -> Quality:
    return measure(codes, places.lat, places.lon, tokenizer.sizes, places.text("category"))


class _Retokenizing:
    """Pro-GEO's variants on the model's own vectors. Tokenizing takes moments, and no generator is trained."""

    def __init__(self, model: Recommender) -> None:
        rows = np.sort(np.random.default_rng(0).permutation(len(model.places))[:MOST_SWEPT])
        self._places = Places(model.places.table.take(rows))
        self._vectors, self._seed = model.catalogue.vectors[rows].astype(np.float32), model.settings.seed

    def sections(self) -> list[Html]:
        usual = Tokenizing().sizes(len(self._places))[0]
        sizes = usual, usual // 2, usual * 2
        sweeps = {
            STUDIES["scales"].title: {variant.label: variant.changes for variant in STUDIES["scales"].variants},
            "Codes at each level": {f"{size} codes": {"name": "pro-geo", "codes": [size] * 3} for size in sizes},
        }
        parts = []
        for title, variants in sweeps.items():
            qualities = {label: _quality(self._places, *fitted) for label, fitted in self._fit(variants).items()}
            parts += [tag("h3", title), sweep(qualities)]
        origin = f"Each variant was fitted anew on the vectors of {len(self._places):,} of this model's places."
        codes = {label: own for label, (own, _) in self._fit(ATTRIBUTES).items()}
        note = f"{origin} The first has pro-geo's usual settings. The compare command also measures their accuracy."
        return [clusters(self._places, codes, origin), section("Sweeps of Pro-GEO", note, *parts)]

    def _fit(self, variants: dict[str, dict[str, Any]]) -> dict[str, tuple[Ints, Tokenizer]]:
        places, fitted = self._places, {}
        for label, changes in track(variants.items(), "Sweeping", len(variants)):
            settings = Tokenizing.model_validate(changes)
            tokenizer, codes = Tokenizer.fit_encode(self._vectors, places.lat, places.lon, settings, self._seed)
            fitted[label] = codes, tokenizer
        return fitted
