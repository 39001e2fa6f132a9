"""Optimized product quantization: rotate the last residual, cut it in two, and give each half a code."""

import numpy as np

from wherenext.arrays import Floats
from wherenext.sid.kmeans import KMeans
from wherenext.sid.levels import OPQ_LEVELS

ROUNDS = 6


def fit_opq(residuals: Floats, size: int, kmeans: KMeans) -> list[Floats]:
    """Return a codebook [size, M] for each half of the shuffled residuals [N, M].

    The codebooks are rotated back, so each lies in its own subspace and they work as two more residual levels.
    """
    # Dealing out the principal directions in turn starts the halves with about equal variance.
    principal = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))[1].astype(np.float32)
    bases = [np.ascontiguousarray(principal[:, half::OPQ_LEVELS]) for half in range(OPQ_LEVELS)]
    codebooks = [kmeans.fit((residuals @ basis).__getitem__, len(residuals), size) for basis in bases]
    for _ in range(ROUNDS):
        rebuilt = [
            book[kmeans.workers.search(book)(residuals @ basis)[0]]
            for basis, book in zip(bases, codebooks, strict=True)
        ]
        # The rotation that brings the residuals closest to their codes (orthogonal Procrustes).
        left, _, right = np.linalg.svd((residuals.T @ np.hstack(rebuilt)).astype(np.float64))
        bases = np.hsplit((left @ right).astype(np.float32), OPQ_LEVELS)
        codebooks = [
            kmeans.improve((residuals @ basis).__getitem__, len(residuals), book)[0]
            for basis, book in zip(bases, codebooks, strict=True)
        ]
    return [book @ basis.T for basis, book in zip(bases, codebooks, strict=True)]
