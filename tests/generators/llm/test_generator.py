from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from tiny_llm import corpus_of, disturb, only, small_corpus, tiny_generator, tiny_model
from transformers import AutoConfig

from wherenext.config.llm import Llm
from wherenext.data.contexts import Contexts
from wherenext.decode.scoring import log_probs
from wherenext.errors import InputError, ModelError, ServiceError
from wherenext.generators.llm import network
from wherenext.generators.llm.attention import attend_in_blocks
from wherenext.generators.llm.base import FAMILIES
from wherenext.generators.llm.generator import LlmGenerator
from wherenext.generators.seam import Frontier
from wherenext.sid.trie import Trie
from wherenext.train.supervised import train

ROWS = np.array([0, 3, 50, 51, 200, 301, 479])


@torch.no_grad()
def score_all(generator, rows=ROWS):
    """Return every place's log-probability before each of the rows [rows, places]."""
    places = len(generator.corpus.places)
    requests, answers = np.divmod(np.arange(len(rows) * places), places)
    scores = log_probs(generator, Contexts.before(generator.corpus.visits, rows), requests, answers)
    return scores.sum(dim=1).view(len(rows), places).cpu()


def plain_log_probs(model, tokens):
    """Return the log-probability of each token after the first, by transformers' own forward pass."""
    tokens = torch.as_tensor(tokens)
    return model(tokens[:, :-1]).logits.log_softmax(dim=2).gather(2, tokens[:, 1:, None])[..., 0]


@pytest.mark.parametrize(("family", "tied"), [*((family, True) for family in FAMILIES), ("llama", False)])
@torch.no_grad()
def test_a_tree_of_beams_scores_as_separate_plain_passes_do(family, tied):
    generator = disturb(tiny_generator(family=family, tied=tied))
    corpus, model = generator.corpus, generator.network.merged()
    ids = [generator.vocabulary.encode(sid) for sid in generator.prompts.ids(np.arange(len(corpus.places)))]
    contexts = Contexts.before(corpus.visits, ROWS)
    for number, scores in enumerate(score_all(generator)):
        prompt = generator.prompts.ask(contexts, number)
        expected = plain_log_probs(model, [prompt + sid for sid in ids])[:, -corpus.levels :].sum(dim=1)
        torch.testing.assert_close(scores, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [1, 3])
def test_scores_do_not_depend_on_the_batch(size):
    generator = disturb(tiny_generator())
    parts = [score_all(generator, ROWS[first : first + size]) for first in range(0, len(ROWS), size)]
    torch.testing.assert_close(torch.cat(parts), score_all(generator), atol=1e-4, rtol=0)


@torch.no_grad()
def test_a_state_can_be_stepped_twice_and_a_request_can_run_out_of_beams():
    generator = tiny_generator()
    trie = generator.corpus.trie
    root = Frontier.at_root(trie, 2)
    state, _ = generator.step(generator.start(Contexts.before(generator.corpus.visits, ROWS[2:4])), root)
    both = root.follow(trie, np.arange(len(root.beam)))
    whole = generator.step(state, both)[1]
    second = generator.step(state, root.follow(trie, np.flatnonzero(root.beam == 1)))[1]
    torch.testing.assert_close(second, whole[both.request[both.beam] == 1])
    assert len(generator.step(state, root.follow(trie, np.zeros(0, int)))[1]) == 0


def test_attention_in_blocks_keeps_its_precision_when_keys_share_a_large_part():
    torch.manual_seed(0)
    query, key, value = torch.randn(2, 4, 300, 8), torch.randn(2, 2, 300, 8), torch.randn(2, 2, 300, 8)
    query[..., 0], key[..., 0] = 30, 400  # As the biases of Qwen2's first layer make them.
    query, key, value = query.bfloat16(), key.bfloat16(), value.bfloat16()
    expected = torch.nn.functional.scaled_dot_product_attention(
        query.double(), key.double(), value.double(), is_causal=True, scale=1, enable_gqa=True
    )
    output = attend_in_blocks(query, key, value, None).transpose(1, 2)
    torch.testing.assert_close(output.double(), expected, atol=0.15, rtol=0)


