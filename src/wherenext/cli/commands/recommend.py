"""`wherenext recommend`"""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wherenext.cli.show import show_reply
from wherenext.cli.starting import without_collecting
from wherenext.data.request import Request
from wherenext.errors import InputError
from wherenext.outputs import refuse_overwriting
from wherenext.progress import log

if TYPE_CHECKING:
    from wherenext.recommender.model import Recommender

BATCHES_AT_ONCE = 8
"""So that each core has some."""


def recommend(
    model: Annotated[Path, typer.Argument(help="The model folder.")],
    user: Annotated[str | None, typer.Option(metavar="U", help="Whose history to use.")] = None,
    near: Annotated[str | None, typer.Option(metavar="LAT,LON", help="The default is the user's last visit.")] = None,
    radius_km: Annotated[float | None, typer.Option(metavar="R", help="Only places this close.")] = None,
    time: Annotated[str | None, typer.Option(metavar="T", help="Such as 2025-06-02T12:30. The default is now.")] = None,
    query: Annotated[str | None, typer.Option(metavar="TEXT", help="What the user is looking for.")] = None,
    category: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this category. Repeatable.")] = None,
    new_only: Annotated[bool, typer.Option("--new-only", help="Only places the user has not visited.")] = False,
    k: Annotated[int | None, typer.Option("-k", metavar="N", help="How many places. The default is 10.")] = None,
    max_per_brand: Annotated[int | None, typer.Option(metavar="N", help="The most results of one brand.")] = None,
    max_per_category: Annotated[int | None, typer.Option(metavar="N", help="The most of one category.")] = None,
    reasons: Annotated[bool, typer.Option("--reasons", help="Give each result a short reason.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")] = False,
    requests: Annotated[Path | None, typer.Option(metavar="IN.jsonl", help="Answer a file of requests.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="OUT.jsonl", help="Where their replies go, in order.")] = None,
) -> None:
    """Recommend places for one request, or for each line of a file."""
    keys = {"user": user, "radius_km": radius_km, "time": time, "query": query, "categories": category, "k": k}
    keys |= {"new_only": new_only or None, "reasons": reasons or None, **_location(near)}
    keys |= {"max_per_brand": max_per_brand, "max_per_category": max_per_category}
    given = {key: value for key, value in keys.items() if value is not None}
    if requests and given:
        raise InputError(f"With --requests, each line holds its own request. Move {', '.join(given)} into the lines.")
    if out and not requests:
        raise InputError("--out is for the replies to --requests. For one request, redirect the output of --json.")
    refuse_overwriting([out], [requests, model])
    request = Request.checked(given)

    with without_collecting():
        from wherenext.recommender.model import load

        recommender = load(model)
        replies = [] if requests else recommender.recommend_many([request])
    if requests:
        _answer_file(recommender, requests, out)
    elif as_json:
        print(replies[0].model_dump_json())
    else:
        show_reply(replies[0])


def _location(near: str | None) -> dict[str, float]:
    if near is None:
        return {}
    try:
        lat, lon = map(float, near.split(","))
    except ValueError:
        raise InputError(f'--near takes LAT,LON in degrees, such as 40.73,-73.99, but got "{near}".') from None
    return {"lat": lat, "lon": lon}


def _answer_file(recommender: "Recommender", requests: Path, out: Path | None) -> None:
    from wherenext.data.batch import read_requests
    from wherenext.data.write import replacing
    from wherenext.progress import track
    from wherenext.recommender.batching import batches

    lines, refused, size = 0, 0, BATCHES_AT_ONCE * recommender.generator.requests_per_batch
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(replacing(out)).open("wb")) if out else sys.stdout.buffer
        for batch in batches(track(read_requests(requests), "Answering"), size):
            replies = iter(recommender.recommend_many(line for line in batch if isinstance(line, Request)))
            for line in batch:
                text = (
                    next(replies).model_dump_json() if isinstance(line, Request) else json.dumps({"error": str(line)})
                )
                file.write(f"{text}\n".encode())
            lines, refused = lines + len(batch), refused + sum(not isinstance(line, Request) for line in batch)
    log.info("Answered %s requests.%s", f"{lines - refused:,}", f' {refused:,} more got an "error".' if refused else "")
