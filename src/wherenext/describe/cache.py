"""Finished calls, kept on disk so that neither a rerun nor a crash repeats one."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from wherenext.config.settings import Settings
from wherenext.data.cache import default_folder
from wherenext.errors import InputError

FILE = "calls.sqlite"
LOCK_SECONDS = 600
ANYONE = ""
"""The source of an answer that may depend on any user. No user has an empty ID."""

SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, answer BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sources (user BLOB, key BLOB, PRIMARY KEY (user, key)) WITHOUT ROWID;
"""


def key_of(*parts: object) -> bytes:
    """Return a digest of everything that an answer depends on. Questions themselves are never stored."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).digest()


@dataclass(frozen=True)
class Cache:
    """Answers by key, and the users whose visits went into each."""

    database: sqlite3.Connection

    def get(self, key: bytes) -> bytes | None:
        found = self.database.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()
        return None if found is None else bytes(found[0])

    def missing(self, keys: Sequence[bytes]) -> list[int]:
        """Return the position of each distinct key that has no answer yet."""
        first_position: dict[bytes, int] = {}
        for position, key in enumerate(keys):
            first_position.setdefault(key, position)
        known = "SELECT 1 FROM answers WHERE key = ?"
        return [at for key, at in first_position.items() if not self.database.execute(known, (key,)).fetchone()]

    def put(self, answers: Iterable[tuple[bytes, bytes]], users: Sequence[str] = ()) -> None:
        """Store answers together with their sources, so that none is ever on disk without them."""
        answers = list(answers)
        with self.database:
            self.database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", answers)
            self._credit((key, users) for key, _ in answers)

    def credit(self, sources: Iterable[tuple[bytes, Sequence[str]]]) -> None:
        """Record whose visits went into each key's question."""
        with self.database:
            self._credit(sources)

    def forget(self, users: Iterable[str]) -> None:
        """Erase every answer that these users went into."""
        with self.database:
            for user in (*users, ANYONE):
                theirs = "key IN (SELECT key FROM sources WHERE user = ?)"
                self.database.execute(f"DELETE FROM answers WHERE {theirs}", (key_of(user),))
                self.database.execute("DELETE FROM sources WHERE user = ?", (key_of(user),))

    def _credit(self, sources: Iterable[tuple[bytes, Sequence[str]]]) -> None:
        rows = ((key_of(user), key) for key, users in sources for user in users)
        self.database.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", rows)


@contextmanager
def open_cache(folder: Path | None) -> Iterator[Cache]:
    path = (folder or default_folder()) / FILE
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # It holds what a model wrote about people, so only its owner may read it.
        path.touch(0o600)
    except OSError as error:
        raise InputError(
            f'Cannot keep a cache at {path} ({error.strerror}).\nSet "cache" to another folder.'
        ) from error
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_SECONDS)) as database:
            database.executescript(SCHEMA)
            yield Cache(database)
    except sqlite3.DatabaseError as error:
        raise InputError(f'{path}: {error}.\nDelete this cache, or set "cache" to another folder.') from error


def forget_users(settings: Settings, users: Sequence[str]) -> None:
    """Erase from the caches all that came from these users' visits.

    That is their profiles, the profiles of the places they visited, and all place vectors.
    """
    for folder in {settings.describe.cache, settings.encoder.cache, None} if users else ():
        if ((folder or default_folder()) / FILE).exists():
            with open_cache(folder) as cache:
                cache.forget(users)