@pytest.mark.parametrize("prompts", ["brief", "blcsrec"])
@torch.no_grad()
def test_each_tasks_loss_is_the_plain_cross_entropy_of_its_answers(prompts, monkeypatch):
    monkeypatch.setattr(network, "FULL_SOFTMAX_SAMPLE", 10_000)
    generator = disturb(tiny_generator(prompts=prompts, history=3, training={"batch_size": 2}))
    model = generator.network.merged()
    lessons = {lesson.task: lesson for lesson in generator.lessons(np.random.default_rng(0))}
    assert len(lessons) == 7
    for lesson in lessons.values():
        encoded = map(generator.curriculum.encode, generator.curriculum.examples(lesson))
        expected = torch.cat([-plain_log_probs(model, tokens[None])[0, weights[1:] > 0] for tokens, weights in encoded])
        assert generator.loss(lesson).item() == pytest.approx(expected.mean().item(), abs=1e-4)


@torch.no_grad()
def test_the_sampled_part_of_the_loss_is_unbiased(monkeypatch):
    torch.manual_seed(0)
    net = tiny_generator().network
    hidden, targets = torch.randn(100, 32).to(net.device), (net.words + torch.randint(8, (100,))).to(net.device)
    exact = torch.nn.functional.cross_entropy(net.logits(hidden), targets).item()
    estimates = [net.surprise(hidden, targets).mean().item() for _ in range(100)]
    assert np.std(estimates) > 0
    assert np.mean(estimates) == pytest.approx(exact, abs=4 * np.std(estimates) / 10)


def test_gradient_checkpointing_changes_no_gradient():
    def gradients(checkpointing):
        generator = disturb(tiny_generator(gradient_checkpointing=checkpointing))
        runs = []
        generator.network.model.model.layers[0].mlp.register_forward_pre_hook(lambda *_: runs.append(1))
        generator.network.eval()
        torch.manual_seed(0)
        loss = generator.loss(generator.lessons(np.random.default_rng(0))[0])
        scores = log_probs(generator, Contexts.before(generator.corpus.visits, ROWS), np.arange(7), np.arange(7))
        (loss - scores.sum()).backward()
        return len(runs), [weight.grad for weight in generator.network.learned().values()]

    (plain_runs, plain), (runs, checkpointed) = gradients(False), gradients(True)
    assert runs == 2 * plain_runs
    torch.testing.assert_close(checkpointed, plain)


@pytest.mark.parametrize(
    ("family", "tied", "tune", "precision"),
    [
        ("qwen2", True, "attention", "float32"),
        ("llama", False, "linear", "bfloat16"),
        ("llama", True, "full", "float32"),
    ],
)
def test_ten_examples_are_memorised(family, tied, tune, precision):
    places = pa.table({"place_id": list("abcdefghij"), "lat": [40.7] * 10, "lon": [-74.0] * 10})
    times = [f"2025-04-0{1 + number % 7}T{2 * number:02}:00" for number in range(10)]
    corpus = corpus_of(places, pa.table({"user_id": list("0123456789"), "place_id": places["place_id"], "time": times}))
    training = {"epochs": 50, "cooldown": 30, "learning_rate": 0.02, "batch_size": 10}
    settings = {"tune": tune, "precision": precision, "tasks": only(next_id=1), "training": training}
    generator = tiny_generator(corpus, family, tied, **settings)
    train(generator, generator.settings.training, seed=0)

    written = generator.write_freely(generator.start(Contexts.before(corpus.visits, np.arange(10))))
    assert written.tolist() == [generator.vocabulary.encode(sid) for sid in generator.prompts.ids(corpus.visits.place)]


def test_a_model_without_a_search_log_learns_to_find_places_by_name():
    names = ["ox", "fig", "zulu", "crab"]
    places = pa.table({"place_id": names, "name": names, "lat": [40.7] * 4, "lon": [-74.0] * 4})
    corpus = corpus_of(places, pa.table({"user_id": ["u"], "place_id": ["ox"], "time": ["2025-04-07T12:00"]}))
    training = {"epochs": 60, "cooldown": 40, "learning_rate": 0.01}
    generator = tiny_generator(corpus, tune="full", tasks=only(catalogue_search=1), training=training)
    train(generator, generator.settings.training, seed=0)

    here = {"lat": np.full(4, 40.7), "lon": np.full(4, -74.0), "query": corpus.places.ids}
    written = generator.write_freely(generator.start(replace(Contexts.before(corpus.visits, np.zeros(4, int)), **here)))
    assert written.tolist() == [generator.vocabulary.encode(sid) for sid in generator.prompts.ids(np.arange(4))]


