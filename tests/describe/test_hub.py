"""Real local models: two small ones from the Hugging Face Hub, and a random one of Qwen3-Embedding's build."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from tiny_llm import tiny_model
from transformers import AutoTokenizer, Qwen3Config, Qwen3Model

from wherenext.config.describing import Describing
from wherenext.config.encoding import Encoding
from wherenext.describe.embedder import Embedder
from wherenext.describe.prompts import make_prompt
from wherenext.describe.writer import LocalWriter
from wherenext.errors import ServiceError
from wherenext.generators.llm.base import load_base

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["Golden Bowl\nRamen", "Iron Works\nGym", "First National\nBank", "Smile Studio\nDentist\n12 Elm Street, Ely"]


def test_a_sentence_model_ranks_by_meaning_after_saving(tmp_path):
    embedder, vectors = Embedder.fit(TEXTS, Encoding(name=ENCODER))
    embedder.save(tmp_path)
    queries = Embedder.load(tmp_path).embed_queries(["noodle soup", "lift weights", "withdraw cash", "toothache"])
    assert (queries @ vectors.T).argmax(axis=1).tolist() == [0, 1, 2, 3]


def save_random_qwen(folder, seed):
    torch.manual_seed(seed)
    tokenizer = AutoTokenizer.from_pretrained(ENCODER, model_input_names=["input_ids", "attention_mask"])
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    model = Qwen3Model(Qwen3Config(vocab_size=len(tokenizer), num_hidden_layers=1, head_dim=8, **sizes)).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    loaded = SentenceTransformer(str(folder))
    loaded[1] = type(loaded[1])(16, pooling_mode="lasttoken")
    loaded.save(str(folder), create_model_card=False)
    with torch.no_grad():
        last = torch.stack([model(**tokenizer(text, return_tensors="pt"))[0][0, -1, :8] for text in TEXTS])
    return torch.nn.functional.normalize(last).numpy()


def test_a_qwen_folder_gives_its_last_token_cut_and_a_retrained_one_gets_new_vectors(tmp_path):
    folder = tmp_path / "qwen3-embedding"
    for seed in (0, 1):
        expected = save_random_qwen(folder, seed)
        vectors = Embedder.fit(TEXTS, Encoding(name=str(folder), dimensions=8))[1]
        np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_a_local_chat_model_finishes_short_replies_and_cannot_be_sent_control_tokens():
    writer = LocalWriter(Describing(writer=CHAT, max_tokens=12))
    short, long = writer.write(["What is the capital of France?", "Tell a long story."], "Replies")
    assert "Paris" in short
    assert long == ""
    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    facts = make_prompt("Task.", {"name": " ".join(tokenizer.all_special_tokens)}, None)
    assert not set(tokenizer.encode(facts, add_special_tokens=False)) & set(tokenizer.all_special_ids)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ServiceError, match=r'(?s)Cannot load.*"ngram"'):
        Embedder.fit(TEXTS, Encoding(name=str(tmp_path)))
    with pytest.raises(ServiceError, match=r'(?s)Cannot load.*"template"'):
        LocalWriter(Describing(writer=str(tmp_path))).write(["Hello"], "Replies")


def test_pickled_weights_are_never_read(tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "pickled")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    for use in (
        lambda: LocalWriter(Describing(writer=str(folder))).write(["Hello"], "Replies"),
        lambda: Embedder.fit(TEXTS, Encoding(name=str(folder))),
        lambda: load_base(str(folder), torch.float32),
    ):
        with pytest.raises(ServiceError, match=r"model\.safetensors"):
            use()


def test_a_fingerprint_follows_the_weights_and_not_their_precision():
    prints = [
        load_base(tiny_model(seed=seed), dtype).fingerprint
        for seed in (0, 1)
        for dtype in (torch.float32, torch.bfloat16)
    ]
    assert prints[0] == prints[1] != prints[2] == prints[3]
