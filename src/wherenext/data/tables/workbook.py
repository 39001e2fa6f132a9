"""Excel workbooks."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl

from wherenext.config.reading import Reading
from wherenext.data.tables.cells import cell_text
from wherenext.data.tables.delimited import HEAD_ROWS, find_header, from_rows
from wherenext.data.tables.limits import check_unpacked
from wherenext.data.tables.names import key
from wherenext.data.tables.sheet import Sheet, listed
from wherenext.errors import InputError


def read_workbook(name: str, data: bytes, role: str, reading: Reading) -> Sheet:
    """Read the sheet called `role`, or else the only one that has a header we know."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacked(name, len(data), sum(member.file_size for member in archive.infolist()))
        # openpyxl warns of styles and features that it drops, none of which holds a value.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pages = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
            tables = [page for page in pages if find_header(_head(page), reading)[0][0] > 1] or pages[:1]
            page, *others = [page for page in tables if key(page.title) == role] or tables
            if others:
                raise InputError(
                    f"{name}: the sheets {listed(page.title for page in tables)} each hold a table.\n"
                    f'Rename the one to read to "{role}".'
                )
            head = _head(page) or [[]]
            _, top = find_header(head, reading)
            return from_rows(name, head[top], islice(_rows(page), top + 1, None), top + 2, is_csv=False)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, OSError, ParseError, TypeError, ValueError) as error:
        raise InputError(
            f"{name}: this is not a whole xlsx workbook ({error}). If it is a zip file, unpack it."
        ) from None


def _head(page: Any) -> list[list[str]]:
    return list(islice(_rows(page), HEAD_ROWS))


def _rows(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # Some programs record a size that is too small, which would cut the table short.
    return ([cell_text(cell) for cell in row] for row in page.iter_rows(values_only=True))
