"""The one way in which every method is timed. It needs only the standard library."""

import json
import statistics
import sys
import time
from pathlib import Path

SINGLE_REQUESTS = 200
BATCHES = 3


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def measure(fit, prepare):
    """Time `fit(job)`, which returns a function from prepared requests to lists of place IDs.

    `prepare(requests)` puts requests into the method's own input form, and is not timed.
    """
    job = json.loads(Path(sys.argv[1]).read_text())
    fit_s, recommend = timed(fit, job)
    requests = job["requests"]
    batches = [timed(recommend, prepare(requests)) for _ in range(BATCHES)]
    spaced = requests[:: max(len(requests) // SINGLE_REQUESTS, 1)]
    singles = [timed(recommend, prepare([request]))[0] for request in spaced]
    result = {
        "fit_s": fit_s,
        "request_ms": 1000 * statistics.median(singles),
        "batch_rate": len(requests) / statistics.median(seconds for seconds, _ in batches),
        "rankings": batches[0][1],
    }
    Path(sys.argv[2]).write_text(json.dumps(result))
