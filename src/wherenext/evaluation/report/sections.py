"""The sections that a model's report and a comparison's have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from wherenext.arrays import Ints
from wherenext.data.places import Places
from wherenext.evaluation.metrics import Estimate
from wherenext.evaluation.report.charts import bars, curves
from wherenext.evaluation.report.maps import close_ups
from wherenext.evaluation.report.page import Html, section, side_by_side
from wherenext.sid.quality import Quality

if TYPE_CHECKING:
    from wherenext.recommender.model import Recommender


def sweep(qualities: Mapping[str, Quality]) -> Html:
    """Return how the IDs change from one variant to the next."""
    measures = {"Mean km to the ID's centre": ("mean_km", ",.3f"), "Distinct IDs": ("distinct_ids", ",.0f")}
    if all(quality.purity is not None for quality in qualities.values()):
        measures["Category purity"] = "purity", ".1%"
    return side_by_side(
        *(
            bars(title, {label: Estimate(getattr(own, field), None) for label, own in qualities.items()}, spec)
            for title, (field, spec) in measures.items()
        )
    )


def clusters(places: Places, codes: Mapping[str, Ints], origin: str = "") -> Html:
    note = (
        "The same places in every map: the clusters of level 2 that hold most IDs. Places of one ID share a colour, "
        f"and a line joins each to the ID's centre, so short lines are tight IDs. {origin}"
    )
    return section("Clusters on the map (Pro-GEO, Fig. 8)", note, close_ups(places, codes))


def training(models: Mapping[str, "Recommender"]) -> Html:
    figures = []
    for label, model in models.items():
        series = {"training": [(check.step, check.loss) for check in model.curve]}
        if held_out := [(check.step, check.held_out) for check in model.curve if check.held_out is not None]:
            series["held out"] = held_out
        figures.append(curves(label, series))
    note = "Loss by step. The held-out line ends where the cool-down begins, which trains on those rows too."
    return section("Training", note, side_by_side(*figures))
