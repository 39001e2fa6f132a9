"""The compact network. Candidates are rows of flat tensors, with the number of their request beside them."""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as fn

from wherenext.generators.compact.features import LEAD_INPUTS, MEMORY_INPUTS, MOMENT_SIZES, REQUEST_INPUTS
from wherenext.generators.compact.habits import RECENT
from wherenext.generators.compact.likeness import REMOTE_HANDICAP

NODE_INPUTS = 4
DROPOUT = 0.1
REST_START = 3
"""Untrained, the rest weighs as much as twenty leads."""


class Scored(NamedTuple):
    """Places that are scored one by one."""

    request: Tensor
    inputs: Tensor
    handicap: Tensor
    embedding: Tensor


def sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Return the sum of the rows in each of `count` groups."""
    return values.new_zeros((count, *values.shape[1:])).index_add_(0, groups, values)


def log_softmax_by(logits: Tensor, groups: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Normalise each group's logits together with one `other` logit [groups]. Return both as log-probabilities."""
    peak = other.detach().scatter_reduce(0, groups, logits.detach(), "amax")
    total = peak + (other - peak).exp().index_add(0, groups, (logits - peak[groups]).exp()).log()
    return logits - total.index_select(0, groups), other - total


class Network(nn.Module):
    """Reads a request, splits its probability between returns, leads and the rest, and spells out the rest."""

    def __init__(self, width: int, codebook_sizes: list[int], categories: int) -> None:
        super().__init__()
        half = width // 2
        # One table holds every level's codes and then the categories. A place's embedding is the sum of its rows.
        self.first_rows = [0, *accumulate(codebook_sizes)]
        self.embeddings = nn.Parameter(0.05 * torch.randn(self.first_rows[-1] + categories, half))
        self.moments = nn.ParameterList(0.05 * torch.randn(size, width) for size in MOMENT_SIZES)
        self.read_request = nn.Linear(REQUEST_INPUTS + RECENT * half, width)
        self.request_block = _block(width, width)

        self.read_memory = nn.Linear(MEMORY_INPUTS + half, width)
        self.request_to_memory = nn.Linear(width, width)
        self.first_look = nn.Linear(width, width)
        self.attention = nn.Linear(width, 1)
        self.pooled_block = _block(2 * width, width)
        self.pooled_to_memory = nn.Linear(width, 2 * width + 1)
        self.second_look = nn.Linear(width, width)

        self.request_to_leads = nn.Linear(width, 3 * half + 1)
        self.read_leads = nn.Linear(LEAD_INPUTS, half)
        self.lead_look = nn.Linear(half, half)

        self.request_to_prefix = nn.Linear(width, half)
        self.read_prefix = nn.ModuleList(nn.Linear(half, half + NODE_INPUTS) for _ in range(len(codebook_sizes) + 1))

    def embed(self, rows: Tensor) -> Tensor:
        """Return the embeddings of places, from their rows of the table [places, levels + 1]."""
        return self.embeddings.index_select(0, rows.flatten()).view(*rows.shape, self.embeddings.shape[1]).sum(dim=1)

    def read(self, inputs: Tensor, moments: Tensor, recent: Tensor, memory: Scored) -> tuple[Tensor, Tensor, Tensor]:
        """Return the request state, and the log-probability of each return and of going somewhere new."""
        state = self.read_request(torch.cat([inputs, self._drop(recent.flatten(1))], dim=1))
        for table, moment in zip(self.moments, moments.T, strict=True):
            state = state + table.index_select(0, moment)
        state = state + self.request_block(state)

        owner = memory.request
        hidden = self.read_memory(torch.cat([memory.inputs, memory.embedding], dim=1))
        hidden = hidden.add_(self.request_to_memory(state).index_select(0, owner)).relu_()
        hidden = hidden + self.first_look(hidden).relu_()
        # Each remembered place gets a second look that knows its strongest rivals.
        first_logits = self.attention(hidden).squeeze(1)
        attention, _ = log_softmax_by(first_logits, owner, state.new_zeros(len(state)))
        pooled = sum_by(hidden * attention.exp()[:, None], owner, len(state))
        state = state + self.pooled_block(self._drop(torch.cat([state, pooled], dim=1)))

        shift, direction, somewhere_new = self.pooled_to_memory(state).split([state.shape[1], state.shape[1], 1], 1)
        hidden = self.second_look(hidden).add_(shift.index_select(0, owner)).relu_()
        logits = first_logits + (hidden * direction.index_select(0, owner)).sum(dim=1) / 4
        return state, *log_softmax_by(logits - memory.handicap, owner, somewhere_new.squeeze(1))

    def weigh_leads(self, state: Tensor, leads: Scored, rest_handicap: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log-probability of each lead and of the rest, given that the next place is new."""
        half = leads.embedding.shape[1]
        shift, direction, taste, rest = self.request_to_leads(state).split([half, half, half, 1], dim=1)
        hidden = self.read_leads(leads.inputs).add_(shift.index_select(0, leads.request)).relu_()
        hidden = hidden + self.lead_look(hidden).relu_()
        logits = hidden * direction.index_select(0, leads.request)
        logits = logits.addcmul(leads.embedding, taste.index_select(0, leads.request)).sum(dim=1) / 2
        return log_softmax_by(logits - leads.handicap, leads.request, rest.squeeze(1) + REST_START - rest_handicap)

    def spell(self, level: int, prefix: Tensor, beam: Tensor, code: Tensor, node_inputs: Tensor) -> Tensor:
        """Return the log-probability of each branch given its beam, for the places that are not scored one by one.

        `node_inputs` starts with the log of the popularity under the branch, which is the prior that is adjusted here.
        """
        is_suffix = level >= len(self.first_rows) - 1
        wish, slopes = self.read_prefix[level](prefix.relu()).split([prefix.shape[1], NODE_INPUTS], dim=1)
        logits = (
            node_inputs[:, 0]
            - REMOTE_HANDICAP * node_inputs[:, -1]
            + (slopes.index_select(0, beam) * node_inputs).sum(dim=1)
        )
        if not is_suffix:
            codebook = self.embeddings[self.first_rows[level] : self.first_rows[level + 1]]
            logits = logits + (wish @ codebook.T).flatten().index_select(0, beam * len(codebook) + code)
        return log_softmax_by(logits, beam, prefix.new_full((len(prefix),), -torch.inf))[0]

    def extend(self, level: int, prefix: Tensor, code: Tensor) -> Tensor:
        """Return the state of each prefix after its code at this level."""
        return prefix + self.embeddings.index_select(0, self.first_rows[level] + code)

    def _drop(self, values: Tensor) -> Tensor:
        return fn.dropout(values, DROPOUT, self.training)


def _block(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
