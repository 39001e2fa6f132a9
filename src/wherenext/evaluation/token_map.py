"""Where the ID tokens lie among the words that describe the places (BLCSRec, Fig. 3a)."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from wherenext.arrays import Floats, Ints
from wherenext.errors import InputError
from wherenext.evaluation.report.charts import key
from wherenext.evaluation.report.page import Html, section, side_by_side, tag, write_page
from wherenext.generators.llm.generator import LlmGenerator, as_llm
from wherenext.generators.llm.templates import PLACE_LONG
from wherenext.recommender.model import Recommender

WORDS = "words of the places' texts"
MOST_PLACES = 5000
SIDE = 1000


@dataclass(frozen=True, eq=False)
class TokenMap:
    points: dict[str, Floats]
    """The words, then each model's ID tokens, on the first two principal components of them all [tokens, 2]."""
    gaps: dict[str, float]
    """From the centre of each model's ID tokens to that of the words, in all dimensions, in spreads of the words."""

    @classmethod
    def of(cls, models: Mapping[str, Recommender]) -> Self:
        generators = {name: as_llm(model.generator) for name, model in models.items()}
        first, *others = generators.values()
        if any(other.origin["fingerprint"] != first.origin["fingerprint"] for other in others):
            raise InputError("These models have different base models, so their tokens do not lie in one space.")
        places = np.random.default_rng(0).permutation(len(first.corpus.places))[:MOST_PLACES]
        text = " ".join(first.prompts.description(place, PLACE_LONG) for place in places)
        words = _embed(first, np.unique(first.vocabulary.encode(text)))
        ids = {
            f"ID tokens of {name}": _embed(generator, generator.vocabulary.words + np.arange(generator.vocabulary.ids))
            for name, generator in generators.items()
        }

        together = np.concatenate([words, *ids.values()])
        centre = together.mean(axis=0)
        axes = np.linalg.svd(together - centre, full_matrices=False).Vh[:2]
        spread = np.sqrt(words.var(axis=0).sum())
        return cls(
            points={name: (rows - centre) @ axes.T for name, rows in ({WORDS: words} | ids).items()},
            gaps={name: float(np.linalg.norm(rows.mean(0) - words.mean(0)) / spread) for name, rows in ids.items()},
        )

    def __str__(self) -> str:
        lines = [f"{name}: {gap:.3f}" for name, gap in self.gaps.items()]
        return "\n".join(["Distance from the centre of the words, in spreads of the words", *lines])

    def save(self, path: Path) -> None:
        """Write the picture as one HTML page that needs no network."""
        note = "The first two principal components of the input embeddings. Every picture has the same scale."
        figures = side_by_side(*map(self._figure, self.gaps))
        write_page(path, "ID tokens among words", "After BLCSRec, Fig. 3a", [section("Embeddings", note, figures)])

    def _figure(self, name: str) -> Html:
        everything = np.concatenate(list(self.points.values()))
        corner, scale = everything.min(axis=0), SIDE / np.ptp(everything, axis=0).max()
        colours, clouds = {WORDS: "place", name: "accent"}, []
        for cloud, colour in colours.items():
            spots = ((self.points[cloud] - corner) * scale).round().astype(int).tolist()
            clouds.append(tag("g", *(tag("circle", cx=x, cy=y, r=5) for x, y in spots), fill=f"var(--{colour})"))
        picture = tag("svg", *clouds, viewBox=f"-5 -5 {SIDE + 10} {SIDE + 10}", role="img", aria_label=name)
        caption = tag("figcaption", name, tag("small", f"The centres are {self.gaps[name]:.3f} spreads apart."))
        return tag("figure", caption, picture, key(colours), style="max-width: 560px")


@torch.inference_mode()
def _embed(generator: LlmGenerator, tokens: Ints) -> Floats:
    return generator.network.embed(torch.as_tensor(tokens, device=generator.network.device)).float().cpu().numpy()
