"""Settings of the encoder, which turns each place's text into a vector."""

from pathlib import Path

from pydantic import Field

from wherenext.config.section import Section

NGRAM = "ngram"


class Encoding(Section):
    """Which encoder makes the vectors, and how wide they are."""

    name: str = Field(default=NGRAM, min_length=1)
    """`ngram`, which needs no download; a sentence-transformers model or folder; or a model of `endpoint`."""
    vectors: Path | None = None
    """Your own vectors instead: a .npy file with a row for each row of the places table."""
    dimensions: int = Field(default=128, ge=2, multiple_of=2)
    """The most dimensions kept. Even, because Geo-RoPE rotates pairs."""
