"""From a file to its bytes, and to UTF-8 text."""

import codecs
import gzip
import io
import mmap
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from wherenext.config.reading import option
from wherenext.data.tables.limits import Bytes, check_unpacked
from wherenext.errors import InputError

BLOCK = 16 << 20


def load(path: Path) -> Bytes:
    """Return a file's bytes, unpacked if they are gzipped."""
    with path.open("rb") as file:
        # Copying a large file into memory takes as long as parsing it.
        is_large = path.stat().st_size > BLOCK
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
    return unpack(str(path), data) if data[:2] == b"\x1f\x8b" else data


def unpack(name: str, data: Bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while unpacked.write(file.read(BLOCK)):
                check_unpacked(name, len(data), unpacked.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name}: this is not a whole gzip file ({error}). Copy or export it again.") from None
    return unpacked.getvalue()


def to_utf8(name: str, data: Bytes, encoding: str | None) -> Bytes:
    # ASCII is UTF-8 already. Decoding a large log would copy it twice, and add a fifth or more to the reading time.
    if encoding is None and np.frombuffer(data, np.uint8).max(initial=0) < 128:
        return data
    try:
        return str(data, encoding or "utf-8").encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(
            f"{name}: line {line:,} is not {encoding or 'UTF-8'} text (byte 0x{data[error.start]:02x}).\n"
            "Save it as UTF-8, or name its encoding, such as cp1252, utf-16, shift_jis or gb18030, with "
            f"{option('encoding', 'cp1252')}."
        ) from None


def for_arrow(name: str, data: Bytes) -> pa.Buffer:
    """Return the bytes in Arrow's own memory. Its threads abort the process if they let go of Python's as it exits."""
    if isinstance(data, mmap.mmap):
        return pa.memory_map(name).read_buffer()
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return copy
