"""Attention for prompts and for the trees of beams that grow from them, plugged into transformers."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "wherenext"
BLOCK = 128

KeysAndValues = dict[int, tuple[Tensor, Tensor]]
"""For each layer, two tensors [requests, heads, tokens, width]."""


@dataclass(frozen=True, eq=False)
class Memory:
    """What one pass may look back on. It reads `before` and fills `after`, so earlier passes stay as they were."""

    before: KeysAndValues = field(default_factory=dict)
    visible: Tensor | None = None
    """Which old and new tokens each new token sees [requests, 1, new, old + new]. None for a prompt."""
    after: KeysAndValues = field(default_factory=dict)


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, scaling: float, memory: Memory, **_: Any
) -> tuple[Tensor, None]:
    """Return the attention's output [requests, new, heads, width], in the form that transformers expects."""
    query, key = query.to(value.dtype), key.to(value.dtype)
    if memory.before:
        old_key, old_value = memory.before[module.layer_idx]
        key, value = torch.cat([old_key, key], dim=2), torch.cat([old_value, value], dim=2)
    # Gradient checkpointing runs a layer a second time, and the first result is the one in the graph.
    memory.after.setdefault(module.layer_idx, (key, value))

    if query.device.type == "cpu":
        return attend_in_blocks(query * scaling, key, value, memory.visible), None
    # With a mask, the GPU's fused kernels need as many key heads as query heads.
    key, value = (part.repeat_interleave(query.shape[1] // part.shape[1], dim=1) for part in (key, value))
    causal = memory.visible is None
    output = scaled_dot_product_attention(query, key, value, memory.visible, is_causal=causal, scale=scaling)
    return output.transpose(1, 2).contiguous(), None


def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    """Attend by plain matrix products that skip the future. On a CPU they beat PyTorch's fused kernel threefold."""
    requests, heads, new, width = query.shape
    key_heads, old = key.shape[1], key.shape[2] - new
    if visible is None:
        visible = torch.ones(1, 1, new, new, dtype=torch.bool).tril()
    bias = torch.where(visible, 0, -torch.inf).to(query.dtype)[:, :, None]
    # Softmax ignores what all keys share, and a large common part would use up the few digits of a bfloat16 score.
    key = key - key[:, :, :1]
    outputs = []
    for first in range(0, new, BLOCK):
        rows, seen = slice(first, first + BLOCK), old + min(first + BLOCK, new)
        scores = query[:, :, rows].reshape(requests, key_heads, -1, width) @ key[:, :, :seen].mT
        scores = scores.view(requests, key_heads, heads // key_heads, -1, seen) + bias[..., rows, :seen]
        output = scores.softmax(dim=-1).flatten(2, 3) @ value[:, :, :seen]
        outputs.append(output.view(requests, heads, -1, width).transpose(1, 2))
    return torch.cat(outputs, dim=1)


AttentionInterface.register(NAME, attend)
