"""wherenext analyse: BLCSRec's studies of a model with an LLM generator."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.errors import InputError, needs_extra
from wherenext.outputs import refuse_overwriting
from wherenext.progress import log

USUAL_GRPO_STEPS = 200


class Study(StrEnum):
    LADDER = "ladder"
    VALIDITY = "validity"
    NEGATIVES = "negatives"
    TOKENS = "tokens"


def analyse(
    study: Annotated[Study, typer.Argument(help="Table 2, Table 3, Fig. 3b or Fig. 3a of BLCSRec.")],
    models: Annotated[list[Path], typer.Argument(help="A model folder. negatives and tokens compare several.")],
    later: Annotated[Path | None, typer.Option(metavar="VISITS", help="Visits after the fitted ones.")] = None,
    most: Annotated[int, typer.Option(metavar="N", min=1, help="Score a random N of the later visits.")] = 1000,
    grpo_steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=f"By default the model's own, or {USUAL_GRPO_STEPS}.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Where tokens draws its picture.")] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Study an LLM generator: its ablation ladder, validity reward, hard negatives or token embeddings."""
    _check_options(study, models, later, grpo_steps, out)
    refuse_overwriting([out], models)
    reading = reading_from(column, encoding, dates, skip_bad_rows)

    import numpy as np

    from wherenext.evaluation.cases import check_comparable
    from wherenext.evaluation.evaluate import read_later
    from wherenext.recommender.model import load

    with needs_extra("llm", "Analysing an LLM generator"):
        from wherenext.evaluation import llm_studies
        from wherenext.evaluation.token_map import TokenMap
        from wherenext.generators.llm.generator import as_llm

    fitted = {str(path): load(path) for path in models}
    if later is None:
        token_map = TokenMap.of(fitted)
        if out:
            token_map.save(out)
        typer.echo(token_map)
        return

    first = fitted[str(models[0])]
    as_llm(first.generator)
    check_comparable(fitted)
    cases = llm_studies.fewer(read_later(first, later, None, reading), most)
    grpo = first.settings.but(grpo={"steps": grpo_steps or first.settings.grpo.steps or USUAL_GRPO_STEPS}).grpo
    if study == Study.LADDER:
        typer.echo(llm_studies.ladder(first, cases, grpo))
    elif study == Study.VALIDITY:
        if first.settings.grpo.steps:
            log.warning("%s was fitted with GRPO on, so the sweep may not start from supervised weights.", models[0])
        typer.echo(llm_studies.validity_sweep(first, cases, grpo))
    else:
        places = np.random.default_rng(0).permutation(len(first.places))[:most]
        typer.echo(f"{llm_studies.negatives(fitted, cases)}\n\n{llm_studies.text_to_id(fitted, places)}")


def _check_options(study: Study, models: list[Path], later: Path | None, steps: int | None, out: Path | None) -> None:
    trains = study in (Study.LADDER, Study.VALIDITY)
    if trains and len(models) > 1:
        raise InputError(f"{study} starts from one model, but {len(models)} were named.")
    if study != Study.TOKENS and not later:
        raise InputError(f"{study} needs visits to score on. Add --later VISITS.")
    idle = {"--later": later and study == Study.TOKENS, "--grpo-steps": steps and not trains, "--out": out and later}
    for option, is_idle in idle.items():
        if is_idle:
            raise InputError(f"{study} does not use {option}. Leave it out.")
