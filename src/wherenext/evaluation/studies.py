"""Pro-GEO's tables and sweeps, each as a list of tokenizers. The others are tested against the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from wherenext.config.settings import Settings
from wherenext.config.tokenizing import GEO_TOKENIZERS, Autoencoding, Geography, TokenizerName, Tokenizing
from wherenext.errors import InputError


@dataclass(frozen=True)
class Variant:
    label: str
    changes: dict[str, Any]
    """Laid over the user's own tokenizer settings."""
    shuffled: bool = False
    """The tokenizer sees each place at another's coordinates: as many IDs, and no geography."""

    def applied_to(self, settings: Settings) -> Settings:
        name = self.changes.get("name", settings.tokenizer.name)
        # Settings that the user gave for one tokenizer say nothing about the others.
        idle: dict[str, Any] = {} if name == "rq-vae" else {"vae": Autoencoding()}
        idle |= {} if name in GEO_TOKENIZERS else {"geography": Geography()}
        own = settings.tokenizer.model_copy(update=idle)
        return settings.model_copy(update={"tokenizer": own}).but(tokenizer=self.changes)


@dataclass(frozen=True)
class Study:
    title: str
    variants: list[Variant]


def _named(name: str) -> Variant:
    return Variant(name, {"name": name})


def _ablation(label: str, **geography: Any) -> Variant:
    return Variant(label, {"name": "pro-geo", "geography": geography})


def _rotations(label: str) -> Variant:
    return _ablation(label, rotations=label.replace("d", "distance").replace("σ", "azimuth").split())


SHUFFLED = Variant("pro-geo, shuffled", {"name": "pro-geo"}, shuffled=True)
ROTATIONS = ["σ+ σ- d+ d-", "d+", "d-", "d+ d-", "σ+", "σ-", "σ+ σ-", "σ+ d+"]
SCALES = [(0.5, 0.5), (0, 0), (0.25, 0.25), (0.25, 0.5), (0.5, 0.25), (0.5, 1), (1, 0.5), (1, 1)]

STUDIES = {
    "tokenizers": Study("Tokenizers (Pro-GEO, Tables 1 and 6)", [*map(_named, get_args(TokenizerName)), SHUFFLED]),
    "geography": Study("What geography adds", [_named("pro-geo"), SHUFFLED, _named("geo-first")]),
    "coordinates": Study(
        "Local or global coordinates, with Geo-RoPE or alone (Pro-GEO, Fig. 4)",
        [
            _ablation(f"{coordinates}, {label}", coordinates=coordinates, fusion=fusion)
            for label, fusion in (("Geo-RoPE", "rotate"), ("alone", "replace"))
            for coordinates in ("local", "global")
        ],
    ),
    "levels": Study(
        "The level that sees geography (Pro-GEO, Fig. 5)",
        [_ablation("level 3", levels=[3]), _ablation("level 2", levels=[2]), _ablation("both", levels=[2, 3])],
    ),
    "fusion": Study(
        "How geography joins the residual (Pro-GEO, Fig. 6)",
        [_ablation(fusion, fusion=fusion) for fusion in ("rotate", "concatenate", "add")],
    ),
    "rotations": Study("Sets of rotations (Pro-GEO, Table 2)", [*map(_rotations, ROTATIONS)]),
    "scales": Study(
        "α for the azimuth and β for the distance (Pro-GEO, Fig. 7)",
        [_ablation(f"α {alpha}, β {beta}", alpha=alpha, beta=beta) for alpha, beta in SCALES],
    ),
    "collisions": Study(
        "Places that share an ID (Pro-GEO, Table 3)",
        [Variant(way, {"collisions": way}) for way in get_args(Tokenizing.model_fields["collisions"].annotation)],
    ),
}


def choose_study(study: str | Sequence[str]) -> Study:
    """Return the study of this name, or one that compares the tokenizers of these names."""
    if isinstance(study, str):
        if study not in STUDIES:
            raise InputError(f'There is no study "{study}". Choose from {", ".join(STUDIES)}.')
        return STUDIES[study]
    if len(set(study)) < 2:
        raise InputError("Name at least two tokenizers to compare, or a study.")
    return Study("Tokenizers", [*map(_named, dict.fromkeys(study))])
