"""Geometry on the sphere. Angles are in degrees unless a name says otherwise, and distances in kilometres."""

import numpy as np
from numpy.typing import ArrayLike

from wherenext.arrays import Bools, Floats, Ints

EARTH_RADIUS_KM = 6371.0
ROUNDING_KM = 1e-9
"""A place exactly at a limit is within it, however the two ways of measuring round."""


def distance_km(lat: ArrayLike, lon: ArrayLike, other_lat: ArrayLike, other_lon: ArrayLike) -> Floats:
    """Return the great-circle distance (Pro-GEO, Eq. 4). The arguments broadcast."""
    phi, other_phi = np.radians(lat), np.radians(other_lat)
    east = np.radians(np.subtract(other_lon, lon))
    haversine = np.sin((other_phi - phi) / 2) ** 2 + np.cos(phi) * np.cos(other_phi) * np.sin(east / 2) ** 2
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1))))


def azimuth_radians(from_lat: ArrayLike, from_lon: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Return the bearing in (−π, π], clockwise from north (Pro-GEO, Eq. 4 and 5)."""
    from_phi, phi, east = np.radians(from_lat), np.radians(lat), np.radians(np.subtract(lon, from_lon))
    x = np.cos(from_phi) * np.sin(phi) - np.sin(from_phi) * np.cos(phi) * np.cos(east)
    return np.asarray(np.arctan2(np.sin(east) * np.cos(phi), x))


def to_points(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Return points in space [..., 3], in km from the Earth's centre. Straight lines rank as great circles do."""
    phi, psi = np.radians(lat), np.radians(lon)
    directions = np.stack([np.cos(phi) * np.cos(psi), np.cos(phi) * np.sin(psi), np.sin(phi)], axis=-1)
    return np.asarray(EARTH_RADIUS_KM * directions)


def to_degrees(points: Floats) -> tuple[Floats, Floats]:
    """Return the latitude and longitude above each point [..., 3]."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def chord_km(arc_km: ArrayLike) -> Floats:
    """Return the length of the straight line under an arc, for searching among `to_points`."""
    half_angle = np.minimum(np.divide(arc_km, 2 * EARTH_RADIUS_KM), np.pi / 2)
    return np.asarray(2 * EARTH_RADIUS_KM * np.sin(half_angle))


def is_within(points: Floats, origins: Floats, km: ArrayLike) -> Bools:
    """Return whether each point lies no further than `km` along the ground from its origin. Nothing is past NaN."""
    gaps = points - origins
    return np.asarray(~(np.einsum("nd,nd->n", gaps, gaps) > (chord_km(km) + ROUNDING_KM) ** 2))


def centres(lat: Floats, lon: Floats, groups: Ints, count: int) -> tuple[Floats, Floats]:
    """Return the centre of each of `count` groups (Pro-GEO, Eq. 3)."""
    # A mean of longitudes, as the paper writes it, fails across the 180th meridian.
    sums = [np.bincount(groups, axis, count) for axis in to_points(lat, lon).T]
    return to_degrees(np.stack(sums, axis=-1))
