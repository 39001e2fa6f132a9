"""Bars and curves, as SVG."""

from collections.abc import Mapping, Sequence

import numpy as np

from wherenext.evaluation.metrics import Estimate
from wherenext.evaluation.report.page import Html, tag

WIDTH, HEIGHT, LEFT, BOTTOM, EDGE = 460, 220, 40, 22, 16
LINE_COLOURS = ("accent", "visit")


def bars(title: str, rows: Mapping[str, Estimate], spec: str = ".3f") -> Html:
    """Return a bar from zero for each row, with a whisker for its interval. The first row stands out."""
    longest = max((found.value + (found.margin or 0) for found in rows.values()), default=0) or 1
    cells = []
    for label, found in rows.items():
        end, margin = 100 * found.value / longest, 100 * (found.margin or 0) / longest
        bar = tag("rect", width=f"{end:.1f}%", height="100%", rx=2)
        whisker = tag("line", x1=f"{end - margin:.1f}%", x2=f"{end + margin:.1f}%", y1="50%", y2="50%")
        cells += [tag("span", label), tag("svg", bar, whisker), tag("span", format(found.value, spec))]
    return tag("figure", tag("figcaption", title), tag("div", *cells, class_="bars"))


def curves(title: str, series: Mapping[str, Sequence[tuple[int, float]]]) -> Html:
    """Return up to two lines of values against steps."""
    steps, values = np.array([point for points in series.values() for point in points]).T
    low, high, last = float(values.min()) - 0.01, float(values.max()) + 0.01, int(steps.max())

    def x(step: float) -> int:
        return round(LEFT + (WIDTH - LEFT - EDGE) * step / last)

    def y(value: float) -> int:
        return round(EDGE + (HEIGHT - BOTTOM - EDGE) * (high - value) / (high - low))

    parts = []
    for value in np.linspace(low, high, 5):
        parts.append(tag("line", x1=LEFT, x2=WIDTH - EDGE, y1=y(value), y2=y(value)))
        parts.append(tag("text", f"{value:.2f}", x=LEFT - 6, y=y(value) + 4, text_anchor="end"))
    for step in np.linspace(0, last, 5).round():
        parts.append(tag("text", f"{step:,.0f}", x=x(step), y=HEIGHT - 4, text_anchor="middle"))
    colours = dict(zip(series, LINE_COLOURS, strict=False))
    for name, points in series.items():
        path = " ".join(f"{x(step)},{y(value)}" for step, value in points)
        parts.append(tag("polyline", points=path, stroke=f"var(--{colours[name]})"))
        parts += [tag("circle", cx=x(at), cy=y(value), r=3, fill=f"var(--{colours[name]})") for at, value in points]
    picture = tag("svg", *parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", class_="curves", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), picture, key(colours))


def key(colours: Mapping[str, str]) -> Html:
    """Return a legend. Each colour is a variable of the style sheet."""
    return tag("div", *(tag("span", name, style=f"--own: var(--{own})") for name, own in colours.items()), class_="key")
