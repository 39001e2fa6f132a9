"""The LLM behind the generator seam. All the beams of a request share one pass over its prompt."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from wherenext.arrays import Bools, Floats, Ints, positions
from wherenext.config.llm import Llm
from wherenext.data.contexts import Contexts
from wherenext.devices import best_device
from wherenext.errors import InputError, ModelError
from wherenext.generators.llm.attention import KeysAndValues, Memory
from wherenext.generators.llm.base import load_base, working_dtype
from wherenext.generators.llm.curriculum import Curriculum, Lesson
from wherenext.generators.llm.network import Network
from wherenext.generators.llm.prompts import Prompts
from wherenext.generators.llm.vocabulary import Vocabulary
from wherenext.generators.seam import Corpus, Frontier, Generator, Wanted

ORIGIN_FILE = "llm.json"
WEIGHTS_FILE = "llm.safetensors"
LENGTH_STEP = 16
"""Sequences are padded to a multiple of this, because a CPU compiles a kernel for every new shape of matrix."""


@dataclass(frozen=True, eq=False)
class State:
    """Each request has one row of tokens: its prompt, then the codes of all its beams, level after level."""

    past: KeysAndValues
    hidden: Tensor
    """[beams, width] After each beam's last token."""
    sees: Bools
    """[beams, tokens] The tokens of its request's row that each beam follows: the prompt and its own codes."""
    beam_of_branch: Ints


