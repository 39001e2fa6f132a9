"""A request and its reply: the same in Python, in a batch file and over HTTP."""

import operator
from datetime import datetime
from typing import Annotated, Any, NotRequired, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator, with_config
from typing_extensions import TypedDict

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

Time = Annotated[datetime, Field(ge=EARLIEST, lt=LATEST)]
Listed = Annotated[list[str], Field(max_length=MOST_LISTED)]
Cap = Annotated[int, Field(ge=1, le=MOST_RESULTS)]


@with_config(RULES)
class PastVisit(TypedDict):
    place_id: str
    time: Time
    weight: NotRequired[Annotated[float, Field(gt=0, le=HEAVIEST)]]


class Request(BaseModel):
    """Who is asking, where, when and for what. Every key is optional."""

    model_config = RULES | ConfigDict(frozen=True)

    user: str | None = None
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
    """Allow only these categories. A part of a list or path counts, and case and accents do not."""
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
            return cls.model_validate(request if isinstance(request, Request) else _plain(request))
        except ValidationError as error:
            raise InputError(f"Bad request: {explain(error)}") from None

    @model_validator(mode="after")
    def _location_is_whole(self) -> Self:
        if (self.lat is None) != (self.lon is None):
            raise ValueError('give both "lat" and "lon", or neither')
        return self


def _plain(value: Any) -> Any:
    """Return NumPy's numbers, times and arrays as Python's own, since requests are often cut from a frame."""
    if isinstance(value, dict):
        return {key: each if type(each) is str else _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [each if type(each) is str else _plain(each) for each in value]
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        value = value.astype("datetime64[us]")
    return value.tolist() if hasattr(value, "tolist") else value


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
