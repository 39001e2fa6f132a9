"""wherenext tokenize: semantic IDs alone, for a model of your own."""

from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.cli.tokenizing import CodesOption, EncoderOption, TokenizerOption, VectorsOption, parse_codes
from wherenext.config.settings import Settings
from wherenext.errors import InputError
from wherenext.outputs import check_vacant, refuse_overwriting
from wherenext.progress import log


def tokenize(
    places: Annotated[Path, typer.Argument(help="The table of places.")],
    out: Annotated[Path, typer.Option(metavar="IDS.csv", help="Each place's ID, in the order of the input.")],
    visits: Annotated[Path | None, typer.Argument(help="Training visits, which add a profile to each text.")] = None,
    tokenizer: TokenizerOption = None,
    codes: CodesOption = None,
    encoder: EncoderOption = None,
    vectors: VectorsOption = None,
    seed: Annotated[int | None, typer.Option(metavar="N")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="The settings, as for fit.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the tokenizer and its IDs here.")] = None,
    extend: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use a saved tokenizer: its IDs stay, and new places join them.")
    ] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Give each place a semantic ID, and print how good the IDs are."""
    import pyarrow as pa

    from wherenext.data.read import read_tables
    from wherenext.data.write import write_csv
    from wherenext.recommender.register import Register
    from wherenext.sid import measure, spell

    settings = Settings.of(
        config,
        seed=seed,
        encoder={"name": encoder, "vectors": vectors},
        tokenizer={"name": tokenizer, "codes": parse_codes(codes)},
    )
    if save and extend:
        raise InputError("--extend keeps its own folder current, so leave out --save.")
    refuse_overwriting([save, out], [places, visits, config, extend, *settings.files])
    if save:
        check_vacant(save)
    tables = read_tables(places, visits, reading_from(column, encoding, dates, skip_bad_rows, settings.reading))

    register = Register.extend(extend, tables, settings) if extend else Register.fit(tables, settings)
    if save:
        register.save(save)

    ids, catalogue = register.codes_of(tables.places), tables.places
    place_ids = catalogue.table["place_id"].take(tables.input_order)
    write_csv(pa.table({"place_id": place_ids, "sid": spell(ids[tables.input_order])}), out)
    log.info(f"Wrote {len(place_ids):,} {register.tokenizer.settings.name} IDs to {out}.")
    typer.echo(measure(ids, catalogue.lat, catalogue.lon, register.tokenizer.sizes, catalogue.text("category")))
