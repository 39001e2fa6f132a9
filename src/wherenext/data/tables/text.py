"""From a file to UTF-8 text."""

import codecs
import gzip
import io
import zlib

from wherenext.data.tables.limits import check_unpacked
from wherenext.errors import InputError

BLOCK = 16 << 20


def unpack(name: str, data: bytes) -> bytes:
    """Return a file's bytes, unpacked if they are gzipped."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while unpacked.write(file.read(BLOCK)):
                check_unpacked(name, len(data), unpacked.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name}: this is not a whole gzip file ({error}). Copy or export it again.") from None
    return unpacked.getvalue()


def to_utf8(name: str, data: bytes, encoding: str | None) -> bytes:
    if encoding is None and data.isascii():
        return data
    try:
        return data.decode(encoding or "utf-8").encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}: line {line:,} is not {encoding or 'UTF-8'} text (byte 0x{data[error.start]:02x}).\n"
            "Name its encoding, such as --encoding cp1252, utf-16, shift_jis or gb18030, or save it as UTF-8."
        ) from None
