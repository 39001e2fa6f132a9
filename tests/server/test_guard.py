import socket

import pytest

from wherenext.server import guard

TOKEN = "a-token-for-the-tests"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_another_host_than_loopback_needs_a_token(run, tmp_path, monkeypatch, host):
    monkeypatch.delenv("WHERENEXT_TOKEN", raising=False)
    code, _, messages = run("serve", tmp_path / "absent", "--host", host)
    assert code == 2
    assert "needs a token" in messages


def test_a_guessable_token_is_refused(run, model_folder, monkeypatch):
    monkeypatch.setenv("WHERENEXT_TOKEN", "secret")
    assert "16 or more" in run("serve", model_folder)[2]


def test_a_port_in_use_is_explained(run, model_folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, messages = run("serve", model_folder, "--port", taken.getsockname()[1])
    assert code == 2
    assert "Cannot listen" in messages


def test_with_a_token_no_route_gives_data_without_it(serve, model_folder):
    client = serve(model_folder, TOKEN)
    paths = client.get("/openapi.json").json()["paths"]
    assert client.get("/health").status_code == 200
    for path in paths.keys() - {"/health"}:
        (method,), url = paths[path], path.format(place_id="sim001")
        body = {"requests": []} if path.endswith("batch") else {}
        for shown, status in (("", 401), (f"Bearer {TOKEN}x", 401), ("Bearer é", 401), (f"Bearer {TOKEN}", 200)):
            answer = client.request(method, url, json=body, headers={"Authorization": shown.encode()})
            assert answer.status_code == status, path


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:8000"}, 403),
        ({"Origin": "http://rebound.example:8000", "Host": "rebound.example:8000"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Origin": "http://localhost:8000", "Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_a_page_from_another_origin_cannot_read_a_local_server(client, headers, status):
    answer = client.post("/v1/recommend", json={}, headers=headers)
    assert answer.status_code == status
    assert "access-control-allow-origin" not in answer.headers
    assert answer.headers["cache-control"] == "no-store"


def test_a_body_is_bounded_whether_or_not_it_tells_its_length(client, monkeypatch):
    monkeypatch.setattr(guard, "LARGEST_BODY", 1000)
    for body in (b" " * 1001, iter([b" " * 600] * 2)):
        assert client.post("/v1/recommend", content=body).status_code == 413


def test_bodies_together_are_bounded_and_give_their_room_back(client, monkeypatch):
    monkeypatch.setattr(guard, "ALL_BODIES", 1000)
    refused = client.post("/v1/recommend", content=b" " * 1001)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    for body, status in [(b"{}", 200), (b"[]", 422)] * 2:
        assert client.post("/v1/recommend", content=body.ljust(900)).status_code == status


def test_a_body_that_never_arrives_is_given_up(client, monkeypatch):
    monkeypatch.setattr(guard, "SECONDS_FOR_A_BODY", 0.01)
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize(("requests", "status"), [([{}] * 1001, 422), ([{"k": 1000}] * 101, 413)], ids=["long", "wide"])
def test_a_batch_is_bounded(client, requests, status):
    assert client.post("/v1/recommend/batch", json={"requests": requests}).status_code == status
