"""The supervised loop: a steady rate until the held-out rows stop improving, then a cool-down over all rows."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from itertools import count, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from wherenext.arrays import Ints, even_batches
from wherenext.config.training import Training
from wherenext.data.contexts import Contexts
from wherenext.data.visits import Visits
from wherenext.decode.scoring import log_probs
from wherenext.errors import InputError
from wherenext.generators.seam import Generator
from wherenext.progress import log, track
from wherenext.train.muon import Muon
from wherenext.train.team import ALONE, Gradients, Team

CHECKS = 8
"""The fewest looks at the held-out rows in a steady phase that runs to its end."""
PATIENCE = 2
FEWEST_HELD_OUT = 32
SHORTEST_END = 0.02
"""The held-out rows are drawn from at least this much of a log's end, which in a large one spans more than an hour."""
WARMUP_STEPS = 30
SECONDS_BETWEEN_CHECKPOINTS = 10
"""Or longer, so that saving takes no more than a fiftieth of the time."""


@dataclass(frozen=True)
class Check:
    """A point on the training curve."""

    step: int
    loss: float
    """The generator's own loss, averaged since the previous check."""
    held_out: float | None
    """The negative log-likelihood of the held-out rows. None once they are being trained on."""


def train(
    generator: Generator, training: Training, seed: int, checkpoint: Path | None = None, team: Team = ALONE
) -> list[Check]:
    """Train the generator in place and return the curve. A run resumes from `checkpoint` if that file exists.

    A team shares the batches of each step, so its size must divide `training.accumulation`. Only its leader has a
    checkpoint. Every member sees the same losses, and so stops at the same step.
    """
    corpus = generator.corpus
    most = training.held_out and max(training.held_out, int(SHORTEST_END * len(corpus.visits)))
    withheld = latest_rows(corpus.visits, most, seed)
    held_out = np.sort(np.random.default_rng(seed).permutation(withheld)[: training.held_out])
    earlier = np.delete(np.arange(len(corpus.visits)), withheld)
    learner = generator.over(replace(corpus, visits=corpus.visits.take(earlier)))
    run = Run(generator, training, seed, checkpoint, team)

    with reproducible():
        steady = run.steps_in(learner, training.epochs)
        stretch = min(math.ceil(steady / CHECKS), training.check_every)
        for step, loss in run.advance(learner, "Training", 0, 0 if run.cooldown_start else steady):
            if step % stretch == 0 or step == steady:
                surprise = held_out_loss(learner, corpus.visits, held_out, team) if len(held_out) else None
                run.record(loss, surprise)
                if has_stopped_improving(run.curve):
                    break

        run.cooldown_start = run.cooldown_start or run.step
        length = run.steps_in(generator, training.cooldown)
        if run.cooldown_start < steady:
            # A log that was learned in less than one pass needs no longer ones to cool down.
            length = min(length, math.ceil(training.cooldown * run.cooldown_start))
        end = run.cooldown_start + length
        for step, loss in run.advance(generator, "Cooling down", run.cooldown_start, end):
            if step == end:
                run.record(loss, None)
    return run.curve


