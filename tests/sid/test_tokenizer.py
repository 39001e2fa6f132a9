"""The contract that every tokenizer keeps, and the effect of each setting."""

import subprocess
import sys
import tracemalloc
from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from wherenext.config.tokenizing import TokenizerName
from wherenext.errors import InputError, ModelError
from wherenext.sid import Tokenizer, Tokenizing, add_suffix, measure

CONTRACT = {name: {"name": name} for name in get_args(TokenizerName)} | {
    "rq-vae": {"name": "rq-vae", "vae": {"steps": 60, "width": 32, "latent": 8, "batch_size": 128}},
    "both levels and OPQ": {"name": "pro-geo", "geography": {"levels": (2, 3)}, "collisions": "opq"},
}


@pytest.fixture(scope="module", params=CONTRACT.values(), ids=CONTRACT)
def settings(request):
    return Tokenizing(**request.param, codes=(16, 8, 8))


@pytest.fixture(scope="module")
def fitted(catalogue, settings):
    return Tokenizer.fit_encode(*catalogue, settings)


def codes_of(catalogue, seed=0, **settings):
    return Tokenizer.fit_encode(*catalogue, Tokenizing(**{"name": "pro-geo", "codes": (8, 4, 8)} | settings), seed)[1]


def mean_km(codes, catalogue):
    return measure(codes, catalogue.lat, catalogue.lon, (8, 4, 8)).mean_km


def test_every_level_uses_most_of_its_codes_and_no_others(fitted):
    tokenizer, codes = fitted
    assert tokenizer.sizes == (16, 8, 8, 4, 4)[: 5 if tokenizer.settings.uses_opq else 3]
    for column, size in zip(codes.T, tokenizer.sizes, strict=True):
        assert set(column) <= set(range(size))
        assert len(set(column)) >= size / 2


def test_places_of_one_id_are_of_one_kind(fitted, catalogue, kinds):
    tokenizer, codes = fitted
    assert measure(codes, catalogue.lat, catalogue.lon, tokenizer.sizes, kinds).purity > 0.97


def test_one_seed_gives_one_result_and_another_seed_another(fitted, catalogue, settings):
    assert np.array_equal(Tokenizer.fit(*catalogue, settings).encode(*catalogue), fitted[1])
    assert not np.array_equal(Tokenizer.fit_encode(*catalogue, settings, seed=1)[1], fitted[1])


@pytest.mark.parametrize("batch", [1, 3, 7])
def test_an_id_does_not_depend_on_its_batch(fitted, catalogue, batch):
    tokenizer, codes = fitted
    parts = [tokenizer.encode(*catalogue.part(slice(at, at + batch))) for at in range(0, 21, batch)]
    assert np.array_equal(np.vstack(parts), codes[:21])


def test_unseen_places_move_no_id_and_a_twin_gets_its_original_s_codes(fitted, catalogue):
    tokenizer, codes = fitted
    rng = np.random.default_rng(1)
    unseen = rng.normal(size=(50, 16)), rng.uniform(-90, 90, 50), rng.uniform(-180, 180, 50)
    together = tokenizer.encode(
        *(np.concatenate([new, old, old[:1]]) for new, old in zip(unseen, catalogue, strict=True))
    )
    assert np.array_equal(together[50:-1], codes)
    assert np.array_equal(together[-1], codes[0])
    assert (together < tokenizer.sizes).all()


def test_a_loaded_tokenizer_gives_the_same_ids(fitted, catalogue, tmp_path):
    tokenizer, codes = fitted
    tokenizer.save(tmp_path)
    loaded = Tokenizer.load(tmp_path)
    assert (loaded.settings, loaded.sizes) == (tokenizer.settings, tokenizer.sizes)
    assert np.array_equal(loaded.encode(*catalogue), codes)
    assert loaded.encode(*catalogue.part(slice(0))).shape == (0, len(loaded.sizes))


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.filterwarnings("error")
def test_fewer_places_than_codes_get_distinct_ids(catalogue, settings, count):
    tokenizer, codes = Tokenizer.fit_encode(
        *catalogue.part(slice(count)), settings.model_copy(update={"codes": (32,) * 3})
    )
    assert len(np.unique(codes, axis=0)) == count
    assert all(np.isfinite(level.centroids).all() for level in tokenizer.levels)


@pytest.mark.parametrize("vector", [[0.0], [0.0, 0, 0], [1.0, 2, 3]])
@pytest.mark.filterwarnings("error")
def test_identical_places_of_any_width_are_ordinary(settings, vector):
    _, codes = Tokenizer.fit_encode(np.tile(vector, (300, 1)), np.full(300, 48.1), np.full(300, 11.6), settings)
    assert len(np.unique(codes, axis=0)) == 1
    assert len(np.unique(add_suffix(codes), axis=0)) == 300


@pytest.mark.parametrize("name", ["pro-geo", "geo-first"])
def test_branches_of_a_chain_are_told_apart_by_where_they_stand(catalogue, name):
    chain = catalogue._replace(vectors=np.tile(catalogue.vectors[0], (1200, 1)))
    assert mean_km(codes_of(chain, name=name), chain) < 0.6 * mean_km(codes_of(chain, name="rq-cosine"), chain)


def test_geography_tightens_ids_beyond_what_shuffled_coordinates_do(catalogue):
    shuffled = catalogue.part(np.random.default_rng(0).permutation(1200))._replace(vectors=catalogue.vectors)
    # Geo-RoPE separates like residuals, so two levels must leave some of the styles in them.
    sizes = (8, 2, 16)
    pro_geo = mean_km(codes_of(catalogue, codes=sizes), catalogue)
    assert pro_geo < 0.9 * mean_km(codes_of(shuffled, codes=sizes), catalogue)
    assert mean_km(codes_of(catalogue, name="geo-first", codes=sizes), catalogue) < 0.5 * pro_geo


