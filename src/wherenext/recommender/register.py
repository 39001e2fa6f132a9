"""The IDs given so far, kept in a folder with all that is needed to give more."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors import SafetensorError

from wherenext.arrays import Floats, Ints
from wherenext.config.settings import Settings
from wherenext.data.places import Places
from wherenext.data.read import Tables
from wherenext.data.write import replacing
from wherenext.describe.embedded import Embedded
from wherenext.describe.embedder import Embedder
from wherenext.describe.stages import describe
from wherenext.errors import InputError, ModelError
from wherenext.outputs import new_folder
from wherenext.progress import log
from wherenext.recommender.folder import locked
from wherenext.sid.collisions import add_suffix
from wherenext.sid.tokenizer import Tokenizer

IDS_FILE = "ids.parquet"
SETTINGS_FILE = "settings.json"
SECTIONS = {"seed", "describe", "encoder", "tokenizer"}
"""The settings that shape an ID."""
NOT_OURS = "{folder} is not a whole folder of `wherenext tokenize --save` ({reason})."


@dataclass(frozen=True, eq=False)
class Register:
    """A place keeps its ID for good, whatever becomes of its text, and no ID is given twice."""

    settings: Settings
    embedder: Embedder
    tokenizer: Tokenizer
    place_ids: pa.Array
    codes: Ints
    """The whole ID of each of `place_ids` [N, levels], with the suffix last."""

    @classmethod
    def fit(cls, tables: Tables, settings: Settings) -> Self:
        embedded, places = Embedded.of(tables, settings), tables.places
        tokenizer, codes = Tokenizer.fit_encode(
            embedded.vectors, places.lat, places.lon, settings.tokenizer, settings.seed
        )
        return cls(settings, embedded.embedder, tokenizer, places.table["place_id"].combine_chunks(), add_suffix(codes))

    @classmethod
    def extend(cls, folder: Path, tables: Tables, given: Settings) -> Self:
        """Add the new places to a saved register, and return it. A second writer waits its turn."""
        if not (folder / IDS_FILE).is_file():  # Leaves no lock file in a folder that is not ours.
            raise ModelError(NOT_OURS.format(folder=folder, reason=f"it has no {IDS_FILE}"))
        with locked(folder):
            known = cls.load(folder)
            register = known._extended(tables, given)
            register._save_ids(folder)
        log.info(f"Added {len(register.codes) - len(known.codes):,} places to the {len(known.codes):,} in {folder}.")
        return register

    def _extended(self, tables: Tables, given: Settings) -> Self:
        """Return the register with an ID for each new place. What `given` sets must agree with its own settings."""
        asked = given.model_dump(include=SECTIONS, exclude={"encoder": {"vectors"}}, exclude_unset=True)
        if changed := [name for name, value in asked.items() if self.settings.but(**{name: value}) != self.settings]:
            raise InputError(
                f'The saved IDs were made with other "{changed[0]}" settings. Leave those out, or start anew.'
            )
        if bool(given.encoder.vectors) != bool(self.settings.encoder.vectors):
            source = "your own vectors, so give" if self.settings.encoder.vectors else "texts, so leave out"
            raise InputError(f"The saved IDs were made from {source} --vectors.")

        places = tables.places
        new = np.flatnonzero(self._rows(places) < 0)
        if not len(new):
            return self
        vectors = self._embed(tables, new, given.encoder.vectors)
        codes = add_suffix(self.tokenizer.encode(vectors, places.lat[new], places.lon[new]), self.codes)
        place_ids = pa.concat_arrays([self.place_ids, places.table["place_id"].take(new).combine_chunks()])
        return replace(self, place_ids=place_ids, codes=np.vstack([self.codes, codes]))

    def codes_of(self, places: Places) -> Ints:
        """Return the whole ID of each of these registered places."""
        return self.codes[self._rows(places)]

    def save(self, folder: Path) -> None:
        """Write a new folder, whole or not at all."""
        with new_folder(folder) as draft:
            self.tokenizer.save(draft)
            self.embedder.save(draft)
            (draft / SETTINGS_FILE).write_text(self.settings.model_dump_json(indent=2, include=SECTIONS), "utf-8")
            self._save_ids(draft)

    def _save_ids(self, folder: Path) -> None:
        codes = pa.FixedSizeListArray.from_arrays(self.codes.ravel(), self.codes.shape[1])
        with replacing(folder / IDS_FILE) as draft:
            pq.write_table(pa.table({"place_id": self.place_ids, "codes": codes}), draft)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            settings = Settings.model_validate_json((folder / SETTINGS_FILE).read_bytes())
            ids = pq.ParquetFile(folder / IDS_FILE).read()
            codes = pc.list_flatten(ids["codes"]).to_numpy().reshape(len(ids), -1)
            return cls(settings, Embedder.load(folder), Tokenizer.load(folder), ids["place_id"].combine_chunks(), codes)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise ModelError(NOT_OURS.format(folder=folder, reason=error)) from error

    def _rows(self, places: Places) -> Ints:
        return np.asarray(pc.index_in(places.table["place_id"], self.place_ids).fill_null(-1).to_numpy())

    def _embed(self, tables: Tables, rows: Ints, own_vectors: Path | None) -> Floats:
        if own_vectors:
            return self.embedder.embed_own(own_vectors, tables.input_order)[rows]
        texts = describe(tables.places, tables.visits, self.settings.describe).texts
        return self.embedder.embed([texts[row] for row in rows.tolist()])
