"""Who may call, and with how much. Replies tell where people go, so the default is this machine's programs alone."""

import asyncio
import hmac
import ipaddress
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wherenext.server.metrics import Metrics

PUBLIC_PATHS = ("/", "/health", "/openapi.json")
"""These hold no data, and need no token."""
LARGEST_BODY = 8 << 20
ALL_BODIES = 64 << 20
SECONDS_FOR_A_BODY = 30
PRIVATE = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


def overloaded() -> HTTPException:
    return HTTPException(503, "The server is overloaded. Try again in a moment.", {"Retry-After": "1"})


def error_response(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    """Turns away the callers who may not ask, marks every answer as private, and times it."""

    def __init__(self, app: ASGIApp, token: str | None, metrics: Metrics) -> None:
        self._app, self._token, self._metrics = app, token, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start = time.perf_counter()

        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *PRIVATE]
                route = scope["route"].path if "route" in scope else "other"
                self._metrics.seconds.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        return await (error_response(refusal) if refusal else self._app)(scope, receive, send_privately)

    def _refusal(self, headers: Headers, path: str) -> HTTPException | None:
        if self._token:
            scheme, _, shown = headers.get("authorization", "").partition(" ")
            has_token = scheme.lower() == "bearer" and hmac.compare_digest(shown.encode(), self._token.encode())
            if has_token or path in PUBLIC_PATHS:
                return None
            return HTTPException(401, 'Send the header "Authorization: Bearer TOKEN".', {"WWW-Authenticate": "Bearer"})
        # A web page can point a name of its own at 127.0.0.1, and would then pass for the same origin.
        host = headers.get("host", "")
        if not (is_loopback(host) or is_loopback(host.rpartition(":")[0])):
            return HTTPException(403, "Without a token, this server answers only to localhost. Set WHERENEXT_TOKEN.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return HTTPException(403, "A page from another origin may not call this server.")
        return None


class Bodies:
    """Bounds each body, and all of those that are being read or answered."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def read(self, call: Request) -> AsyncIterator[bytearray]:
        body = bytearray()
        try:
            await self._fill(body, call)
            yield body
        finally:
            self._held -= len(body)

    async def _fill(self, body: bytearray, call: Request) -> None:
        try:
            async with asyncio.timeout(SECONDS_FOR_A_BODY):
                async for chunk in call.stream():
                    if len(body) + len(chunk) > LARGEST_BODY:
                        raise HTTPException(413, f"The body is over {LARGEST_BODY >> 20} MiB. Send less at a time.")
                    if self._held + len(chunk) > ALL_BODIES:
                        raise overloaded()
                    body += chunk
                    self._held += len(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"The body did not arrive within {SECONDS_FOR_A_BODY} seconds.") from None
