"""The stages that every tokenizer starts from: each place's text, and its vector."""

from dataclasses import dataclass
from typing import Self

from wherenext.arrays import Floats
from wherenext.config.settings import Settings
from wherenext.data.places import Places
from wherenext.data.read import Tables
from wherenext.describe.embedder import Embedder
from wherenext.describe.stages import describe


@dataclass(frozen=True, eq=False)
class Embedded:
    places: Places
    """The catalogue, with the addresses that were found."""
    profiles: list[str]
    embedder: Embedder
    vectors: Floats
    """float32 [N, M]"""

    @classmethod
    def of(cls, tables: Tables, settings: Settings) -> Self:
        description = describe(tables.places, tables.visits, settings.describe)
        embedder, vectors = Embedder.fit(description.texts, settings.encoder, tables.input_order, settings.seed)
        return cls(description.places, description.profiles, embedder, vectors)
