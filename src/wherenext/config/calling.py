"""Settings shared by the sections that call a slow or paid model."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from wherenext.config.section import Section


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL that starts with http:// or https://")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must hold no password, key or query, because settings are saved with the model")
    return url.rstrip("/")


Url = Annotated[str, AfterValidator(_check_url)]
# Absolute, so that a saved model finds the same folder from anywhere.
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Calling(Section):
    """Where the model runs, and where its answers are kept."""

    endpoint: Url | None = None
    """The base URL of an OpenAI-compatible API, such as https://api.openai.com/v1. Otherwise models run locally."""
    parallel: int = Field(default=8, ge=1, le=2048)
    """Calls to `endpoint` in flight at once, or prompts in one batch of a local writer."""
    cache: Folder | None = None
    """The folder for finished calls, if not ~/.cache/wherenext."""
