"""Settings that say how to read a table, for what the table itself cannot tell."""

import json
import shlex
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError, field_validator

from wherenext.config.section import Section
from wherenext.errors import InputError, explain

Field = Literal[
    "place_id", "lat", "lon", "geometry", "name", "category", "address", "city", "description", "brand", "price",
    "rating", "opening_hours", "delivery_km", "closed", "user_id", "time", "query", "weight", "search_id",
]  # fmt: skip
DateOrder = Literal["day-first", "month-first"]


def option(key: str, value: str | dict[str, str]) -> str:
    """Return a setting of `Reading` as the command and as Python spell it, for a message that either may show."""
    if isinstance(value, str):
        flags = f"--{key.replace('_', '-')} {value}"
    else:
        flags = " ".join(f"--column {shlex.quote(f'{field}={name}')}" for field, name in value.items())
    return f"{flags} (in Python, reading={json.dumps({key: value}, ensure_ascii=False)})"


class Reading(Section):
    columns: dict[Field, str | tuple[str, ...]] = {}  # noqa: RUF012 (pydantic copies it)
    """The column that holds a field, or one for each table where they differ. An empty name leaves the field unread."""
    encoding: str | None = None
    """The encoding of text files, if not UTF-8."""
    dates: DateOrder | None = None
    """How to read 03/04/2012, where no other date in the column settles it."""
    skip_bad_rows: Path | None = None
    """A CSV file that receives each bad row with its reason. Without it, a bad row stops the run."""

    @field_validator("encoding")
    @classmethod
    def check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f'"{encoding}" is not a text encoding; try cp1252, latin-1, utf-16 or gb18030') from None
        return encoding

    @classmethod
    def of(cls, given: "Reading | dict[str, Any] | None") -> Self:
        try:
            return cls.model_validate(given or {})
        except ValidationError as error:
            raise InputError(f"Reading: {explain(error)}") from None

    def named(self, field: Field) -> tuple[str, ...]:
        """Return the columns that the user named for a field."""
        names = self.columns.get(field, ())
        return (names,) if isinstance(names, str) else names
