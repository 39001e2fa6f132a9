"""Running numbered work on Ray Data. The data stays in files: Ray carries only numbers and small results."""

import json
import logging
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from wherenext import errors
from wherenext.errors import InputError, ServiceError, WherenextError, needs_extra
from wherenext.progress import log

MOST_FAILED_STARTS = 3


@dataclass(frozen=True)
class Cluster:
    """A running Ray cluster, and how much of it to use. Each worker holds its own copy of the model."""

    address: str
    """HOST:PORT of the head, or `auto` for the cluster that this machine has joined."""
    workers: int | None = None
    """The most workers. The default is as many as fit."""
    cpus: int = 1
    """The cores, and so the threads, of each worker."""
    gpus: float | None = None
    """The GPUs of each worker. The default is one for a neural encoder or an LLM, if the cluster has any."""

    def __post_init__(self) -> None:
        # Ray would take an empty address or "local" as an order to start a cluster, which listens on the network.
        if not re.fullmatch(r"auto|[^/]+:\d+", self.address):
            raise InputError(
                f'"{self.address}" is not the address of a Ray cluster. Run on one of its machines, and give "auto" '
                "or the HOST:PORT that `ray start --head` printed."
            )
        if self.cpus < 1 or (self.workers is not None and self.workers < 1) or (self.gpus or 0) < 0:
            raise InputError('"workers" and "cpus" must be at least 1, and "gpus" at least 0.')


def run_on(cluster: Cluster, work: Callable[[int], Any], count: int, suits_gpu: bool) -> Generator[Any, None, None]:
    """Yield `work(0)` to `work(count - 1)` in any order. Each must be fit for JSON, and safe to repeat."""
    with _connected(cluster.address) as ray:
        has = ray.cluster_resources()
        gpus = float(suits_gpu and "GPU" in has) if cluster.gpus is None else cluster.gpus
        room = int(min(has.get("CPU", 0) // cluster.cpus, has.get("GPU", 0) / gpus if gpus else count))
        if not room:
            log.warning(f"The cluster has no room for a worker of {cluster.cpus} CPUs and {gpus:g} GPUs. Waiting.")
        most = min(cluster.workers or count, count)
        numbers = ray.data.from_items([{"number": number} for number in range(count)], override_num_blocks=count)
        numbers.context.enable_progress_bars = False
        numbers.context.max_consecutive_actor_init_deaths = MOST_FAILED_STARTS
        # An LLM may well spend longer on one part than the half hour after which Ray gives up.
        numbers.context.execution_no_progress_timeout_s = -1
        results = numbers.map(
            _Actor,
            fn_constructor_args=(work, bool(gpus)),
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=max(1, min(room, most)), max_size=most),
            num_cpus=cluster.cpus,
            num_gpus=gpus,
        )
        try:
            for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for row in batch.to_pylist():
                    if row["error"]:
                        raise getattr(errors, row["error"], ServiceError)(row["value"])
                    yield json.loads(row["value"])
        except ray.exceptions.ActorDiedError as error:
            raise ServiceError(
                f"{error}\nRay cannot start a worker. Is wherenext installed on every machine?"
            ) from error


class _Actor:
    def __init__(self, work: Callable[[int], Any], has_gpu: bool) -> None:
        self.work = work
        if not has_gpu:
            # Ray leaves a machine's GPUs visible to the workers that were given none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def __call__(self, row: dict[str, int]) -> dict[str, str]:
        try:
            return {"error": "", "value": json.dumps(self.work(int(row["number"])))}
        except (WherenextError, OSError) as error:
            # Raised, it would reach the user inside Ray's traceback.
            return {"error": type(error).__name__, "value": str(error)}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Yield the `ray` module, connected. A connection that the caller has made is used and left open."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with needs_extra("ray", "Running on a cluster"):
        import ray.data
    if ray.is_initialized():
        if address not in ("auto", current := ray.get_runtime_context().gcs_address):
            raise InputError(f'This process is connected to Ray at {current}, not {address}. Give "auto" to use it.')
        yield ray
        return
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise ServiceError(f'Cannot connect to Ray at "{address}": {error}') from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        yield ray
    finally:
        ray.shutdown()
