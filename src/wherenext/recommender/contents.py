"""The files of a saved model: JSON, Parquet and safetensors, and nothing that runs code when it is read."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from wherenext.config.settings import Settings
from wherenext.data.places import Places
from wherenext.data.visits import NAMES, Visits
from wherenext.describe.embedder import Embedder
from wherenext.generators.choose import load_generator
from wherenext.generators.seam import Generator
from wherenext.recommender.catalogue import Catalogue
from wherenext.sid.tokenizer import Tokenizer
from wherenext.train.supervised import Check


def write(folder: Path, settings: Settings, catalogue: Catalogue, generator: Generator, curve: Sequence[Check]) -> None:
    visits = generator.corpus.visits
    # How the first files were read says nothing about the next ones.
    (folder / "settings.json").write_text(settings.model_dump_json(indent=2, exclude={"reading"}), "utf-8")
    (folder / "curve.json").write_text(json.dumps([asdict(check) for check in curve]), "utf-8")
    names = {name: getattr(visits, name) for name in NAMES.values()}
    (folder / "names.json").write_text(json.dumps(names), "utf-8")
    pq.write_table(pa.table(visits.columns), folder / "visits.parquet")
    profiles = pa.array(catalogue.profiles, pa.string())
    places = catalogue.places.table.append_column("profile", profiles).combine_chunks()
    pq.write_table(places, folder / "places.parquet")
    arrays = {"codes": catalogue.codes, "vectors": catalogue.vectors, "added": catalogue.added}
    save_file({name: array for name, array in arrays.items() if array is not None}, folder / "places.safetensors")
    catalogue.embedder.save(folder / "encoder")
    catalogue.tokenizer.save(folder / "tokenizer")
    generator.save(folder / "generator")


def read_settings(folder: Path) -> Settings:
    return Settings.model_validate_json((folder / "settings.json").read_bytes())


def read(folder: Path, settings: Settings | None = None) -> tuple[Settings, Catalogue, Generator, list[Check]]:
    """Read a model, with other settings than its own if it is to be trained further."""
    settings = settings or read_settings(folder)
    curve = [Check(**check) for check in json.loads((folder / "curve.json").read_bytes())]
    # Column by column, so that the log is never in memory twice.
    with pq.ParquetFile(folder / "visits.parquet") as log:
        columns = {name: log.read([name])[name].to_numpy().copy() for name in log.schema.names}
    visits = Visits(**columns, **json.loads((folder / "names.json").read_bytes()))
    table, arrays = pq.ParquetFile(folder / "places.parquet").read(), load_file(folder / "places.safetensors")
    catalogue = Catalogue(
        Places(table.drop_columns("profile")),
        table["profile"].to_pylist(),
        arrays["vectors"],
        arrays["codes"],
        Embedder.load(folder / "encoder"),
        Tokenizer.load(folder / "tokenizer"),
        arrays.get("added"),
    )
    return settings, catalogue, load_generator(folder / "generator", catalogue.corpus(visits), settings), curve
