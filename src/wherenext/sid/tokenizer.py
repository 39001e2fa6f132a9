"""A fitted tokenizer: vectors and coordinates in, codes out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from wherenext.arrays import Floats, Ints
from wherenext.config.tokenizing import Tokenizing
from wherenext.sid.georope import Frames, fuse
from wherenext.sid.kmeans import assign, kmeans, unit


@dataclass(frozen=True, eq=False)
class Tokenizer:
    settings: Tokenizing
    sizes: tuple[int, ...]
    arrays: dict[str, np.ndarray]

    @classmethod
    def fit(cls, vectors: Floats, lat: Floats, lon: Floats, settings: Tokenizing, seed: int = 0) -> Self:
        tokenizer = cls(settings, settings.sizes(len(vectors)), {})
        tokenizer._walk(vectors, lat, lon, np.random.default_rng(seed))
        return tokenizer

    def encode(self, vectors: Floats, lat: Floats, lon: Floats) -> Ints:
        return self._walk(vectors, lat, lon, None)

    def _walk(self, vectors: Floats, lat: Floats, lon: Floats, rng: np.random.Generator | None) -> Ints:
        codes, residuals = np.zeros((len(vectors), len(self.sizes)), np.int32), unit(vectors)
        for level, size in enumerate(self.sizes):
            points, last = residuals, level + 1 == len(self.sizes)
            if last:
                clusters = np.ravel_multi_index(tuple(codes.T[:level]), self.sizes[:level])
                if rng:
                    self.arrays.update(vars(Frames.fit(clusters, lat, lon)))
                frames = Frames(*(self.arrays[name] for name in ("clusters", "lat", "lon", "radius_km")))
                points = fuse(residuals, frames.polar(clusters, lat, lon), self.settings.geography)
            if rng:
                self.arrays[str(level)] = kmeans(points.__getitem__, len(points), size, rng, spherical=True)
            codes[:, level] = assign(points.__getitem__, len(points), self.arrays[str(level)])
            if not last:
                directions = self.arrays[str(level)][codes[:, level]]
                residuals = unit(residuals - (residuals * directions).sum(axis=1, keepdims=True) * directions)
        return codes

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tokenizer.json").write_text(self.settings.model_dump_json())
        save_file(self.arrays | {"sizes": np.array(self.sizes)}, folder / "tokenizer.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / "tokenizer.safetensors")
        settings = Tokenizing.model_validate_json((folder / "tokenizer.json").read_bytes())
        return cls(settings, tuple(arrays.pop("sizes").tolist()), arrays)
