"""Short runs from one fitted LLM: what alignment and GRPO change.

    python benchmarks/llm_short_runs.py MODEL DATA/nyc-user alignment [--steps 150] [--cases 200] [--page FILE.html]
    python benchmarks/llm_short_runs.py MODEL DATA/nyc-user grpo [--steps 50] [--cases 200] [--rewards 0.2 ...]

Both score validation cases, and cut histories to 20 visits to save time.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import wherenext
from wherenext.config.llm import Tasks
from wherenext.data.read import read_cases
from wherenext.evaluation import llm_studies
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.token_map import TokenMap
from wherenext.generators.choose import create_generator
from wherenext.train.supervised import train

HISTORY = 20
NO_TASKS = dict.fromkeys(Tasks.model_fields, 0)
MIXES = {
    "next ID alone": {"next_id": 1},
    "all five tasks": {"next_id": 0.04, "text_to_id": 1, "id_to_text": 0.2, "ids_to_text": 0.05, "texts_to_id": 0.005},
}


def copy_of(model, **llm):
    settings = model.settings.but(llm={"history": HISTORY} | llm)
    generator = create_generator(model.generator.corpus, settings)
    generator.network.load_state_dict(model.generator.network.learned(), strict=False)
    return wherenext.Recommender(settings, model.catalogue, generator, [])


def alignment(start, cases, args):
    models = {}
    for name, mix in MIXES.items():
        models[name] = model = copy_of(start, tasks=NO_TASKS | mix)
        passes = args.steps / len(model.generator.lessons(np.random.default_rng(0)))
        training = model.settings.training.model_copy(update={"epochs": passes / 2, "cooldown": passes / 2})
        began = time.process_time()
        train(model.generator, training, seed=0)
        print(f"{name}: {passes:.3f} passes over {mix} in {time.process_time() - began:.0f} s of CPU")
    places = np.random.default_rng(0).permutation(len(start.places))[: len(cases)]
    token_map = TokenMap.of(models)
    print(llm_studies.text_to_id(models, places), llm_studies.negatives(models, cases), token_map, sep="\n\n")
    if args.page:
        token_map.save(args.page)


def grpo(start, cases, args):
    settings = start.settings.but(grpo={"steps": args.steps, "prompts": 8, "learning_rate": args.learning_rate}).grpo
    print(settings, llm_studies.validity_sweep(copy_of(start), cases, settings, args.rewards), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("set", type=Path)
    parser.add_argument("run", choices=["alignment", "grpo"])
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--rewards", type=float, nargs="+", default=[0.2])
    parser.add_argument("--learning-rate", type=float, default=5e-5, help="of GRPO")
    parser.add_argument("--page", type=Path, help="for the picture of the tokens")
    arguments = parser.parse_args()

    fitted = wherenext.load(arguments.model)
    later = read_cases(arguments.set / "later.csv.gz", fitted.places, "case", "valid")
    chosen = llm_studies.fewer(Cases.of(fitted.visits, *later), arguments.cases)
    {"alignment": alignment, "grpo": grpo}[arguments.run](fitted, chosen, arguments)
