"""The one way in which every method is timed. It needs only the standard library."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

ROUNDS = 15
"""Each has the whole batch once, and its own share of the requests one by one."""


class Call(NamedTuple):
    """A way of asking a fitted model. Only `answer` is timed."""

    prepare: Callable
    """Puts requests into the call's own input form."""
    answer: Callable
    """Takes the model and that input."""
    read: Callable
    """Turns the output into a list of place IDs for each request."""


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def measure(fit, **calls):
    """Fit and report the rankings. Then, for each line on standard input, time one round of every call."""
    job = json.loads(Path(sys.argv[1]).read_text())
    with redirect_stdout(sys.stderr):
        fit_s, model = timed(fit, job)
    requests = job["requests"]
    batches = {name: call.prepare(requests) for name, call in calls.items()}
    rankings = {name: call.read(call.answer(model, batches[name])) for name, call in calls.items()}
    print(json.dumps({"fit_s": fit_s, "rankings": rankings}), flush=True)

    for number, _ in enumerate(sys.stdin):
        found = {}
        for name, call in calls.items():
            singles = [call.prepare([request]) for request in requests[number::ROUNDS]]
            found[name] = {
                "singles": [timed(call.answer, model, single)[0] for single in singles],
                "batch": timed(call.answer, model, batches[name])[0],
            }
        print(json.dumps(found), flush=True)
