"""The chat model that writes profiles and translates addresses, here or behind an endpoint."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from wherenext.config.describing import TEMPLATE, Describing
from wherenext.describe.cache import key_of, open_cache
from wherenext.describe.hub import fingerprint, load_causal_lm, load_tokenizer, loading
from wherenext.errors import ServiceError, needs_extra
from wherenext.progress import log, track

KEY_VARIABLE = "WHERENEXT_WRITER_KEY"
PATIENCE = 20
"""The run stops once this many replies are incomplete, if they outnumber the complete ones."""


class Writer(ABC):
    """Answers prompts, each at most once."""

    def __init__(self, settings: Describing) -> None:
        self.settings = settings

    def write(self, prompts: Sequence[str], label: str, sources: Sequence[Sequence[str]] = ()) -> list[str]:
        """Return each reply on one line, or "" for an incomplete one. `sources` are the users behind each prompt."""
        keys = [key_of("reply", self._identity, prompt) for prompt in prompts]
        with open_cache(self.settings.cache) as cache:
            cache.credit(zip(keys, sources, strict=False))
            missing = cache.missing(keys)
            complete, incomplete = len(set(keys)) - len(missing), 0
            if prompts:
                log.info(f"{label}: {len(missing):,} to write, {complete:,} cached.")
            for row, reply in track(self._answer(prompts, missing), label, len(missing)):
                # A reply that repeats the data would carry people's visits into a place's text.
                if reply and '{"' not in reply:
                    line = " ".join(reply.split()).encode(errors="replace")
                    cache.put([(keys[row], line)], sources[row] if sources else ())
                    complete += 1
                elif (incomplete := incomplete + 1) >= PATIENCE and incomplete > complete:
                    raise ServiceError(self._complain(label, incomplete))
            if incomplete:
                log.warning(self._complain(label, incomplete))
            return [(cache.get(key) or b"").decode() for key in keys]

    def _complain(self, label: str, incomplete: int) -> str:
        return (
            f'{label}: {incomplete:,} replies of "{self.settings.writer}" were cut short, filtered or not prose, '
            f'and are not used.\nRaise "max_tokens" (now {self.settings.max_tokens}) or choose another writer.'
        )

    @property
    @abstractmethod
    def _identity(self) -> object:
        """What tells this model's answers from any other's."""

    @abstractmethod
    def _answer(self, prompts: Sequence[str], rows: list[int]) -> Iterator[tuple[int, str | None]]:
        """Yield each of `rows` with its reply, or with None if that is incomplete, in any order."""


class RemoteWriter(Writer):
    @property
    def _identity(self) -> object:
        return self.settings.endpoint, self.settings.writer, self.settings.temperature

    def _answer(self, prompts: Sequence[str], rows: list[int]) -> Iterator[tuple[int, str | None]]:
        from wherenext.describe.endpoint import Endpoint, in_parallel

        settings = self.settings
        endpoint = Endpoint(str(settings.endpoint), settings.writer, KEY_VARIABLE)
        return in_parallel(
            lambda row: endpoint.chat(prompts[row], settings.max_tokens, settings.temperature), rows, settings.parallel
        )


class LocalWriter(Writer):
    """A Hugging Face chat model, on the GPU if there is one."""

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch

        name = self.settings.writer
        # Plain inference runs on any accelerator, whereas training needs CUDA.
        device = torch.accelerator.current_accelerator(check_available=True)
        with needs_extra("llm", f'The writer "{name}"'), loading(name, TEMPLATE):
            tokenizer = load_tokenizer(name, padding_side="left")
            if not tokenizer.chat_template:
                raise ValueError("it has no chat template, so choose its instruction-tuned version.")
            model = load_causal_lm(name, dtype="auto" if device else torch.float32)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer, model.to(device or "cpu")

    @cached_property
    def _identity(self) -> object:
        return self.settings.writer, fingerprint(self._loaded[1])

    def _answer(self, prompts: Sequence[str], rows: list[int]) -> Iterator[tuple[int, str | None]]:
        # Prompts of like length share a batch, which saves padding.
        rows = sorted(rows, key=lambda row: len(prompts[row]))
        for at in range(0, len(rows), self.settings.parallel):
            batch = rows[at : at + self.settings.parallel]
            yield from zip(batch, self._generate([prompts[row] for row in batch]), strict=True)

    def _generate(self, prompts: list[str]) -> list[str | None]:
        tokenizer, model = self._loaded
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        # Qwen3 would otherwise spend the reply on thinking aloud. Other templates ignore the flag.
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, enable_thinking=False, padding=True, return_tensors="pt"
        ).to(model.device)
        own = model.generation_config.eos_token_id
        ends = {tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])} - {None}
        tokens = model.generate(
            **inputs,
            max_new_tokens=self.settings.max_tokens,
            do_sample=False,
            eos_token_id=sorted(ends),
            pad_token_id=tokenizer.pad_token_id,
        )
        replies = tokens[:, inputs["input_ids"].shape[1] :].tolist()
        return [
            tokenizer.decode(reply, skip_special_tokens=True).strip() if ends.intersection(reply) else None
            for reply in replies
        ]


def choose_writer(settings: Describing) -> Writer | None:
    """Return the chat model that the settings name, or None for the template."""
    if settings.writer == TEMPLATE:
        return None
    return RemoteWriter(settings) if settings.endpoint else LocalWriter(settings)
