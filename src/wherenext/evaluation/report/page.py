"""Building pages. Every string is escaped unless it is `Html`, so a name from a table can only ever be text."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from wherenext.data.write import replacing


class Html(str):
    """Markup that this package wrote."""


def tag(name: str, *children: str, **attributes: object) -> Html:
    """Return an element. The attribute `class_` is written `class`, and `data_x` is written `data-x`."""
    pairs = (f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    content = (child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{''.join(pairs)}>{''.join(content)}</{name}>")


def section(title: str, note: str, *parts: Html) -> Html:
    return tag("section", tag("h2", title), tag("p", note, class_="note"), *parts)


def side_by_side(*figures: Html) -> Html:
    return tag("div", *figures, class_="figures")


def table(lines: Sequence[Sequence[str]]) -> Html:
    """Return a table whose first line and first column are its headings."""
    head = tag("tr", *(tag("th", cell, scope="col") for cell in lines[0]))
    rows = (tag("tr", tag("th", label, scope="row"), *(tag("td", x) for x in cells)) for label, *cells in lines[1:])
    return tag("div", tag("table", tag("thead", head), tag("tbody", *rows)), class_="scrolls")


def document(title: str, body: Html, script: str) -> str:
    """Return a whole page. The browser will run `map.js` and `script` and no other code, and load nothing else."""
    style, code = asset("page.css"), asset("map.js") + script
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; connect-src 'self'"
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}; img-src data:; form-action \'none\'">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', title)}<style>{style}</style></head>"
        f'<body>{body}<script type="module">{code}</script></body></html>'
    )


def write_page(path: str | Path, title: str, subtitle: str, sections: Sequence[Html]) -> None:
    body = tag("main", tag("h1", title), tag("p", subtitle, class_="note"), *sections, class_="report")
    with replacing(path) as draft:
        draft.write_text(document(title, body, asset("report.js")), "utf-8", newline="\n")


def asset(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")
