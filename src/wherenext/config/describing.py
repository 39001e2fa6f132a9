"""Settings of the text that stands for each place."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from wherenext.config.calling import Calling, Url

TEMPLATE = "template"


class Describing(Calling):
    """Where addresses come from, and who writes the profiles."""

    addresses: bool = True
    """Whether a place's text holds its address."""
    osm: Path | None = None
    """An OpenStreetMap extract (.osm.pbf or .osm) for the addresses that the table lacks."""
    nominatim: Url | None = None
    """A Nominatim server for the addresses that are still missing. It is sent those places' coordinates."""
    nominatim_rate: float = Field(default=1, gt=0)
    """Requests a second. The public server never gets more than one."""
    contact: str | None = Field(default=None, pattern=r"^[ -~]+$")
    """An e-mail address or URL that tells the Nominatim server's operators who is asking."""
    language: str | None = Field(default=None, pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8})*$")
    """The language of addresses and of a chat model's profiles, as a code such as `en` or `zh-Hant`."""

    profiles: bool = True
    """Whether a place's text holds a profile of its visitors."""
    writer: str = Field(default=TEMPLATE, min_length=1)
    """`template`; a Hugging Face chat model or folder; or a model of `endpoint`."""
    max_tokens: int = Field(default=256, ge=1)
    """The longest reply, a reasoning model's thoughts included."""
    temperature: float = Field(default=0.0, ge=0, le=2)
    """For `endpoint`, where some models accept only 1. A local writer always takes the likeliest token."""

    @model_validator(mode="after")
    def _refuse_idle_settings(self) -> Self:
        if self.endpoint and self.writer == TEMPLATE:
            raise ValueError('"endpoint" needs "writer" to name one of its models')
        if self.temperature and not self.endpoint:
            raise ValueError('"temperature" applies only to an "endpoint"')
        if not self.addresses and (self.osm or self.nominatim):
            raise ValueError('"osm" and "nominatim" find addresses, but "addresses" is false')
        return self
