import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

from wherenext.config.describing import Describing
from wherenext.config.encoding import Encoding
from wherenext.describe import embedder as embedding
from wherenext.describe.embedder import Embedder
from wherenext.describe.projection import Projection
from wherenext.describe.stages import describe
from wherenext.errors import InputError


@pytest.fixture
def texts(town):
    return describe(town.places, town.visits, Describing()).texts


def test_vectors_are_centred_and_no_wider_than_asked(texts):
    embedder, vectors = Embedder.fit(texts, Encoding(dimensions=16))
    assert (vectors.shape, vectors.dtype, embedder.semantic) == ((len(texts), 16), np.float32, False)
    np.testing.assert_allclose(vectors.mean(axis=0), 0, atol=1e-5)


def test_a_text_gets_one_vector_in_any_batch(texts, monkeypatch):
    monkeypatch.setattr(embedding, "SAMPLE", 20)
    monkeypatch.setattr(embedding, "BLOCK", 7)
    embedder, vectors = Embedder.fit(texts, Encoding())
    np.testing.assert_allclose(np.concatenate([embedder.embed([text]) for text in texts]), vectors, atol=1e-6)
    assert embedder.embed([]).shape == (0, vectors.shape[1])


def test_another_process_gets_the_same_vectors_and_imports_no_model(texts, tmp_path):
    embedder, vectors = Embedder.fit(texts, Encoding(), seed=3)
    embedder.save(tmp_path)
    script = f"""
import sys, pathlib, numpy
from wherenext.describe.embedder import Embedder, Encoding
texts, folder = {texts!r}, pathlib.Path(sys.argv[1])
numpy.save(folder / "again.npy", [Embedder.load(folder).embed(texts), Embedder.fit(texts, Encoding(), seed=3)[1]])
assert not {{"torch", "transformers", "openai"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, env=os.environ | {"PYTHONHASHSEED": "9"})
    np.testing.assert_array_equal(np.load(tmp_path / "again.npy"), [vectors, vectors])


def test_a_query_finds_its_place_in_any_script():
    texts = ["兰州拉面馆", "中国银行", "ラーメン一番", "Пекарня Колос", "مطعم الشام", "ร้านกาแฟ", "Crêperie du Port"]
    embedder, vectors = Embedder.fit(texts, Encoding())
    queries = embedder.embed_queries(["拉面", "银行", "ﾗｰﾒﾝ", "пекарня", "مطعم", "กาแฟ", "CREPERIE"])
    assert (queries @ vectors.T).argmax(axis=1).tolist() == list(range(7))


def test_places_of_one_category_are_neighbours(town, texts):
    vectors = Embedder.fit(texts, Encoding())[1]
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    category = town.places.categories.numbers
    has_twin = np.bincount(category)[category] > 1
    assert (category[likeness.argmax(axis=1)] == category)[has_twin].mean() > 0.9


@pytest.mark.parametrize("texts", [[""], ["", ""], ["a"], ["a", "b"], ["One Chain, in every street of town"] * 300])
def test_catalogues_with_little_to_say_get_finite_even_vectors(texts):
    embedder, vectors = Embedder.fit(texts, Encoding(dimensions=4))
    assert vectors.shape in [(len(texts), 2), (len(texts), 4)]
    assert np.isfinite(vectors).all()
    assert np.isfinite(embedder.embed(["新"])).all()


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_the_projection_keeps_as_much_variance_as_exact_pca(kind):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(300, 80)) / np.arange(1, 81) + 2).astype(np.float32)
    kept = (rows @ Projection.fit(kind(rows), 8, rng).directions).var(axis=0).sum()
    assert kept == pytest.approx(np.linalg.eigvalsh(np.cov(rows.T, bias=True))[-8:].sum(), rel=1e-3)


def test_own_vectors_follow_their_places_and_keep_their_distances(tmp_path):
    own, order = np.random.default_rng(0).normal(size=(4, 3)), np.array([2, 0, 3, 1])
    np.save(tmp_path / "own.npy", own)
    embedder, vectors = Embedder.fit([""] * 4, Encoding(vectors=tmp_path / "own.npy"), order)
    np.testing.assert_allclose(vectors[order], np.pad(own - own.mean(axis=0), ((0, 0), (0, 1))), atol=1e-6)
    embedder.save(tmp_path / "model")
    with pytest.raises(InputError, match="your own vectors"):
        Embedder.load(tmp_path / "model").embed(["new"])


def test_more_own_vectors_land_in_the_same_space_or_are_refused(tmp_path):
    own = np.random.default_rng(0).normal(size=(30, 9))
    for name, rows in {"own": own, "more": own[[5, 3]], "narrow": own[:2, :4]}.items():
        np.save(tmp_path / name, rows)
    embedder, vectors = Embedder.fit([""] * 30, Encoding(vectors=tmp_path / "own.npy", dimensions=4))
    order = np.array([1, 0])
    np.testing.assert_allclose(embedder.embed_own(tmp_path / "more.npy", order), vectors[[3, 5]], atol=1e-6)
    with pytest.raises(InputError, match="Give 9"):
        embedder.embed_own(tmp_path / "narrow.npy", order)
    with pytest.raises(InputError, match='from "ngram"'):
        Embedder.fit(["a"], Encoding())[0].embed_own(tmp_path / "more.npy", order)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (np.ones((3, 2)), r"shape \(3, 2\), but the places table has 2 rows"),
        (np.ones(2), "one row of numbers for each place"),
        (np.array([["a"], ["b"]]), "one row of numbers for each place"),
        (np.array([[1.0], [np.nan]]), "first at index 1"),
        (np.array([[{}], [{}]]), "cannot read"),
        (None, "cannot read"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, own, message):
    if own is not None:
        np.save(tmp_path / "own.npy", own)
    with pytest.raises(InputError, match=rf"(?s)own\.npy.*{message}"):
        Embedder.fit(["a", "b"], Encoding(vectors=tmp_path / "own.npy"))
