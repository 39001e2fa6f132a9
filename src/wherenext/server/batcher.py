"""Requests that arrive while the model is busy are decoded together, so a lone one never waits for company."""

import asyncio
import traceback
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from starlette.exceptions import HTTPException

from wherenext.data.request import Reply, Request
from wherenext.errors import ServiceError
from wherenext.progress import log
from wherenext.recommender.model import Recommender
from wherenext.server.guard import overloaded
from wherenext.server.live import LiveModel
from wherenext.server.metrics import Metrics

QUEUED_BATCHES = 16
SHORTEST_QUEUE = 64
SECONDS_TO_GATHER, MOST_WAITS = 0.001, 4

Outcome = Reply | HTTPException


class Batcher:
    def __init__(self, live: LiveModel, metrics: Metrics) -> None:
        self._live, self._metrics = live, metrics
        self._queue: deque[tuple[Request, asyncio.Future[Outcome]]] = deque()
        self._has_work = asyncio.Event()
        metrics.waiting.set_function(self._queue.__len__)

    async def ask(self, requests: Sequence[Request]) -> list[Outcome]:
        """Wait for the outcomes of these requests, or refuse them all at once if the queue is full."""
        # A slow model takes small batches, and so gets a short queue.
        if len(self._queue) >= max(QUEUED_BATCHES * self._batch_size, SHORTEST_QUEUE):
            raise overloaded()
        futures = [asyncio.get_running_loop().create_future() for _ in requests]
        self._queue.extend(zip(requests, futures, strict=True))
        self._has_work.set()
        return [await future for future in futures]

    async def run(self) -> None:
        """Answer the queue for ever, on a thread, so that the server stays responsive."""
        with ThreadPoolExecutor(1) as thread:
            while True:
                await self._has_work.wait()
                self._has_work.clear()
                while self._queue:
                    had_company = len(self._queue) > 1
                    await self._answer_batch(thread)
                    if had_company:
                        await self._gather()

    async def _gather(self) -> None:
        """Under load, wait a little while requests keep coming. Reading them beside a batch would slow both."""
        for _ in range(MOST_WAITS):
            waiting = len(self._queue)
            if waiting >= self._batch_size:
                return
            await asyncio.sleep(SECONDS_TO_GATHER)
            if len(self._queue) == waiting:
                return

    @property
    def _batch_size(self) -> int:
        return self._live.current.model.generator.requests_per_batch

    async def _answer_batch(self, thread: ThreadPoolExecutor) -> None:
        requests, futures = zip(
            *(self._queue.popleft() for _ in range(min(len(self._queue), self._batch_size))), strict=True
        )
        self._metrics.batch_size.observe(len(requests))
        outcomes = await asyncio.wrap_future(thread.submit(_answer, self._live.current.model, requests))
        for future, outcome in zip(futures, outcomes, strict=True):
            if not future.cancelled():
                future.set_result(outcome)


def _answer(model: Recommender, requests: Sequence[Request]) -> Sequence[Outcome]:
    """Answer a batch, and if that fails each request alone, so that none spoils the others."""
    try:
        return model.recommend_many(requests)
    except Exception as error:
        if len(requests) > 1:
            return [outcome for request in requests for outcome in _answer(model, [request])]
        # The error's own words could quote the request.
        log.error(
            "A request failed with %s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        )
        if isinstance(error, ServiceError):
            return [HTTPException(502, "The encoder's service failed, so this query could not be read.")]
        return [HTTPException(500, "The model failed on this request. The server's log says where.")]
