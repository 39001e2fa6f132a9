import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from wherenext.data.read import read_tables
from wherenext.data.simulate import simulate


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "wherenext"


@pytest.fixture(scope="session")
def town():
    city = simulate(places=40, visits=700, searches=0.2)
    return read_tables(city.places, city.visits)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def answer(self, asked):
        mock = self.server.mock
        request = SimpleNamespace(path=urlsplit(self.path).path, asked=asked, headers=self.headers)
        if "messages" in asked:
            _, request.facts, _, request.task = asked["messages"][0]["content"].split("\n")
        mock.requests.append(request)
        status, reply = mock.fault(request) or (200, mock.reply(request))
        if status is None:
            return
        body = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(reply, str) else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mock:
    """Plays an OpenAI-compatible API under /v1 and Nominatim at /reverse. `fault` may answer in its place."""

    def __init__(self, url):
        self.url, self.requests = url, []
        self.fault = lambda request: None

    def reply(self, request):
        asked = request.asked
        if request.path == "/v1/chat/completions":
            return self.completion(self.text_for(request.facts))
        if request.path == "/v1/embeddings":
            items = [{"index": at, "embedding": self.vector_for(text)} for at, text in enumerate(asked["input"])]
            return {"data": items[::-1]}
        parts = {
            "house_number": str(float(asked["lat"])),
            "road": f"Road-{asked.get('accept-language', 'local')}",
            "town": "Ely",
        }
        return {"lat": asked["lat"], "lon": asked["lon"], "display_name": "x", "address": parts | {"state": "Nevada"}}

    @staticmethod
    def completion(text, finish_reason="stop"):
        return {"choices": [{"index": 0, "finish_reason": finish_reason, "message": {"content": text}}]}

    @staticmethod
    def text_for(facts):
        return f"reply-{zlib.crc32(facts.encode()):08x}"

    @staticmethod
    def vector_for(text):
        return [zlib.crc32(f"{text}{axis}".encode()) % 101 - 50.0 for axis in range(12)]


@pytest.fixture
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mock = Mock(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.mock
        server.shutdown()
