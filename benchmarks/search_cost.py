"""What a search costs beside a next-place request, for the same users at the same spots.

    python benchmarks/search_cost.py MODEL

The queries are made from the catalogue's names, categories and streets, some with typos.
"""

import statistics
import sys
import time

import numpy as np

import wherenext
from wherenext.generators.queries import QueryWriter

REQUESTS = 1024
SINGLE_REQUESTS = 300
REPEATS = 5


def seconds(model, requests):
    start = time.perf_counter()
    model.recommend_many(requests)
    return time.perf_counter() - start


def main():
    model = wherenext.load(sys.argv[1])
    rng, places, writer = np.random.default_rng(0), model.places, QueryWriter(model.places)
    plain, searches = [], []
    for row in rng.integers(len(model.visits), size=REQUESTS).tolist():
        user, place = model.visits.users[model.visits.user[row]], model.visits.place[row]
        keys = {"user": user, "lat": places.lat[place], "lon": places.lon[place]}
        plain.append(wherenext.Request(**keys))
        searches.append(wherenext.Request(**keys, query=writer.write(int(rng.integers(len(places))), row)))
    model.recommend_many(plain + searches)

    pairs = list(zip(plain, searches, strict=True))[:SINGLE_REQUESTS]
    singles = [[seconds(model, [request]) for request in pair] for pair in pairs]
    batches = [[seconds(model, requests) / REQUESTS for requests in (plain, searches)] for _ in range(REPEATS)]
    for label, times in (("One at a time", singles), ("In batches", batches)):
        usual, search = (1000 * statistics.median(column) for column in zip(*times, strict=True))
        print(f"{label}: next place {usual:.2f} ms, search {search:.2f} ms, {search / usual:.2f} times as long")


if __name__ == "__main__":
    main()
