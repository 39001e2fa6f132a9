"""Time and GPU memory of a supervised step, a GRPO step and a search, on random weights of Qwen2.5-1.5B's shape.

    python benchmarks/llm_shape.py [--layers 28] [--config FILE.toml]

The city is simulated. SmolLM2's tokenizer, filled up to Qwen's size, stands in for Qwen's.
"""

import argparse
import tempfile
import time

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config

import wherenext
from wherenext.config.settings import Settings
from wherenext.data.read import read_tables
from wherenext.generators.choose import create_generator
from wherenext.recommender.fitting import build_catalogue
from wherenext.train.grpo import Learner
from wherenext.train.supervised import Run

WORDS = 151_665
SHAPE = {"hidden_size": 1536, "intermediate_size": 8960, "num_attention_heads": 12, "num_key_value_heads": 2}


def write_model(folder, layers):
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.add_tokens([f"<filler{number}>" for number in range(WORDS - len(tokenizer))])
    tokenizer.save_pretrained(folder)
    config = Qwen2Config(vocab_size=151_936, num_hidden_layers=layers, tie_word_embeddings=True, **SHAPE)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def report(label, work):
    """Print the time of a second run of the work, and the most memory that either run held."""
    on_gpu = torch.cuda.is_available()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    for _ in range(2):
        began = time.perf_counter()
        work()
        if on_gpu:
            torch.cuda.synchronize()
    memory = f"{torch.cuda.max_memory_allocated() / 2**30:.1f} GiB" if on_gpu else "no GPU"
    print(f"{label}: {time.perf_counter() - began:.2f} s, {memory}")


def main(folder, layers, config):
    write_model(folder, layers)
    settings, city = Settings.of(config, generator=folder), wherenext.simulate()
    tables = read_tables(city.places, city.visits)
    catalogue = build_catalogue(tables, settings)
    generator = create_generator(catalogue.corpus(tables.visits), settings)
    lesson = next(lesson for lesson in generator.lessons(np.random.default_rng(0)) if lesson.task == "next_id")

    run = Run(generator, settings.training, seed=0, checkpoint=None)
    answers = (lesson.stops - lesson.starts).sum()
    report(f"A supervised step of {answers} answers", lambda: run.take_step(generator, [lesson], 1))
    run.optimizers.clear()
    learner, rows = Learner(generator, settings.grpo, seed=0), np.resize(lesson.stops - 1, settings.grpo.prompts)
    report(f"A GRPO step of {len(rows)} prompts, whose random samples end early", lambda: learner.step(rows))
    model = wherenext.Recommender(settings, catalogue, generator, [])
    report("The top 10 for one user", lambda: model.recommend(city.users[0]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--layers", type=int, default=28)
    parser.add_argument("--config")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, args.layers, args.config)
