"""`wherenext evaluate`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.errors import InputError


def evaluate(
    model: Annotated[Path, typer.Argument(help="The model folder.")],
    later_visits: Annotated[Path, typer.Argument(help="Visits after those that the model was fitted on.")],
    cases: Annotated[
        str | None, typer.Option(metavar="COLUMN=VALUE", help="Score only these rows. The others serve as history.")
    ] = None,
    k: Annotated[list[int] | None, typer.Option("-k", metavar="N", help="A list length to score. Repeatable.")] = None,
    new_only: Annotated[bool, typer.Option("--new-only", help="Discovery: new places, among new places.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Score a model on later visits, beside the baselines."""
    if cases is not None and "=" not in cases:
        raise InputError(f'--cases takes COLUMN=VALUE, such as --cases split=test, but got "{cases}".')
    name, _, value = (cases or "").partition("=")
    reading = reading_from(column, encoding, dates, skip_bad_rows)

    from wherenext.evaluation.evaluate import evaluate as run
    from wherenext.recommender.model import load

    marked = (name, value) if cases else None
    evaluation = run(load(model), later_visits, cases=marked, ks=k, new_only=new_only, reading=reading)
    print(json.dumps(asdict(evaluation)) if as_json else evaluation)
