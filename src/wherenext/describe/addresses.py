"""Each place's address: the table's own, else an extract's, else a server's; in the chosen language."""

import numpy as np

from wherenext.config.describing import Describing
from wherenext.data.places import Places
from wherenext.describe.address import Address
from wherenext.describe.prompts import TRANSLATION_TASK, make_prompt
from wherenext.describe.writer import Writer
from wherenext.progress import log


def fill_addresses(places: Places, settings: Describing, writer: Writer | None) -> Places:
    """Return the places with every address that could be found."""
    if not settings.addresses or not (settings.osm or settings.nominatim or settings.language):
        return places
    texts = places.text("address")
    found = _look_up(places, [row for row, text in enumerate(texts) if not text], settings)
    for row, address in found.items():
        texts[row] = str(address)

    if settings.language:
        unsure = [row for row, text in enumerate(texts) if text and not (row in found and found[row].in_language)]
        if writer is not None:
            prompts = [make_prompt(TRANSLATION_TASK, {"address": texts[row]}, settings.language) for row in unsure]
            for row, translation in zip(unsure, writer.write(prompts, "Translations of addresses"), strict=True):
                texts[row] = translation or texts[row]
        elif unsure:
            log.warning(
                f'{len(unsure):,} addresses may not be in "{settings.language}". A chat "writer" translates them.'
            )

    return places.with_column("address", texts)


def _look_up(places: Places, rows: list[int], settings: Describing) -> dict[int, Address]:
    found: dict[int, Address] = {}
    if settings.osm and rows:
        from wherenext.describe.osm import addresses_from_extract

        addresses = addresses_from_extract(settings.osm, places.lat[rows], places.lon[rows], settings.language)
        found |= zip(rows, addresses, strict=True)
    left = np.array([row for row in rows if not str(found.get(row, ""))], np.int64)
    if settings.nominatim and len(left):
        from wherenext.describe.nominatim import addresses_from_server

        found |= zip(left.tolist(), addresses_from_server(places.lat[left], places.lon[left], settings), strict=True)
    if found:
        count = sum(bool(str(address)) for address in found.values())
        log.info(f"Found {count:,} of {len(rows):,} missing addresses (© OpenStreetMap contributors, ODbL).")
    return found
