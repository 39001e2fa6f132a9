"""The limits on a file. Each is far above real use, and is checked before the work that it bounds."""

from mmap import mmap

from wherenext.errors import InputError

Bytes = bytes | mmap

LONGEST_LINE = 32 << 20
"""Bytes in a line of a table or of a requests file."""
LONGEST_FIELD = 128 << 10
"""Bytes in one value."""
MOST_COLUMNS = 2_000
ALWAYS_UNPACKED = 256 << 20
MOST_EXPANSION = 100
"""Past `ALWAYS_UNPACKED` bytes, a file may unpack to this many times its size. Real logs reach about 10."""


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED, MOST_EXPANSION * packed):
        raise InputError(
            f"{name}: it unpacks to over {ALWAYS_UNPACKED >> 20} MiB and over {MOST_EXPANSION} times its size, "
            "which is the limit. If the file is sound, save it as plain CSV."
        )


def check_lines(name: str, text: Bytes) -> None:
    start = 0
    while len(text) - start > LONGEST_LINE:
        stop = start + LONGEST_LINE + 1
        end = text.rfind(b"\n", start, stop)
        end = end if end >= 0 else text.rfind(b"\r", start, stop)
        if end < 0:
            line = text[:start].count(b"\n") + 1
            raise InputError(
                f"{name}: line {line:,} is longer than the limit of {LONGEST_LINE >> 20} MiB. Is this a table?"
            )
        start = end + 1


def check_columns(name: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{name}: it has more than the limit of {MOST_COLUMNS:,} columns. Is this a table?")
