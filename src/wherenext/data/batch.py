"""A file of requests, one JSON object a line."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from wherenext.data.request import Request, explain_request
from wherenext.data.tables.limits import LONGEST_LINE
from wherenext.errors import InputError

ARRAY = re.compile(r"\s*\[\s*(\{|$)")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def read_requests(path: str | Path) -> Iterator[Request | InputError]:
    """Yield, for each line that is not blank, its request or what is wrong with it."""
    if not Path(path).exists():
        raise InputError(f"{path}: there is no such file.")
    # Bytes that are not UTF-8 pass this far, so that they spoil only their own line.
    with Path(path).open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
            if number == 1 and ARRAY.match(line):
                raise InputError(f"{path}: this is a JSON array. Write one request a line, as `jq -c '.[]'` does.")
            if number == 1 and _is_table(Path(path), line):
                raise InputError(
                    f'{path}: this is a table, but requests are read as JSON Lines, such as {{"user": "42"}} on each '
                    "line.\nSave it so, or give it as Parquet to `wherenext batch recommend`."
                )
            if len(line) > LONGEST_LINE and not line.endswith("\n"):
                while line and not line.endswith("\n"):
                    line = file.readline(LONGEST_LINE)
                yield InputError(f"line {number}: longer than the limit of {LONGEST_LINE >> 20} MiB")
            elif not line.isspace():
                yield _parse(line, number)


def _is_table(path: Path, first_line: str) -> bool:
    if first_line.lstrip()[:1] in ("{", ""):
        return False
    header = {cell.strip('" \n') for cell in re.split(r"[,;\t|]", first_line)}
    return path.suffix.lower() in TABLE_SUFFIXES or (len(header) > 1 and header <= Request.model_fields.keys())


def _parse(line: str, number: int) -> Request | InputError:
    try:
        return Request.model_validate_json(line.encode())
    except UnicodeEncodeError:
        return InputError(f"line {number}: not UTF-8 text. Save the file as UTF-8.")
    except ValidationError as error:
        return InputError(f"line {number}: {explain_request(error)}")
