"""Headless Chromium, with no network beyond the page's own server."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
from playwright.sync_api import expect, sync_playwright

from wherenext.data.places import Places
from wherenext.recommender.model import Recommender
from wherenext.sid.collisions import add_suffix

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>&amp;'"
PATIENCE = 300_000


@contextmanager
def opened(url):
    """Yield the page. It must raise no error, and ask for nothing outside `url`."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "The pages are tested in Chromium. Install it and put it on the PATH."
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_page()
        page.set_default_timeout(PATIENCE)
        faults = []
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        yield page
        assert faults == []
        assert page.locator("img, b").count() == 0


def painted(canvas):
    """Return how many of a canvas's pixels are painted, once it has been drawn."""
    return canvas.evaluate("""async (canvas) => {
        for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.filter((value, at) => at % 4 === 3 && value).length;
    }""")


def large_and_unruly(model, count=100_000):
    """Return the model over `count` places, its own and scattered copies of them, all named with markup."""
    rng, own = np.random.default_rng(0), len(model.places)
    rows = np.arange(count) % own
    table = model.places.table.take(rows)
    changes = {axis: table[axis].to_numpy() + rng.normal(0, 0.03, count) for axis in ("lat", "lon")}
    changes["place_id"] = model.places.ids + [f"z{row:06}" for row in range(own, count)]
    changes |= {column: [MARKUP] * count for column in ("name", "category")}
    changes |= {column: pa.nulls(count, pa.string()) for column in ("address", "city", "brand")}
    for name, values in changes.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    codes, vectors = add_suffix(model.catalogue.codes[rows, :-1]), model.catalogue.vectors[rows, :8]
    catalogue = replace(model.catalogue, places=Places(table), profiles=[""] * count, vectors=vectors, codes=codes)
    visits = replace(model.visits, users=[f"{MARKUP}{user}" for user in model.visits.users])
    return Recommender(model.settings, catalogue, model.generator.over(catalogue.corpus(visits)), model.curve)
