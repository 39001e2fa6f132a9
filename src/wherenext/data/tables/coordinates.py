"""Latitudes and longitudes, and the usual ways in which they go wrong."""

import numpy as np

from wherenext.arrays import Floats
from wherenext.data.tables.fields import Fields


def read_coordinates(fields: Fields, required: bool) -> tuple[Floats, Floats]:
    fields.require("lat", "lon")
    lat, lon = fields.numbers("lat"), fields.numbers("lon")
    lat_name, lon_name = fields.column("lat"), fields.column("lon")
    reject = fields.sheet.reject
    reject(np.isnan(lat) & (required | ~np.isnan(lon)), lat_name, "must have a value")
    reject(np.isnan(lon) & (required | ~np.isnan(lat)), lon_name, "must have a value")
    reject(np.abs(lat) > 90, lat_name, "must lie between -90 and 90")
    reject(np.abs(lon) > 180, lon_name, "must lie between -180 and 180")
    return lat, lon