def test_each_way_of_tuning_trains_its_own_weights():
    def learned(**settings):
        return {name: weight.shape for name, weight in tiny_generator(**settings).network.learned().items()}

    attention, linear, full = learned(), learned(tune="linear", rank=2), learned(tune="full")
    assert not any("mlp" in name for name in attention)
    assert attention["model.model.layers.0.self_attn.q_proj.lora_A.default.weight"] == (4, 32)
    assert linear["model.model.layers.0.mlp.up_proj.lora_A.default.weight"] == (2, 32)
    assert "model.model.embed_tokens.weight" in full.keys() - linear.keys()


@pytest.mark.parametrize(("tied", "tune"), [(True, "attention"), (False, "linear"), (True, "full"), (False, "full")])
def test_a_loaded_generator_gives_the_same_scores(tmp_path, tied, tune):
    generator = disturb(tiny_generator(tied=tied, tune=tune))
    generator.save(tmp_path / "saved")
    loaded = LlmGenerator.load(tmp_path / "saved", generator.corpus, generator.settings)
    assert torch.equal(score_all(loaded), score_all(generator))


def test_one_seed_gives_one_start_and_leaves_the_callers_random_state():
    tiny_model()
    state = torch.get_rng_state()
    first, second, other = (LlmGenerator.create(small_corpus(), tiny_model(), Llm(), seed) for seed in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(first.network.learned(), second.network.learned(), atol=0, rtol=0)
    assert not torch.equal(first.network.added_inputs.codes, other.network.added_inputs.codes)


def test_a_changed_base_model_is_refused(tmp_path):
    generator = tiny_generator()
    generator.origin["base"] = tiny_model(seed=1)
    generator.save(tmp_path / "saved")
    with pytest.raises(ModelError, match="not those that this model was trained on"):
        LlmGenerator.load(tmp_path / "saved", generator.corpus, generator.settings)


def test_a_folder_without_a_model_and_an_unsupported_family_are_explained(tmp_path):
    with pytest.raises(ServiceError, match=r'(?s)Cannot load.*"compact"'):
        LlmGenerator.create(small_corpus(), str(tmp_path), Llm(), seed=0)
    AutoConfig.for_model("gpt2").save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"is a gpt2 model.*qwen2"):
        LlmGenerator.create(small_corpus(), str(tmp_path), Llm(), seed=0)


def test_suffixes_beyond_any_seen_share_the_last_tokens_probability():
    generator = tiny_generator()
    corpus = generator.corpus
    last = int(np.argmax(corpus.trie.codes[:, -1]))
    twins = [place for place in range(len(corpus.places)) if place != last][:2]
    codes = corpus.trie.codes.copy()
    codes[twins] = codes[last] + [[0, 0, 1], [0, 0, 2]]
    grown = generator.over(replace(corpus, trie=Trie(codes), codebook_sizes=(4, 4, corpus.codebook_sizes[-1] + 2)))
    no_history = np.array([0])
    before, after = score_all(generator, no_history)[0].exp(), score_all(grown, no_history)[0].exp()
    torch.testing.assert_close(after[[last, *twins]], (before[last] / 3).expand(3), rtol=1e-4, atol=0)


def test_a_few_steps_move_the_real_smollm2_towards_valid_ids():
    training = {"epochs": 0.1, "cooldown": 0, "learning_rate": 0.02, "batch_size": 1, "held_out": 0}
    settings = Llm(history=5, tasks=only(next_id=1), training=training)
    try:
        generator = LlmGenerator.create(small_corpus(), "HuggingFaceTB/SmolLM2-135M-Instruct", settings, seed=0)
    except ServiceError as error:
        pytest.skip(str(error))

    def chance_of_a_valid_id():
        return score_all(generator, np.array([301])).exp().sum()

    before = chance_of_a_valid_id()
    train(generator, settings.training, seed=0)
    assert chance_of_a_valid_id() > 20 * before
