"""A fitted tokenizer: vectors and coordinates in, codes out."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from wherenext.arrays import Floats, Ints
from wherenext.config.tokenizing import Tokenizing
from wherenext.errors import InputError, ModelError
from wherenext.sid.georope import Frames
from wherenext.sid.inputs import Inputs
from wherenext.sid.levels import Level, kinds_of, sizes_of

FILE = "tokenizer.safetensors"
FORMAT = 1
DEFAULTS = Tokenizing()


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer:
    """Turns places into semantic IDs. It never changes once fitted, so new places move no ID already given."""

    settings: Tokenizing
    sizes: tuple[int, ...]
    """The number of codes at each level."""
    dimensions: int
    levels: Sequence[Level]
    network: Sequence[Floats]

    def __repr__(self) -> str:
        return f"Tokenizer({self.settings.name}, codes={self.sizes}, dimensions={self.dimensions})"

    @classmethod
    def fit(
        cls,
        vectors: ArrayLike,
        lat: ArrayLike | None = None,
        lon: ArrayLike | None = None,
        settings: Tokenizing = DEFAULTS,
        seed: int = 0,
    ) -> Self:
        """Learn codebooks from vectors [N, M], which may be memory-mapped, and coordinates [N] in degrees.

        Only `pro-geo` and `geo-first` need the coordinates.
        """
        return cls._fit(_check(vectors, lat, lon, settings), settings, seed, encode=False)[0]

    @classmethod
    def fit_encode(
        cls,
        vectors: ArrayLike,
        lat: ArrayLike | None = None,
        lon: ArrayLike | None = None,
        settings: Tokenizing = DEFAULTS,
        seed: int = 0,
    ) -> tuple[Self, Ints]:
        """Return what `fit` and then `encode` would, without repeating the work that they share."""
        return cls._fit(_check(vectors, lat, lon, settings), settings, seed, encode=True)

    @classmethod
    def _fit(cls, inputs: Inputs, settings: Tokenizing, seed: int, encode: bool) -> tuple[Self, Ints]:
        from wherenext.sid.quantizer import Quantizer
        from wherenext.sid.workers import start_workers

        if not len(inputs):
            raise InputError("A tokenizer needs at least one place to learn from, but there are no vectors.")
        sizes = sizes_of(settings, len(inputs))
        with start_workers(inputs.vectors.size * max(sizes)) as workers:
            quantizer = Quantizer(inputs, settings, sizes, workers)
            quantizer.fit(np.random.default_rng(seed))
            if encode:
                quantizer.encode()
        return cls(settings, sizes, inputs.vectors.shape[1], quantizer.levels, quantizer.network), quantizer.codes

    def encode(self, vectors: ArrayLike, lat: ArrayLike | None = None, lon: ArrayLike | None = None) -> Ints:
        """Return each place's codes [N, levels]. They do not depend on the other places in the call."""
        from wherenext.sid.quantizer import Quantizer
        from wherenext.sid.workers import start_workers

        inputs = _check(vectors, lat, lon, self.settings)
        if inputs.vectors.shape[1] != self.dimensions:
            raise InputError(
                f"The tokenizer was fitted on vectors of {self.dimensions} dimensions, but these have "
                f"{inputs.vectors.shape[1]}. Embed the places with the same encoder as before."
            )
        with start_workers(inputs.vectors.size * max(self.sizes)) as workers:
            return Quantizer(inputs, self.settings, self.sizes, workers, list(self.levels), self.network).encode()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write one file into `folder`, replacing an earlier one only when the new one is whole."""
        from wherenext.data.write import replacing

        arrays: dict[str, Any] = {f"network.{number}": layer for number, layer in enumerate(self.network)}
        for number, level in enumerate(self.levels):
            parts = {"centroids": level.centroids, "directions": level.directions}
            parts |= vars(level.frames) if level.frames else {}
            arrays |= {f"{number}.{name}": part for name, part in parts.items() if part is not None}
        header = {
            "format": FORMAT,
            "settings": self.settings.model_dump(mode="json"),
            "sizes": self.sizes,
            "dimensions": self.dimensions,
            "layers": len(self.network),
        }
        content = save(
            {name: np.ascontiguousarray(array) for name, array in arrays.items()}, {"wherenext": json.dumps(header)}
        )
        with replacing(Path(folder, FILE)) as draft:
            draft.write_bytes(content)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        path = Path(folder, FILE)
        try:
            with safe_open(path, "numpy") as file:
                header, arrays = (
                    json.loads((file.metadata() or {})["wherenext"]),
                    {name: file.get_tensor(name) for name in file.offset_keys()},
                )
            if header["format"] != FORMAT:
                raise ValueError(f"it has format {header['format']}, and this version of wherenext reads {FORMAT}")
            settings = Tokenizing.model_validate(header["settings"])
            levels = []
            for number, kind in enumerate(kinds_of(settings)):
                has_frames = f"{number}.clusters" in arrays
                frames = Frames(*(arrays[f"{number}.{part.name}"] for part in fields(Frames))) if has_frames else None
                levels.append(Level(kind, arrays[f"{number}.centroids"], arrays.get(f"{number}.directions"), frames))
            network = [arrays[f"network.{number}"] for number in range(header["layers"])]
            return cls(settings, tuple(header["sizes"]), header["dimensions"], levels, network)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise ModelError(f"{path} is not a readable tokenizer ({error}). Restore it, or fit it again.") from error


def _check(vectors: ArrayLike, lat: ArrayLike | None, lon: ArrayLike | None, settings: Tokenizing) -> Inputs:
    if settings.geo_levels and (lat is None or lon is None):
        raise InputError(f'{settings.name} needs "lat" and "lon". For vectors alone, use rq-kmeans or rq-cosine.')
    return Inputs.check(vectors, lat, lon)
