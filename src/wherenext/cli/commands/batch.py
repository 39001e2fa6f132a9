"""`wherenext batch`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, SkipBadRowsOption, reading_from
from wherenext.errors import InputError


class Work(StrEnum):
    EMBED = "embed"
    ENCODE = "encode"
    RECOMMEND = "recommend"


def batch(
    work: Annotated[Work, typer.Argument(help="Places to vectors, places or vectors to IDs, or requests to replies.")],
    model: Annotated[Path, typer.Argument(help="A model folder. For places, also one of `tokenize --save`.")],
    table: Annotated[Path, typer.Argument(help="A Parquet file, or a folder of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder of Parquet files, in the input's order.")],
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Ray cluster: auto, or HOST:PORT. The default is no cluster."),
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="The most workers. The default fills Ray.")] = None,
    cpus: Annotated[int | None, typer.Option(metavar="N", help="Cores for each worker. The default is 1.")] = None,
    gpus: Annotated[
        float | None, typer.Option(metavar="N", help="GPUs for each worker, if not 1 where it helps.")
    ] = None,
    rows_per_part: Annotated[int | None, typer.Option(metavar="N", help="The default is 10,000.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy it from each request to its reply. Repeatable.")
    ] = None,
    column: ColumnOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Embed, encode or answer a large Parquet table, part by part, here or on a Ray cluster."""
    from wherenext.cluster import Cluster, embed, encode, recommend
    from wherenext.cluster.parts import ROWS_PER_PART

    if ray is None and (workers, cpus, gpus) != (None, None, None):
        raise InputError("--workers, --cpus and --gpus share out a Ray cluster, so name one with --ray.")
    on = None if ray is None else Cluster(ray, workers, 1 if cpus is None else cpus, gpus)
    rows = ROWS_PER_PART if rows_per_part is None else rows_per_part
    if work is Work.RECOMMEND:
        if column or skip_bad_rows:
            raise InputError('--column and --skip-bad-rows are for places. A bad request just gets an "error".')
        recommend(model, table, out, on=on, keep=keep or (), rows_per_part=rows)
    elif keep:
        raise InputError('--keep is for requests. Places are known by their "place_id".')
    else:
        reading = reading_from(column, None, None, skip_bad_rows)
        (embed if work is Work.EMBED else encode)(model, table, out, on=on, reading=reading, rows_per_part=rows)
