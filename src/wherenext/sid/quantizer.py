"""The residual loop that every tokenizer runs: cluster what is left of the vectors, take that away, and go on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.config.tokenizing import Tokenizing
from wherenext.geo import to_points
from wherenext.sid import kernels
from wherenext.sid.georope import Frames, fuse
from wherenext.sid.inputs import Inputs
from wherenext.sid.kmeans import KMeans, Points, sample_rows
from wherenext.sid.levels import Kind, Level, kinds_of
from wherenext.sid.opq import fit_opq
from wherenext.sid.workers import Workers


@dataclass(eq=False)
class Quantizer:
    """One run of fitting or encoding. It keeps only codes for all places, and works out residuals block by block."""

    inputs: Inputs
    settings: Tokenizing
    sizes: tuple[int, ...]
    workers: Workers
    levels: list[Level] = field(default_factory=list)
    network: Sequence[Floats] = ()
    """The layers of `rq-vae`'s encoder."""

    def __post_init__(self) -> None:
        self.kinds = kinds_of(self.settings)
        self.codes: Ints = np.zeros((len(self.inputs), len(self.sizes)), np.int32)
        self.encoded = 0
        """How many levels of `codes` are filled in."""

    def fit(self, rng: np.random.Generator) -> None:
        """Learn every level from one sample of the places."""
        kmeans, depth = KMeans(self.workers, rng), self.settings.depth
        sample = sample_rows(len(self.inputs), max(self.sizes), rng)
        if self.settings.name == "rq-vae":
            from wherenext.sid.vae import fit_vae

            self.network, codebooks = fit_vae(self.inputs.read(sample), self.sizes[:depth], self.settings.vae, kmeans)
            self.levels += [Level("euclidean", codebook) for codebook in codebooks]

        residuals = np.concatenate(list(self.workers.map(lambda rows: self._start(sample[rows]), len(sample))))
        for index in range(depth):
            if index == len(self.levels):
                self.levels.append(self._fit_level(index, sample, residuals, kmeans))
            if index + 1 < len(self.sizes):
                self._advance_sample(index, sample, residuals)
        if self.settings.uses_opq:
            self.levels += [Level("euclidean", codebook) for codebook in fit_opq(residuals, self.sizes[-1], kmeans)]

    def encode(self) -> Ints:
        """Fill in every place's codes [N, levels] at the levels learned so far."""
        pending = range(self.encoded, len(self.levels))
        searches = {index: self.workers.search(self.levels[index].centroids) for index in pending}

        def encode_block(rows: slice) -> None:
            residuals = self._start(rows)
            for index, level in enumerate(self.levels):
                if index in searches:
                    points = self._points(level.kind, level.frames, index, rows, residuals)
                    self.codes[rows, index] = searches[index](points(slice(None)))[0]
                if index + 1 < len(self.levels):
                    advance(level, residuals, self.codes[rows, index].copy())

        self.workers.run(encode_block, len(self.inputs), "Encoding places")
        self.encoded = len(self.levels)
        return self.codes

    def _start(self, rows: slice | Ints) -> Floats:
        """Return what the first level is given: the vectors, their directions, or their latent vectors."""
        residuals = self.inputs.read(rows)
        if self.network:
            return run_network(self.network, residuals)
        if self.kinds[0] != "euclidean":
            kernels.normalise(residuals, 0.0)
        return residuals

    def _fit_level(self, index: int, sample: Ints, residuals: Floats, kmeans: KMeans) -> Level:
        kind, frames = self.kinds[index], None
        if kind == "fused" and self.settings.geography.coordinates == "local":
            # An origin is the centre of all the places of its cluster, sampled or not.
            self.encode()
            frames = Frames.fit(self._clusters(index, slice(None)), self.inputs.lat, self.inputs.lon)
        points = self._points(kind, frames, index, sample, residuals)
        return Level(kind, kmeans.fit(points, len(sample), self.sizes[index], self._is_spherical(kind)), frames=frames)

    def _advance_sample(self, index: int, sample: Ints, residuals: Floats) -> None:
        """Turn the sample's residuals into those of the next level, in place."""
        level = self.levels[index]
        points = self._points(level.kind, level.frames, index, sample, residuals)
        search = self.workers.search(level.centroids)
        labels = np.concatenate(list(self.workers.map(lambda rows: search(points(rows))[0], len(sample))))
        if level.kind == "fused":
            directions = kernels.sum_by_label(residuals, labels, len(level.centroids)).astype(np.float32)
            kernels.normalise(directions, 0.0)
            level = self.levels[index] = replace(level, directions=directions)
        self.workers.run(lambda rows: advance(level, residuals[rows], labels[rows]), len(sample), "Taking residuals")

    def _points(self, kind: Kind, frames: Frames | None, index: int, places: slice | Ints, residuals: Floats) -> Points:
        """Return what a level clusters for some places, given their residuals."""
        if kind in ("euclidean", "cosine"):
            return residuals.__getitem__
        lat, lon, geography = self.inputs.lat[places], self.inputs.lon[places], self.settings.geography
        if kind == "position":
            return to_points(lat, lon).astype(np.float32).__getitem__
        if frames:
            coordinates = frames.polar(self._clusters(index, places), lat, lon)
        else:
            coordinates = np.radians(np.column_stack([lon, lat]))

        def fused(rows: slice | Ints) -> Floats:
            points = fuse(residuals[rows], coordinates[rows], geography)
            if geography.fusion in ("concatenate", "add"):
                kernels.normalise(points, 0.0)
            return points

        return fused

    def _is_spherical(self, kind: Kind) -> bool:
        return kind == "cosine" or (kind == "fused" and self.settings.geography.fusion != "replace")

    def _clusters(self, index: int, places: slice | Ints) -> Ints:
        """Return the cluster that gives each place its origin: its codes so far, or in geo-first its area."""
        depth = 1 if self.kinds[0] == "position" else index
        return np.asarray(np.ravel_multi_index(tuple(self.codes[places, :depth].T), self.sizes[:depth]))


def advance(level: Level, residuals: Floats, labels: Ints) -> None:
    """Take from the residuals what their codes explain, in place. A position explains nothing of a vector."""
    if level.kind == "euclidean":
        kernels.subtract(residuals, level.centroids, labels)
    elif level.kind != "position":
        kernels.remove_projection(residuals, level.centroids if level.directions is None else level.directions, labels)


def run_network(layers: Sequence[Floats], vectors: Floats) -> Floats:
    """Run a ReLU network whose layers are [inputs + 1, outputs], with the bias in the last row."""
    # A product's order of summation depends on the batch. In float64 that stays far below what float32 keeps.
    hidden = vectors.astype(np.float64)
    for number, layer in enumerate(layers):
        hidden = (np.maximum(hidden, 0) if number else hidden) @ layer[:-1] + layer[-1]
    return hidden.astype(np.float32)
