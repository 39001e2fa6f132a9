"""Tiny random language models, and a small corpus for them."""

import atexit
import tempfile
from functools import cache

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from wherenext.config.llm import Llm, Tasks
from wherenext.data.read import read_tables
from wherenext.data.simulate import simulate
from wherenext.generators.llm.generator import LlmGenerator
from wherenext.generators.seam import Corpus
from wherenext.sid.collisions import add_suffix
from wherenext.sid.trie import Trie

CHAT = "{% for turn in messages %}<|im_start|>{{ turn.content }}<|im_end|>{% endfor %}<|im_start|>"
SPARE_ROWS = 7
"""As Qwen has: rows of the embedding table that no token uses."""


@cache
def tiny_model(family="qwen2", tied=True, seed=0):
    """Return the folder of a two-layer model with a token for each byte."""
    scratch = tempfile.TemporaryDirectory()
    atexit.register(scratch.cleanup)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|im_end|>", chat_template=CHAT)
    tokenizer.add_tokens(["<|endoftext|>", "<|im_start|>", "[INST]"], special_tokens=True)
    tokenizer.add_tokens(["<tool_call>"])
    tokenizer.save_pretrained(scratch.name)

    config = AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer) + SPARE_ROWS,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=8,
        initializer_range=0.15,
        tie_word_embeddings=tied,
        eos_token_id=tokenizer.eos_token_id,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        AutoModelForCausalLM.from_config(config).save_pretrained(scratch.name)
    return scratch.name


def corpus_of(places, visits, suffix=True):
    """Return a corpus whose IDs are two random codes of 4 and, unless closeness stands in for it, a suffix."""
    tables = read_tables(places, visits)
    codes = add_suffix(np.random.default_rng(0).integers(4, size=(len(tables.places), 2)))
    sizes = (4, 4, int(codes[:, -1].max()) + 1)[: 3 if suffix else 2]
    return Corpus(tables.places, tables.visits, Trie(codes), sizes, ["Busy at noon."] * len(codes))


@cache
def small_corpus(suffix=True):
    city = simulate(places=40, visits=480, seed=0, searches=0.2)
    return corpus_of(city.places, city.visits, suffix)


def only(**shares):
    """Return the task settings with every other task off."""
    return dict.fromkeys(Tasks.model_fields, 0) | shares


def tiny_generator(corpus=None, family="qwen2", tied=True, **settings):
    settings = Llm(**{"precision": "float32", "history": 8, "rank": 4} | settings)
    return LlmGenerator.create(corpus or small_corpus(), tiny_model(family, tied), settings, seed=0)


def disturb(generator):
    """Move every learning weight, as training would, so that LoRA is no longer the identity."""
    noise = torch.Generator().manual_seed(1)
    for weight in generator.network.learned().values():
        weight.data += 0.05 * torch.randn(weight.shape, generator=noise).to(weight.device)
    return generator
