"""What a tokenizer has learned: one codebook for each level."""

from dataclasses import dataclass
from typing import Literal

from wherenext.arrays import Floats
from wherenext.config.tokenizing import Tokenizing
from wherenext.sid.georope import Frames

Kind = Literal["euclidean", "cosine", "position", "fused"]
"""What a level clusters: the residual, its direction, the place's position, or the residual fused with geography."""

OPQ_LEVELS = 2


@dataclass(frozen=True, eq=False)
class Level:
    kind: Kind
    centroids: Floats
    directions: Floats | None = None
    """What each code removes from a residual. A fused level needs them, as its centroids lie in another space."""
    frames: Frames | None = None
    """The origins of a fused level's local coordinates."""


def kinds_of(settings: Tokenizing) -> list[Kind]:
    """Return the kind of each level. This is all that tells the k-means tokenizers apart."""
    plain: Kind = "euclidean" if settings.name in ("rq-kmeans", "rq-opq", "rq-vae") else "cosine"
    kinds: list[Kind] = ["fused" if level + 1 in settings.geo_levels else plain for level in range(settings.depth)]
    if settings.name == "geo-first":
        kinds[0] = "position"
    if settings.uses_opq:
        kinds += ["euclidean"] * OPQ_LEVELS
    return kinds


def sizes_of(settings: Tokenizing, places: int) -> tuple[int, ...]:
    """Return the number of codes at each level. Those of OPQ are half as many, as in Pro-GEO's Table 1."""
    sizes = settings.sizes(places)
    return sizes + (max(sizes[-1] // 2, 2),) * OPQ_LEVELS if settings.uses_opq else sizes
