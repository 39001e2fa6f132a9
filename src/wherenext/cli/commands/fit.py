"""`wherenext fit`"""

from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.config.presets import PRESETS
from wherenext.config.settings import Settings
from wherenext.progress import log


def fit(
    places: Annotated[Path, typer.Argument(help="The table of places, or one file that holds the visits too.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    visits: Annotated[Path | None, typer.Argument(help="The log of visits or searches.")] = None,
    seed: Annotated[int | None, typer.Option(help="One seed gives one result. The default is 0.")] = None,
    tokenizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="pro-geo, geo-first, rq-kmeans, rq-cosine, rq-vae or rq-opq.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="ngram, or a sentence-transformers model.")
    ] = None,
    vectors: Annotated[
        Path | None, typer.Option(metavar="X.npy", help="Your own vectors, a row for each row of PLACES.")
    ] = None,
    generator: Annotated[str | None, typer.Option(metavar="NAME", help="compact, or a Hugging Face model.")] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help=f"A paper's own: {', '.join(PRESETS)}.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Any other settings.")] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Fit a model to places and visits."""
    from wherenext.data.read import read_tables
    from wherenext.recommender.folder import check_target

    encoding_of_text = {"name": encoder, "vectors": vectors}
    settings = Settings.of(
        config, seed=seed, tokenizer=tokenizer, encoder=encoding_of_text, generator=generator, preset=preset
    )
    check_target(out)
    tables = read_tables(places, visits, reading_from(column, encoding, dates, skip_bad_rows, settings.reading))

    from wherenext.recommender.fitting import fit_tables

    fit_tables(tables, settings).save(out)
    log.info("Saved the model to %s.", out)
