"""Pro-GEO against its equations, written out plainly."""

import cmath
from math import asin, cos, pi, radians, sin, sqrt

import numpy as np
import pytest

from wherenext.sid import Geography, Tokenizer, Tokenizing
from wherenext.sid.georope import Frames, fuse, rotate


def rotation(theta, width):
    """Eq. 6 and 7."""
    return np.kron(np.eye(width // 2), [[cos(theta), -sin(theta)], [sin(theta), cos(theta)]])


def transform(theta, residual):
    """Eq. 8."""
    return np.concatenate([rotation(theta, len(residual)) @ residual, rotation(-theta, len(residual)) @ residual])


def polar(lat_0, lon_0, lat, lon):
    """Eq. 4 and 5: the distance and the azimuth."""
    phi_0, psi_0, phi, psi = map(radians, (lat_0, lon_0, lat, lon))
    d = 2 * 6371 * asin(sqrt(sin((phi - phi_0) / 2) ** 2 + cos(phi_0) * cos(phi) * sin((psi - psi_0) / 2) ** 2))
    x = cos(phi_0) * sin(phi) - sin(phi_0) * cos(phi) * cos(psi - psi_0)
    return d, cmath.phase(complex(x, sin(psi - psi_0) * cos(phi)))


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def best_cosine(residual, centroids):
    """Eq. 1."""
    return int(np.argmax([cosine(residual, centroid) for centroid in centroids]))


def test_pro_geo_gives_the_ids_of_equations_1_to_13(catalogue):
    tokenizer, codes = Tokenizer.fit_encode(*catalogue, Tokenizing(name="pro-geo", codes=(8, 4, 8)))
    first, second, third = tokenizer.levels
    clusters = {}
    for place, residual in enumerate(catalogue.vectors.astype(float)):
        prefix = ()
        for level in (first, second):
            prefix += (best_cosine(residual, level.centroids),)
            centroid = level.centroids[prefix[-1]]
            residual = residual - residual @ centroid / (centroid @ centroid) * centroid  # Eq. 2
        clusters.setdefault(prefix, {})[place] = residual

    for number, (prefix, residuals) in enumerate(sorted(clusters.items())):
        lat, lon = catalogue.lat[list(residuals)], catalogue.lon[list(residuals)]
        origin = third.frames.lat[number], third.frames.lon[number]
        assert origin == pytest.approx((lat.mean(), lon.mean()), abs=1e-4)  # Eq. 3, to 10 m
        polars = [polar(*origin, *position) for position in zip(lat, lon, strict=True)]
        radius = 2 * np.mean([d for d, _ in polars])
        for (place, residual), (d, sigma) in zip(residuals.items(), polars, strict=True):
            halves = transform(0.5 * sigma, residual), transform(0.5 * pi * min(d / radius, 1), residual)  # Eq. 12
            assert tuple(codes[place]) == (*prefix, best_cosine(np.concatenate(halves), third.centroids))  # Eq. 13


@pytest.mark.parametrize("seed", range(25))
def test_geo_rope_changes_the_cosine_distance_by_equation_10(seed):
    rng = np.random.default_rng(seed)
    residuals = rng.standard_normal((2, 2 * rng.integers(1, 20)), np.float32)
    angles = rng.uniform(-pi, pi, (2, 2)).astype(np.float32)
    for column, coordinate in enumerate(["azimuth", "distance"]):
        rotated = rotate(residuals, angles, (f"{coordinate}+", f"{coordinate}-"))
        change = (1 - cosine(*rotated)) - (1 - cosine(*residuals))
        gap = angles[0, column] - angles[1, column]
        assert change == pytest.approx(2 * cosine(*residuals) * sin(gap / 2) ** 2, abs=1e-5)


@pytest.mark.parametrize(
    ("rotations", "thetas"),
    [
        (["distance+"], [0.6]),
        (["azimuth-"], [-0.25]),
        (["azimuth+", "distance+"], [0.25, 0.6]),
        (["azimuth+", "azimuth-", "distance+", "distance-"], [0.25, -0.25, 0.6, -0.6]),
    ],
)
def test_alpha_scales_the_azimuth_and_beta_the_distance_in_each_rotation(rotations, thetas):
    residual = np.arange(6, dtype=np.float32)
    [fused] = fuse(residual[None], np.array([[1.0, 2.0]]), Geography(rotations=rotations, alpha=0.25, beta=0.3))
    expected = np.concatenate([rotation(theta, 6) @ residual for theta in thetas])
    assert fused * sqrt(len(thetas)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("fusion", "expected"),
    [("concatenate", [1] * 8 + [0.5, 1]), ("add", [1.25, 1.5] * 4), ("replace", [0.5, 1])],
)
def test_the_other_fusions_keep_the_widths_of_figure_6(fusion, expected):
    assert fuse(np.ones((1, 8), np.float32), np.array([[1.0, 2.0]]), Geography(fusion=fusion)).tolist() == [expected]


def test_a_cluster_across_the_180th_meridian_has_its_origin_there():
    clusters, lat, lon = np.zeros(2, int), np.zeros(2), np.array([179.9, -179.9])
    frames = Frames.fit(clusters, lat, lon)
    assert abs(frames.lon[0]) == pytest.approx(180)
    assert frames.polar(clusters, lat, lon) == pytest.approx(np.array([[-pi / 2, pi / 2], [pi / 2, pi / 2]]))


def test_a_lone_place_and_the_first_of_a_new_cluster_are_not_rotated_and_a_far_one_stops_at_pi():
    frames = Frames.fit(np.array([5]), np.array([40.7]), np.array([-74.0]))
    found = frames.polar(np.array([5, 2, 9, 5]), np.array([40.7, 10, 10, 60]), np.array([-74.0, 10, 10, -74]))
    assert found == pytest.approx(np.array([[0, 0], [0, 0], [0, 0], [0, pi]]), abs=1e-9)
