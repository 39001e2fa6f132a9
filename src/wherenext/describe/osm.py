"""Addresses from a local OpenStreetMap extract, with no network."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.spatial import cKDTree

from wherenext.arrays import Floats, spread
from wherenext.describe.address import Address
from wherenext.errors import InputError, needs_extra
from wherenext.geo import to_points
from wherenext.progress import log

with needs_extra("addresses", "Reading an OpenStreetMap extract"):
    import osmium

HOUSE_KM = 0.05
STREET_KM = 0.25
TOWN_KM = 15
STEP_KM = 0.01
"""Outlines and streets are sampled this finely, since their corners may be far apart."""
TOWNS = ("city", "town", "village")

Label = TypeVar("Label")


@dataclass
class _Layer(Generic[Label]):
    """Labelled points and lines."""

    labels: list[Label] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    corners: list[tuple[float, float]] = field(default_factory=list)

    def add(self, label: Label, corners: list[tuple[float, float]]) -> None:
        self.labels.append(label)
        self.lengths.append(len(corners))
        self.corners += corners

    def nearest(self, points: Floats, within_km: float) -> list[Label | None]:
        """Return the label of the shape nearest to each point [N, 3], if one is near enough."""
        if not self.labels:
            return [None] * len(points)
        starts = to_points(*np.array(self.corners).T)
        owners = np.repeat(np.arange(len(self.labels)), self.lengths)
        strides = np.where((owners == np.roll(owners, -1))[:, None], np.roll(starts, -1, axis=0) - starts, 0)
        strides[-1] = 0
        lengths = np.linalg.norm(strides, axis=1)
        # An extract may cover a whole country: sample only the segments that can be near a place.
        gaps, _ = cKDTree(points).query(starts, distance_upper_bound=lengths.max() + within_km)
        steps = np.where(gaps <= lengths + within_km, lengths // STEP_KM + 1, 0).astype(np.int64)
        segments, step = spread(np.zeros_like(steps), steps)
        samples = starts[segments] + strides[segments] * (step / steps[segments])[:, None]
        _, found = cKDTree(samples).query(points, distance_upper_bound=within_km)
        return [self.labels[owners[segments[at]]] if at < len(samples) else None for at in np.ravel(found).tolist()]


def addresses_from_extract(path: Path, lat: Floats, lon: Floats, language: str | None) -> list[Address]:
    """Return each point's nearest house number, else its nearest street, with the town. Empty if neither is near."""
    log.info(f"Finding {len(lat):,} addresses in {path}.")
    extract = _Extract(language)
    try:
        shapes = osmium.FileProcessor(path, osmium.osm.NODE | osmium.osm.WAY).with_locations()
        for shape in shapes.with_filter(osmium.filter.KeyFilter("addr:housenumber", "highway", "place")):
            extract.add(shape)
    except RuntimeError as error:
        raise InputError(
            f"{path}: {error}.\nGive an OpenStreetMap extract whose name ends in .osm.pbf or .osm."
        ) from error

    points = to_points(lat, lon)
    houses, streets = extract.houses.nearest(points, HOUSE_KM), extract.streets.nearest(points, STREET_KM)
    # A house's own tag beats the nearest town centre, which may lie across a border.
    neighbours, towns = extract.houses.nearest(points, STREET_KM), extract.towns.nearest(points, TOWN_KM)
    addresses = []
    for house, street, neighbour, town in zip(houses, streets, neighbours, towns, strict=True):
        address = house or Address(street=street or "")
        area = neighbour or Address()
        address = address._replace(city=area.city or town or "", state=area.state)
        addresses.append(extract.translate(address) if address.street else Address())
    return addresses


class _Extract:
    """The houses, streets and towns of a file, and their names in one language."""

    def __init__(self, language: str | None) -> None:
        self.houses, self.streets, self.towns = _Layer[Address](), _Layer[str](), _Layer[str]()
        # "en-GB" falls back on "en".
        self._keys = [f"name:{language}", f"name:{language.partition('-')[0]}"] if language else []
        self._translations: dict[str, str] = {}

    def add(self, shape: Any) -> None:
        tags, name = shape.tags, shape.tags.get("name")
        street = tags.get("addr:street") or tags.get("addr:place")
        is_house = street and "addr:housenumber" in tags
        is_street = name and shape.is_way() and "highway" in tags
        is_town = name and shape.is_node() and tags.get("place") in TOWNS
        if not (is_house or is_street or is_town):
            return
        # A way that crosses the extract's edge lacks some of its corners.
        spots = (node.location for node in (shape.nodes if shape.is_way() else [shape]))
        if not (corners := [(spot.lat, spot.lon) for spot in spots if spot.valid()]):
            return
        if is_house:
            parts = tags["addr:housenumber"], street, tags.get("addr:city", ""), tags.get("addr:state", "")
            self.houses.add(Address(*parts), corners)
        if is_street or is_town:
            (self.streets if is_street else self.towns).add(name, corners)
            if translation := next((tags[key] for key in self._keys if key in tags), None):
                self._translations.setdefault(name, translation)

    def translate(self, address: Address) -> Address:
        street, city = (self._translations.get(name, name) for name in (address.street, address.city))
        known = all(name in self._translations for name in (address.street, address.city) if name)
        return address._replace(street=street, city=city, in_language=known)
