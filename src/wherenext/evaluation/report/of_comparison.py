"""The report of `compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from wherenext.arrays import Ints
from wherenext.data.places import Places
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.comparison import Comparison
from wherenext.evaluation.metrics import Estimate
from wherenext.evaluation.report.charts import bars
from wherenext.evaluation.report.maps import overview
from wherenext.evaluation.report.page import section, side_by_side, table, tag, write_page
from wherenext.evaluation.report.sections import clusters, sweep, training

if TYPE_CHECKING:
    from wherenext.recommender.model import Recommender


def write_comparison(
    path: str | Path,
    comparison: Comparison,
    places: Places,
    codes: Mapping[str, Ints],
    models: Mapping[str, "Recommender"] | None = None,
    cases: Cases | None = None,
) -> None:
    """Write the page. `codes` are each variant's IDs, and `models` those that were fitted on them, if any were."""
    rows, first = comparison.rows, comparison.rows[0]
    tables = [part for caption, lines in comparison.tables().items() for part in (tag("h3", caption), table(lines))]
    accuracy = (
        bars(name, {row.label: Estimate(row.accuracy[name].value, None) for row in rows}) for name in first.accuracy
    )
    ids = sweep({row.label: row.quality for row in rows})
    sections = [
        section("Figures", " ".join(comparison.notes()), *tables),
        section("The sweep", "The figures above, as bars from zero.", ids, side_by_side(*accuracy)),
        clusters(places, codes),
        overview(places, codes[first.label], first.label),
    ]
    if models and cases:
        # Comparing IDs alone needs no PyTorch.
        from wherenext.evaluation.report.around import around_a_user

        sections += [*around_a_user(models, cases), training(models)]
    write_page(path, comparison.title, f"{len(rows)} variants on {len(places):,} places.", sections)
