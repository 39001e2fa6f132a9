"""Maps of the IDs. The layers are drawn by `map.js`, which says what their keys mean."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from wherenext.arrays import Floats, Ints
from wherenext.config.tokenizing import USUAL_LEVELS
from wherenext.data.places import Places
from wherenext.evaluation.report.page import Html, side_by_side, tag
from wherenext.geo import centres, distance_km
from wherenext.sid.collisions import group

Layer = dict[str, Any]
FEWEST_IN_A_CLOSE_UP, MOST_IN_A_CLOSE_UP = 60, 2000
MOST_DRAWN = 100_000


def drawn(rows: Ints) -> Ints:
    """Return the rows, or a random choice of as many as a browser draws smoothly."""
    return np.sort(np.random.default_rng(0).choice(rows, min(len(rows), MOST_DRAWN), replace=False))


def dots(lat: Floats, lon: Floats, **style: Any) -> Layer:
    """Return a layer of points, to the nearest metre."""
    return {"lat": lat.round(5).tolist(), "lon": lon.round(5).tolist(), **style}


def named_dots(places: Places, rows: Ints, **style: Any) -> Layer:
    names = pc.coalesce(*(places.table[column].take(rows) for column in ("name", "place_id")))
    return dots(places.lat[rows], places.lon[rows], names=names.to_pylist(), **style)


def map_figure(title: str, detail: str, layers: Sequence[Layer], frame: Layer | None = None) -> Html:
    """Return a map that opens on the points of `frame`, or else on its first layer."""
    data = {"data_layers": json.dumps(layers, separators=(",", ":")), "data_frame": json.dumps(frame)}
    canvas = tag("canvas", role="img", aria_label=f"A map: {title}", **data)
    return tag("figure", tag("figcaption", title, tag("small", detail)), tag("div", canvas, class_="map"))


def overview(places: Places, codes: Ints, label: str) -> Html:
    rows = drawn(np.arange(len(places)))
    rows = rows[np.argsort(codes[rows, 0], kind="stable")]
    layer = named_dots(places, rows, groups=codes[rows, 0].tolist(), size=3 if len(places) < 2000 else 2)
    share = "All" if len(rows) == len(places) else f"A random {len(rows):,} of"
    return map_figure(f"{share} {len(places):,} places", f"{label}: each place is coloured by its first code.", [layer])


def close_ups(places: Places, codes: Mapping[str, Ints]) -> Html:
    """Return the same places under each variant's IDs: the first variant's level-2 clusters that are split most."""
    clusters, sizes = group(next(iter(codes.values()))[:, :2])
    # The largest cluster is often one of identical texts, which no variant tells apart.
    firsts = [np.unique(group(own[:, :USUAL_LEVELS])[0], return_index=True)[1] for own in codes.values()]
    richest = np.argsort(-np.bincount(clusters[np.concatenate(firsts)], minlength=len(sizes)), kind="stable")
    enough = richest[: 1 + np.searchsorted(sizes[richest].cumsum(), FEWEST_IN_A_CLOSE_UP)]
    rows = np.flatnonzero(np.isin(clusters, enough))[:MOST_IN_A_CLOSE_UP]
    return side_by_side(*(_close_up(label, places, rows, own[rows, :USUAL_LEVELS]) for label, own in codes.items()))


def _close_up(label: str, places: Places, rows: Ints, codes: Ints) -> Html:
    ids, sizes = group(codes)
    lat, lon = (axis[ids] for axis in centres(places.lat[rows], places.lon[rows], ids, len(sizes)))
    km = distance_km(places.lat[rows], places.lon[rows], lat, lon).mean()
    layer = named_dots(places, rows, groups=ids.tolist(), spokes=dots(lat, lon), size=3.5)
    return map_figure(label, f"{len(sizes):,} IDs, {km:,.2f} km to the centre", [layer])
