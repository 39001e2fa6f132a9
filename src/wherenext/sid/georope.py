"""Pro-GEO's geography: polar coordinates about a cluster's centre, and their fusion with a residual."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.config.tokenizing import Geography, Rotation
from wherenext.geo import azimuth_radians, centres, distance_km

SAME_SPOT_KM = 1e-3


@dataclass(frozen=True, eq=False)
class Frames:
    """The origin (Eq. 3) and the radius of each cluster that holds a place."""

    clusters: Ints
    """Their sorted numbers."""
    lat: Floats
    lon: Floats
    radius_km: Floats
    """The distance that becomes π: twice the mean. With the largest, one stray place squeezes all others towards 0."""

    @classmethod
    def fit(cls, clusters: Ints, lat: Floats, lon: Floats) -> Self:
        numbers, groups = np.unique(clusters, return_inverse=True)
        origin_lat, origin_lon = centres(lat, lon, groups, len(numbers))
        km = distance_km(origin_lat[groups], origin_lon[groups], lat, lon)
        mean_km = np.bincount(groups, km) / np.bincount(groups)
        return cls(numbers, origin_lat, origin_lon, np.maximum(2 * mean_km, SAME_SPOT_KM))

    def polar(self, clusters: Ints, lat: Floats, lon: Floats) -> Floats:
        """Return each place's azimuth in (−π, π] and its distance, scaled to [0, π] by the radius [N, 2] (Eq. 4, 5)."""
        at = np.minimum(np.searchsorted(self.clusters, clusters), len(self.clusters) - 1)
        km = distance_km(self.lat[at], self.lon[at], lat, lon)
        azimuth = azimuth_radians(self.lat[at], self.lon[at], lat, lon)
        polar = np.column_stack([azimuth, np.pi * np.minimum(km / self.radius_km[at], 1)])
        # The first place of a new cluster is its origin, and at an origin the azimuth is only rounding noise.
        polar[(self.clusters[at] != clusters) | (km < SAME_SPOT_KM)] = 0
        return polar


def fuse(residuals: Floats, coordinates: Floats, settings: Geography) -> Floats:
    """Return what a level clusters, given residuals [N, M] and two coordinates in radians [N, 2]."""
    angles = (coordinates * (settings.alpha, settings.beta)).astype(np.float32)
    match settings.fusion:
        case "rotate":
            return rotate(residuals, angles, settings.rotations)
        case "concatenate":
            return np.hstack([residuals, angles])
        case "add":
            # Repeated along the vector, and scaled to the length that they have when concatenated.
            width = residuals.shape[1]
            return residuals + angles[:, np.arange(width) % 2] * np.float32(np.sqrt(2 / width))
        case "replace":
            return angles


def rotate(residuals: Floats, angles: Floats, rotations: tuple[Rotation, ...]) -> Floats:
    """Return the Geo-RoPE vectors [N, rotations × M] for angles ασ and βd [N, 2] (Eq. 6–8 and 12).

    They are scaled to the length of their residuals, which changes no cosine.
    """
    columns = [int(rotation.startswith("distance")) for rotation in rotations]
    signs = np.array([1 if rotation.endswith("+") else -1 for rotation in rotations], np.float32)
    theta = angles[:, columns] * signs
    # Turning each pair of dimensions by θ is multiplying a complex number by e^(iθ).
    turns = (np.cos(theta) + 1j * np.sin(theta)) * len(rotations) ** -0.5
    rotated = np.multiply(residuals.view(np.complex64)[:, None, :], turns[:, :, None], order="C")
    return np.asarray(rotated.view(np.float32).reshape(len(residuals), len(rotations) * residuals.shape[1]))
