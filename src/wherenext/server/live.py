"""The model being served, which follows its folder."""

import gc
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from wherenext.data.request import Request
from wherenext.errors import ModelError, WherenextError
from wherenext.progress import log
from wherenext.recommender.folder import read_manifest
from wherenext.recommender.model import Recommender, load
from wherenext.server.metrics import Metrics

LONGEST_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Loaded:
    model: Recommender
    fingerprint: str
    since: datetime


@dataclass(frozen=True)
class Failure:
    """The model that last failed, how many seconds to wait before trying it again, and until when."""

    fingerprint: str = ""
    wait: float = 0
    until: float = 0


class LiveModel:
    """A new model takes over once it has answered some requests. Until then, and if it is broken, the old serves."""

    def __init__(self, folder: Path, metrics: Metrics) -> None:
        self._folder, self._metrics = folder, metrics
        self.current = self._load(read_manifest(folder).fingerprint)
        self.fault: str | None = None
        self._failed = Failure()

    def refresh(self) -> None:
        """Switch to the folder's model if that has changed. This never raises."""
        fingerprint = ""
        try:
            fingerprint = read_manifest(self._folder).fingerprint
            if fingerprint != self.current.fingerprint:
                if fingerprint == self._failed.fingerprint and time.monotonic() < self._failed.until:
                    return
                self.current = self._load(fingerprint)
                log.info("Now serving model %s.", fingerprint)
                gc.collect()
                pa.default_memory_pool().release_unused()
            self.fault = None
        except Exception as error:
            self._note_failure(fingerprint, error)
        self._metrics.stale.set(self.fault is not None)

    def _load(self, fingerprint: str) -> Loaded:
        model = load(self._folder)
        if not all(weight.isfinite().all() for weight in model.generator.network.parameters()):
            raise ModelError(f"{self._folder}: some of the model's weights are not numbers. Fit it again.")
        model.recommend_many(_rehearsal(model))
        self._metrics.loads.labels("loaded").inc()
        return Loaded(model, fingerprint, datetime.now(UTC))

    def _note_failure(self, fingerprint: str, error: Exception) -> None:
        # A folder that is still being copied looks broken, so the same model is tried again, ever more seldom.
        wait = min(2 * self._failed.wait, LONGEST_RETRY_SECONDS) if fingerprint == self._failed.fingerprint else 1
        self._failed = Failure(fingerprint, wait, time.monotonic() + wait)
        fault = str(error) if isinstance(error, WherenextError | OSError) else type(error).__name__
        if fault != self.fault:
            self._metrics.loads.labels("failed").inc()
            log.error("Still serving model %s, since the new one cannot be loaded: %s", self.current.fingerprint, fault)
        self.fault = fault


def _rehearsal(model: Recommender) -> list[Request]:
    """Return requests that compile every loop and build every index, so that no caller waits for those."""
    places, user = model.places, next(iter(model.visits.users), None)
    query = None if model.settings.encoder.endpoint else "a place to rehearse"
    return [
        Request(user=user, exclude=places.ids[:1], reasons=True, max_per_category=5),
        Request(lat=places.lat[0], lon=places.lon[0], radius_km=1, categories=[""], query=query),
    ]
