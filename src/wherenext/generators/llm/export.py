"""Handing the model, and what it learns from, to other tools."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

from wherenext.data.write import replacing, write_csv
from wherenext.generators.llm.generator import LlmGenerator
from wherenext.outputs import new_folder
from wherenext.progress import track

IDS_FILE = "ids.csv"


def export_model(generator: LlmGenerator, folder: Path) -> None:
    """Write a standard Hugging Face folder with the adapter merged, and beside it each open place's ID."""
    places = generator.corpus.places
    open_places = np.flatnonzero(~places.closed)
    ids = pa.table({"place_id": places.table["place_id"].take(open_places), "sid": generator.prompts.ids(open_places)})

    with new_folder(folder) as draft:
        generator.network.merged().save_pretrained(draft)
        generator.vocabulary.tokenizer.save_pretrained(draft)
        write_csv(ids, draft / IDS_FILE)


def export_tasks(generator: LlmGenerator, path: Path, seed: int) -> int:
    """Write one shuffled pass of examples as JSON Lines of `task`, `prompt` and `completion`. Return how many."""
    lessons, count = generator.lessons(np.random.default_rng(seed)), 0
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        for lesson in track(lessons, "Writing tasks", len(lessons)):
            for example in generator.curriculum.examples(lesson):
                line = {"task": lesson.task, "prompt": example.prompt, "completion": example.answer}
                file.write(json.dumps(line, ensure_ascii=False) + "\n")
                count += 1
    return count
