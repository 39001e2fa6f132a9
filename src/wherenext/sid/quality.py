"""How good a set of IDs is: how many there are, how tight on the map, how pure in meaning."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from math import prod
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wherenext.arrays import Ints
from wherenext.config.tokenizing import USUAL_LEVELS
from wherenext.geo import centres, distance_km
from wherenext.sid.collisions import group


@dataclass(frozen=True)
class Quality:
    """Pro-GEO's quantization metrics (Appendix B.3) and a few more. IDs are counted without their suffix.

    As in its Table 1, distances and purity are those of the first three levels, the prefix. Both improve as prefixes
    multiply, so read them beside `distinct_prefixes`.
    """

    places: int
    distinct_ids: int
    distinct_prefixes: int
    largest_collision: int
    """The most places that share one ID."""
    codes_used: tuple[int, ...]
    sizes: tuple[int, ...]
    cur: float
    """Distinct IDs ÷ possible IDs."""
    icr: float
    """IDs of a single place ÷ distinct IDs."""
    icr_by_places: float
    """IDs of a single place ÷ places."""
    mean_km: float
    """From a place to the centre of those that share its prefix."""
    p90_km: float
    p95_km: float
    purity: float | None
    """The share of places whose category is the commonest under their prefix."""

    @classmethod
    def mean(cls, runs: Sequence[Self]) -> Self:
        """Return the mean of several runs on one catalogue, with counts rounded."""

        def mean_of(values: Sequence[Any]) -> Any:
            if isinstance(values[0], tuple):
                return tuple(map(mean_of, zip(*values, strict=True)))
            if values[0] is None:
                return None
            return round(fmean(values)) if isinstance(values[0], int) else fmean(values)

        return cls(*mean_of([astuple(run) for run in runs]))

    def figures(self) -> dict[str, str]:
        """Return each figure as text, under its label."""
        prefixes = "" if len(self.sizes) <= USUAL_LEVELS else f" ({self.distinct_prefixes:,} at level 3)"
        return {
            "distinct IDs": f"{self.distinct_ids:,}{prefixes}",
            "largest collision": f"{self.largest_collision:,}",
            "codes in use": " ".join(f"{used}/{size}" for used, size in zip(self.codes_used, self.sizes, strict=True)),
            "CUR": f"{self.cur:.2%}",
            "ICR of IDs": f"{self.icr:.1%}",
            "ICR of places": f"{self.icr_by_places:.1%}",
            "mean km": f"{self.mean_km:,.2f}",
            "p90 km": f"{self.p90_km:,.2f}",
            "p95 km": f"{self.p95_km:,.2f}",
            "category purity": "-" if self.purity is None else f"{self.purity:.1%}",
        }

    def __str__(self) -> str:
        return "\n".join(f"{label:<19}{text}" for label, text in self.figures().items())


def measure(
    codes: Ints, lat: ArrayLike, lon: ArrayLike, sizes: tuple[int, ...], categories: ArrayLike | None = None
) -> Quality:
    """Measure the IDs `codes` [N, levels] of a tokenizer with these `sizes`. A suffix is ignored.

    `categories` are names or numbers. Places whose category is "" do not count towards purity.
    """
    codes, lat, lon = codes[:, : len(sizes)], np.asarray(lat, np.float64), np.asarray(lon, np.float64)
    prefixes, prefix_counts = group(codes[:, :USUAL_LEVELS])
    counts = prefix_counts if len(sizes) <= USUAL_LEVELS else group(codes)[1]
    centre_lat, centre_lon = centres(lat, lon, prefixes, len(prefix_counts))
    km = distance_km(lat, lon, centre_lat[prefixes], centre_lon[prefixes])
    p90, p95 = np.percentile(km, [90, 95])
    alone = int((counts == 1).sum())
    return Quality(
        places=len(codes),
        distinct_ids=len(counts),
        distinct_prefixes=len(prefix_counts),
        largest_collision=int(counts.max()),
        codes_used=tuple(int(np.count_nonzero(np.bincount(column))) for column in codes.T),
        sizes=tuple(sizes),
        cur=len(counts) / prod(sizes),
        icr=alone / len(counts),
        icr_by_places=alone / len(codes),
        mean_km=float(km.mean()),
        p90_km=float(p90),
        p95_km=float(p95),
        purity=None if categories is None else _purity(prefixes, np.asarray(categories, object)),
    )


def _purity(prefixes: Ints, categories: np.ndarray[Any, Any]) -> float | None:
    known = categories != ""
    if not known.any():
        return None
    numbers: dict[object, int] = {}
    labels = [numbers.setdefault(category, len(numbers)) for category in categories[known]]
    pairs, counts = group(np.column_stack([prefixes[known], labels]))
    commonest = np.zeros(prefixes.max() + 1, np.int64)
    np.maximum.at(commonest, prefixes[known], counts[pairs])
    return float(commonest.sum() / known.sum())
