import csv
import json

import numpy as np
import pytest
import torch
from tiny_llm import disturb, tiny_generator
from transformers import AutoModelForCausalLM, AutoTokenizer

from wherenext.config.llm import Tasks
from wherenext.data.contexts import Contexts
from wherenext.decode.scoring import log_probs
from wherenext.errors import InputError
from wherenext.generators.llm.export import export_model, export_tasks


@pytest.mark.parametrize(
    ("family", "tied", "tune"), [("qwen2", True, "attention"), ("llama", False, "linear"), ("qwen2", False, "full")]
)
@torch.no_grad()
def test_transformers_alone_gives_the_exported_model_the_same_scores(tmp_path, family, tied, tune):
    generator = disturb(tiny_generator(family=family, tied=tied, tune=tune))
    contexts = Contexts.before(generator.corpus.visits, np.array([50]))
    export_model(generator, tmp_path / "out")
    expected = log_probs(generator, contexts, np.array([0]), np.array([7]))[0].cpu()

    model, loading = AutoModelForCausalLM.from_pretrained(tmp_path / "out", output_loading_info=True)
    assert not any(loading.values())
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    with (tmp_path / "out" / "ids.csv").open() as file:
        sid = {row["place_id"]: row["sid"] for row in csv.DictReader(file)}[generator.corpus.places.ids[7]]
    prompt = generator.vocabulary.tokenizer.decode(generator.prompts.ask(contexts, 0))
    tokens = tokenizer(prompt + sid, return_tensors="pt").input_ids
    scores = model(tokens).logits[0, -4:-1].log_softmax(dim=1)[range(3), tokens[0, -3:]]
    torch.testing.assert_close(scores, expected, atol=1e-4, rtol=0)

    asked = tokens[:, :-3]
    free = model.generate(asked, attention_mask=torch.ones_like(asked), max_new_tokens=3)[:, -3:]
    assert generator.write_freely(generator.start(contexts)).tolist() == free.tolist()


def test_a_folder_with_files_is_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        export_model(tiny_generator(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_exported_tasks_hold_every_example_of_a_pass(tmp_path):
    generator = tiny_generator()
    count = export_tasks(generator, tmp_path / "tasks.jsonl", seed=0)
    lines = [json.loads(line) for line in (tmp_path / "tasks.jsonl").read_text("utf-8").splitlines()]
    assert len(lines) == count == sum(len(lesson.starts) for lesson in generator.lessons(np.random.default_rng(0)))
    assert {line["task"] for line in lines} == set(Tasks.model_fields)
    answers = {line["completion"] for line in lines if line["task"] == "text_to_id"}
    assert answers == set(generator.prompts.ids(np.arange(40)))
