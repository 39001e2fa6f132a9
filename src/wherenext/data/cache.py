"""Where downloads and other things that can be made again are kept."""

from pathlib import Path

from platformdirs import user_cache_path


def default_folder() -> Path:
    return user_cache_path("wherenext", appauthor=False)
