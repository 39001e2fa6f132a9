"""One output file for each part of the input, in a folder that appears whole or not at all.

A part's file is named by its number and is renamed into place once written. So however often Ray runs a part, no row is
lost or repeated, and the names keep the order of the input. Ray's own `write_parquet` promises no order.
"""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wherenext.cluster.engine import Cluster, run_on
from wherenext.cluster.parts import Part, PartReader
from wherenext.data.read import SKIPPED
from wherenext.data.tables.sheet import NoRowsLeftError, Sheet
from wherenext.data.write import write_csv
from wherenext.errors import InputError, ServiceError
from wherenext.outputs import new_folder, refuse_overwriting
from wherenext.progress import log, track

MOST_ATTEMPTS = 4
"""Ray Data would retry for ever, even a part that runs every worker out of memory."""

Task = Callable[[Sheet], pa.Table]
"""Makes a part's output. Each worker is sent a copy, so it holds only paths and settings until it is first called."""


@dataclass(frozen=True, eq=False)
class Job:
    parts: Sequence[Part]
    folder: Path
    skip_bad_rows: Path | None

    @property
    def draft(self) -> Path:
        """Where a part's file lies while it is written."""
        return self.folder.parent

    def file(self, number: int) -> Path:
        return self.folder / f"part-{number:0{max(5, len(str(len(self.parts))))}}.parquet"

    def written(self) -> dict[Part, Path]:
        """Return the file of each part that has one, in order."""
        return {part: file for number, part in enumerate(self.parts) if (file := self.file(number)).exists()}

    def run(self, task: Task, cluster: Cluster | None, suits_gpu: bool) -> None:
        """Write every part's file, and the rows that the task set aside."""
        worker, count = Worker(self, task), len(self.parts)
        results = run_on(cluster, worker, count, suits_gpu) if cluster else (worker(at) for at in range(count))
        with closing(results):
            skipped = [row for rows in track(results, "Parts", count) for row in rows]
        if not self.written():
            reason = f": {skipped[0]['reason']}" if skipped else ""
            raise InputError(f"{self.parts[0].path}: no row of the table can be used{reason}.")
        if self.skip_bad_rows:
            table = pa.Table.from_pylist(skipped, SKIPPED).sort_by([("file", "ascending"), ("row", "ascending")])
            write_csv(table, self.skip_bad_rows)
            log.warning(f"Wrote {len(skipped):,} skipped rows to {self.skip_bad_rows}.")


@dataclass(frozen=True, eq=False)
class Worker:
    job: Job
    task: Task
    reader: PartReader = field(default_factory=PartReader)

    def __call__(self, number: int) -> list[dict[str, Any]]:
        """Write one part's file, if it has a good row, and return the rows that were set aside."""
        job, part, file = self.job, self.job.parts[number], self.job.file(number)
        if not job.draft.exists():
            raise ServiceError(f"A worker cannot see {job.draft.parent}. Every machine must share it, at that path.")
        # Only a worker that dies leaves its attempt behind.
        if len(list(job.draft.glob(f"{file.stem}.*"))) >= MOST_ATTEMPTS:
            raise ServiceError(
                f"{part}: {MOST_ATTEMPTS} workers died on these rows, most likely for want of memory.\n"
                "Run fewer workers on each machine, with --cpus (in Python, cpus=), or make the parts smaller."
            )
        attempt = job.draft / f"{file.stem}.{os.getpid()}.{secrets.token_hex(4)}"
        attempt.touch()
        sheet = self.reader.read(part)
        sheet.skipping = job.skip_bad_rows is not None
        try:
            table = self.task(sheet)
        except NoRowsLeftError:
            attempt.unlink()
        else:
            # The numbers of a vector never repeat, so a dictionary of them would only cost time and room.
            pq.write_table(table, attempt, use_dictionary=not any(map(pa.types.is_fixed_size_list, table.schema.types)))
            attempt.replace(file)
        return sheet.skipped_rows()


@contextmanager
def writing(
    parts: Sequence[Part], out: Path, inputs: Sequence[Path], skip_bad_rows: Path | None = None
) -> Iterator[Job]:
    """Yield a job, whose files become the folder `out` if the block succeeds."""
    refuse_overwriting([out, skip_bad_rows], inputs)
    if skip_bad_rows and skip_bad_rows.exists():
        raise InputError(f"The skipped rows would overwrite {skip_bad_rows}. Name a new file for them.")
    with new_folder(out) as folder:
        yield Job(parts, folder, skip_bad_rows)
