"""Replies to a table of requests of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wherenext.cluster.engine import Cluster
from wherenext.cluster.job import writing
from wherenext.cluster.parts import ROWS_PER_PART, split
from wherenext.cluster.saved import Saved
from wherenext.config.settings import COMPACT
from wherenext.data.request import Request
from wherenext.data.tables.sheet import Sheet, listed
from wherenext.errors import InputError
from wherenext.progress import log
from wherenext.recommender.folder import read_manifest

if TYPE_CHECKING:
    from wherenext.recommender.model import Recommender

REPLY_COLUMNS = ("places", "notes", "error")


def recommend(
    model: str | Path,
    requests: str | Path,
    out: str | Path,
    *,
    on: Cluster | None = None,
    keep: str | Sequence[str] = (),
    rows_per_part: int = ROWS_PER_PART,
) -> None:
    """Write `places, notes, error` for each request into the new folder `out`, in the order of the input.

    The columns are the keys of a `Request`. Those named in `keep`, which may be any others, are copied to the replies.
    Every request without a time is answered for the moment at which the job began.
    """
    keep = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    if taken := [name for name in keep if name in REPLY_COLUMNS]:
        raise InputError(f"Cannot keep {listed(taken)}, since a reply has such a column. Rename it.")
    saved, source = Saved(Path(model).absolute(), read_manifest(Path(model)).contents), Path(requests).absolute()
    suits_gpu = saved.register().settings.generator != COMPACT
    with writing(split(source, rows_per_part), Path(out), [source, saved.path]) as job:
        job.run(_Answerer(saved, keep, datetime.now(UTC)), on, suits_gpu)
        errors = (pq.ParquetFile(file).read(["error"])[0] for file in job.written().values())
        answered = sum(column.null_count for column in errors)
    refused = sum(len(part.rows) for part in job.parts) - answered
    log.info(f"Answered {answered:,} requests in {out}." + (f' {refused:,} more got an "error".' if refused else ""))


@dataclass(frozen=True, eq=False)
class _Answerer:
    saved: Saved
    keep: list[str]
    now: datetime

    def __call__(self, sheet: Sheet) -> pa.Table:
        names = sheet.table.column_names
        if missing := [name for name in self.keep if name not in names]:
            raise sheet.error(f"there is no column {listed(missing)} to keep. The columns are {listed(names)}.")
        if unknown := [name for name in names if name not in [*Request.model_fields, *self.keep]]:
            raise sheet.error(
                f"a request has no key {listed(unknown)}. Its keys are {listed(Request.model_fields)}.\n"
                "To copy another column to the replies, name it with --keep (in Python, keep=)."
            )
        replies = self._answer(sheet.table.select([name for name in names if name in Request.model_fields]))
        return pa.table([*sheet.table.select(self.keep).columns, *replies.columns], self.keep + replies.column_names)

    def _answer(self, requests: pa.Table) -> pa.Table:
        # The times may be text, numbers or local times, so `now` cannot simply fill the gaps among them.
        times = requests["time"] if "time" in requests.column_names else pa.nulls(len(requests))
        is_timed = ~np.array(times.is_null(nan_is_null=True))
        untimed = requests.filter(~is_timed).select([name for name in requests.column_names if name != "time"])
        untimed = untimed.append_column("time", pa.repeat(self.now, len(untimed)))
        replies = pa.concat_tables(map(self._model.recommend_table, (untimed, requests.filter(is_timed))))
        return replies.take(np.argsort(np.argsort(is_timed, kind="stable")))

    @cached_property
    def _model(self) -> "Recommender":
        from wherenext.recommender import contents
        from wherenext.recommender.model import Recommender

        return Recommender(*self.saved.read(contents.read))
