"""The compact network. Candidates are rows of flat tensors, with the number of their request beside them.

The layers work in float32. Probabilities are float64, whose range needs no logarithms.
"""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as fn

from wherenext.generators.compact.features import LEAD_INPUTS, MEMORY_INPUTS, MOMENT_SIZES, REQUEST_INPUTS
from wherenext.generators.compact.habits import RECENT
from wherenext.generators.compact.nodes import NODE_INPUTS, PRIOR_SLOPES

DROPOUT = 0.1
REST_START = 3
"""Untrained, the rest weighs as much as twenty leads."""
LARGEST_LOGIT = 300
"""Only a network that has gone astray gets this far. Its odds must still be finite, so that it fills a list."""
FEWEST_ROWS = 4
"""A product of fewer rows takes another path through BLAS and rounds differently, which a score would show."""


class Scored(NamedTuple):
    """Places that are scored one by one."""

    request: Tensor
    inputs: Tensor
    handicap: Tensor
    embedding: Tensor


def sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Return the sum of the rows in each of `count` groups."""
    return values.new_zeros((count, *values.shape[1:])).index_add_(0, groups, values)


def _odds(logits: Tensor) -> Tensor:
    return logits.double().clamp(-LARGEST_LOGIT, LARGEST_LOGIT).exp()


def softmax_by(logits: Tensor, groups: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Normalise each group's logits together with one `other` logit [groups]. Return both as probabilities."""
    odds, other = _odds(logits), _odds(other)
    total = other.index_add(0, groups, odds)
    return odds / total.index_select(0, groups), other / total


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply a layer to each row. Missing last columns count as zeros."""
    rows, columns = inputs.shape
    if columns < weight.shape[1]:
        weight = weight[:, :columns]
    if rows < FEWEST_ROWS:
        return fn.linear(torch.constant_pad_nd(inputs, (0, 0, 0, FEWEST_ROWS - rows)), weight, bias)[:rows]
    return fn.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    # Looking for hooks, as a module's own call does, takes as long as a small product.
    __call__ = forward


class Network(nn.Module):
    """Reads a request, splits its probability between returns, leads and the rest, and spells out the rest."""

    prior_slopes: Tensor

    def __init__(self, width: int, codebook_sizes: list[int], categories: int) -> None:
        super().__init__()
        half = width // 2
        # One table holds every level's codes and then the categories. A place's embedding is the sum of its rows.
        self.first_rows = [0, *accumulate(codebook_sizes)]
        self.embeddings = nn.Parameter(0.05 * torch.randn(self.first_rows[-1] + categories, half))
        self.moments = nn.Parameter(0.05 * torch.randn(sum(MOMENT_SIZES), width))
        self.read_request = Linear(REQUEST_INPUTS + RECENT * half, width)
        self.request_block = _block(width, width)

        # A layer to which the request adds a shift needs no bias.
        self.read_memory = Linear(half + MEMORY_INPUTS, width, bias=False)
        self.request_to_memory = Linear(width, width)
        self.first_look = Linear(width, width)
        self.attention = nn.Linear(width, 1)
        self.pooled_block = _block(2 * width, width)
        self.pooled_to_memory = Linear(width, 2 * width + 1)
        self.second_look = Linear(width, width, bias=False)

        self.request_to_leads = Linear(width, 3 * half + 1)
        self.read_leads = Linear(LEAD_INPUTS, half, bias=False)
        self.lead_look = Linear(half, half)

        self.request_to_prefix = Linear(width, half)
        self.read_prefix = nn.ModuleList(Linear(half, half + NODE_INPUTS) for _ in range(len(codebook_sizes) + 1))
        self.register_buffer("prior_slopes", torch.tensor(PRIOR_SLOPES), persistent=False)

    def embed(self, rows: Tensor) -> Tensor:
        """Return the embeddings of places, from their rows of the table [places, levels + 1]."""
        return fn.embedding_bag(rows, self.embeddings, mode="sum")

    def read(self, inputs: Tensor, moments: Tensor, recent: Tensor, memory: Scored) -> tuple[Tensor, Tensor, Tensor]:
        """Return the request state, and the probability of each return and of going somewhere new."""
        state = self.read_request(torch.cat([inputs, self._drop(recent)], dim=1))
        state = state + fn.embedding_bag(moments, self.moments, mode="sum")
        state = state + self.request_block(state)

        owner, (count, width) = memory.request, state.shape
        hidden = self.read_memory(torch.cat([memory.embedding, memory.inputs], dim=1))
        hidden = hidden.add_(self.request_to_memory(state).index_select(0, owner)).relu_()
        hidden = hidden + self.first_look(hidden).relu_()
        # Each remembered place gets a second look that knows its strongest rivals.
        first_logits = (hidden * self.attention.weight).sum(dim=1) + self.attention.bias
        attention, _ = softmax_by(first_logits, owner, state.new_zeros(count))
        pooled = sum_by(hidden * attention.float().unsqueeze(1), owner, count)
        state = state + self.pooled_block(self._drop(torch.cat([state, pooled], dim=1)))

        shift, direction, somewhere_new = self.pooled_to_memory(state).split_with_sizes([width, width, 1], dim=1)
        hidden = self.second_look(hidden).add_(shift.contiguous().index_select(0, owner)).relu_()
        logits = first_logits.add((hidden * direction.contiguous().index_select(0, owner)).sum(dim=1), alpha=1 / 4)
        return state, *softmax_by(logits - memory.handicap, owner, somewhere_new.squeeze(1))

    def weigh_leads(self, state: Tensor, leads: Scored, rest_handicap: Tensor) -> tuple[Tensor, Tensor]:
        """Return the probability of each lead and of the rest, given that the next place is new.

        Every request has as many leads as the others, so they are weighed as a block [requests, seats, features].
        """
        count, half = state.shape[0], leads.embedding.shape[1]
        block = count, leads.inputs.shape[0] // max(count, 1), half
        shift, direction, taste, rest = (
            self.request_to_leads(state).unsqueeze(1).split_with_sizes([half, half, half, 1], 2)
        )
        hidden = (self.read_leads(leads.inputs).view(block) + shift).relu_().view(-1, half)
        hidden = hidden + self.lead_look(hidden).relu_()
        fit = (direction.bmm(hidden.view(block).mT) + taste.bmm(leads.embedding.view(block).mT)).squeeze(1)
        logits = fit / 2 - leads.handicap.view(block[:2]), rest.squeeze(1) + (REST_START - rest_handicap).unsqueeze(1)
        shares = torch.cat(logits, dim=1).softmax(dim=1, dtype=torch.float64)
        return shares[:, :-1].flatten(), shares[:, -1]

    def spell(self, level: int, prefix: Tensor, beam: Tensor, code: Tensor, node_inputs: Tensor) -> Tensor:
        """Return the odds of each branch against the others of its beam, for places that are not scored one by one."""
        wish, slopes = self.read_prefix[level](prefix.relu()).split_with_sizes([prefix.shape[1], NODE_INPUTS], dim=1)
        slopes = (slopes + self.prior_slopes).T.gather(1, beam.expand(NODE_INPUTS, -1))
        logits: Tensor = slopes.mul(node_inputs).sum(dim=0)
        is_suffix = level >= len(self.first_rows) - 1
        if not is_suffix:
            codebook = self.embeddings[self.first_rows[level] : self.first_rows[level + 1]]
            logits = logits + linear(wish, codebook).flatten().index_select(0, code.add(beam, alpha=codebook.shape[0]))
        return _odds(logits)

    def extend(self, prefix: Tensor, rows: Tensor) -> Tensor:
        """Return the state of each prefix after a code, given as its row of the table."""
        return prefix + self.embeddings.index_select(0, rows)

    def _drop(self, values: Tensor) -> Tensor:
        return fn.dropout(values, DROPOUT) if self.training else values


def _block(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(Linear(inputs, 2 * width), nn.ReLU(), Linear(2 * width, width))
