"""The model of a job. Each worker reads it from the shared folder, and all must find the same one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import pyarrow.parquet as pq
from safetensors import safe_open

from wherenext.config.settings import Settings
from wherenext.describe.embedder import Embedder
from wherenext.errors import ModelError
from wherenext.recommender import folder
from wherenext.recommender.register import IDS_FILE, Register
from wherenext.sid.tokenizer import Tokenizer

Result = TypeVar("Result")


@dataclass(frozen=True)
class Saved:
    path: Path
    contents: str | None
    """The model's subfolder when the job began. None for a folder of `tokenize --save`, whose tokenizer is fixed."""

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(path.absolute(), None if (path / IDS_FILE).exists() else folder.read_manifest(path).contents)

    def read(self, read_contents: Callable[[Path], Result]) -> Result:
        def read_if_unchanged(contents: Path) -> Result:
            if contents.name != self.contents:
                raise ModelError(f"{self.path} was changed while the job ran. Run it again, or on a copy of the model.")
            return read_contents(contents)

        return folder.read(self.path, read_if_unchanged)

    def register(self) -> Register:
        """Return what gives IDs, without waiting for the generator, the log or PyTorch."""
        return self.read(_register_in) if self.contents else Register.load(self.path)


def _register_in(contents: Path) -> Register:
    with safe_open(contents / "places.safetensors", "numpy") as arrays:
        codes = arrays.get_tensor("codes")
    return Register(
        Settings.model_validate_json((contents / "settings.json").read_bytes()),
        Embedder.load(contents / "encoder"),
        Tokenizer.load(contents / "tokenizer"),
        pq.ParquetFile(contents / "places.parquet").read(["place_id"])["place_id"].combine_chunks(),
        codes,
    )
