"""The field's public check-in sets, fetched from their publishers on request and then cached."""

import io
import urllib.request
import zipfile
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from wherenext.data.cache import default_folder
from wherenext.data.tables.limits import check_unpacked
from wherenext.data.tables.text import unpack
from wherenext.data.write import replacing
from wherenext.errors import InputError, ServiceError
from wherenext.progress import log, track

BLOCK = 1 << 18
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class PublicSet:
    about: str
    url: str
    files: tuple[str, ...]
    """The members to take from a zip file, or the name to keep any other download under."""
    terms: str


TSMC2014 = "http://www-public.imtbs-tsp.eu/~zhang_da/pub/dataset_tsmc2014.zip"
FOURSQUARE_TERMS = (
    'For research, with citation: Yang, Zhang, Zheng and Yu, "Modeling User Activity Preference by Leveraging User '
    'Spatial Temporal Characteristics in LBSNs", 2015.'
)
SETS = {
    "nyc": PublicSet("Foursquare check-ins in New York", TSMC2014, ("dataset_TSMC2014_NYC.txt",), FOURSQUARE_TERMS),
    "tky": PublicSet("Foursquare check-ins in Tokyo", TSMC2014, ("dataset_TSMC2014_TKY.txt",), FOURSQUARE_TERMS),
    "ca": PublicSet(
        "Gowalla check-ins worldwide, of which the protocols keep California and Nevada",
        "https://snap.stanford.edu/data/loc-gowalla_totalCheckins.txt.gz",
        ("loc-gowalla_totalCheckins.txt.gz",),
        'Cite Cho, Myers and Leskovec, "Friendship and Mobility: User Movement in Location-Based Social Networks", '
        "2011. The publisher's page is https://snap.stanford.edu/data/loc-gowalla.html.",
    ),
    "getnext-nyc": PublicSet(
        "GETNext's split of the New York check-ins, which STHGCN and LLM4POI use",
        "https://github.com/songyangme/GETNext/raw/master/dataset/NYC.zip",
        ("NYC_train.csv", "NYC_val.csv", "NYC_test.csv"),
        f"{FOURSQUARE_TERMS} The split is from Yang, Liu and Zhao, 2022.",
    ),
}


def fetch(name: str, origin: str | None = None) -> list[Path]:
    """Return a set's files from the cache, first getting them from the publisher if need be.

    `origin` is a URL or a local copy of the publisher's download, and replaces whatever is cached.
    """
    if name not in SETS:
        raise InputError(f'There is no public set "{name}". Choose from {", ".join(SETS)}.')
    chosen = SETS[name]
    log.info(f"{name}: {chosen.about}.\nTerms: {chosen.terms}")
    folder = default_folder() / "data" / name
    paths = [folder / file for file in chosen.files]
    if origin or not all(path.exists() for path in paths):
        origin = origin or chosen.url
        try:
            data = _download(origin) if origin.startswith(("http://", "https://")) else Path(origin).read_bytes()
            contents = (
                _members(origin, data, chosen.files) if chosen.url.endswith(".zip") else [_whole_gzip(origin, data)]
            )
        except (OSError, ValueError, HTTPException, zipfile.BadZipFile, zlib.error) as error:
            raise ServiceError(
                f"Could not get {name} from {origin}: {error}\n"
                f"Try again, or name a mirror or your own copy: wherenext data {name} --from URL_OR_FILE"
            ) from None
        for path, content in zip(paths, contents, strict=True):
            with replacing(path) as draft:
                draft.write_bytes(content)
    return paths


def _download(url: str) -> bytes:
    log.info(f"Downloading {url}")
    with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as reply:
        blocks = iter(lambda: reply.read(BLOCK), b"")
        return b"".join(track(blocks, "Downloading", (reply.length or 0) // BLOCK + 1))


def _members(origin: str, data: bytes, files: tuple[str, ...]) -> list[bytes]:
    """Return files from any folder of a zip file. Its checksums show a download that was cut short or altered."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
        if missing := set(files) - members.keys():
            raise FileNotFoundError(f"it does not hold {min(missing)}")
        check_unpacked(origin, len(data), sum(members[file].file_size for file in files))
        return [archive.read(members[file]) for file in files]


def _whole_gzip(origin: str, data: bytes) -> bytes:
    if not unpack(origin, data):
        raise OSError("it is empty")
    return data
