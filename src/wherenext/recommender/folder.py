"""The model folder: a manifest, and the one subfolder of files that it names.

Replacing the manifest is the only step that changes which model the folder holds, so a crash at any moment leaves the
old model or the new one, whole.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, StringConstraints, ValidationError
from safetensors import SafetensorError

from wherenext.errors import ModelError
from wherenext.progress import log

FORMAT = 1
MANIFEST = "manifest.json"
LOCK = ".lock"
CHECKPOINTS = ".checkpoints"
CONTENTS_PATTERN = "contents-" + "[0-9a-f]" * 12
DRAFT_PATTERN = ".draft-" + "[0-9a-f]" * 8

Result = TypeVar("Result")


class Header(BaseModel):
    """The part of a manifest that is the same in every format."""

    product: Literal["wherenext"]
    format: int


class Manifest(Header):
    fingerprint: Annotated[str, StringConstraints(pattern="^[0-9a-f]{12}$")]
    """A hash of all the checksums. It ties the generator to its IDs, and names the subfolder."""
    sha256: dict[str, str]

    @property
    def contents(self) -> str:
        return f"contents-{self.fingerprint}"


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise ModelError(f"{folder} is not a wherenext model: it has no {MANIFEST}. Make one with `wherenext fit`.")
    try:
        text = path.read_bytes()
        if (found := Header.model_validate_json(text).format) != FORMAT:
            raise ModelError(
                f"{folder} has model format {found}, but this wherenext reads {FORMAT}. Upgrade wherenext."
            )
        return Manifest.model_validate_json(text)
    except ValidationError:
        raise ModelError(f"{path} is damaged or is not a wherenext manifest. Restore it, or fit again.") from None


def read(folder: Path, read_contents: Callable[[Path], Result]) -> Result:
    """Check every file against the manifest and read them. A model that is replaced meanwhile is read anew."""
    while True:
        manifest = read_manifest(folder)
        try:
            found = _checksums(folder / manifest.contents)
            for name, checksum in manifest.sha256.items():
                if found.get(name) != checksum:
                    fault = "damaged" if name in found else "missing"
                    raise ModelError(f"{folder / manifest.contents / name} is {fault}. Restore it, or fit again.")
            return read_contents(folder / manifest.contents)
        except Exception:
            if read_manifest(folder) == manifest:
                raise


def check_target(folder: Path) -> None:
    """Refuse a path that holds anything but a model or an empty folder."""
    if (folder / MANIFEST).is_file():
        read_manifest(folder)
    elif folder.exists() and not (folder.is_dir() and all(_is_ours(path) for path in folder.iterdir())):
        raise ModelError(f"{folder} exists and is not a wherenext model, so it was left alone. Choose another path.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ModelError(f"Cannot write {folder}, since {nearest} is not a folder that you may write to.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out. Readers never wait."""
    lock = FileLock(folder.resolve() / LOCK, is_singleton=True)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.warning("Waiting for another fit or update of %s to finish.", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def remove_checkpoints(folder: Path) -> None:
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)


def write(folder: Path, write_contents: Callable[[Path], None]) -> None:
    """Make `folder` hold the model that `write_contents` writes into an empty subfolder."""
    check_target(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        draft = folder / f".draft-{secrets.token_hex(4)}"
        try:
            _remove_leftovers(folder)
            (draft / "contents").mkdir(parents=True)
            write_contents(draft / "contents")
            _publish(draft, folder)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"{folder}: cannot write the model ({error}). What was there is unchanged.") from error
        finally:
            _remove_leftovers(folder)


def _remove_leftovers(folder: Path) -> None:
    """Remove drafts and replaced models, which take up room and may hold someone who has since been forgotten."""
    current = read_manifest(folder).contents if (folder / MANIFEST).exists() else None
    for path in [*folder.glob(DRAFT_PATTERN), *folder.glob(CONTENTS_PATTERN)]:
        if path.name != current:
            shutil.rmtree(path, ignore_errors=True)
            if path.exists():
                log.warning("Could not remove %s, which holds an earlier model and its visits. Delete it.", path)


def _publish(draft: Path, folder: Path) -> None:
    checksums = _checksums(draft / "contents")
    fingerprint = hashlib.sha256(json.dumps(checksums).encode()).hexdigest()[:12]
    manifest = Manifest(product="wherenext", format=FORMAT, fingerprint=fingerprint, sha256=checksums)
    (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
    # File by file, since saving a model over itself must not leave a moment without it.
    for name in checksums:
        # safetensors writes files that only their owner can read; the manifest has the usual permissions.
        shutil.copymode(draft / MANIFEST, draft / "contents" / name)
        _move(draft / "contents" / name, folder / manifest.contents / name)
    for subfolder in {folder / parent for name in checksums for parent in Path(manifest.contents, name).parents}:
        _flush_names(subfolder)
    _move(draft / MANIFEST, folder / MANIFEST)
    _flush_names(folder)


def _move(source: Path, target: Path) -> None:
    with source.open("r+b") as file:
        os.fsync(file.fileno())
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _flush_names(folder: Path) -> None:
    """Make the renames in a folder outlast a power cut. Windows cannot open a folder to do so."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _is_ours(path: Path) -> bool:
    return path.name in (LOCK, CHECKPOINTS) or path.match(CONTENTS_PATTERN) or path.match(DRAFT_PATTERN)


def _checksums(folder: Path) -> dict[str, str]:
    checksums = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                checksums[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums
