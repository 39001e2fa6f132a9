"""A request and its reply: the same in Python, in a batch file and over HTTP."""

import math
import operator
from datetime import datetime
from difflib import get_close_matches
from typing import Annotated, Any, NotRequired, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    model_validator,
    with_config,
)
from pydantic_core import ErrorDetails, core_schema
from typing_extensions import TypedDict

from wherenext.data.tables.cells import ID_RULE, unfloated
from wherenext.errors import InputError, explain

MOST_RESULTS = 1_000
MOST_HISTORY = 100_000
MOST_LISTED = 1_000_000
LONGEST_QUERY = 500
HEAVIEST = 1e9
# The lower bound refuses 1430 and 20120403, which would otherwise pass as seconds since 1970.
EARLIEST, LATEST = datetime(1971, 1, 1), datetime(2200, 1, 1)

# IDs are text, but a caller who writes 42 means "42".
RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True)

# 42.0 means "42" as well. Text is settled by the first choice, without a call to Python.
_ID = core_schema.union_schema(
    [
        core_schema.str_schema(coerce_numbers_to_str=False),
        core_schema.no_info_before_validator_function(unfloated, core_schema.str_schema(coerce_numbers_to_str=True)),
    ],
    mode="left_to_right",
    custom_error_type="id_type",
    custom_error_message=ID_RULE,
)

Id = Annotated[str, GetPydanticSchema(lambda *_: _ID.copy())]
Time = Annotated[datetime, Field(ge=EARLIEST, lt=LATEST)]
Listed = Annotated[list[Id], Field(max_length=MOST_LISTED)]
Cap = Annotated[int, Field(ge=1, le=MOST_RESULTS)]


@with_config(RULES)
class PastVisit(TypedDict):
    place_id: Id
    time: Time
    weight: NotRequired[Annotated[float, Field(gt=0, le=HEAVIEST)]]


class Request(BaseModel):
    """Who is asking, where, when and for what. Every key is optional."""

    model_config = RULES | ConfigDict(frozen=True)

    user: Id | None = None
    history: Annotated[list[PastVisit], Field(max_length=MOST_HISTORY)] | None = None
    """Replaces the user's stored history."""
    time: Time | None = None
    """An instant if it has an offset or is in epoch form, else local time. The default is now."""
    lat: Annotated[float, Field(ge=-90, le=90)] | None = None
    """The default location is the last visit."""
    lon: Annotated[float, Field(ge=-180, le=180)] | None = None
    radius_km: Annotated[float, Field(gt=0)] | None = None
    query: Annotated[str, Field(max_length=LONGEST_QUERY)] | None = None
    k: Annotated[int, Field(ge=1, le=MOST_RESULTS)] = 10
    new_only: bool = False
    """Leave out the places in the history."""
    categories: Listed | None = None
    """Allow only these categories, and nothing if empty. Part of a list or path counts; case and accents do not."""
    include: Listed | None = None
    """Allow only these places. An empty list allows nothing."""
    exclude: Listed | None = None
    max_per_brand: Cap | None = None
    """The most results of any one brand. Places without a brand are not capped."""
    max_per_category: Cap | None = None
    reasons: bool = False
    """Give each result a short reason."""

    @property
    def has_caps(self) -> bool:
        return bool(self.max_per_brand or self.max_per_category)

    @classmethod
    def checked(cls, request: "Request | dict[str, Any]") -> Self:
        try:
            return cls.model_validate(request if isinstance(request, Request) else plain(request))
        except ValidationError as error:
            raise InputError(f"Bad request: {explain_request(error)}") from None

    @model_validator(mode="after")
    def _location_is_whole(self) -> Self:
        if (self.lat is None) != (self.lon is None):
            raise ValueError('give both "lat" and "lon", or neither')
        return self


def explain_request(error: ValidationError) -> str:
    return explain(error, _advice)


def _advice(fault: ErrorDetails) -> str | None:
    kind, path = fault["type"], fault["loc"]
    if kind == "extra_forbidden":
        return keys_for(str(path[-1]), list(PastVisit.__annotations__ if len(path) > 1 else Request.model_fields))
    if kind.startswith("datetime"):
        return "write it as 2026-12-01T12:30, with an offset if it is not local time"
    if kind in ("list_type", "dict_type") and path[:1] == ("history",):
        return 'give a list such as [{"place_id": "p1", "time": "2026-12-01T12:30"}], or frame.to_dict("records")'
    if kind == "list_type":
        return 'put even a single one in brackets, as in ["Pizza"] or ["p1"]'
    return None


def keys_for(unknown: str, keys: list[str]) -> str:
    """Return advice on what to write in place of an unknown key."""
    if unknown == "near":
        return 'use "lat" and "lon"'
    close = [key for key in keys if len(key) > 1 and unknown.lower().startswith(key)]
    close = close or get_close_matches(unknown.lower(), keys, 1, 0.7)
    return f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(keys)}"


def plain(value: Any) -> Any:
    """Return NumPy's values as Python's own, and no key whose value is missing: requests are often cut from a frame."""
    if isinstance(value, dict):
        pairs = ((key, each if type(each) is str else plain(each)) for key, each in value.items())
        return {key: each for key, each in pairs if each is not None}
    if isinstance(value, list):
        return [each if type(each) is str else plain(each) for each in value]
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value)):
        return None
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        value = value.astype("datetime64[us]")
    return plain(value.tolist()) if hasattr(value, "tolist") else value


class Recommendation(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    place_id: str
    score: float
    """The probability that this place is next. Filters do not change it."""
    distance_km: float | None
    """From the user, if their location is known."""
    sid: str
    name: str | None
    category: str | None
    lat: float
    lon: float
    reason: str | None = Field(default=None, exclude_if=operator.not_)
    """Only when the request asks for reasons."""


class Reply(BaseModel):
    """Places, best first, and what the caller should know about them."""

    places: list[Recommendation]
    notes: list[str]
