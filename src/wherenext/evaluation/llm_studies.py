"""BLCSRec's studies: the ablation ladder (Table 2), the validity reward (Table 3) and hard negatives (Fig. 3b)."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from wherenext.arrays import Bools, Ints, even_batches, unit_rows
from wherenext.config.grpo import Grpo
from wherenext.config.llm import Tasks
from wherenext.data.read import Tables
from wherenext.decode.sampling import INVALID, sample
from wherenext.decode.scoring import log_probs
from wherenext.errors import InputError
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.evaluate import Table, model_ranker, rank_cases
from wherenext.evaluation.metrics import Estimate, estimate, ranks_of
from wherenext.generators.choose import create_generator
from wherenext.generators.llm.generator import LlmGenerator, as_llm
from wherenext.generators.llm.templates import PLACE_LONG
from wherenext.progress import track
from wherenext.recommender.fitting import build_catalogue
from wherenext.recommender.model import Recommender
from wherenext.train.grpo import CUTOFFS, Learner, id_nodes
from wherenext.train.supervised import train

VALIDITY_REWARDS = (0.1, 0.2, 0.3, 0.4, 0.5)
EXPLICIT = ("id_to_text", "text_to_id")
IMPLICIT = ("ids_to_text", "texts_to_id")
SAMPLES = 16

Row = dict[str, Estimate]


def ladder(model: Recommender, cases: Cases, grpo: Grpo) -> Table:
    """Fit the model's own data and settings anew, adding one part of the method at each rung."""
    if model.settings.encoder.vectors:
        raise InputError("The ladder embeds the places with and without profiles, so it cannot use your own vectors.")
    tables = Tables(model.places, model.visits, np.arange(len(model.places)))
    bare = build_catalogue(tables, model.settings.but(describe={"profiles": False}))
    profiled = build_catalogue(tables, model.settings.but(describe={"profiles": True}))
    # A task that the model left out takes part at its default share.
    shares = {task: share or getattr(Tasks(), task) for task, share in model.settings.llm.tasks}

    rows = {}
    for name, catalogue, tasks in (
        ("untuned", bare, ()),
        ("+ next ID", bare, ("next_id",)),
        ("+ profiles", profiled, ("next_id",)),
        ("+ explicit alignment", profiled, ("next_id", *EXPLICIT)),
        ("+ implicit alignment", profiled, ("next_id", *EXPLICIT, *IMPLICIT)),
    ):
        mix = {task: share * (task in tasks) for task, share in shares.items()} if tasks else shares
        settings = model.settings.but(llm={"tasks": mix})
        generator = create_generator(catalogue.corpus(model.visits), settings)
        curve = train(generator, settings.training, settings.seed) if tasks else []
        rung = Recommender(settings, catalogue, generator, curve)
        rows[name] = measure(rung, cases)
    rows["+ GRPO"] = measure_after_grpo(rung, cases, grpo)
    return Table("Ablation ladder (BLCSRec, Table 2)", len(cases), rows)


def validity_sweep(model: Recommender, cases: Cases, grpo: Grpo, rewards: Sequence[float] = VALIDITY_REWARDS) -> Table:
    """Run GRPO from the model's weights once for each validity reward."""
    rows = {"before GRPO": measure(model, cases)}
    for reward in rewards:
        rows[f"reward {reward:g}"] = measure_after_grpo(
            model, cases, grpo.model_copy(update={"validity_reward": reward})
        )
    return Table("The validity reward (BLCSRec, Table 3)", len(cases), rows)


def measure_after_grpo(model: Recommender, cases: Cases, grpo: Grpo) -> Row:
    """Measure what GRPO makes of the model, better or worse, and then give it back its weights."""
    learner = Learner(model.generator, grpo, model.settings.seed)
    try:
        learner.run(np.arange(len(model.visits)))
        return measure(model, cases)
    finally:
        learner.swap_with_reference()


