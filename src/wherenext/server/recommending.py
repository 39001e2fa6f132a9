"""The routes that recommend. They parse with the code that reads a batch file, so both accept the same requests."""

from typing import Annotated, Any, TypeVar

from fastapi import APIRouter
from pydantic import BaseModel, Field, ValidationError, WrapValidator
from pydantic_core.core_schema import ValidatorFunctionWrapHandler
from starlette.exceptions import HTTPException
from starlette.requests import Request as Call
from starlette.responses import Response

from wherenext.data.request import RULES, Reply, Request, explain_request
from wherenext.errors import explain
from wherenext.server.batcher import Batcher
from wherenext.server.guard import Bodies

LARGEST_BATCH = 1_000
MOST_BATCH_RESULTS = 100_000

Body = TypeVar("Body", bound=BaseModel)


class Failure(BaseModel):
    """What is wrong, and how to put it right."""

    error: str


def _or_failure(request: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(request)
    except ValidationError as error:
        return Failure(error=f"Bad request: {explain_request(error)}")


class Batch(BaseModel):
    model_config = RULES

    requests: Annotated[list[Annotated[Request, WrapValidator(_or_failure)]], Field(max_length=LARGEST_BATCH)]


class BatchReply(BaseModel):
    """In the order of the requests. A bad request gets an error, and the others are answered."""

    replies: list[Reply | Failure]


FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "422: bad request. 413: too large. 401, 403: not allowed. 404: unknown."},
    "5XX": {"model": Failure, "description": "503: overloaded; try again after `Retry-After` seconds."},
}


def takes(body: type[BaseModel]) -> dict[str, Any]:
    """Return the OpenAPI entry of a body that a route parses for itself."""
    schema = {"$ref": f"#/components/schemas/{body.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def parse(kind: type[Body], body: bytearray) -> Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise HTTPException(422, f"Bad request: {(explain_request if kind is Request else explain)(error)}") from None


def as_json(answer: BaseModel) -> Response:
    return Response(answer.model_dump_json(), media_type="application/json")


def add_routes(router: APIRouter, batcher: Batcher, bodies: Bodies) -> None:
    @router.post("/v1/recommend", response_model=Reply, openapi_extra=takes(Request))
    async def recommend(call: Call) -> Response:
        """Recommend reachable places, best first."""
        async with bodies.read(call) as body:
            (outcome,) = await batcher.ask([parse(Request, body)])
        if isinstance(outcome, HTTPException):
            raise outcome
        return as_json(outcome)

    @router.post("/v1/recommend/batch", response_model=BatchReply, openapi_extra=takes(Batch))
    async def recommend_batch(call: Call) -> Response:
        """Answer many requests in one call."""
        async with bodies.read(call) as body:
            lines: list[Request | Failure] = list(parse(Batch, body).requests)
            requests = [line for line in lines if isinstance(line, Request)]
            if sum(request.k for request in requests) > MOST_BATCH_RESULTS:
                raise HTTPException(413, f"A batch may ask for {MOST_BATCH_RESULTS:,} results in all. Split this one.")
            outcomes = await batcher.ask(requests)
        answers = (Failure(error=each.detail) if isinstance(each, HTTPException) else each for each in outcomes)
        return as_json(BatchReply(replies=[next(answers) if isinstance(line, Request) else line for line in lines]))
