"""Time the tokenizers beside faiss and superkmeans, on the same vectors in one run.

    pip install faiss-cpu superkmeans
    python benchmarks/tokenizer_speed.py DATA [--rows 1000000] [--encoder NAME]

The vectors are those of 60,000 places of DATA/osm-places. For more rows they are tiled, with noise.
"""

import argparse
import time
import tracemalloc
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from wherenext.config.describing import Describing
from wherenext.config.encoding import Encoding
from wherenext.data.read import read_tables
from wherenext.describe.embedder import Embedder
from wherenext.describe.stages import describe
from wherenext.sid import Tokenizer, Tokenizing
from wherenext.sid.nearest import Search

REAL_PLACES = 60_000
SIZES = (512, 512, 512)
NOISE = 0.01


def load(data, rows, encoder):
    tables = read_tables(data / "osm-places" / "places.csv.gz")
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(tables.places))[:REAL_PLACES]
    texts = describe(tables.places, tables.visits, Describing()).texts
    vectors = Embedder.fit([texts[row] for row in chosen], Encoding(name=encoder))[1]
    tiles = np.arange(rows) % REAL_PLACES
    vectors, lat, lon = vectors[tiles], tables.places.lat[chosen][tiles], tables.places.lon[chosen][tiles]
    if rows > REAL_PLACES:
        vectors += NOISE * rng.standard_normal(vectors.shape, np.float32)
        lat, lon = (degrees + NOISE * rng.standard_normal(rows) for degrees in (lat, lon))
    return vectors, lat, lon


def ours(name, vectors, lat, lon):
    started = time.perf_counter()
    tokenizer, codes = Tokenizer.fit_encode(vectors, lat, lon, Tokenizing(name=name, codes=SIZES))
    seconds = time.perf_counter() - started
    if name != "rq-kmeans":
        return seconds, None
    return seconds, squared_error(vectors, [level.centroids for level in tokenizer.levels], codes.T)


def without_vnni(*inputs):
    with patch("wherenext.sid.workers.fastest_search", lambda: Search):
        return ours("rq-kmeans", *inputs)


def peer(cluster, vectors, lat, lon):
    """Run a peer's k-means at each level. Only its own calls are timed, not the subtraction between levels."""
    residuals, seconds, codebooks, codes = vectors, 0, [], []
    for size in SIZES:
        started = time.perf_counter()
        centroids, labels = cluster(residuals, size)
        seconds += time.perf_counter() - started
        residuals = residuals - centroids[labels]
        codebooks.append(centroids)
        codes.append(labels)
    return seconds, squared_error(vectors, codebooks, codes)


def with_faiss(residuals, size):
    import faiss

    kmeans = faiss.Kmeans(residuals.shape[1], size)
    kmeans.train(residuals)
    return kmeans.centroids, kmeans.assign(residuals)[1]


def with_superkmeans(residuals, size, **options):
    from superkmeans import SuperKMeans

    kmeans = SuperKMeans(size, residuals.shape[1], hierarchical=False, **options)
    centroids = kmeans.train(residuals)
    return centroids, kmeans.assign_training_points(residuals, centroids)


def squared_error(vectors, codebooks, codes):
    residuals = vectors.copy()
    for codebook, labels in zip(codebooks, codes, strict=True):
        residuals -= codebook[labels]
    return np.einsum("nd,nd->n", residuals, residuals).mean(dtype=np.float64)


RUNS = {
    "rq-kmeans": partial(ours, "rq-kmeans"),
    "rq-kmeans-float32": without_vnni,
    "pro-geo": partial(ours, "pro-geo"),
    "geo-first": partial(ours, "geo-first"),
    "faiss": partial(peer, with_faiss),
    "superkmeans": partial(peer, with_superkmeans),
    "superkmeans-sq8": partial(peer, partial(with_superkmeans, quantizer="sq8")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--encoder", default=Encoding().name)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    inputs = load(arguments.data, arguments.rows, arguments.encoder)

    print(f"{inputs[0].shape[0]:,} × {inputs[0].shape[1]} vectors ({inputs[0].nbytes / 1e6:,.0f} MB), codes {SIZES}")
    for name in arguments.runs:
        # Untimed, so that no one pays for imports or compilation.
        RUNS[name](*(array[:40_000] for array in inputs))
        results = [RUNS[name](*inputs) for _ in range(arguments.repeats)]
        error = "" if results[0][1] is None else f"  squared error {results[0][1]:.4f}"
        print(f"{name:<18}{np.median([seconds for seconds, _ in results]):6.2f} s{error}", flush=True)
    if "pro-geo" in arguments.runs:
        tracemalloc.start()
        ours("pro-geo", *inputs)
        print(f"pro-geo's arrays peak at {tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB beyond the input")


if __name__ == "__main__":
    main()
