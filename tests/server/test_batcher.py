import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from wherenext.recommender.model import Recommender
from wherenext.server import batcher


@pytest.fixture
def held(client, monkeypatch):
    """Hold the model at its next batch. Yield the sizes of the batches, and the event that lets it go on."""
    sizes, release, answer = [], Event(), Recommender.recommend_many

    def hold(model, requests):
        sizes.append(len(requests))
        release.wait()
        if any(request.user == "cursed" for request in requests):
            raise RuntimeError(repr(requests))
        return answer(model, requests)

    monkeypatch.setattr(Recommender, "recommend_many", hold)
    yield sizes, release
    release.set()


def queue_up(client, pool, sizes, requests):
    calls = [pool.submit(client.post, "/v1/recommend", json={"k": 1})]
    while not sizes:
        time.sleep(0.01)
    calls += [pool.submit(client.post, "/v1/recommend", json=request) for request in requests]
    while f"wherenext_waiting_requests {len(requests)}.0" not in client.get("/metrics").text:
        time.sleep(0.01)
    return calls


def test_waiting_requests_are_decoded_together_and_a_full_queue_gets_503(client, held, monkeypatch):
    monkeypatch.setattr(batcher, "QUEUED_BATCHES", 0)
    monkeypatch.setattr(batcher, "SHORTEST_QUEUE", 7)
    sizes, release = held
    with ThreadPoolExecutor(8) as pool:
        calls = queue_up(client, pool, sizes, [{"k": k} for k in range(2, 9)])
        refused, health = client.post("/v1/recommend", json={}), client.get("/health")
        release.set()
    assert (refused.status_code, refused.headers["retry-after"], health.status_code) == (503, "1", 200)
    assert [len(call.result().json()["places"]) for call in calls] == list(range(1, 9))
    assert sizes == [1, 7]


def test_a_request_that_breaks_the_model_spoils_no_other_and_is_not_logged(client, held, caplog):
    sizes, release = held
    with ThreadPoolExecutor(4) as pool:
        calls = queue_up(client, pool, sizes, [{}, {"user": "cursed", "lat": 12.3456, "lon": 0}, {}])
        release.set()
    assert [call.result().status_code for call in calls] == [200, 200, 500, 200]
    assert "RuntimeError" in caplog.text
    assert "12.3456" not in caplog.text
