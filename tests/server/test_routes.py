import json
import re
import subprocess
import sys

import httpx
import pyarrow as pa
import pytest
from prometheus_client.parser import text_string_to_metric_families

from wherenext.recommender.updating import update

TIME = "2025-06-02T12:30:00-05:00"


def test_python_the_command_and_http_give_the_same_replies(model, model_folder, client, run, tmp_path):
    user, place = model.visits.users[5], model.places.ids[7]
    requests = [
        {"user": user, "time": TIME},
        {"user": user, "time": 1748885400, "new_only": True, "reasons": True, "max_per_category": 2},
        {"user": 42, "time": TIME, "lat": 38.5, "lon": -97, "radius_km": 1, "query": "ramen 拉面", "k": 50},
        {"time": TIME, "history": [{"place_id": place, "time": "2025-06-02T08:00"}], "exclude": [place, "?"]},
        {"time": TIME, "include": []},
    ]
    expected = [reply.model_dump() for reply in model.recommend_many(requests)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, requests)))
    _, lines, _ = run("recommend", model_folder, "--requests", tmp_path / "in.jsonl")
    assert [json.loads(line) for line in lines.splitlines()] == expected
    flags = "--new-only", "--reasons", "--max-per-category", 2, "--json"
    assert json.loads(run("recommend", model_folder, "--user", user, "--time", TIME, *flags)[1]) == expected[1]
    assert [client.post("/v1/recommend", json=request).json() for request in requests] == expected
    assert client.post("/v1/recommend/batch", json={"requests": requests}).json() == {"replies": expected}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"usr": "1"}', '"usr": unknown key'),
        (b'{"lat": NaN, "lon": 0}', '"lat"'),
        (b'{"max_per_brand": 0}', '"max_per_brand"'),
        (b'{"query": "\\ud800"}', "JSON"),
        (b"\xff", "JSON"),
        (b"[" * 100_000, "JSON"),
        (b"", "JSON"),
    ],
    ids=range(7),
)
def test_a_bad_request_gets_422_and_its_fault(client, body, named):
    answer = client.post("/v1/recommend", content=body)
    assert answer.status_code == 422
    assert named in answer.json()["error"]


def test_a_bad_request_of_a_batch_spoils_no_other(client):
    replies = client.post("/v1/recommend/batch", json={"requests": [{"k": 1}, {"k": 0}, 7, {"k": 2}]}).json()["replies"]
    assert [len(reply["places"]) if "places" in reply else "error" for reply in replies] == [1, "error", "error", 2]
    assert '"k"' in replies[1]["error"]


def test_a_place_is_found_by_any_id(serve, folder):
    after = update(folder, places=pa.table({"place_id": ["node/7 é?"], "lat": [38.5], "lon": [-97.0]}), close="sim001")
    client = serve(folder)
    (shown,) = after.recommend(include=["node/7 é?"]).places
    assert client.get("/v1/places/node%2F7%20%C3%A9%3F").json()["sid"] == shown.sid
    assert client.get("/v1/places/sim001").json()["closed"] is True
    assert client.get("/v1/places/nowhere").status_code == 404
    facts = client.get("/v1/model").json()
    assert (facts["places"], facts["closed_places"], facts["visits"]) == (201, 1, len(after.visits))


def test_the_metrics_count_calls_by_route_and_never_by_what_was_asked(client):
    def count():
        families = text_string_to_metric_families(client.get("/metrics").text)
        labels = {"route": "/v1/places/{place_id:path}", "status": "404"}
        samples = [sample for family in families for sample in family.samples if sample.labels == labels]
        return sum(sample.value for sample in samples if sample.name == "wherenext_http_seconds_count")

    before = count()
    client.get("/v1/places/secret")
    client.get("/secret")
    assert count() == before + 1
    assert "secret" not in client.get("/metrics").text


def test_schemathesis_finds_no_server_error_and_no_reply_off_the_document(client, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"]
    options = ["--checks=not_a_server_error,response_schema_conformance", "--phases=fuzzing", "-n10", "--seed=1"]
    found = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert found.returncode == 0, found.stdout
    assert "Tested: 8" in found.stdout


def test_the_command_serves_on_loopback_and_logs_nothing_about_a_request(model, model_folder):
    command = [sys.executable, "-c", "from wherenext.cli.app import main; main()", "serve", model_folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            with httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
                for request, status in (({"user": "nobody", "lat": 38.5, "lon": -97, "query": "zzz"}, 200), ([], 422)):
                    assert client.post("/v1/recommend", json=request).status_code == status
                assert client.get("/v1/places/sim001").status_code == 200
        finally:
            server.terminate()
        assert server.stdout.read() == ""
