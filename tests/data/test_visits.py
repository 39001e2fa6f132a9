import numpy as np

from wherenext.data.visits import NO_TIME, Visits


def test_the_canonical_order_is_that_of_sorting_by_every_column():
    rng = np.random.default_rng(0)
    times = [NO_TIME, -5, 0, 1, *range(1_700_000_000, 1_700_000_200), 1 << 32, 7_000_000_000]
    columns = {"user": range(-1, 3), "time": times, "query": range(-1, 2), "weight": [1, 2]}
    log = Visits.of(rng.integers(3, size=900), **{name: rng.choice(values, 900) for name, values in columns.items()})
    assert log.canonical_order().tolist() == np.lexsort((log.weight, log.query, log.place, log.time, log.user)).tolist()
