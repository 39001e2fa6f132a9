"""The base model's tokenizer with our tokens added: one for each code of each level, then the time tokens."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
from tokenizers import AddedToken

from wherenext.arrays import Ints, offsets
from wherenext.errors import InputError
from wherenext.generators.llm import moments


class Vocabulary:
    """Tokens are numbered: the base model's words, the ID tokens level by level, the time tokens."""

    def __init__(self, tokenizer: Any, sizes: Sequence[int], with_times: bool) -> None:
        """Add the tokens to a Hugging Face tokenizer, for IDs with `sizes` codes at each level."""
        self.tokenizer = tokenizer
        self.sizes = np.array(sizes)
        self.with_times = with_times
        self.words = len(tokenizer)
        self.ids = int(self.sizes.sum())
        self.level_starts = self.words + offsets(self.sizes)[:-1]
        # Markers in angle brackets are disarmed all at once, and runs of spaces are text.
        self._markers = [marker for marker in tokenizer.get_added_vocab() if marker[1:].strip() and "<" not in marker]

        names = [f"<{ascii_lowercase[level]}_{code}>" for level, size in enumerate(sizes) for code in range(size)]
        names += moments.TOKENS if with_times else []
        tokenizer.add_tokens([AddedToken(name, normalized=False) for name in names])
        if tokenizer.convert_tokens_to_ids(names) != list(range(self.words, self.words + len(names))):
            raise InputError(
                f'The tokenizer of "{tokenizer.name_or_path}" already has ID tokens such as {names[0]}. '
                "Name a model that has not been trained on semantic IDs."
            )
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()

    def known(self, codes: Ints, level: int | slice = slice(None)) -> Ints:
        """Return the codes as the model writes them. A suffix above any seen in training shares the last token."""
        return np.asarray(np.minimum(codes, self.sizes[level] - 1))

    def tokens_of(self, codes: Ints, level: int) -> Ints:
        return np.asarray(self.level_starts[level] + self.known(codes, level))

    def is_id(self, tokens: Ints) -> Any:
        return (tokens >= self.words) & (tokens < self.words + self.ids)

    def encode(self, text: str, opening: bool = False) -> list[int]:
        """Return the tokens of a text. An `opening` gets what the model expects at the start of a sequence."""
        return list(self._backend.encode(text, add_special_tokens=opening).ids)

    def plain(self, text: str, most: int) -> str:
        """Return up to `most` characters of outside text, on one line, with nothing that reads as an added token."""
        text = " ".join(text.split())[:most].replace("<", "‹")
        for marker in self._markers:
            text = text.replace(marker, f"{marker[0]} {marker[1:]}")
        return text
