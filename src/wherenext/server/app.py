"""The server, put together."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import torch
import uvicorn
from fastapi import FastAPI
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request as Call
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from wherenext.config.settings import COMPACT
from wherenext.errors import InputError
from wherenext.evaluation.report.page import Html, document
from wherenext.progress import log
from wherenext.server import looking, recommending
from wherenext.server.batcher import Batcher
from wherenext.server.guard import Bodies, Guard, error_response, is_loopback
from wherenext.server.live import LiveModel
from wherenext.server.metrics import Metrics

SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_TO_FINISH = 30
SHORTEST_TOKEN = 16


def create_app(folder: str | Path, token: str | None = None) -> FastAPI:
    """Return the ASGI application for a model folder. Without a token it answers only to localhost."""
    if token is not None and not (len(token) >= SHORTEST_TOKEN and token.isascii() and token.split() == [token]):
        raise InputError(f"The token must be {SHORTEST_TOKEN} or more ASCII characters, without spaces.")
    metrics, bodies = Metrics(), Bodies()
    live = LiveModel(Path(folder), metrics)
    batcher = Batcher(live, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = asyncio.create_task(batcher.run()), asyncio.create_task(_follow(live))
        yield
        for task in tasks:
            task.cancel()

    # FastAPI's own pages of documentation would load their scripts from another site.
    app = FastAPI(
        title="wherenext",
        version=version("wherenext"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        responses=recommending.FAILURES,
    )
    app.state.live = live
    app.add_middleware(Guard, token, metrics)
    recommending.add_routes(app.router, batcher, bodies)
    looking.add_routes(app.router, live, bodies)
    _add_own_routes(app, metrics)
    _complete_openapi(app, needs_token=token is not None)
    return app


def serve(folder: str | Path, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
    """Serve a model folder until the process is told to stop."""
    if not token and not is_loopback(host):
        raise InputError(
            f'Serving on "{host}" would tell other machines where your users go, so it needs a token.\n'
            "Set one first: export WHERENEXT_TOKEN=$(openssl rand -hex 32)"
        )
    app = create_app(folder, token)
    if app.state.live.current.model.settings.generator == COMPACT:
        # Its matrices are small, and idle threads would spin on the cores that the connections need.
        torch.set_num_threads(1)
    # PyTorch's modules are so many objects that each full collection would stall every caller for 0.1 s.
    gc.freeze()
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        log.info("Serving %s at http://%s:%d", folder, f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        # An access log would hold the callers' addresses and the places that they look up.
        options = uvicorn.Config(
            app, access_log=False, log_level="warning", ws="none", timeout_graceful_shutdown=SECONDS_TO_FINISH
        )
        uvicorn.Server(options).run([listener])


async def _follow(live: LiveModel) -> None:
    # Every model is loaded on the same thread, so that each can reuse the memory that the one before gave back.
    with ThreadPoolExecutor(1) as thread:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            await asyncio.wrap_future(thread.submit(live.refresh))


def _add_own_routes(app: FastAPI, metrics: Metrics) -> None:
    own = files(__package__)
    body, script = ((own / name).read_text("utf-8") for name in ("explorer.html", "explorer.js"))
    explorer = document("wherenext explorer", Html(body), script)

    @app.exception_handler(HTTPException)
    async def refuse(_: Call, error: HTTPException) -> Response:
        return error_response(error)

    @app.get("/", response_class=HTMLResponse, include_in_schema=False)
    async def page() -> str:
        return explorer

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Succeed whenever requests are being answered."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        """Return the metrics in Prometheus's format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _complete_openapi(app: FastAPI, needs_token: bool) -> None:
    """Add what FastAPI cannot see to the document that it keeps: the bodies that routes parse, and the token."""
    contract = app.openapi()
    batch = recommending.Batch.model_json_schema(ref_template="#/components/schemas/{model}")
    contract["components"]["schemas"] |= batch.pop("$defs") | {"Batch": batch}
    if needs_token:
        contract["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        contract["security"], contract["paths"]["/health"]["get"]["security"] = [{"token": []}], []
