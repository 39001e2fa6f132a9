from functools import partial

import numpy as np
import pytest
import torch

from wherenext.geo import to_points
from wherenext.sid import Tokenizer, Tokenizing, workers
from wherenext.sid.nearest import ByteSearch, DeviceSearch, Search, fastest_search

SEARCHES = {
    "float32": Search,
    "int8": ByteSearch,
    "device": partial(DeviceSearch, device="cuda" if torch.cuda.is_available() else "cpu"),
}

CLOUDS = {
    "normal": lambda rng: rng.normal(size=(500, 128)),
    "odd width": lambda rng: rng.normal(size=(500, 3)),
    "far from zero": lambda rng: rng.normal(size=(500, 32)) + 1e4,
    "tiny": lambda rng: rng.normal(size=(500, 32)) * 1e-22,
    "huge": lambda rng: rng.normal(size=(500, 32)) * 1e11,
    "lengths over twelve orders": lambda rng: rng.normal(size=(500, 32)) * 10 ** rng.uniform(-6, 6, (500, 1)),
    "one long axis": lambda rng: rng.normal(size=(500, 32)) * np.r_[1000, np.ones(31)],
    "full of ties": lambda rng: rng.integers(-1, 2, (500, 4)),
    "near twins": lambda rng: rng.normal(size=(5, 64))[np.arange(500) % 5] + 1e-6 * rng.normal(size=(500, 64)),
    "two continents": lambda rng: to_points(rng.normal(40, 0.01, 500), rng.normal(np.arange(500) % 2 * 170, 0.01)),
    "all zero": lambda rng: np.zeros((500, 8)),
}


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
@pytest.mark.parametrize("cloud", CLOUDS.values(), ids=CLOUDS)
def test_each_search_finds_the_first_of_the_nearest_centroids(search, cloud):
    for size in (1, 2, 33, 128):
        points = cloud(np.random.default_rng(size)).astype(np.float32)
        centroids = points[:size].copy()
        distances = np.square(points[:, None].astype(float) - centroids).sum(axis=2)
        labels, errors = search(centroids)(points)
        assert np.array_equal(labels, distances.argmin(axis=1))
        assert errors == pytest.approx(distances.min(axis=1), rel=1e-12, abs=0)


@pytest.mark.parametrize("name", ["int8", "device"])
def test_a_large_job_s_search_fits_the_same_tokenizer(catalogue, monkeypatch, name):
    settings = Tokenizing(codes=(8, 8, 8))
    _, plain = Tokenizer.fit_encode(*catalogue, settings)
    monkeypatch.setattr(workers, "LARGE_JOB", 0)
    monkeypatch.setattr(workers, "fastest_search", lambda: SEARCHES[name])
    assert np.array_equal(Tokenizer.fit_encode(*catalogue, settings)[1], plain)


def test_a_pytorch_without_its_private_int8_product_still_searches(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_vnni": True})
    monkeypatch.delattr(torch, "_int_mm")
    points = np.eye(8, dtype=np.float32)
    assert fastest_search()(points)(points)[0].tolist() == list(range(8))