class LlmGenerator:
    """A pretrained language model that has learnt to write IDs."""

    def __init__(self, corpus: Corpus, name: str, sizes: Sequence[int], settings: Llm, seed: int) -> None:
        device = best_device()
        dtype = working_dtype(settings, device)
        base = load_base(name, torch.float32 if settings.tune == "full" else dtype)
        self.settings, self.beams = settings, settings.beams
        # One prompt keeps a CPU busy, and unpadded it has the same scores whatever else is in the batch.
        self.requests_per_batch = settings.training.batch_size if device.type == "cuda" else 1
        self.origin = {"base": base.name, "fingerprint": base.fingerprint, "codebook_sizes": list(sizes)}
        self.vocabulary = Vocabulary(base.tokenizer, sizes, with_times=settings.prompts == "brief")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network: Network = Network(base.model, self.vocabulary, settings, dtype).to(device)
        config = base.model.config
        limits = settings.max_tokens, config.max_position_embeddings, getattr(config, "sliding_window", None)
        self._max_tokens: int = min(filter(None, limits))
        self._draw_on(corpus)

    @classmethod
    def create(cls, corpus: Corpus, name: str, settings: Llm, seed: int) -> Self:
        """Return an untrained generator on the model `name`: a name on the Hugging Face Hub, or a folder."""
        return cls(corpus, name, [int(size) for size in corpus.codebook_sizes], settings, seed)

    @classmethod
    def load(cls, folder: Path, corpus: Corpus, settings: Llm) -> Self:
        origin = json.loads((folder / ORIGIN_FILE).read_text(encoding="utf-8"))
        generator = cls(corpus, origin["base"], origin["codebook_sizes"], settings, seed=0)
        if generator.origin["fingerprint"] != origin["fingerprint"]:
            raise ModelError(
                f'{folder}: the weights of "{origin["base"]}" are not those that this model was trained on. '
                "Restore that version of it, or fit again."
            )
        saved = load_file(folder / WEIGHTS_FILE)
        for name, weight in generator.network.learned().items():
            weight.data.copy_(saved[name])
        return generator

    def save(self, folder: Path) -> None:
        """Write what was learnt, and the name of the base model in place of its frozen weights."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ORIGIN_FILE).write_text(json.dumps(self.origin, indent=2), encoding="utf-8")
        save_file({name: weight.detach() for name, weight in self.network.learned().items()}, folder / WEIGHTS_FILE)

    def over(self, corpus: Corpus, to_learn: bool = False) -> Self:
        other = copy.copy(self)
        other._draw_on(corpus)
        return other

    def lessons(self, rng: np.random.Generator) -> Sequence[Lesson]:
        return self.curriculum.lessons(rng)

    def loss(self, lesson: Lesson) -> Tensor:
        encoded = [self.curriculum.encode(example) for example in self.curriculum.examples(lesson)]
        inputs = self._padded([tokens[:-1] for tokens, _ in encoded])
        targets, weights = (self._padded([row[1:] for row in rows]) for rows in zip(*encoded, strict=True))
        taught = weights > 0
        surprise = self.network.surprise(self.network(inputs, Memory())[taught], targets[taught])
        return (surprise * weights[taught].float()).mean()

    def start(self, contexts: Contexts, wanted: Wanted | None = None) -> State:
        return self.read([self.prompts.ask(contexts, number) for number in range(len(contexts))])

    def read(self, prompts: Sequence[Sequence[int]]) -> State:
        """Return the state after these prompts, each of which is a request."""
        lengths, each, memory = np.array([len(prompt) for prompt in prompts]), np.arange(len(prompts)), Memory()
        hidden = self.network(self._padded(prompts), memory)
        return State(memory.after, hidden[each, lengths - 1], np.arange(hidden.shape[1]) < lengths[:, None], each)

    def floor(self, state: State, k: Ints) -> Floats:
        return np.zeros(len(k))

    def step(self, state: State, frontier: Frontier) -> tuple[State, Tensor]:
        trie, vocabulary, level = self.corpus.trie, self.vocabulary, frontier.level
        if len(frontier.node) == 0:
            return state, torch.zeros(0, device=self.network.device)
        parents = state.beam_of_branch[frontier.source]
        if level == 0:
            state = replace(state, hidden=state.hidden[parents], sees=state.sees[parents])
        else:
            state = self._extend(
                state, frontier.request, parents, vocabulary.tokens_of(trie.code[frontier.node], level - 1)
            )

        columns = vocabulary.tokens_of(trie.code[frontier.child], level) - vocabulary.words
        scores = self.network.id_log_probs(state.hidden)[frontier.beam, columns]
        # Places that came after training may share a suffix token, and then share its probability.
        _, token, sharers = np.unique(frontier.beam * vocabulary.ids + columns, return_inverse=True, return_counts=True)
        return replace(state, beam_of_branch=frontier.beam), scores - scores.new_tensor(np.log(sharers[token]))

    @torch.inference_mode()
    def write_freely(self, state: State) -> Ints:
        """Return each request's likeliest tokens [requests, levels], one by one and out of the whole vocabulary."""
        each = np.arange(len(state.hidden))
        written = [self.network.logits(state.hidden).argmax(dim=1).cpu().numpy()]
        while len(written) < self.corpus.levels:
            state = self._extend(state, each, each, written[-1])
            written.append(self.network.logits(state.hidden).argmax(dim=1).cpu().numpy())
        return np.stack(written, axis=1)

    def _extend(self, state: State, request: Ints, parents: Ints, tokens: Ints) -> State:
        """Return the state of new beams, each of which adds a token to a beam of `state`."""
        requests, old = len(state.past[0][0]), state.sees.shape[1]
        slot = positions(request)
        new = slot.max() + 1
        inputs, depths = np.zeros((2, requests, new), np.int64)
        inputs[request, slot], depths[request, slot] = tokens, state.sees.sum(axis=1)[parents]
        # Every slot sees itself, so that an unused one attends to something.
        visible = np.tile(np.eye(new, old + new, old, dtype=bool), (requests, 1, 1))
        visible[request, slot, :old] = state.sees[parents]

        memory = Memory(state.past, self._tensor(visible[:, None]))
        hidden = self.network(self._tensor(inputs), memory, self._tensor(depths))[request, slot]
        return replace(state, past=memory.after, hidden=hidden, sees=visible[request, slot])

    def _draw_on(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.prompts = Prompts(corpus, self.vocabulary, self.settings, self._max_tokens)
        self.curriculum = Curriculum(self.prompts, self.settings)

    def _padded(self, rows: Sequence[Any]) -> Tensor:
        """Pad on the right, where causal attention never looks."""
        padded = pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True)
        return pad(padded, (0, -padded.shape[1] % LENGTH_STEP)).to(self.network.device)

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.network.device)


def as_llm(generator: Generator) -> LlmGenerator:
    if not isinstance(generator, LlmGenerator):
        raise InputError("This needs a model with an LLM generator. Fit one with --generator Qwen/Qwen2.5-1.5B.")
    return generator
