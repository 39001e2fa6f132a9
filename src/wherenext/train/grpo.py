"""Group relative policy optimisation (BLCSRec, §3.3 and Appendix A.5), for any generator.

It departs from the paper in three ways. The KL term is anchored to the supervised model, since against the previous
policy it is zero with one update a batch. The weights that learn are those that learnt before, not a second adapter.
And all the tokens that continue no ID count as one, which keeps the reward's expected gradient, with less noise.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wherenext.arrays import Floats, Ints, even_batches, positions
from wherenext.config.grpo import Grpo
from wherenext.data.contexts import Contexts
from wherenext.decode.beam import beam_search
from wherenext.decode.eligible import EVERYWHERE, Eligible, Leaves
from wherenext.decode.ranking import Ranking
from wherenext.decode.sampling import Samples, replay, sample
from wherenext.generators.seam import Corpus, Generator
from wherenext.progress import log, track
from wherenext.train.rewards import Reward, accuracy, validity
from wherenext.train.supervised import latest_rows, reproducible

CUTOFFS = (1, 10, 50)


class Outcome(NamedTuple):
    """Acc@1, 10 and 50 on the held-out rows, and whether the new weights stayed."""

    before: dict[int, float]
    after: dict[int, float]
    kept: bool


def reinforce(generator: Generator, settings: Grpo, seed: int, rewards: Sequence[Reward] | None = None) -> Outcome:
    """Run GRPO on the generator in place, and undo it if the mean of Acc@1, 10 and 50 falls on held-out rows."""
    visits = generator.corpus.visits
    held_out = latest_rows(visits, settings.held_out, seed)
    if len(held_out) == 0:
        log.warning("GRPO was skipped: a log of %d visits is too short to check its result on.", len(visits))
        return Outcome({}, {}, kept=False)

    contexts, answers = Contexts.before(visits, held_out), visits.place[held_out]
    before = accuracies(generator, contexts, answers)
    learner = Learner(generator, settings, seed, rewards)
    learner.run(np.delete(np.arange(len(visits)), held_out))
    after = accuracies(generator, contexts, answers)

    kept = sum(after.values()) >= sum(before.values())
    if not kept:
        learner.swap_with_reference()
    changes = ", ".join(f"Acc@{k} {before[k]:.3f} to {after[k]:.3f}" for k in CUTOFFS)
    log.info(
        "GRPO on %d held-out rows: %s. The %s model stays.", len(held_out), changes, "new" if kept else "supervised"
    )
    return Outcome(before, after, kept)


def advantages(rewards: Floats) -> Floats:
    """Return each reward [prompts, G] in standard deviations from its group's mean (Eq. 7)."""
    # The small constant gives a group of equal rewards no advantage, where the equation would divide by zero.
    return np.asarray(
        (rewards - rewards.mean(axis=1, keepdims=True)) / (rewards.std(axis=1, ddof=1, keepdims=True) + 1e-4)
    )


def objective(new: Tensor, old: Tensor, reference: Tensor, drawn: Tensor, advantage: Tensor, settings: Grpo) -> Tensor:
    """Return each sample's loss: minus Eq. 8, averaged over its tokens. Log-probabilities are [samples, tokens]."""
    ratio, advantage = (new - old).exp(), advantage[:, None]
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - settings.clip, 1 + settings.clip) * advantage)
    divergence = (reference - new).exp() - (reference - new) - 1
    return ((settings.kl * divergence - gain) * drawn).sum(dim=1) / drawn.sum(dim=1)


@dataclass(frozen=True, eq=False)
class Rollout:
    """Some prompts' samples, and what stays fixed while the policy learns from them."""

    contexts: Contexts
    samples: Samples
    reference: Tensor
    advantage: Floats

    def loss(self, log_probs: Tensor, settings: Grpo) -> Tensor:
        """Return the summed loss of the samples, given their log-probabilities under the policy as it is now."""
        drawn, advantage = log_probs.new_tensor(self.samples.drawn), log_probs.new_tensor(self.advantage)
        return objective(log_probs, self.samples.log_probs.detach(), self.reference, drawn, advantage, settings).sum()


