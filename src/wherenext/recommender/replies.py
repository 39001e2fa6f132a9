"""From a ranking of row numbers back to outside IDs, as objects or as a table."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from wherenext.arrays import Floats, Ints, offsets
from wherenext.data.request import Reply
from wherenext.recommender.catalogue import Catalogue
from wherenext.sid.spelling import spelled

SHOWN_COLUMNS = ["place_id", "name", "category", "lat", "lon"]
SIGNIFICANT_DIGITS = 5
REMEMBERED_PLACES = 1 << 15

RESULT = pa.struct(
    {
        "place_id": pa.string(),
        "score": pa.float64(),
        "distance_km": pa.float64(),
        "sid": pa.string(),
        "name": pa.string(),
        "category": pa.string(),
        "lat": pa.float64(),
        "lon": pa.float64(),
        "reason": pa.string(),
    }
)
REPLY = pa.schema({"places": pa.list_(RESULT), "notes": pa.list_(pa.string()), "error": pa.string()})


@dataclass(frozen=True, eq=False)
class Answers:
    """The results of request `i` are `bounds[i]:bounds[i + 1]`, best first."""

    bounds: Ints
    place: Ints
    log_score: Floats
    km: Floats
    """NaN where the request has no location."""
    reasons: list[str | None]
    notes: list[list[str]]
    """For each request."""


class Replies:
    def __init__(self, catalogue: Catalogue) -> None:
        facts = catalogue.places.table.select(SHOWN_COLUMNS).append_column("sid", spelled(catalogue.codes))
        self._facts = structs = facts.to_struct_array().combine_chunks()
        self._facts_of = lru_cache(REMEMBERED_PLACES)(lambda place: structs[place].as_py())

    def objects(self, answers: Answers) -> list[Reply]:
        columns = answers.place.tolist(), _probabilities(answers.log_score).tolist(), _to_metres(answers.km).tolist()
        results = [
            self._facts_of(place) | {"score": score, "distance_km": None if math.isnan(km) else km, "reason": reason}
            for place, score, km, reason in zip(*columns, answers.reasons, strict=True)
        ]
        return [
            Reply.model_validate({"places": results[start:stop], "notes": notes})
            for (start, stop), notes in zip(pairwise(answers.bounds.tolist()), answers.notes, strict=True)
        ]

    def table(self, answers: Answers | None, errors: list[str | None]) -> pa.Table:
        """Return a row for each of `errors`. Those that are None take the answers in turn; the others stay empty."""
        counts, results = np.zeros(len(errors), np.int64), pa.array([], RESULT)
        notes = iter(answers.notes if answers else [])
        if answers:
            counts[[error is None for error in errors]], results = np.diff(answers.bounds), self._results(answers)
        places = pa.ListArray.from_arrays(offsets(counts), results)
        return pa.table([places, [[] if error else next(notes) for error in errors], errors], schema=REPLY)

    def _results(self, answers: Answers) -> pa.StructArray:
        columns = dict(zip(self._facts.type.names, self._facts.take(answers.place).flatten(), strict=True)) | {
            "score": pa.array(_probabilities(answers.log_score)),
            "distance_km": pa.array(_to_metres(answers.km), mask=np.isnan(answers.km)),
            "reason": pa.array(answers.reasons, pa.string()),
        }
        return pa.StructArray.from_arrays([columns[name] for name in RESULT.names], type=RESULT)


def _to_metres(km: Floats) -> Floats:
    # Rounding down keeps a reported distance inside the radius that the true one is in.
    return np.asarray(np.floor(km * 1000) / 1000)


def _probabilities(log_score: Floats) -> Floats:
    scale = 10.0 ** np.minimum(SIGNIFICANT_DIGITS - 1 - np.floor(log_score / np.log(10)), 300)
    return np.asarray(np.round(np.exp(log_score) * scale) / scale)
