"""An OpenAI-compatible API. The client retries passing faults itself and honours `retry-after`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar
from urllib.parse import urlsplit

import numpy as np

from wherenext.arrays import Floats
from wherenext.errors import InputError, ServiceError, needs_extra

with needs_extra("openai", "Calling an endpoint"):
    import openai

OPENAI_HOST = "api.openai.com"
RETRIES = 4
LONGEST_COMPLAINT = 300

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Endpoint:
    """One model behind one URL. Its key comes from the environment, and goes to no other server."""

    def __init__(self, url: str, model: str, key_variable: str) -> None:
        self.url, self.model, self.key_variable = url, model, key_variable
        is_openai = urlsplit(url)[:2] == ("https", OPENAI_HOST)
        self._key = (
            os.environ.get(key_variable) or (os.environ.get("OPENAI_API_KEY", "") if is_openai else "")
        ).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key in {key_variable} holds a character that no key has. Copy it again.")
        # The client insists on a key, which local servers ignore.
        self._client = openai.OpenAI(base_url=url, api_key=self._key or "none", max_retries=RETRIES)
        if not is_openai:
            self._client.organization = self._client.project = None

    def chat(self, prompt: str, max_tokens: int, temperature: float) -> str | None:
        """Return the reply, or None if it was cut short, filtered or refused."""
        with self._explaining_faults():
            choice = self._client.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                max_completion_tokens=max_tokens,
                temperature=temperature,
            ).choices[0]
            if choice.finish_reason in ("length", "content_filter"):
                return None
            return (choice.message.content or "").strip()

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return each text's full vector. Some servers refuse `dimensions`, so cutting is left to the caller."""
        with self._explaining_faults():
            # The API refuses an empty text.
            inputs = [text or "-" for text in texts]
            items = self._client.embeddings.create(model=self.model, input=inputs, encoding_format="float").data
            items.sort(key=lambda item: item.index)
            vectors = np.array([item.embedding for item in items], np.float32)
            if [item.index for item in items] != list(range(len(texts))) or vectors.ndim != 2 or not vectors.size:
                raise ValueError(f"{len(items)} vectors for {len(texts)} texts, or their indices are wrong")
            return vectors

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except openai.APIConnectionError:
            raise self._fault("could not be reached.", "Check the URL, and that the server is running.") from None
        except openai.APIStatusError as error:
            if error.code == "insufficient_quota":
                fix = "The quota is used up, so waiting will not help: raise it."
            elif error.status_code in (401, 403):
                fix = f"Put a key for it in the environment variable {self.key_variable}."
            elif error.status_code == 404:
                fix = "Check the model's name, and the URL, which usually ends in /v1."
            elif error.status_code == 429 or error.status_code >= 500:
                fix = 'Try again later, or lower "parallel".'
            else:
                fix = "Change the setting that it objects to."
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            raise self._fault(f"answered {error.status_code}: {said}", fix) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            # The client does not check a reply's shape, so a wrong one fails where it is read.
            fix = "Check that the URL is that of an OpenAI-compatible API."
            raise self._fault(f"sent a reply that cannot be used ({error}).", fix) from None

    def _fault(self, complaint: str, fix: str) -> ServiceError:
        # Some servers quote the key that they refuse.
        complaint = complaint.replace(self._key, "[key]") if self._key else complaint
        return ServiceError(
            f"{self.url} ({self.model}) {complaint[:LONGEST_COMPLAINT]}\n{fix} A rerun repeats no finished call."
        )


def in_parallel(
    call: Callable[[Question], Answer], questions: Iterable[Question], at_once: int
) -> Iterator[tuple[Question, Answer]]:
    """Yield each question with its answer, as they finish.

    After a fault or Ctrl-C no new call starts, but those in flight are paid for, so their answers are yielded first.
    """
    waiting = iter(questions)
    fault: BaseException | None = None
    with ThreadPoolExecutor(at_once) as pool:
        flying: dict[Future[Answer], Question] = {}
        while True:
            if fault is None:
                flying |= {pool.submit(call, question): question for question in islice(waiting, at_once - len(flying))}
            if not flying:
                break
            try:
                landed = wait(flying, return_when=FIRST_COMPLETED).done
            except KeyboardInterrupt as interrupt:
                if fault is not None:
                    raise
                fault, landed = interrupt, set()
            for future in landed:
                question = flying.pop(future)
                if future.exception() is None:
                    yield question, future.result()
                else:
                    fault = fault or future.exception()
    if fault is not None:
        raise fault
