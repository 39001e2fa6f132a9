import numpy as np
import pytest

from wherenext.config.encoding import Encoding
from wherenext.describe.embedder import Embedder
from wherenext.errors import ModelError, ServiceError

TEXTS = [f"place {number}" for number in range(10)]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def remote(mock, **settings):
    return Encoding(**{"name": "m", "endpoint": f"{mock.url}/v1", "batch_size": 3} | settings)


def sent(mock):
    return sorted(text for request in mock.requests for text in request.asked["input"])


def test_an_endpoints_vectors_are_matched_by_index_and_asked_for_once(mock, caplog):
    texts = [*TEXTS, TEXTS[0]]
    embedder, vectors = Embedder.fit(texts, remote(mock))
    expected = unit(np.array([mock.vector_for(text) for text in texts]))
    np.testing.assert_allclose(vectors, expected - expected.mean(axis=0), atol=1e-6)
    assert embedder.semantic
    assert "10 texts takes 4 calls" in caplog.text
    assert all(request.asked.keys() == {"model", "input", "encoding_format"} for request in mock.requests)
    assert {request.asked["encoding_format"] for request in mock.requests} == {"float"}
    Embedder.fit(texts, remote(mock))
    assert sent(mock) == TEXTS


def test_an_outage_repeats_no_finished_batch(mock):
    mock.fault = lambda request: (500, "down") if TEXTS[6] in request.asked["input"] else None
    with pytest.raises(ServiceError, match="500"):
        Embedder.fit(TEXTS, remote(mock, parallel=1))
    mock.fault, mock.requests = lambda request: None, []
    Embedder.fit(TEXTS, remote(mock))
    assert sent(mock) == TEXTS[6:]


def test_qwen_is_cut_before_it_is_normalised_and_only_queries_take_an_instruction(mock):
    embedder, vectors = Embedder.fit(TEXTS, remote(mock, name="Qwen/Qwen3-Embedding-8B", dimensions=4))
    np.testing.assert_allclose(vectors, unit(np.array([mock.vector_for(text)[:4] for text in TEXTS])), atol=1e-6)
    embedder.embed_queries(["ramen"])
    assert sent(mock)[0].startswith("Instruct: ")
    assert sent(mock)[0].endswith("\nQuery:ramen")


def test_prefixes_and_cutting_can_be_chosen_and_survive_saving(mock, tmp_path, monkeypatch):
    monkeypatch.setenv("WHERENEXT_ENCODER_KEY", "sk-secret")
    Embedder.fit(["a"], remote(mock, dimensions=4, cut=True, text_prefix="p: ", query_prefix="q: "))[0].save(tmp_path)
    query = Embedder.load(tmp_path).embed_queries(["b"])
    np.testing.assert_allclose(query, unit(np.array([mock.vector_for("q: b")[:4]])), atol=1e-6)
    assert sent(mock) == ["p: a", "q: b"]
    assert mock.requests[-1].headers["Authorization"] == "Bearer sk-secret"
    assert not any(b"sk-secret" in path.read_bytes() for path in tmp_path.rglob("*.*"))


@pytest.mark.parametrize(
    "items",
    [
        [{"index": 0, "embedding": [1.0]}],
        [{"index": 0, "embedding": [1.0]}, {"index": 0, "embedding": [2.0]}],
        [{"index": 0, "embedding": [1.0]}, {"index": 1, "embedding": [1.0, 2.0]}],
        [{"index": 0, "embedding": [1.0]}, {"index": 1, "embedding": [float("nan")]}],
    ],
)
def test_wrong_vectors_are_refused_and_not_cached(mock, items):
    mock.fault = lambda request: (200, {"data": items})
    with pytest.raises(ServiceError):
        Embedder.fit(TEXTS[:2], remote(mock))
    mock.fault = lambda request: None
    assert Embedder.fit(TEXTS[:2], remote(mock))[1].shape == (2, 12)


def test_an_encoder_that_changed_width_is_noticed(mock):
    embedder, _ = Embedder.fit(TEXTS, remote(mock))
    mock.fault = lambda request: (200, {"data": [{"index": 0, "embedding": [1.0, 2.0]}]})
    with pytest.raises(ModelError, match="2 dimensions, but gave 12"):
        embedder.embed_queries(["ramen"])
