import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import torch

import wherenext
from wherenext.recommender.folder import read_manifest
from wherenext.recommender.updating import update


def facts_once(client, condition):
    deadline = time.monotonic() + 600
    while not condition(facts := client.get("/v1/model").json()):
        assert time.monotonic() < deadline, facts
        time.sleep(0.02)
    return facts


def test_updates_take_over_without_losing_a_request(serve, folder):
    client, done, statuses = serve(folder), Event(), set()

    def keep_asking():
        while not done.wait(0.02):
            statuses.add(client.post("/v1/recommend", json={}).status_code)

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for count, name in enumerate(["sim001", "sim002"], 1):
                update(folder, close=name)
                facts_once(client, lambda facts, count=count: facts["closed_places"] == count)
                assert client.post("/v1/recommend", json={"include": [name]}).json()["places"] == []
        finally:
            done.set()
    assert [caller.exception() for caller in callers] == [None, None]
    assert statuses == {200}


def test_the_old_model_serves_until_a_broken_one_is_whole(serve, folder, tmp_path):
    client, request = serve(folder), {"time": "2025-06-02T12:00"}
    before = client.post("/v1/recommend", json=request).json()
    newer = shutil.copytree(folder, tmp_path / "newer")
    update(newer, close=before["places"][0]["place_id"])

    shutil.copy(newer / "manifest.json", folder)
    facts_once(client, lambda facts: "is missing" in (facts["load_error"] or ""))
    assert client.post("/v1/recommend", json=request).json() == before
    assert "wherenext_model_stale 1.0" in client.get("/metrics").text

    shutil.copytree(newer, folder, dirs_exist_ok=True)
    facts = facts_once(client, lambda facts: not facts["load_error"])
    assert facts["fingerprint"] == read_manifest(newer).fingerprint


def test_a_model_that_loads_but_cannot_answer_never_takes_over(serve, folder):
    client, first, spoiled = serve(folder), read_manifest(folder).fingerprint, wherenext.load(folder)
    for weight in spoiled.generator.network.parameters():
        weight.data.fill_(torch.nan)
    spoiled.save(folder)
    assert (
        facts_once(client, lambda facts: facts["load_error"] or facts["fingerprint"] != first)["fingerprint"] == first
    )
    assert len(client.post("/v1/recommend", json={}).json()["places"]) == 10
