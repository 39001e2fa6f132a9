"""wherenext, with the `compact` settings given as JSON. Its fit starts from the files."""

import json
import sys
from pathlib import Path

from timing import measure

from wherenext import Request
from wherenext import fit as fit_model


def fit(job):
    folder = Path(job["folder"])
    model = fit_model(folder / "places.csv", folder / "train.csv.gz", compact=json.loads(sys.argv[3]))
    return lambda requests: [[place.place_id for place in reply.places] for reply in model.recommend_many(requests)]


measure(fit, lambda requests: [Request(**request) for request in requests])
