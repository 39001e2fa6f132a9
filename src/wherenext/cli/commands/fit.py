"""`wherenext fit`"""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.cli.tokenizing import CodesOption, EncoderOption, TokenizerOption, VectorsOption, parse_codes
from wherenext.config.presets import PRESETS
from wherenext.config.settings import Settings
from wherenext.progress import log


def fit(
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    places: Annotated[
        Path | None, typer.Argument(help="The table of places, or one file that holds the visits too.")
    ] = None,
    visits: Annotated[Path | None, typer.Argument(help="The log of visits or searches.")] = None,
    start: Annotated[
        Path | None,
        typer.Option("--from", metavar="MODEL", help="Start from its weights, IDs and any table that is not given."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="One seed gives one result. The default is 0.")] = None,
    tokenizer: TokenizerOption = None,
    codes: CodesOption = None,
    encoder: EncoderOption = None,
    vectors: VectorsOption = None,
    generator: Annotated[str | None, typer.Option(metavar="NAME", help="compact, or a Hugging Face model.")] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help=f"A paper's own: {', '.join(PRESETS)}.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Any other settings.")] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Fit a model to places and visits. If it is interrupted, the same command resumes."""
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0":
        from wherenext.recommender.teamwork import assist

        assist()
        return

    from wherenext.data.read import read_tables
    from wherenext.recommender.folder import check_target

    given: dict[str, Any] = {"seed": seed, "generator": generator, "preset": preset}
    given |= {"tokenizer": {"name": tokenizer, "codes": parse_codes(codes)}}
    given |= {"encoder": {"name": encoder, "vectors": vectors}}
    if start:
        from wherenext.recommender.refitting import settings_from

        settings = settings_from(start, config, given)
    else:
        settings = Settings.of(config, **given)
    reading = reading_from(column, encoding, dates, skip_bad_rows, settings.reading)
    check_target(out)
    tables = read_tables(places, visits, reading) if places else None

    from wherenext.recommender.fitting import fit_tables
    from wherenext.train.team import joined

    with joined() as team:
        fit_tables(tables, settings, out, start, team)
    log.info("Saved the model to %s.", out)
