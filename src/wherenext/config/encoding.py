"""Settings of the encoder, which turns each place's text into a vector."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from wherenext.config.calling import Calling

NGRAM = "ngram"


class Encoding(Calling):
    """Which encoder makes the vectors, and how wide they are."""

    name: str = Field(default=NGRAM, min_length=1)
    """`ngram`, which needs no download; a sentence-transformers model or folder; or a model of `endpoint`."""
    vectors: Path | None = None
    """Your own vectors instead: a .npy file with a row for each row of the places table."""
    dimensions: int = Field(default=128, ge=2, multiple_of=2)
    """The most dimensions kept. Even, because Geo-RoPE rotates pairs."""
    cut: bool | None = None
    """Keep the model's leading dimensions rather than its principal ones. Unset: only models trained for that."""
    text_prefix: str | None = None
    """Put before each place's text, such as E5's "passage: ". Unset: the model's own."""
    query_prefix: str | None = None
    """Put before each query. Unset: the model's own, or an instruction about places for Qwen3-Embedding."""
    batch_size: int = Field(default=32, ge=1, le=2048)
    """Texts in one pass of the model, or in one call."""

    @model_validator(mode="after")
    def _refuse_idle_settings(self) -> Self:
        if self.vectors and self.name != NGRAM:
            raise ValueError(f'"vectors" take the place of the encoder "{self.name}", so give only one of them')
        for key in ("endpoint", "cut", "text_prefix", "query_prefix"):
            if getattr(self, key) and self.name == NGRAM:
                raise ValueError(f'"{key}" needs "name" to be a model, and no "vectors"')
        return self