def latest_rows(visits: Visits, most: int, seed: int) -> Ints:
    """Return the rows to hold out: the latest ones, or a random choice from a log without times."""
    size = min(most, len(visits) // 10)
    if size < min(most, FEWEST_HELD_OUT):
        size = 0
    shuffled = np.random.default_rng(seed).permutation(len(visits))
    return np.sort(shuffled[np.argsort(visits.time[shuffled], kind="stable")][len(visits) - size :])


@torch.no_grad()
def held_out_loss(generator: Generator, visits: Visits, rows: Ints, team: Team) -> float:
    """Return the mean negative log-likelihood of these rows of the log."""
    generator.network.eval()
    batches = even_batches(len(rows), generator.requests_per_batch)

    def surprise(number: int) -> float:
        batch = rows[batches[number]]
        scores = log_probs(generator, Contexts.before(visits, batch), np.arange(len(batch)), visits.place[batch])
        return -scores.sum().item()

    return sum(team.map(surprise, len(batches))) / len(rows)


def has_stopped_improving(curve: Sequence[Check]) -> bool:
    losses = [check.held_out for check in curve if check.held_out is not None]
    return len(losses) > PATIENCE and min(losses[-PATIENCE:]) >= min(losses[:-PATIENCE])


@contextmanager
def reproducible() -> Iterator[None]:
    """Choose GPU kernels that add in a fixed order, and leave the caller's random state as it was."""
    before = torch.are_deterministic_algorithms_enabled()
    with torch.random.fork_rng():
        if torch.cuda.is_available() and not before:
            torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            if torch.cuda.is_available() and not before:
                torch.use_deterministic_algorithms(False)


def _optimizers(network: torch.nn.Module, training: Training) -> list[torch.optim.Optimizer]:
    layers = network.modules() if training.optimizer == "muon" else ()
    linear = {layer.weight for layer in layers if isinstance(layer, torch.nn.Linear) and min(layer.weight.shape) > 1}
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    matrices, others = [w for w in weights if w in linear], [w for w in weights if w not in linear]
    adamw = torch.optim.AdamW(others, weight_decay=training.weight_decay, fused=True)
    return [adamw, Muon(matrices, training.weight_decay)] if matrices else [adamw]


class Run:
    """The optimiser and how far it has come. A step depends only on the seed and its number, so a run can resume."""

    def __init__(
        self, generator: Generator, training: Training, seed: int, checkpoint: Path | None, team: Team = ALONE
    ) -> None:
        self.training, self.seed, self.checkpoint = training, seed, checkpoint
        self.weights = {name: weight for name, weight in generator.network.named_parameters() if weight.requires_grad}
        self.optimizers = _optimizers(generator.network, training)
        self.step = 0
        self.cooldown_start = 0
        self.curve: list[Check] = []
        self._losses: list[float] = []
        self._save_after = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
        if team.rank == 0:
            team.send(checkpoint)
        with team.received() if team.rank else nullcontext(checkpoint) as saved:
            if saved and saved.exists():
                self._resume(saved)
        self._gradients = Gradients(generator.network, team)

    def steps_in(self, generator: Generator, passes: float) -> int:
        batches = len(generator.lessons(np.random.default_rng(self.seed)))
        return math.ceil(passes * batches / self.training.accumulation)

    def advance(self, generator: Generator, label: str, first: int, end: int) -> Iterator[tuple[int, float]]:
        """Take what is left of the steps `first:end`. After each, yield its number and the recent mean loss."""
        group = self.training.accumulation
        passes = (generator.lessons(np.random.default_rng([self.seed, first, number])) for number in count())
        lessons = islice((lesson for one_pass in passes for lesson in one_pass), (self.step - first) * group, None)
        for _ in track(range(self.step, end), label, max(end - self.step, 0)):
            cooling = (end - self.step) / (end - first) if self.cooldown_start else 1
            self.take_step(generator, list(islice(lessons, group)), min(1, (self.step + 1) / WARMUP_STEPS) * cooling)
            yield self.step, float(np.mean(self._losses))
            if self.checkpoint and time.monotonic() > self._save_after:
                self._save(self.checkpoint)
        generator.network.eval()

    def record(self, loss: float, held_out: float | None) -> None:
        self.curve.append(Check(self.step, loss, held_out))
        self._losses.clear()
        log.info("Step %d: loss %.3f%s", self.step, loss, "" if held_out is None else f", held out {held_out:.3f}")

    def take_step(self, generator: Generator, lessons: list[Any], share_of_rate: float) -> None:
        """Learn from these batches in one update, at this share of the learning rate."""

        def loss_of(number: int) -> torch.Tensor:
            # Seeded batch by batch, so that it does not matter which process takes which.
            torch.manual_seed(self.seed * 1_000_003 + self.step * len(lessons) + number)
            return generator.loss(lessons[number])

        generator.network.train()
        generator.network.zero_grad()
        self._losses += self._gradients.of(loss_of, len(lessons))
        if not torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0, foreach=True).isfinite():
            raise InputError(f"Training diverged at step {self.step}. Set a lower training.learning_rate.")
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = self.training.learning_rate * share_of_rate
            optimizer.step()
        self.step += 1

    def _save(self, path: Path) -> None:
        began = time.monotonic()
        tensors = {name: weight.detach() for name, weight in self.weights.items()}
        for (name, weight), (number, optimizer) in product(self.weights.items(), enumerate(self.optimizers)):
            tensors |= {f"{name}/{number}/{kind}": moment for kind, moment in optimizer.state.get(weight, {}).items()}
        position = {"step": self.step, "cooldown_start": self.cooldown_start, "losses": self._losses}
        curve = [asdict(check) for check in self.curve]
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        save_file(tensors, partial, {"position": json.dumps(position), "curve": json.dumps(curve)})
        partial.replace(path)
        self._save_after = began + max(SECONDS_BETWEEN_CHECKPOINTS, 50 * (time.monotonic() - began))

    def _resume(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            position, curve = (json.loads(file.metadata()[key]) for key in ("position", "curve"))
        self.step, self.cooldown_start, self._losses = position["step"], position["cooldown_start"], position["losses"]
        self.curve = [Check(**check) for check in curve]
        for name, tensor in load_file(path).items():
            if name in self.weights:
                self.weights[name].data.copy_(tensor)
            else:
                owner, number, kind = name.split("/")
                weight = self.weights[owner]
                self.optimizers[int(number)].state[weight][kind] = tensor.to(weight.device, copy=True)
        log.info("Resuming from step %d.", self.step)
