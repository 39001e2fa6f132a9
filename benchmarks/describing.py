"""Time the default stages on a simulated city, or score the addresses found in an OpenStreetMap extract.

python benchmarks/describing.py scale 1000000
python benchmarks/describing.py addresses DATA/formats/Helsinki.osm.pbf
"""

import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import typer

from wherenext.config.settings import Settings
from wherenext.data.read import read_tables
from wherenext.data.simulate import simulate
from wherenext.describe.embedder import Embedder
from wherenext.describe.stages import describe

app = typer.Typer(add_completion=False)
Result = TypeVar("Result")


def timed(label: str, work: Callable[[], Result]) -> Result:
    start = time.perf_counter()
    result = work()
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{label:<10}{time.perf_counter() - start:6.1f} s, peak so far {peak_gb:.1f} GB", flush=True)
    return result


@app.command()
def scale(places: int) -> None:
    """Simulate, describe and embed a city with ten visits for each place."""
    settings = Settings()
    city = timed("simulate", lambda: simulate(places, 10 * places))
    tables = read_tables(city.places, city.visits)
    texts = timed("describe", lambda: describe(tables.places, tables.visits, settings.describe)).texts
    timed("embed", lambda: Embedder.fit(texts, settings.encoder))


@app.command()
def addresses(extract: Path) -> None:
    """Take a random half of the named points with an address out of the extract, and look their addresses up."""
    import osmium

    from wherenext.describe.osm import addresses_from_extract

    rng, hidden = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        rest = Path(folder) / "rest.osm.pbf"
        with osmium.SimpleWriter(rest) as writer:
            for shape in osmium.FileProcessor(extract):
                tags = shape.tags
                is_case = shape.is_node() and all(key in tags for key in ("name", "addr:street", "addr:housenumber"))
                if is_case and rng.random() < 0.5:
                    hidden.append((shape.lat, shape.lon, tags["addr:street"], tags["addr:housenumber"]))
                    writer.add_node(shape.replace(tags={}))
                else:
                    writer.add(shape)
        lat, lon, streets, numbers = map(np.array, zip(*hidden, strict=True))
        found = timed("look up", lambda: addresses_from_extract(rest, lat, lon, None))
    same_street = streets == [address.street for address in found]
    same_house = same_street & (numbers == [address.number for address in found])
    print(f"{len(found)} points, {sum(bool(str(address)) for address in found)} with an address")
    print(f"same street {same_street.mean():.3f}, same street and number {same_house.mean():.3f}")


if __name__ == "__main__":
    app()
