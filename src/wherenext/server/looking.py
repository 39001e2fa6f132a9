"""The routes that look things up: a place, the model, and what the explorer shows."""

from bisect import bisect_left
from datetime import datetime
from typing import Annotated

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request as Call
from starlette.responses import JSONResponse, Response

from wherenext.data.clock import as_datetime
from wherenext.data.request import Request
from wherenext.data.visits import NO_TIME
from wherenext.evaluation.report.maps import dots, drawn
from wherenext.recommender.model import Recommender
from wherenext.recommender.situate import situate
from wherenext.server.guard import Bodies
from wherenext.server.live import LiveModel
from wherenext.server.recommending import as_json, parse, takes
from wherenext.sid.spelling import spell

USERS_OFFERED = 20
VISITS_SHOWN = 200


class Place(BaseModel):
    place_id: str
    sid: str
    lat: float
    lon: float
    zone: str
    closed: bool
    name: str | None
    category: str | None
    address: str | None
    city: str | None
    description: str | None
    brand: str | None
    price: str | None
    opening_hours: str | None
    rating: float | None
    delivery_km: float | None


class ModelFacts(BaseModel):
    fingerprint: str
    loaded: datetime
    generator: str
    tokenizer: str
    encoder: str
    codes: list[int]
    places: int
    closed_places: int
    visits: int
    users: int
    latest_visit: Annotated[str | None, Field(description="In local time.")]
    load_error: Annotated[str | None, Field(description="Why the folder's newer model is not being served.")]


class Visit(BaseModel):
    place_id: str
    name: str | None
    time: Annotated[str, Field(description="In local time.")]
    lat: float
    lon: float


class History(BaseModel):
    """The latest of the visits that count for a request, newest first."""

    visits: list[Visit]
    total: int
    users: Annotated[list[str], Field(description="Some IDs that begin as the request's user does.")]


def add_routes(router: APIRouter, live: LiveModel, bodies: Bodies) -> None:
    @router.get("/v1/places/{place_id:path}")
    def place(place_id: str) -> Place:
        """Look up a place, with its semantic ID."""
        model = live.current.model
        rows = model.places.rows([place_id])
        if rows[0] < 0:
            raise HTTPException(404, "The model has no such place.")
        return Place(sid=spell(model.catalogue.codes[rows])[0], **model.places.table.slice(rows[0], 1).to_pylist()[0])

    @router.get("/v1/model")
    def model() -> ModelFacts:
        """Describe the model being served."""
        current = live.current
        model, visits = current.model, current.model.visits
        latest = int(visits.local[visits.time.argmax()])
        return ModelFacts(
            fingerprint=current.fingerprint,
            loaded=current.since,
            generator=model.settings.generator,
            tokenizer=model.settings.tokenizer.name,
            encoder=model.settings.encoder.name if model.catalogue.embedder.encoder else "own vectors",
            codes=list(model.catalogue.tokenizer.sizes),
            places=len(model.places),
            closed_places=int(model.places.closed.sum()),
            visits=len(visits),
            users=len(visits.users),
            latest_visit=None if latest == NO_TIME else as_datetime(latest).isoformat(),
            load_error=live.fault,
        )

    @router.get("/explorer/map")
    def explorer_map() -> Response:
        """Return where the places in business lie, for the explorer: of very many, a random choice."""
        places = live.current.model.places
        rows = drawn(np.flatnonzero(~places.closed))
        return JSONResponse(dots(places.lat[rows], places.lon[rows]))

    # A POST keeps the user's ID out of the logs of any proxy on the way.
    @router.post("/explorer/history", response_model=History, openapi_extra=takes(Request))
    async def explorer_history(call: Call) -> Response:
        """Return the history that a request would be answered from, for the explorer."""
        async with bodies.read(call) as body:
            return as_json(await run_in_threadpool(_history, live.current.model, parse(Request, body)))


def _history(model: Recommender, request: Request) -> History:
    context = situate([request], model.places, model.visits, [[]])
    start, stop = int(context.start[0]), int(context.stop[0])
    latest = slice(max(start, stop - VISITS_SHOWN), stop)
    facts = model.places.table.select(["place_id", "name", "lat", "lon"]).take(context.trails.place[latest])
    times = (as_datetime(local).isoformat() for local in context.trails.local[latest].tolist())
    visits = [Visit(time=time, **fact) for time, fact in zip(times, facts.to_pylist(), strict=True)]
    users, prefix = model.visits.users, request.user or ""
    first = bisect_left(users, prefix)
    offered = [user for user in users[first : first + USERS_OFFERED] if user.startswith(prefix)]
    return History(visits=visits[::-1], total=stop - start, users=offered)
