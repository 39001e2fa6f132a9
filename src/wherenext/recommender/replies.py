"""From a ranking of row numbers back to outside IDs."""

import math
from typing import Any

import numpy as np

from wherenext.arrays import Floats
from wherenext.data.request import Reply
from wherenext.decode.ranking import Ranking
from wherenext.geo import distance_km
from wherenext.recommender.catalogue import Catalogue
from wherenext.sid.spelling import spell

SHOWN_COLUMNS = ["place_id", "name", "category", "lat", "lon"]
SIGNIFICANT_DIGITS = 5


class Replies:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._table = catalogue.places.table.select(SHOWN_COLUMNS).combine_chunks()

    def of(self, ranking: Ranking, lat: Floats, lon: Floats, notes: list[list[str]]) -> list[Reply]:
        """Return a reply for each request, given where it stands and its notes."""
        places, request = self._catalogue.places, ranking.request
        distinct, inverse = np.unique(ranking.place, return_inverse=True)
        facts = self._table.take(distinct).to_pylist()
        for fact, sid in zip(facts, spell(self._catalogue.codes[distinct]), strict=True):
            fact["sid"] = sid
        distances = distance_km(lat[request], lon[request], places.lat[ranking.place], places.lon[ranking.place])
        # Rounding down keeps a reported distance inside the radius that the true one is in.
        distances = np.floor(distances * 1000) / 1000

        found: list[list[dict[str, Any]]] = [[] for _ in notes]
        columns = request.tolist(), inverse.tolist(), np.exp(ranking.log_score).tolist(), distances.tolist()
        for owner, fact, score, km in zip(*columns, strict=True):
            measures = {
                "score": float(f"{score:.{SIGNIFICANT_DIGITS}g}"),
                "distance_km": None if math.isnan(km) else km,
            }
            found[owner].append(facts[fact] | measures)
        return [Reply.model_validate({"places": own, "notes": said}) for own, said in zip(found, notes, strict=True)]
