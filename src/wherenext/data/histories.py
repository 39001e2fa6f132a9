"""The histories that a batch of requests brings with it, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Floats, Ints
from wherenext.data.clock import DAY, to_seconds
from wherenext.data.request import EARLIEST, HEAVIEST, LATEST, MOST_HISTORY, Request


@dataclass(frozen=True, eq=False)
class Histories:
    """Checked visits, ordered by request."""

    owner: Ints
    """The number of each visit's request."""
    place: Ints
    """Positions in `place_ids`."""
    place_ids: list[str]
    seconds: Ints
    is_instant: Bools
    """Else it is a wall-clock time."""
    weight: Floats

    @classmethod
    def of(cls, requests: Sequence[Request]) -> Self:
        histories = [request.history or () for request in requests]
        visits = [visit for history in histories for visit in history]
        return cls(
            np.arange(len(requests)).repeat([len(history) for history in histories]),
            np.arange(len(visits)),
            [visit["place_id"] for visit in visits],
            *to_seconds([visit["time"] for visit in visits]),
            np.array([visit.get("weight", 1) for visit in visits], np.float32),
        )

    @classmethod
    def of_column(cls, column: pa.ChunkedArray) -> Self | None:
        """Read typed lists of visits without making an object of each. Return None unless all are plainly valid."""
        if not _holds_typed_visits(column.type):
            return None
        counts, visits = pc.list_value_length(column).fill_null(0).to_numpy(), pc.list_flatten(column)
        fields = dict(zip(visits.type.names, visits.flatten(), strict=True))
        ids, times = fields["place_id"].dictionary_encode().combine_chunks(), fields["time"]
        if ids.null_count or times.null_count or counts.max(initial=0) > MOST_HISTORY:
            return None
        seconds = times.to_numpy().astype("datetime64[s]", copy=False).view(np.int64)
        weight = fields["weight"].fill_null(1).to_numpy() if "weight" in fields else np.ones(len(visits), np.float32)
        # A day's margin leaves it to `Request` to judge the limits in any zone.
        earliest, latest = to_seconds([EARLIEST, LATEST])[0] + [DAY, -DAY]
        if len(visits) and not (
            earliest < seconds.min() <= seconds.max() < latest and 0 < weight.min() <= weight.max() <= HEAVIEST
        ):
            return None
        owner, is_instant = np.arange(len(column)).repeat(counts), np.full(len(visits), bool(times.type.tz))
        place, names = ids.indices.to_numpy(), ids.dictionary.cast(pa.large_string()).to_pylist()
        return cls(owner, place, names, seconds, is_instant, weight.astype(np.float32))


def _holds_typed_visits(kind: pa.DataType) -> bool:
    if not ((pa.types.is_list(kind) or pa.types.is_large_list(kind)) and pa.types.is_struct(kind.value_type)):
        return False
    fields = {field.name: field.type for field in kind.value_type}
    ids, times = fields.pop("place_id", pa.null()), fields.pop("time", pa.null())
    weights = fields.pop("weight", pa.float64())
    has_ids = ids in (pa.string(), pa.large_string(), pa.string_view()) or pa.types.is_integer(ids)
    has_weights = pa.types.is_floating(weights) or pa.types.is_integer(weights)
    return bool(has_ids and pa.types.is_timestamp(times) and has_weights and not fields)
