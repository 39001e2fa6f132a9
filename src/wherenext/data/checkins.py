"""Raw check-ins for a protocol, from a public set's name or from the user's files."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from wherenext.config.reading import Reading
from wherenext.data.protocols import Checkins
from wherenext.data.public import SETS, fetch
from wherenext.data.read import read_marked, read_places, read_tables
from wherenext.data.tables.sources import open_sheet
from wherenext.errors import InputError
from wherenext.progress import log


def read_checkins(source: str, places: Path | None, reading: Reading) -> Checkins:
    """Read a public set by its name, or a file of visits. Without `places`, the visits must describe their places."""
    name = source.lower()
    if name not in SETS and not Path(source).exists():
        raise InputError(f'"{source}" is neither a file nor a public set ({", ".join(SETS)}).')
    files = fetch(name) if name in SETS else [Path(source)]
    if len(files) > 1:
        return _read_split_files(files, places, reading)
    if name == "ca":
        # The published set is the check-ins that join the spots file, so those that do not are expected.
        reading = reading.model_copy(
            update={"skip_bad_rows": reading.skip_bad_rows or files[0].with_name("skipped.csv")}
        )
        if places is None:
            log.warning(
                "Without --places gowalla_spots_subset1.csv, there are no categories and the counts will differ."
            )
    tables = read_tables(places, files[0], reading) if places else read_tables(files[0], None, reading)
    if not tables.visits.users:
        raise InputError(f"{source}: a protocol needs visits with users and times.")
    return Checkins(tables.places, tables.visits, is_california=name == "ca")


def _read_split_files(files: list[Path], places: Path | None, reading: Reading) -> Checkins:
    """Read GETNext's training, validation and test files, which bring their own trajectories."""
    tables = [open_sheet(file, "visits", reading).table for file in files]
    joined = pa.concat_tables(table.append_column("part", pa.repeat(at, len(table))) for at, table in enumerate(tables))
    catalogue = read_places(places or joined, reading)
    visits, (part, trajectory) = read_marked(joined, catalogue, ["part", "trajectory_id"], reading)
    numbers = np.array(part.values.to_pylist(), np.int8)
    return Checkins(catalogue, visits, part=numbers[part.codes], trajectory=trajectory.codes)
