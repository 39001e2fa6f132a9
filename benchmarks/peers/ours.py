"""wherenext, with the `compact` settings given as JSON. Its fit starts from the files."""

import json
import sys
from pathlib import Path

import pyarrow as pa
from timing import Call, measure

import wherenext

TIME = pa.timestamp("s", "UTC")
COLUMNS = {"user": pa.string(), "time": TIME, "history": pa.list_(pa.struct({"place_id": pa.string(), "time": TIME}))}


def fit(job):
    folder = Path(job["folder"])
    return wherenext.fit(folder / "places.csv", folder / "train.csv.gz", compact=json.loads(sys.argv[2]))


def as_objects(requests):
    return [wherenext.Request(**request) for request in requests]


def as_table(requests):
    return pa.Table.from_pylist([request.model_dump() for request in as_objects(requests)], pa.schema(COLUMNS))


def from_objects(replies):
    return [[place.place_id for place in reply.places] for reply in replies]


def from_table(replies):
    return [[place["place_id"] for place in places] for places in replies["places"].to_pylist()]


measure(
    fit,
    objects=Call(as_objects, wherenext.Recommender.recommend_many, from_objects),
    table=Call(as_table, wherenext.Recommender.recommend_table, from_table),
)