def test_twenty_far_places_beside_a_large_city_get_an_area_of_their_own():
    rng = np.random.default_rng(0)
    lat, lon = rng.normal(40.7, 0.05, 10_020), rng.normal(-74, 0.05, 10_020)
    lat[:20] += 3
    _, codes = Tokenizer.fit_encode(rng.normal(size=(10_020, 4)), lat, lon, Tokenizing(name="geo-first"))
    assert not set(codes[:20, 0]) & set(codes[20:, 0])


def test_the_number_of_threads_changes_no_id():
    rng = np.random.default_rng(0)
    places = rng.normal(size=(9000, 16)), *rng.random((2, 9000))
    with threadpool_limits(1):
        alone = codes_of(places)
    with threadpool_limits(3):
        assert np.array_equal(codes_of(places), alone)


def test_mapped_vectors_are_never_copied_whole(catalogue, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "vectors.npy", rng.standard_normal((150_000, 128), np.float32))
    vectors, (lat, lon) = np.load(tmp_path / "vectors.npy", mmap_mode="r"), rng.random((2, 150_000))
    codes_of(catalogue)
    tracemalloc.start()
    with threadpool_limits(1):
        codes_of((vectors, lat, lon))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < vectors.nbytes * 0.6


@pytest.mark.parametrize(
    "geography",
    [
        {"coordinates": "global"},
        {"fusion": "concatenate"},
        {"fusion": "add"},
        {"fusion": "replace"},
        {"levels": (2,)},
        {"levels": (2, 3)},
        {"rotations": ("azimuth+",)},
        {"rotations": ("distance+", "distance-")},
        {"alpha": 1},
        {"beta": 1},
    ],
    ids=str,
)
def test_each_ablation_changes_the_levels_that_it_touches_and_no_other(catalogue, geography):
    usual, ablated = codes_of(catalogue), codes_of(catalogue, geography=geography)
    first = min(geography.get("levels", [3])) - 1
    assert np.array_equal(usual[:, :first], ablated[:, :first])
    assert not np.array_equal(usual[:, first], ablated[:, first])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "rq-kmeans", "geography": {"alpha": 1}}, "is for pro-geo and geo-first"),
        ({"vae": {"steps": 5}}, "is for rq-vae"),
        ({"geography": {"fusion": "add", "rotations": ["azimuth+"]}}, "needs fusion"),
        ({"geography": {"levels": [4]}}, "between 2 and 3"),
        ({"codes": [32]}, "at least two levels"),
        ({"codes": []}, "1 to 5 levels"),
        ({"codes": [32, 0]}, "greater than or equal to 1"),
        ({"levels": 3}, "Extra inputs"),
    ],
)
def test_a_setting_without_effect_or_meaning_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Tokenizing(**settings)


@pytest.mark.parametrize(("places", "size"), [(5, 8), (5135, 32), (7873, 32), (150_346, 64), (18_000_000, 512)])
def test_codebooks_grow_with_the_catalogue_as_in_the_paper(places, size):
    assert Tokenizing().sizes(places) == (size,) * 3


def test_bad_arrays_are_named(catalogue):
    vectors, lat, lon = catalogue
    spoiled = vectors.copy()
    spoiled[700, 3] = np.nan
    for arguments, message in [
        ((spoiled, lat, lon), "index 700 holds NaN"),
        ((vectors[:, 0], lat, lon), "one row for each place"),
        ((vectors[:0], lat[:0], lon[:0]), "at least one place"),
        ((vectors, lat[1:], lon), '"lat" must hold one number for each of the 1,200'),
        ((vectors, lat + 100, lon), '"lat" must lie between -90 and 90'),
        ((vectors,), 'geo-first needs "lat" and "lon"'),
    ]:
        with pytest.raises(InputError, match=message):
            Tokenizer.fit_encode(*arguments)
    with pytest.raises(InputError, match="16 dimensions, but these have 15"):
        Tokenizer.fit(*catalogue).encode(vectors[:, 1:], lat, lon)


def test_the_caller_s_vectors_are_left_alone(catalogue, settings):
    vectors = catalogue.vectors.copy()
    Tokenizer.fit_encode(vectors, catalogue.lat, catalogue.lon, settings)
    assert np.array_equal(vectors, catalogue.vectors)


def test_a_missing_or_cut_file_is_explained(catalogue, tmp_path):
    with pytest.raises(ModelError, match="not a readable tokenizer"):
        Tokenizer.load(tmp_path)
    Tokenizer.fit(*catalogue).save(tmp_path)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ModelError, match="not a readable tokenizer"):
        Tokenizer.load(tmp_path)


def test_a_new_process_loads_without_numba_and_encodes_without_torch(catalogue, tmp_path):
    tokenizer, codes = Tokenizer.fit_encode(*catalogue, Tokenizing(**CONTRACT["rq-vae"], codes=(8, 8)))
    tokenizer.save(tmp_path)
    np.savez(tmp_path / "places.npz", vectors=catalogue.vectors, codes=codes)
    script = """
import sys, numpy as np
from wherenext.sid import Tokenizer
tokenizer, saved = Tokenizer.load("."), np.load("places.npz")
assert "numba" not in sys.modules
assert np.array_equal(tokenizer.encode(saved["vectors"]), saved["codes"])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
