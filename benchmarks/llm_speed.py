"""Time the LLM generator beside TRL and transformers, on the same weights and histories in one run.

    pip install trl
    python benchmarks/llm_speed.py MODEL [supervised] [grpo] [loss] [decoding]

MODEL is a fitted model with brief prompts. The peers get its merged export, the same LoRA and the same precision.
Every history has 50 visits, as in the papers. The first step of each contestant is not timed.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

import wherenext
from wherenext.config.grpo import Grpo
from wherenext.data.contexts import Contexts
from wherenext.decode.beam import beam_search
from wherenext.decode.eligible import EVERYWHERE, Eligible
from wherenext.decode.scoring import log_probs
from wherenext.generators.llm.curriculum import Lesson
from wherenext.generators.llm.export import export_model
from wherenext.generators.llm.generator import LlmGenerator
from wherenext.generators.llm.network import ATTENTION_LAYERS
from wherenext.train.grpo import Learner, objective
from wherenext.train.supervised import Run

HISTORY = 50
STEPS = 4
GRPO = Grpo(prompts=1)


class Clock(TrainerCallback):
    def __init__(self):
        self.times = []

    def on_step_end(self, *_, **__):
        self.times.append(time.perf_counter())


def seconds_each(work, items):
    times = []
    for item in items:
        work(item)
        times.append(time.perf_counter())
    return np.diff(times).mean()


def seconds_a_step(trainer):
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(clock := Clock())
    trainer.train()
    return np.diff(clock.times).mean()


class Contest:
    def __init__(self, path, scratch):
        self.model, self.scratch = wherenext.load(path), scratch
        self.corpus = self.model.generator.corpus
        self.model.generator.save(scratch / "ours")
        export_model(self.ours(precision="float32"), scratch / "merged")
        self.tokenizer = AutoTokenizer.from_pretrained(scratch / "merged")
        visits = self.corpus.visits
        long_enough = np.flatnonzero(np.arange(len(visits)) - visits.user_starts[visits.user] >= HISTORY)
        self.rows = np.random.default_rng(0).choice(long_enough, STEPS)
        self.dtype = self.model.generator.network.dtype

    def ours(self, **changes):
        settings = self.model.settings.but(llm={"history": HISTORY} | changes).llm
        return LlmGenerator.load(self.scratch / "ours", self.corpus, settings)

    def theirs(self, dtype=None):
        model = AutoModelForCausalLM.from_pretrained(self.scratch / "merged", dtype=dtype or self.dtype)
        return model.to(self.model.generator.network.device)

    def trainer_options(self, dataset):
        # TRL's fused head fails on PEFT's trainable token rows, so its ID tokens stay frozen, which saves it work.
        rank = self.model.settings.llm.rank
        lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=ATTENTION_LAYERS)
        return {"train_dataset": Dataset.from_list(dataset), "processing_class": self.tokenizer, "peft_config": lora}

    def config(self, kind, **options):
        common = {"max_steps": STEPS, "report_to": "none", "save_strategy": "no", "disable_tqdm": True}
        common |= {"use_cpu": not torch.cuda.is_available(), "bf16": self.dtype == torch.bfloat16}
        return kind(str(self.scratch / "trl"), gradient_checkpointing=False, **common | options)

    def questions(self, generator):
        contexts = Contexts.before(self.corpus.visits, self.rows)
        answers = generator.prompts.ids(self.corpus.visits.place[self.rows])
        prompts = [generator.prompts.fitted("next_id", contexts, number, room=0) for number in range(STEPS)]
        return [{"prompt": prompt, "answer": answer} for prompt, answer in zip(prompts, answers, strict=True)]

    def supervised(self):
        def time_ours(generator, history):
            run = Run(generator, generator.settings.training, seed=0, checkpoint=None)
            lessons = [Lesson("next_id", np.array([row - history]), np.array([row + 1]), 0) for row in self.rows]
            return seconds_each(lambda lesson: run.take_step(generator, [lesson], 1), lessons)

        brief = (HISTORY + 1) / time_ours(self.ours(), HISTORY)
        settings = self.model.settings.but(llm={"history": HISTORY, "prompts": "blcsrec"})
        paper = LlmGenerator.create(self.corpus, settings.generator, settings.llm, seed=0)
        same_format = 1 / time_ours(paper, 0)
        dataset = [{"prompt": case["prompt"], "completion": case["answer"]} for case in self.questions(paper)]
        config = self.config(SFTConfig, per_device_train_batch_size=1, max_length=4096)
        theirs = 1 / seconds_a_step(SFTTrainer(self.theirs(), config, **self.trainer_options(dataset)))
        print(f"Supervised answers a second: SFTTrainer on BLCSRec's format {theirs:.2f}")
        print(f"  ours on that format {same_format:.2f} ({same_format / theirs:.1f}×)")
        print(f"  ours on brief windows {brief:.1f} ({brief / theirs:.0f}×)")

    def grpo_trainer(self, generator, dtype=None):
        valid = set(generator.prompts.ids(np.arange(len(self.corpus.places))))

        def reward(completion_ids, answer, **_):
            written = [self.tokenizer.decode(tokens) for tokens in completion_ids]
            return [
                (sid == right) + GRPO.validity_reward * (sid in valid)
                for sid, right in zip(written, answer, strict=True)
            ]

        config = self.config(
            GRPOConfig,
            loss_type="grpo",
            beta=GRPO.kl,
            epsilon=GRPO.clip,
            use_bias_correction_kl=False,
            num_generations=GRPO.group,
            per_device_train_batch_size=GRPO.group,
            max_completion_length=self.corpus.levels,
            bf16=(dtype or self.dtype) == torch.bfloat16,
        )
        return GRPOTrainer(self.theirs(dtype), reward, config, **self.trainer_options(self.questions(generator)))

    def grpo(self):
        generator = self.ours()
        ours = seconds_each(Learner(generator, GRPO, seed=0).step, self.rows[:, None])
        theirs = seconds_a_step(self.grpo_trainer(generator))
        print(f"GRPO, one prompt, G = 16: GRPOTrainer {theirs:.2f} s, ours {ours:.2f} s ({theirs / ours:.1f}×)")

    @torch.no_grad()
    def loss(self):
        """Each side scores one batch with its own float32 model. The old scores are far enough off to clip."""
        generator, rng = self.ours(precision="float32", history=3), np.random.default_rng(0)
        contexts, places = Contexts.before(self.corpus.visits, self.rows[:1]), rng.choice(len(self.corpus.places), 16)
        new = log_probs(generator, contexts, np.zeros(16, int), places)
        old, reference = (new + new.new_tensor(rng.normal(0, 0.3, new.shape)) for _ in range(2))
        advantage = new.new_tensor(rng.normal(size=16))
        drawn = new.new_tensor(np.arange(self.corpus.levels) < rng.integers(1, self.corpus.levels + 1, (16, 1)))
        ours = objective(new, old, reference, drawn, advantage, GRPO).mean()

        prompts = torch.tensor([generator.prompts.ask(contexts, 0)] * 16, device=new.device)
        completions = [generator.vocabulary.encode(sid) for sid in generator.prompts.ids(places)]
        batch = {"prompt_ids": prompts, "prompt_mask": torch.ones_like(prompts), "advantages": advantage}
        batch |= {"completion_ids": prompts.new_tensor(completions), "completion_mask": drawn.long()}
        batch |= {"old_per_token_logps": old, "ref_per_token_logps": reference}
        trainer = self.grpo_trainer(generator, torch.float32)
        print(f"Fixed batch: GRPOTrainer {trainer.compute_loss(trainer.model.eval(), batch):.6f}, ours {ours:.6f}")

    def decoding(self):
        generator, peer, levels = self.ours(), self.theirs(), self.corpus.levels
        following = {}
        for sid in generator.prompts.ids(np.arange(len(self.corpus.places))):
            tokens = generator.vocabulary.encode(sid)
            for level in range(levels):
                following.setdefault(tuple(tokens[:level]), set()).add(tokens[level])
        following = {prefix: sorted(tokens) for prefix, tokens in following.items()}
        our_lists, their_lists = [], []

        def search(row):
            eligible, contexts = Eligible(self.model.leaves, [EVERYWHERE]), Contexts.before(self.corpus.visits, row)
            ids = beam_search(generator, contexts, eligible, np.array([10]), generator.beams)
            our_lists.append(generator.prompts.ids(self.corpus.trie.first_place(ids.node)))

        def generate(question):
            inputs = self.tokenizer(question["prompt"], return_tensors="pt").to(peer.device)
            asked = inputs.input_ids.shape[1]
            written = peer.generate(
                **inputs,
                num_beams=10,
                num_return_sequences=10,
                max_new_tokens=levels,
                prefix_allowed_tokens_fn=lambda _, tokens: following.get(tuple(tokens[asked:].tolist()), [0]),
            )
            their_lists.append(self.tokenizer.batch_decode(written[:, asked:]))

        ours, theirs = seconds_each(search, self.rows[:, None]), seconds_each(generate, self.questions(generator))
        shared = np.mean([len(set(one) & set(other)) for one, other in zip(our_lists, their_lists, strict=True)])
        print(f"Top 10: generate() {theirs:.2f} s, ours {ours:.2f} s ({theirs / ours:.1f}×)")
        print(f"  with 10 beams and {generator.beams}; the lists share {shared:.1f} of 10 places")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("parts", nargs="*", default=["supervised", "grpo", "loss", "decoding"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(args.model, Path(folder))
        for part in args.parts:
            getattr(contest, part)()
