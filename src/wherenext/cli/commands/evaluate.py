"""`wherenext evaluate`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.cases import CasesOption, parse_cases
from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.errors import InputError
from wherenext.outputs import refuse_overwriting
from wherenext.progress import log


def evaluate(
    model: Annotated[Path, typer.Argument(help="The model folder.")],
    later_visits: Annotated[Path, typer.Argument(help="Visits after those that the model was fitted on.")],
    cases: CasesOption = None,
    k: Annotated[list[int] | None, typer.Option("-k", metavar="N", help="A list length to score. Repeatable.")] = None,
    new_only: Annotated[bool, typer.Option("--new-only", help="Discovery: new places, among new places.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with maps.")] = None,
    beside: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Another model of the same tables, for the report's maps.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Score a model on later visits, beside the baselines."""
    marked = parse_cases(cases)
    reading = reading_from(column, encoding, dates, skip_bad_rows)
    if beside and not report:
        raise InputError("--beside is shown in the report, so give --report FILE.html too.")
    refuse_overwriting([report], [model, beside, later_visits])

    from wherenext.evaluation.cases import check_comparable
    from wherenext.evaluation.evaluate import evaluate_cases, read_later
    from wherenext.evaluation.report.of_model import write_report
    from wherenext.recommender.model import load

    recommender = load(model)
    models = {f"{model.resolve().name} ({recommender.settings.tokenizer.name})": recommender}
    if beside:
        other = models[f"beside it, {beside.resolve().name}"] = load(beside)
        check_comparable({str(model): recommender, str(beside): other})
    later = read_later(recommender, later_visits, marked, reading)
    evaluation = evaluate_cases(recommender, later, k, new_only)
    print(json.dumps(asdict(evaluation)) if as_json else evaluation)
    if report:
        write_report(report, f"Scored on {later_visits.name}.", evaluation, models, later)
        log.info("Wrote the report to %s.", report)
