"""Latitudes and longitudes, and the usual ways in which they go wrong."""

import numpy as np
import pyarrow as pa

from wherenext.arrays import Floats
from wherenext.config.reading import option
from wherenext.data.clock import zones_at
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.names import key
from wherenext.data.tables.values import matches

SAMPLE = 200
NEARLY_ALL = 0.9
ANTARCTICA = -60


def read_coordinates(fields: Fields, required: bool) -> tuple[Floats, Floats]:
    # Beside a geometry, "x" and "y" are as often metres as degrees.
    if "geometry" in fields and ("lat" not in fields or key(fields.options["lat"][0]) == "y"):
        lat, lon = _from_geometry(fields)
        lat_name = lon_name = fields.column("geometry")
        swap = "Its points may have the latitude first; the longitude must come first."
    else:
        fields.require("lat", "lon")
        lat, lon = fields.numbers("lat"), fields.numbers("lon")
        lat_name, lon_name = fields.column("lat"), fields.column("lon")
        swap = f"The two columns may be swapped: if so, add {option('columns', {'lat': lon_name, 'lon': lat_name})}."
    reject = fields.sheet.reject
    reject(np.isnan(lat) & (required | ~np.isnan(lon)), lat_name, "must have a value")
    reject(np.isnan(lon) & (required | ~np.isnan(lat)), lon_name, "must have a value")

    outside = (np.abs(lat) > 90) | (np.abs(lon) > 180)
    could_swap = (np.abs(lon[outside]) <= 90).all() and (np.abs(lat[outside]) <= 180).all()
    fix = (
        swap
        if could_swap
        else "They may be projected, in metres, or have lost their decimal point. Use degrees (WGS 84)."
    )
    reject(np.abs(lat) > 90, lat_name, "must have latitudes between -90 and 90", fix)
    reject(np.abs(lon) > 180, lon_name, "must have longitudes between -180 and 180", fix)
    rule = "must give a real location rather than (0, 0)"
    reject((lat == 0) & (lon == 0), lat_name, rule, "That point is at sea, and usually stands for a failed look-up.")

    rows = np.flatnonzero(fields.sheet.kept & ~np.isnan(lat))
    if len(rows) and not fields.reading.named("lat") and _look_swapped(lat[rows], lon[rows]):
        raise fields.sheet.error(
            f'the points of column "{lat_name}" lie at sea or in Antarctica, but on land with latitude and longitude '
            f"swapped ({fields.sheet.examples(rows, lat_name)}).\n"
            f"{swap}\nIf they are right, add {option('columns', {'lat': lat_name})}."
        )
    return lat, lon


def _look_swapped(lat: Floats, lon: Floats) -> bool:
    """Swapping often stays in range: it puts New York in Antarctica, and London in the Indian Ocean."""
    sample = np.linspace(0, len(lat) - 1, min(len(lat), SAMPLE)).astype(int)
    lat, lon = lat[sample], lon[sample]
    return (
        bool((np.abs(lon) <= 90).all()) and _inhabited(lat, lon) < 1 - NEARLY_ALL and _inhabited(lon, lat) > NEARLY_ALL
    )


def _inhabited(lat: Floats, lon: Floats) -> float:
    return float(
        np.mean((lat > ANTARCTICA) & ["/" in zone and not zone.startswith("Etc/") for zone in zones_at(lat, lon)])
    )


def _from_geometry(fields: Fields) -> tuple[Floats, Floats]:
    """Return the middle of each shape, given as WKB, WKT, GeoJSON or GeoArrow points."""
    import shapely

    cells = fields.sheet.table[fields.column("geometry")]
    if pa.types.is_struct(cells.type) and {"x", "y"} <= set(cells.type.names):
        axes = dict(zip(cells.type.names, cells.flatten(), strict=True))
        return axes["y"].to_numpy(), axes["x"].to_numpy()
    values = fields.cells("geometry").to_numpy()
    if cells.type == pa.string():
        shapes = np.full(len(values), None)
        for parse, form in (
            (shapely.from_wkt, r"^\s*[A-Za-z]"),
            (shapely.from_geojson, r"^\s*\{"),
            (shapely.from_wkb, "^0[01]"),
        ):
            rows = matches(cells, form)
            shapes[rows] = parse(values[rows], on_invalid="ignore")
    else:
        shapes = (
            shapely.from_wkb(values, on_invalid="ignore") if cells.type == pa.binary() else np.full(len(values), None)
        )
    fields.reject(shapely.is_missing(shapes) | shapely.is_empty(shapes), "geometry", "must hold a point or a shape")
    lon, lat, _, _ = shapely.bounds(shapely.centroid(shapes)).T
    return lat, lon
