"""wherenext export: an LLM generator, or its training examples, for other tools."""

from pathlib import Path
from typing import Annotated

import typer

from wherenext.errors import InputError, needs_extra
from wherenext.outputs import refuse_overwriting
from wherenext.progress import log


def export(
    model: Annotated[Path, typer.Argument(help="A model folder with an LLM generator.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A merged Hugging Face folder, with the IDs in ids.csv.")
    ] = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="One pass of training examples. They hold users' visits.")
    ] = None,
) -> None:
    """Write an LLM generator as a standard Hugging Face model, or its training tasks as JSON Lines."""
    if not out and not tasks:
        raise InputError("Say what to write: --out DIR for the model, --tasks FILE.jsonl for its examples, or both.")
    refuse_overwriting([tasks, out], [model])

    from wherenext.recommender.model import load

    with needs_extra("llm", "Exporting"):
        from wherenext.generators.llm.export import export_model, export_tasks
        from wherenext.generators.llm.generator import as_llm

    fitted = load(model)
    generator = as_llm(fitted.generator)
    if out:
        export_model(generator, out)
        log.info("Wrote the merged model and its IDs to %s.", out)
    if tasks:
        log.info("Wrote %s examples to %s.", f"{export_tasks(generator, tasks, fitted.settings.seed):,}", tasks)
