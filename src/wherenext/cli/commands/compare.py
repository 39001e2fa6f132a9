"""wherenext compare: tokenizers and Pro-GEO's ablations on your own data."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.cases import CasesOption, parse_cases
from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.cli.tokenizing import CodesOption, EncoderOption, VectorsOption, parse_codes
from wherenext.config.settings import Settings
from wherenext.errors import InputError
from wherenext.evaluation.studies import STUDIES
from wherenext.outputs import refuse_overwriting


def compare(
    places: Annotated[Path, typer.Argument(help="The table of places.")],
    visits: Annotated[Path | None, typer.Argument(help="Visits, to fit and score a model on each.")] = None,
    study: Annotated[str | None, typer.Option(metavar="NAME", help=f"{', '.join(STUDIES)}.")] = None,
    tokenizer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Repeat it to compare just these. Once, with --study collisions."),
    ] = None,
    later: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Visits to score on. By default the latest are held out.")
    ] = None,
    cases: CasesOption = None,
    ids_only: Annotated[
        bool, typer.Option("--ids-only", help="Fit no model: the visits only serve the texts.")
    ] = False,
    k: Annotated[list[int] | None, typer.Option("-k", metavar="N", help="A list length to score. Repeatable.")] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Report the mean of this many seeds.")] = 1,
    codes: CodesOption = None,
    encoder: EncoderOption = None,
    vectors: VectorsOption = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The first seed.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="The settings, as for fit.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with maps.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Compare tokenizers or ablations: ID quality and, given visits, accuracy with a paired test."""
    from wherenext.evaluation.compare import compare as run

    if study and tokenizer and (study != "collisions" or len(tokenizer) > 1):
        raise InputError("A study chooses its own tokenizers. Only --study collisions takes one --tokenizer.")
    in_config = Settings.of(config)
    refuse_overwriting([report], [places, visits, later, config, vectors, *in_config.files])
    comparison = run(
        places,
        visits,
        study=study or tokenizer or "tokenizers",
        later=later,
        cases=parse_cases(cases),
        ids_only=ids_only,
        seeds=seeds,
        ks=k,
        report=report,
        config=config,
        seed=seed,
        reading=reading_from(column, encoding, dates, skip_bad_rows, in_config.reading),
        encoder={"name": encoder, "vectors": vectors},
        tokenizer={"name": tokenizer[0] if study and tokenizer else None, "codes": parse_codes(codes)},
    )
    typer.echo(json.dumps(asdict(comparison)) if as_json else comparison)