@torch.inference_mode()
def measure(model: Recommender, cases: Cases) -> Row:
    """Return the accuracy of the usual search, and the share of invalid IDs when the model writes freely (Eq. 11)."""
    generator, rng = as_llm(model.generator), np.random.default_rng(0)
    ranks = ranks_of(rank_cases(model, model_ranker(model), cases, max(CUTOFFS)), cases.answers)
    valid = {tuple(tokens) for tokens in _id_tokens(generator).tolist()}
    greedy, sampled = [], []
    for batch in _batches(generator, len(cases), "Writing freely"):
        contexts = cases.contexts.take(batch)
        greedy += [tuple(tokens) not in valid for tokens in generator.write_freely(generator.start(contexts)).tolist()]
        sampled += (sample(generator, contexts, SAMPLES, rng).ids == INVALID).reshape(-1, SAMPLES).mean(axis=1).tolist()
    invalid = {"invalid, greedy": np.array(greedy), "invalid, sampled": np.array(sampled)}
    return _row({f"Acc@{k}": ranks <= k for k in CUTOFFS} | invalid, cases.groups)


@torch.inference_mode()
def negatives(models: Mapping[str, Recommender], cases: Cases) -> Table:
    """Return how often each model finds the answer likelier than the place most like it, and than a random place."""
    rows = {}
    for name, model in models.items():
        generator, wins = as_llm(model.generator), []
        rivals = np.column_stack([cases.answers, rivals_of(model, cases.answers)])
        for batch in _batches(generator, len(cases), "Ranking rivals"):
            requests = np.repeat(np.arange(len(batch)), 3)
            scores = log_probs(generator, cases.contexts.take(batch), requests, rivals[batch].ravel())
            totals = scores.sum(dim=1).view(-1, 3).cpu().numpy()
            wins.append(totals[:, :1] > totals[:, 1:])
        rows[name] = _row(dict(zip(("similar", "random"), np.concatenate(wins).T, strict=True)), cases.groups)
    return Table("The answer against one negative (BLCSRec, Fig. 3b)", len(cases), rows)


def rivals_of(model: Recommender, answers: Ints) -> Ints:
    """Return, for each answer, the place with the most similar text and a random one [answers, 2], with other IDs."""
    ids = id_nodes(model.generator.corpus, np.arange(len(model.places)))
    if ids.min() == ids.max():
        raise InputError("Every place has the same ID, so there is no negative to rank against.")
    vectors, rng = unit_rows(model.catalogue.vectors), np.random.default_rng(0)
    rivals = []
    for answer in answers:
        others = np.flatnonzero(ids != ids[answer])
        rivals.append((others[(vectors @ vectors[answer])[others].argmax()], rng.choice(others)))
    return np.array(rivals)


@torch.inference_mode()
def text_to_id(models: Mapping[str, Recommender], places: Ints) -> Table:
    """Return how often each model, writing freely, turns a place's description into its first code and its ID."""
    rows = {}
    for name, model in models.items():
        generator, written = as_llm(model.generator), []
        prompts = generator.prompts
        for batch in _batches(generator, len(places), "Naming places"):
            texts = (prompts.frame("text_to_id", prompts.description(place, PLACE_LONG)) for place in places[batch])
            written.append(generator.write_freely(generator.read([prompts.encode(text) for text in texts])))
        right = np.concatenate(written) == _id_tokens(generator)[places]
        rows[name] = _row({"first code": right[:, 0], "whole ID": right.all(axis=1)}, np.arange(len(places)))
    return Table("From a place's text to its ID", len(places), rows)


def fewer(cases: Cases, most: int) -> Cases:
    """Return up to `most` of the cases, the same ones each time."""
    if not len(cases):
        raise InputError("There are no cases among the later visits.")
    return cases.take(np.random.default_rng(0).permutation(len(cases)) < most)


def _id_tokens(generator: LlmGenerator) -> Ints:
    codes = generator.corpus.trie.codes
    return np.column_stack([generator.vocabulary.tokens_of(codes[:, n], n) for n in range(generator.corpus.levels)])


def _batches(generator: LlmGenerator, count: int, label: str) -> Iterator[Ints]:
    parts = even_batches(count, generator.requests_per_batch)
    return track(parts, label, len(parts))


def _row(measures: Mapping[str, Bools], groups: Ints) -> Row:
    return {name: found for name, values in measures.items() if (found := estimate(values, groups))}