class Learner:
    """The optimiser, and the weights as they were before it."""

    def __init__(
        self, generator: Generator, settings: Grpo, seed: int, rewards: Sequence[Reward] | None = None
    ) -> None:
        self.generator, self.settings = generator, settings
        self.rewards = rewards or (accuracy, validity(settings.validity_reward))
        self.rng = np.random.default_rng(seed)
        self.weights = [weight for weight in generator.network.parameters() if weight.requires_grad]
        self.reference = [weight.detach().clone() for weight in self.weights]
        self.optimizer = torch.optim.AdamW(self.weights, settings.learning_rate, weight_decay=0, fused=True)
        # The last supervised step leaves its gradients behind.
        self.optimizer.zero_grad()
        # Dropout would make the ratios differ from 1 before anything was learnt.
        generator.network.eval()

    def run(self, rows: Ints) -> None:
        """Take all the steps, on prompts drawn from these rows of the log in proportion to their weights."""
        steps, weights = self.settings.steps, self.generator.corpus.visits.weight[rows].astype(np.float64)
        batches = self.rng.choice(rows, (steps, self.settings.prompts), p=weights / weights.sum())
        with reproducible():
            for batch in track(batches, "GRPO", steps):
                self.step(batch)

    def step(self, rows: Ints) -> None:
        """Sample a group of IDs before each of these rows of the log, and learn from what they earn."""
        generator, settings = self.generator, self.settings
        rollouts = []
        for part in even_batches(len(rows), generator.requests_per_batch):
            rollouts.append(rollout := self.roll_out(rows[part]))
            (rollout.loss(rollout.samples.log_probs, settings) / (len(rows) * settings.group)).backward()
        self._update()
        for _ in range(settings.updates - 1):
            for rollout in rollouts:
                log_probs = replay(generator, rollout.contexts, rollout.samples)
                (rollout.loss(log_probs, settings) / (len(rows) * settings.group)).backward()
            self._update()

    def roll_out(self, rows: Ints) -> Rollout:
        generator, corpus, group = self.generator, self.generator.corpus, self.settings.group
        contexts = Contexts.before(corpus.visits, rows)
        samples = sample(generator, contexts, group, self.rng)
        answers = id_nodes(corpus, corpus.visits.place[rows])[samples.request]
        earned = np.sum([reward(samples.ids, answers) for reward in self.rewards], axis=0)
        reference = samples.log_probs.detach()
        if self.settings.kl:
            with self._as_reference():
                reference = replay(generator, contexts, samples)
        return Rollout(contexts, samples, reference, advantages(earned.reshape(-1, group)).ravel())

    def swap_with_reference(self) -> None:
        """Exchange the weights with those from before, without copying either."""
        for number, weight in enumerate(self.weights):
            weight.data, self.reference[number] = self.reference[number], weight.data

    @contextmanager
    def _as_reference(self) -> Iterator[None]:
        self.swap_with_reference()
        try:
            with torch.no_grad():
                yield
        finally:
            self.swap_with_reference()

    def _update(self) -> None:
        # A sample that the policy has come to find far less likely than before can overflow the KL term.
        if torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True).isfinite():
            self.optimizer.step()
        self.optimizer.zero_grad()


def id_nodes(corpus: Corpus, places: Ints) -> Ints:
    """Return the trie node of each place's ID, as far as it is generated."""
    return np.asarray(corpus.trie.paths[places, corpus.levels - 1])


def accuracies(generator: Generator, contexts: Contexts, answers: Ints) -> dict[int, float]:
    """Return how often the ID of each request's answer is among the 1, 10 and 50 best of a beam search."""
    corpus, batches = generator.corpus, even_batches(len(contexts), generator.requests_per_batch)
    generator.network.eval()
    leaves, ranks = Leaves(corpus.trie, corpus.places.closed), []
    for batch in track(batches, "Checking", len(batches)):
        k = np.full(len(batch), max(CUTOFFS))
        ids = beam_search(
            generator, contexts.take(batch), Eligible(leaves, [EVERYWHERE] * len(batch)), k, generator.beams
        )
        best = Ranking.best(*ids, k, ids.node)
        ranks.append(positions(best.request)[best.place == id_nodes(corpus, answers[batch])[best.request]])
    return {k: int((np.concatenate(ranks) < k).sum()) / len(contexts) for k in CUTOFFS}
