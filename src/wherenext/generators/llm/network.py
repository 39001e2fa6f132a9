"""A pretrained model with added tokens and, unless every weight learns, LoRA."""

import copy
from typing import Any, Self

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, linear
from transformers import GenerationConfig

from wherenext.config.llm import Llm
from wherenext.generators.llm.attention import Memory
from wherenext.generators.llm.moments import time_features
from wherenext.generators.llm.vocabulary import Vocabulary

ATTENTION_LAYERS = ["q_proj", "k_proj", "v_proj", "o_proj"]
OTHER_LINEAR_LAYERS = ["gate_proj", "up_proj", "down_proj"]
FULL_SOFTMAX_SAMPLE = 32
ROWS_PER_SOFTMAX = 512


class AddedRows(nn.Module):
    """The embeddings of the added tokens, kept apart so that the words' can stay frozen in bfloat16."""

    levels: Tensor
    features: Tensor

    def __init__(self, words: Tensor, vocabulary: Vocabulary) -> None:
        super().__init__()
        sizes = torch.as_tensor(vocabulary.sizes)
        features = torch.as_tensor(time_features())[: None if vocabulary.with_times else 0]
        self.register_buffer("levels", torch.arange(len(sizes)).repeat_interleave(sizes), persistent=False)
        self.register_buffer("features", features, persistent=False)

        # The model can already tell words apart and copy them, so each row starts as a different word's.
        count = vocabulary.ids + features.shape[1]
        borrowed = words.detach()[torch.randperm(vocabulary.words)[torch.arange(count) % vocabulary.words]].float()
        borrowed += 0.02 * borrowed.std() * torch.randn_like(borrowed)
        centre = borrowed.mean(dim=0)
        self.codes = nn.Parameter(borrowed[: vocabulary.ids].clone())
        self.level_shifts = nn.Parameter(torch.zeros(len(sizes), len(centre)))
        self.time_centre = nn.Parameter(centre)
        self.time_parts = nn.Parameter(borrowed[vocabulary.ids :] - centre)

    def ids(self) -> Tensor:
        return self.codes + embedding(self.levels, self.level_shifts)

    def forward(self) -> Tensor:
        return torch.cat([self.ids(), self.time_centre + self.features @ self.time_parts])


class Network(nn.Module):
    """Reads tokens and scores the next one over the whole vocabulary."""

    def __init__(self, model: Any, vocabulary: Vocabulary, settings: Llm, dtype: torch.dtype) -> None:
        super().__init__()
        self.model, self.words, self.dtype = model, vocabulary.words, dtype
        inputs, outputs = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        self.added_inputs = AddedRows(inputs, vocabulary)
        self.added_outputs = self.added_inputs if outputs is inputs else AddedRows(outputs, vocabulary)
        if settings.tune != "full":
            add_lora(model, settings)
        if settings.gradient_checkpointing:
            model.activation_checkpointing_enable({"use_reentrant": False})
        # Checkpointing acts in training mode only. Nothing here has dropout, so that mode can simply stay on.
        model.train()

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        return self

    @property
    def device(self) -> torch.device:
        return self.added_inputs.codes.device

    def learned(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def embed(self, tokens: Tensor) -> Tensor:
        words = embedding(tokens.clamp(max=self.words - 1), self.model.get_input_embeddings().weight)
        added = embedding((tokens - self.words).clamp(min=0), self.added_inputs()).to(words.dtype)
        return torch.where((tokens < self.words)[..., None], words, added)

    def forward(self, tokens: Tensor, memory: Memory, positions: Tensor | None = None) -> Tensor:
        """Return the last hidden state of each token [requests, tokens, width]."""
        inputs = self.embed(tokens)
        with self._autocast():
            output = self.model.model(inputs_embeds=inputs, position_ids=positions, use_cache=False, memory=memory)
        hidden: Tensor = output.last_hidden_state
        return hidden

    def logits(self, hidden: Tensor) -> Tensor:
        """Return the score of every token [N, vocabulary]. Those of added tokens rank places, so they are float32."""
        with self._autocast():
            words = linear(hidden, self.model.get_output_embeddings().weight[: self.words])
        return torch.cat([words.float(), linear(hidden.float(), self.added_outputs())], dim=1)

    def id_log_probs(self, hidden: Tensor) -> Tensor:
        """Return the log-probability of each ID token [N, IDs], out of the whole vocabulary."""
        ids = slice(self.words, self.words + len(self.added_outputs.codes))
        return torch.cat(
            [self.logits(rows).log_softmax(dim=1)[:, ids].clone() for rows in hidden.split(ROWS_PER_SOFTMAX)]
        )

    def surprise(self, hidden: Tensor, targets: Tensor) -> Tensor:
        """Return an unbiased estimate of each target's cross-entropy over the whole vocabulary (BLCSRec, Eq. 9).

        For an ID token, −log p(token) = −log p(token | an ID token) − log p(an ID token). The first term is cheap.
        The second needs every word's score but is soon near 0 everywhere, so a sample of positions stands for all.
        """
        surprise = hidden.new_zeros(len(targets), dtype=torch.float32)
        words, ids = (targets < self.words).nonzero()[:, 0], (targets >= self.words).nonzero()[:, 0]
        if len(words):
            surprise[words] = cross_entropy(self.logits(hidden[words]), targets[words], reduction="none")
        if len(ids):
            among_ids = linear(hidden[ids].float(), self.added_outputs.ids())
            surprise[ids] = cross_entropy(among_ids, targets[ids] - self.words, reduction="none")
            sample = ids[torch.randperm(len(ids))[:FULL_SOFTMAX_SAMPLE]]
            surprise[sample] -= self.id_log_probs(hidden[sample]).logsumexp(dim=1) * len(ids) / len(sample)
        return surprise

    @torch.no_grad()
    def merged(self) -> Any:
        """Return a copy as a plain transformers model, with LoRA folded in and the added rows in its tables."""
        # Copied straight to the CPU, since a GPU may have no room for a second model.
        on_cpu = {id(weight): nn.Parameter(weight.to("cpu", copy=True)) for weight in self.model.parameters()}
        model = copy.deepcopy(self.model, on_cpu).cpu()
        for name, layer in list(model.named_modules()):
            if isinstance(layer, LoraLayer):
                plain = layer.get_base_layer().float()
                layer.merge()
                model.set_submodule(name, plain.to(self.dtype))
        vars(model).pop("peft_config", None)
        model.resize_token_embeddings(self.words + len(self.added_inputs()), mean_resizing=False)
        model.get_input_embeddings().weight[self.words :] = self.added_inputs().cpu()
        model.get_output_embeddings().weight[self.words :] = self.added_outputs().cpu()
        model.activation_checkpointing_disable()
        # A chat model's own settings sample and penalise repeats, which would demote every return visit.
        ends = {
            name: getattr(model.generation_config, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")
        }
        model.generation_config = GenerationConfig(**ends)
        model.set_attn_implementation("sdpa")
        return model.to(self.dtype).eval()

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def add_lora(model: Any, settings: Llm) -> None:
    """Freeze the model and add adapters, in float32 because small updates vanish in bfloat16."""
    layers = ATTENTION_LAYERS + (OTHER_LINEAR_LAYERS if settings.tune == "linear" else [])
    inject_adapter_in_model(LoraConfig(r=settings.rank, lora_alpha=2 * settings.rank, target_modules=layers), model)
    for layer in model.modules():
        if isinstance(layer, LoraLayer):
            layer.lora_A.float()
            layer.lora_B.float()
            # Autocast would only convert the input back again.
            layer.cast_input_dtype_enabled = False
