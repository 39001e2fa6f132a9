"""Exact nearest centroids, fast: a rough matrix product rules most of them out, and the rest are measured in float64.

The three searches differ only in the rough product. So a point gets the same code from each, in any batch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wherenext.arrays import Floats, Ints
from wherenext.sid import kernels

SCORES_IN_CACHE = 2**18


class Search:
    """Screens with a float32 product, on any CPU."""

    def __init__(self, centroids: Floats) -> None:
        self.centroids = centroids
        # Rounding errors grow with the vectors' lengths, and text vectors often share a long common part.
        self.origin = centroids.mean(axis=0)
        self.rounded, self.scales = self._round(centroids)

    def __call__(self, points: Floats) -> tuple[Ints, Floats]:
        """Return the nearest centroid [N] of each float32 point [N, D], and its squared distance [N]."""
        labels, errors = np.empty(len(points), np.int32), np.empty(len(points))
        step = max(SCORES_IN_CACHE // len(self.centroids), 128)
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            rounded, scales = self._round(points[rows])
            products = self._multiply(rounded)
            labels[rows], errors[rows] = kernels.settle(points[rows], self.centroids, products, scales, self.scales)
        return labels, errors

    def _round(self, vectors: Floats) -> tuple[NDArray[Any], Floats]:
        centred = vectors - self.origin
        lengths = np.sqrt(np.einsum("nd,nd->n", centred, centred))
        return centred, np.stack([np.ones_like(lengths), lengths, lengths * (vectors.shape[1] * kernels.FLOAT32_ERROR)])

    def _multiply(self, rounded: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(rounded @ self.rounded.T)


class ByteSearch(Search):
    """Screens with an int8 product, which with AVX-512 VNNI is eight times as fast."""

    def _round(self, vectors: Floats) -> tuple[NDArray[Any], Floats]:
        return kernels.to_bytes(vectors, self.origin)

    def _multiply(self, rounded: NDArray[Any]) -> NDArray[Any]:
        import torch

        return torch._int_mm(torch.from_numpy(rounded), torch.from_numpy(self.rounded.T)).numpy()


class DeviceSearch(Search):
    """Screens on a GPU, in float64 so that no TF32 setting can touch it. Near ties go back to the CPU."""

    def __init__(self, centroids: Floats, device: str = "cuda") -> None:
        import torch

        super().__init__(centroids)
        self.on_device = torch.from_numpy(centroids).to(device, torch.float64)
        self.squares = self.on_device.square().sum(dim=1)

    def __call__(self, points: Floats) -> tuple[Ints, Floats]:
        import torch

        block = torch.from_numpy(points).to(self.on_device.device).double()
        distances = torch.addmm(self.squares, block, self.on_device.T, alpha=-2)
        least, nearest = distances.min(dim=1)
        slack = 1e-11 * (block.square().sum(dim=1) + self.squares.max())
        tied = ((distances <= (least + slack)[:, None]).sum(dim=1) > 1).cpu().numpy()
        labels = nearest.int().cpu().numpy()
        labels[tied] = super().__call__(points[tied])[0]
        return labels, kernels.measure_errors(points, self.centroids, labels)


def fastest_search() -> type[Search]:
    """Return the search that suits this machine. It imports PyTorch, which only a large job repays."""
    import torch

    if torch.cuda.is_available():
        return DeviceSearch
    has_vnni = torch.cpu.get_capabilities().get("avx512_vnni", False)
    # PyTorch's only int8 product is private, so any release may drop it.
    has_product = hasattr(torch, "_int_mm") and torch.backends.mkldnn.is_available()
    return ByteSearch if has_vnni and has_product else Search
