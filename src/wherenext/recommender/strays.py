"""Notes for a request that seems to come from the wrong place, as when latitude and longitude are swapped."""

import numpy as np

from wherenext.data.places import Places
from wherenext.data.request import Request
from wherenext.geo import to_points

FAR_KM = 200


def note_stray(request: Request, best_km: float | None, places: Places, notes: list[str]) -> None:
    """Note a best place that is `best_km` from a given location, and a swap that would explain that or none at all."""
    lat, lon = request.lat, request.lon
    if lat is None or lon is None:
        return
    if best_km is not None:
        notes.append(f"The best place is {best_km:,.0f} km from the given location.")
    given, swapped = np.ravel(places.tree.query(to_points([lat, lon], [lon, lat]), distance_upper_bound=FAR_KM)[0])
    if abs(lon) <= 90 and swapped <= FAR_KM < given:
        notes.append(f"Latitude and longitude may be swapped: there are places near latitude {lon}, longitude {lat}.")
