import logging
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from wherenext.data.clock import DAY
from wherenext.data.contexts import Contexts
from wherenext.data.protocols import PROTOCOLS, Checkins, restrict, split
from wherenext.data.read import read_tables
from wherenext.errors import InputError

SPOTS = [(37.7, -122.4), (36.1, -115.2), (45.5, -122.7), (33.4, -112.1)]  # California, Nevada, Oregon, Arizona


@pytest.fixture(scope="module")
def log():
    """(time, user, place) in time order, with rare users and places, and some that appear only at the end."""
    rng = np.random.default_rng(0)
    times = np.sort(rng.choice(200 * DAY, 4000, replace=False)) + 1_300_000_000
    users, places = rng.geometric(0.06, 4000), rng.geometric(0.04, 4000)
    users[-300::10], places[-295::10] = 900, 900
    return list(zip(times.tolist(), map(str, users), map(str, places), strict=True))


def checkins_of(log, **given):
    places = [
        {"place_id": p, "lat": SPOTS[int(p) % 4][0], "lon": SPOTS[int(p) % 4][1]} for p in {row[2] for row in log}
    ]
    tables = read_tables(places, pa.table(list(zip(*log, strict=True)), ["time", "user_id", "place_id"]))
    return Checkins(tables.places, tables.visits, **given)


def rows_of(table):
    columns = table["time"].cast(pa.int64()), table["user_id"], table["place_id"]
    return set(zip(*(column.to_pylist() for column in columns), strict=True))


def trajectories_of(log):
    found = []
    for before, row in pairwise([None, *sorted(log, key=lambda row: row[1::-1])]):
        if before is None or before[1] != row[1] or row[0] - before[0] > DAY:
            found.append([])
        found[-1].append(row)
    return found


def plainly(log, name, passes=1):
    """Return the training rows and the test cases, by following the paper's words."""
    for _ in range(passes):
        for field in 2, 1:
            counts = Counter(row[field] for row in log)
            log = [row for row in log if counts[row[field]] >= 10]
        train, test = set(log[: int(0.8 * len(log))]), set(log[int((0.8 if name == "gnpr-sid" else 0.9) * len(log)) :])
        if name != "gnpr-sid":
            log = sorted(row for trajectory in trajectories_of(log) if len(trajectory) > 1 for row in trajectory)
    train &= set(log)
    users, places = {row[1] for row in train}, {row[2] for row in train}
    seen = {row for row in log if row[1] in users and (row[2] in places or name == "gnpr-sid")}
    if name in ("gnpr-sid", "blcsrec"):
        return train, set({row[1]: row for row in sorted(seen & test)}.values())
    trajectories = [[row for row in rows if row in seen or name == "sthgcn"] for rows in trajectories_of(log)]
    return train, {rows[-1] for rows in trajectories if len(rows) > 1} & seen & test


def outcome(parts):
    return rows_of(parts.train), rows_of(parts.later.filter(np.array(parts.later["case"]) == "test"))


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_protocol_equals_its_plain_reading(log, name):
    assert outcome(split(checkins_of(log), PROTOCOLS[name])) == plainly(log, name)


def test_gowalla_is_cut_to_two_states_and_filtered_twice(log):
    inside = [row for row in log if int(row[2]) % 4 < 2]
    assert plainly(inside, "sthgcn", passes=2) != plainly(inside, "sthgcn")
    assert outcome(split(checkins_of(log, is_california=True), PROTOCOLS["sthgcn"])) == plainly(inside, "sthgcn", 2)


def test_counts_are_shown_for_each_step_even_when_nothing_is_left(log, caplog):
    with caplog.at_level(logging.INFO, "wherenext"), pytest.raises(InputError, match='"places with 10 visits or more"'):
        split(checkins_of(log[:20]), PROTOCOLS["gnpr-sid"])
    steps = [" ".join(message.split()) for message in caplog.messages[-2:]]
    assert steps[0].startswith("read 20 visits")
    assert steps[1] == "places with 10 visits or more 0 visits 0 users 0 places"


def test_a_model_is_told_only_what_the_protocol_allows(log):
    visits = checkins_of(log).visits
    rows = visits.user_starts[:1] + 60
    contexts = Contexts.before(visits, rows)
    assert restrict(contexts, PROTOCOLS["sthgcn"], 100).time == visits.time[rows - 1] + 100
    assert restrict(contexts, PROTOCOLS["llm4poi"], 100).time == visits.time[rows]
    assert restrict(contexts, PROTOCOLS["blcsrec"], 100).start == rows - 50
