"""From a file to UTF-8 text."""

import codecs
import gzip
import zlib
from pathlib import Path

from wherenext.data.tables.limits import check_unpacked
from wherenext.errors import InputError

BLOCK = 16 << 20


def unpack(path: Path) -> bytes:
    """Return a file's bytes, unpacked if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    blocks, packed = [], path.stat().st_size
    try:
        with gzip.open(path) as file:
            while block := file.read(BLOCK):
                blocks.append(block)
                check_unpacked(str(path), packed, file.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: this is not a whole gzip file ({error}). Copy or export it again.") from None
    return b"".join(blocks)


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
