"""Addresses from a Nominatim server that the user names."""

import json
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from wherenext.arrays import Floats
from wherenext.config.describing import Describing
from wherenext.describe.address import Address
from wherenext.describe.cache import key_of, open_cache
from wherenext.errors import InputError, ServiceError, needs_extra
from wherenext.progress import log, track

with needs_extra("addresses", "Asking a Nominatim server"):
    from geopy.exc import GeocoderServiceError
    from geopy.extra.rate_limiter import RateLimiter
    from geopy.geocoders import Nominatim

PUBLIC_DOMAINS = ("openstreetmap.org", "osm.org")
MOST_PUBLIC_REQUESTS = 1000
POLICY = (
    "The public Nominatim server allows small one-off jobs at one request a second, from a user who gives a contact. "
    'Recurring jobs get four a minute ("nominatim_rate" = 0.06), and systematic queries are forbidden.\n'
    "Its policy: https://operations.osmfoundation.org/policies/nominatim/"
)
TIMEOUT_SECONDS = 60
STREET_KEYS = ("road", "pedestrian", "square", "neighbourhood", "quarter", "suburb")
CITY_KEYS = ("city", "town", "village", "municipality", "hamlet")


def addresses_from_server(lat: Floats, lon: Floats, settings: Describing) -> list[Address]:
    """Return each point's address, empty where the server knows none. A fault stops the run and is never cached."""
    points = list(zip(lat.round(6).tolist(), lon.round(6).tolist(), strict=True))
    keys = [key_of("address", settings.nominatim, settings.language, point) for point in points]
    with open_cache(settings.cache) as cache:
        if missing := cache.missing(keys):
            reverse = _connect(settings, len(missing))
            for row in track(missing, "Asking for addresses", len(missing)):
                try:
                    found = reverse(points[row], language=settings.language or False, namedetails=True)
                    address = _read(found.raw, settings.language) if found else Address()
                except (GeocoderServiceError, AttributeError, KeyError, TypeError) as error:
                    raise ServiceError(
                        f"{settings.nominatim} failed for the point {points[row]}: {str(error)[:300]}\n"
                        "403 and 429 mean that the server refuses this job: ask its operators, or use an extract "
                        '("osm"). Otherwise check the URL and run again, which repeats no finished request.'
                    ) from error
                cache.put([(keys[row], json.dumps(address).encode())])
        return [Address(*json.loads(cache.get(key) or "[]")) for key in keys]


def _connect(settings: Describing, requests: int) -> Any:
    """Return the server's reverse geocoder, paced, once the job is known to be within its policy."""
    url, rate = urlsplit(str(settings.nominatim)), settings.nominatim_rate
    if f".{url.hostname}".rstrip(".").endswith(tuple(f".{domain}" for domain in PUBLIC_DOMAINS)):
        if requests > MOST_PUBLIC_REQUESTS:
            raise InputError(
                f"{POLICY}\n{requests:,} addresses are no small job (at most {MOST_PUBLIC_REQUESTS:,}). "
                'Use an extract ("osm") or a server of your own.'
            )
        if not settings.contact:
            raise InputError(f'{POLICY}\nSet "contact" to your e-mail address, or use an extract ("osm").')
        log.warning(POLICY)
        rate = min(rate, 1)
    log.warning(f"Finding addresses takes {requests:,} requests to {settings.nominatim}, {rate:g} a second.")
    agent = f"wherenext/{version('wherenext')}" + (f" ({settings.contact})" if settings.contact else "")
    server = Nominatim(user_agent=agent, scheme=url.scheme, domain=url.netloc + url.path, timeout=TIMEOUT_SECONDS)
    # By default the limiter turns a fault into None, which reads as "no address here".
    return RateLimiter(
        server.reverse, min_delay_seconds=1 / rate, error_wait_seconds=1 / rate, max_retries=0, swallow_exceptions=False
    )


def _read(reply: dict[str, Any], language: str | None) -> Address:
    parts = reply["address"]
    street, city = (next((parts[key] for key in keys if key in parts), "") for keys in (STREET_KEYS, CITY_KEYS))
    # The server falls back on local names without saying so. Only a matched street's own names prove the language.
    in_language = street == (reply.get("namedetails") or {}).get(f"name:{language}")
    return Address(parts.get("house_number", ""), street, city, parts.get("state", ""), in_language)
