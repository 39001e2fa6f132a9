"""wherenext protocol: from raw check-ins to a figure that compares with a paper's."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.config.presets import PRESETS
from wherenext.config.settings import Settings
from wherenext.errors import InputError
from wherenext.outputs import refuse_overwriting

TABLES = ("places", "train", "later")


def protocol(
    name: Annotated[str, typer.Argument(help="gnpr-sid (also Pro-GEO's), sthgcn, llm4poi or blcsrec.")],
    checkins: Annotated[str, typer.Argument(help="A file of check-ins, or a set that `wherenext data` lists.")],
    places: Annotated[Path | None, typer.Option(metavar="FILE", help="The places, if they are kept apart.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the split here as three tables.")] = None,
    split_only: Annotated[bool, typer.Option("--split-only", help="Stop before fitting.")] = False,
    valid: Annotated[bool, typer.Option("--valid", help="Score the validation cases, not the test cases.")] = False,
    seed: Annotated[int | None, typer.Option(metavar="N")] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help=f"A paper's own: {', '.join(PRESETS)}.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="The settings, as for fit.")] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Filter and split check-ins as a paper did, with counts at each step; then fit and evaluate."""
    from wherenext.data.checkins import read_checkins
    from wherenext.data.protocols import PROTOCOLS, restrict, split
    from wherenext.data.read import read_cases, read_tables
    from wherenext.data.write import write_csv

    if (rules := PROTOCOLS.get(name.lower())) is None:
        raise InputError(f'There is no protocol "{name}". Choose from {", ".join(PROTOCOLS)}.')
    settings = Settings.of(config, seed=seed, preset=preset)
    files = {table: out / f"{table}.csv" for table in TABLES} if out else {}
    refuse_overwriting(files.values(), [Path(checkins), places, config, *settings.files])
    reading = reading_from(column, encoding, dates, skip_bad_rows, settings.reading)
    parts = split(read_checkins(checkins, places, reading), rules)
    for table, path in files.items():
        write_csv(getattr(parts, table), path)
    if split_only:
        return

    from wherenext.evaluation.cases import Cases
    from wherenext.evaluation.evaluate import evaluate_cases
    from wherenext.recommender.fitting import fit_tables

    scored = "valid" if valid else "test"
    tables = read_tables(parts.places, parts.train)
    later = read_cases(parts.later, tables.places, "case", scored)
    model = fit_tables(tables, settings)
    cases = Cases.of(model.visits, *later)
    cases = replace(cases, contexts=restrict(cases.contexts, rules, parts.usual_gap))
    typer.echo(f"The {name.lower()} protocol on {checkins}, {scored} cases\n\n{evaluate_cases(model, cases)}")
