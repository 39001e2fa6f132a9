"""The one k-means under every tokenizer."""

from collections.abc import Callable

import numpy as np

from wherenext.arrays import Floats, Ints

Points = Callable[[slice], Floats]
BLOCK = 2048


def unit(points: Floats) -> Floats:
    norms = np.sqrt(np.square(points, dtype=np.float64).sum(axis=1, keepdims=True))
    return np.where(norms > 1e-5, points / np.maximum(norms, 1e-5), points.shape[1] ** -0.5).astype(np.float32)


def assign(points: Points, count: int, centroids: Floats) -> Ints:
    wide = centroids.astype(np.float64)
    half = np.square(wide).sum(axis=1) / 2
    blocks = [(points(slice(at, at + BLOCK)) @ wide.T - half).argmax(axis=1) for at in range(0, count, BLOCK)]
    return np.concatenate([np.empty(0, np.int32), *blocks])


def kmeans(points: Points, count: int, size: int, rng: np.random.Generator, spherical: bool = False) -> Floats:
    sample = points(slice(0, count))
    sample = unit(sample) if spherical else sample
    chosen, errors = [0], np.square(sample - sample[0], dtype=np.float64).sum(axis=1)
    while len(chosen) < size and errors.sum() > 0:
        chosen.append(rng.choice(count, p=errors / errors.sum()))
        errors = np.minimum(errors, np.square(sample - sample[chosen[-1]]).sum(axis=1))
    centroids = sample[chosen]
    for _ in range(10):
        labels = assign(sample.__getitem__, count, centroids)
        for label in np.unique(labels):
            centroids[label] = sample[labels == label].mean(axis=0, dtype=np.float64)
        centroids = unit(centroids) if spherical else centroids
    return centroids
