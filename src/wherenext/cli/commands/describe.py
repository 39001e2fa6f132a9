"""wherenext describe: the first stages of `fit`, on their own."""

from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.config.settings import Settings
from wherenext.errors import InputError
from wherenext.outputs import refuse_overwriting
from wherenext.progress import log


def describe(
    places: Annotated[Path, typer.Argument(help="The table of places.")],
    visits: Annotated[Path | None, typer.Argument(help="The training visits, for profiles.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="TEXTS.csv", help="Each place's address, profile and text.")
    ] = None,
    vectors_out: Annotated[Path | None, typer.Option(metavar="X.npy", help="Each place's vector.")] = None,
    osm: Annotated[Path | None, typer.Option(metavar="FILE", help="An OpenStreetMap extract, for addresses.")] = None,
    nominatim: Annotated[str | None, typer.Option(metavar="URL", help="A Nominatim server, for addresses.")] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="The language to write in, such as en.")] = None,
    writer: Annotated[str | None, typer.Option(metavar="NAME", help="template (default), or a chat model.")] = None,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="The writer's OpenAI-compatible API.")] = None,
    encoder: Annotated[str | None, typer.Option(metavar="NAME", help="ngram (default), or an embedding model.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="The settings, as for fit.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the writer's calls, and make none.")] = False,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Write an address, a profile, a text and a vector for each place, in the order of the input."""
    import numpy as np
    import pyarrow as pa

    from wherenext.data.read import read_tables
    from wherenext.data.write import replacing, write_csv
    from wherenext.describe import stages
    from wherenext.describe.embedder import Embedder

    describing = {"osm": osm, "nominatim": nominatim, "language": language, "writer": writer, "endpoint": endpoint}
    settings = Settings.of(config, seed=seed, encoder=encoder, describe=describing)
    if not (out or vectors_out or dry_run):
        raise InputError("Say what to write: --out TEXTS.csv, --vectors-out X.npy or both.")
    if encoder and not vectors_out:
        raise InputError("--encoder makes vectors, so say where to write them: --vectors-out X.npy.")
    refuse_overwriting([out, vectors_out], [places, visits, config, *settings.files])

    tables = read_tables(places, visits, reading_from(column, encoding, dates, skip_bad_rows, settings.reading))
    if dry_run:
        typer.echo(stages.forecast(tables.places, tables.visits, settings.describe))
        return
    description = stages.describe(tables.places, tables.visits, settings.describe)
    if vectors_out:
        _, vectors = Embedder.fit(description.texts, settings.encoder, tables.input_order, settings.seed)
        with replacing(vectors_out) as draft, draft.open("wb") as file:
            np.save(file, vectors[tables.input_order])
        log.info(f"Wrote {len(tables.input_order):,} vectors of {vectors.shape[1]} dimensions to {vectors_out}.")
    if out:
        found = description.places.table
        columns = {"place_id": found["place_id"], "address": found["address"]}
        table = pa.table(columns | {"profile": description.profiles, "text": description.texts})
        write_csv(table.take(tables.input_order), out)
        log.info(f"Wrote {len(tables.input_order):,} descriptions to {out}.")
