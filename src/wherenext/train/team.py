"""The processes that `torchrun` starts, training one model. A process by itself is a team of one.

Only tensors and bytes pass between them, never pickles, and they need no folder in common.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from wherenext.errors import InputError, ServiceError

LONGEST_WAIT = timedelta(days=30)
"""For the leader, which may describe places for days. A process that dies is noticed at once."""
BYTES_AT_ONCE = 64 << 20


@dataclass(frozen=True)
class Team:
    """Every member must call the same methods in the same order. The one of rank 0 leads."""

    rank: int = 0
    size: int = 1
    gradient_group: Any = None

    def map(self, work: Callable[[int], float], count: int) -> list[float]:
        """Return `work(0)` to `work(count - 1)`, of which each member does its share."""
        results = np.zeros(count)
        for number in range(self.rank, count, self.size):
            results[number] = work(number)
        if self.size > 1:
            with _noticing_absence():
                dist.all_reduce(torch.from_numpy(results))
        return [float(result) for result in results]

    def wait_for_all(self) -> None:
        # No member has the result of a map before every member has come to it.
        self.map(float, 1)

    def send(self, path: Path | None) -> None:
        """As the leader, send a file or a folder, which need not exist."""
        if self.size == 1:
            return
        if path:
            for file in filter(Path.is_file, [path, *path.rglob("*")]):
                _broadcast(bytes(file.relative_to(path)))
                with file.open("rb") as stream:
                    while _broadcast(stream.read(BYTES_AT_ONCE)):
                        pass
        _broadcast()

    @contextmanager
    def received(self) -> Iterator[Path]:
        """Yield a copy of what the leader sends, and remove it afterwards."""
        with tempfile.TemporaryDirectory() as scratch:
            while name := _broadcast():
                file = Path(scratch, "copy", os.fsdecode(name))
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("wb") as stream:
                    while stream.write(_broadcast()):
                        pass
            yield Path(scratch, "copy")


ALONE = Team()


@contextmanager
def joined() -> Iterator[Team]:
    """Yield the team of the processes that `torchrun` started. Each takes one GPU, if its machine has any."""
    if not dist.is_torchelastic_launched():
        yield ALONE
        return
    if gpus := torch.cuda.device_count():
        if int(os.environ["LOCAL_WORLD_SIZE"]) > gpus:
            raise InputError(f"Each process needs a GPU of its own. Give torchrun --nproc-per-node {gpus}.")
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("gloo", timeout=LONGEST_WAIT)
    try:
        yield Team(dist.get_rank(), dist.get_world_size(), dist.new_group(backend="nccl" if gpus else "gloo"))
    finally:
        dist.destroy_process_group()


class Gradients:
    """Gives every member's network the mean gradient of a step's batches, of which each member took its share."""

    def __init__(self, network: nn.Module, team: Team) -> None:
        self._team = team
        self._module: nn.Module = _Loss(network)
        if team.size > 1:
            # A generator owns its loss, and need not use every weight in every batch.
            # DDP warns when a batch does use them all, so it gets one that none uses.
            self._module.register_parameter("unused", nn.Parameter(next(network.parameters()).new_zeros(1)))
            self._module = DistributedDataParallel(
                self._module, process_group=team.gradient_group, find_unused_parameters=True
            )

    def of(self, loss_of: Callable[[int], Tensor], batches: int) -> list[float]:
        """Return the loss of each batch. The team's size must divide their number."""
        module, size = self._module, self._team.size

        def backward(number: int) -> float:
            has_more = number + size < batches
            with module.no_sync() if has_more and isinstance(module, DistributedDataParallel) else nullcontext():
                loss: Tensor = module(partial(loss_of, number))
                (loss / (batches // size)).backward()
            return loss.item()

        return self._team.map(backward, batches)


class _Loss(nn.Module):
    """DistributedDataParallel watches one `forward`, whereas a generator calls on its network many times for a loss."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


def _broadcast(data: bytes = b"") -> bytes:
    """Return the leader's bytes."""
    with _noticing_absence():
        dist.broadcast(length := torch.tensor([len(data)]), 0)
        buffer = bytearray(data.ljust(int(length)))
        if buffer:
            dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
    return bytes(buffer)


@contextmanager
def _noticing_absence() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ServiceError("Another process of this fit has stopped, and its own message says why.") from error
