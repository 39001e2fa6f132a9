import numpy as np
import pytest
from scipy.cluster.vq import kmeans2, vq

from wherenext.sid.kmeans import KMeans
from wherenext.sid.opq import fit_opq
from wherenext.sid.workers import start_workers


@pytest.fixture
def kmeans():
    with start_workers(0) as workers:
        yield KMeans(workers, np.random.default_rng(0))


def squared_error(points, centroids):
    return np.square(vq(points, centroids)[1]).mean()


@pytest.mark.parametrize("seed", range(10))
def test_eight_clear_clusters_get_a_code_each(kmeans, seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(8, size=800)
    points = (rng.normal(size=(8, 16))[truth] + 0.05 * rng.normal(size=(800, 16))).astype(np.float32)
    labels = vq(points, kmeans.fit(points.__getitem__, 800, 8))[0]
    assert len(set(labels)) == len(set(zip(labels, truth, strict=True))) == 8


def test_it_is_as_good_as_plain_lloyd_on_all_rows(kmeans):
    points = np.random.default_rng(0).standard_normal((12_000, 8), np.float32)
    plain = kmeans2(points, 32, iter=25, minit="++", seed=0)[0]
    assert squared_error(points, kmeans.fit(points.__getitem__, 12_000, 32)) < 1.01 * squared_error(points, plain)


def test_each_of_a_few_distinct_points_becomes_a_centroid_however_rare(kmeans):
    distinct = np.random.default_rng(0).standard_normal((20, 8), np.float32)
    points = distinct[np.r_[np.zeros(2000, int), np.arange(20)]]
    centroids = kmeans.fit(points.__getitem__, len(points), 32)
    assert sorted(centroids.tolist()) == sorted(distinct.tolist())


def test_opq_s_halves_are_orthogonal_and_beat_an_unrotated_cut(kmeans):
    scales = np.r_[np.ones(4), np.full(4, 0.1)].astype(np.float32)
    points = np.random.default_rng(0).standard_normal((2000, 8), np.float32) * scales
    first, second = fit_opq(points, 16, kmeans)
    assert np.abs(first @ second.T).max() < 1e-4
    halves = [np.ascontiguousarray(half) for half in np.hsplit(points, 2)]
    unrotated = sum(squared_error(half, kmeans.fit(half.__getitem__, 2000, 16)) for half in halves)
    assert squared_error(points - first[vq(points, first)[0]], second) < 0.6 * unrotated
