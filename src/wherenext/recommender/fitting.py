"""Fitting, as a straight line of stages: describe, embed, tokenize, train, reinforce."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from wherenext.config.settings import COMPACT, Settings
from wherenext.data.read import Source, Tables, read_tables
from wherenext.data.visits import Visits
from wherenext.describe.embedded import Embedded
from wherenext.errors import InputError, ModelError
from wherenext.generators.choose import create_generator
from wherenext.generators.seam import Generator
from wherenext.progress import log
from wherenext.recommender import folder
from wherenext.recommender.catalogue import Catalogue
from wherenext.recommender.checkpoints import checkpoint_in
from wherenext.recommender.hours import warn_of_unreadable_hours
from wherenext.recommender.model import Recommender
from wherenext.recommender.refitting import settings_from, warm_start
from wherenext.recommender.teamwork import hand_over, settings_for
from wherenext.sid.tokenizer import Tokenizer
from wherenext.train.supervised import train
from wherenext.train.team import ALONE, Team


def fit(
    places: Source | None = None,
    visits: Source | None = None,
    *,
    config: str | Path | None = None,
    out: str | Path | None = None,
    start: str | Path | None = None,
    **settings: Any,
) -> Recommender:
    """Fit a model to a table of places and a log of visits, or to one table that holds both.

    Each table is a path, or a pandas, Polars or Arrow table. Keyword settings, such as `seed=1` or
    `tokenizer="geo-first"`, are laid over those of the TOML file `config`.

    With a folder `out`, the model is saved there, and an interrupted fit resumes. With a saved model as `start`,
    training begins at its weights, its places keep their IDs, and it supplies any table that is not given.
    """
    out, start = Path(out) if out else None, Path(start) if start else None
    chosen = settings_from(start, config, settings) if start else Settings.of(config, **settings)
    if places is None and visits is not None:
        raise InputError("Give the table of places before the visits.")
    return fit_tables(None if places is None else read_tables(places, visits, chosen.reading), chosen, out, start)


def fit_tables(
    tables: Tables | None, settings: Settings, out: Path | None = None, start: Path | None = None, team: Team = ALONE
) -> Recommender:
    """Fit a model to checked tables, alone or as the leader of a team. `out` and `start` are those of `fit`."""
    settings = settings_for(team, settings)
    if out:
        folder.check_target(out)
    # An update of the model being replaced waits, and then applies to the new one. Otherwise it would be lost.
    with folder.locked(out) if out and (out / folder.MANIFEST).exists() else nullcontext():
        if start:
            catalogue, generator = warm_start(start, tables, settings)
        elif tables is None or not len(tables.visits):
            raise InputError("There are no visits to learn from. Give a table of places, then a log of visits.")
        else:
            catalogue = build_catalogue(tables, settings)
            generator = create_generator(catalogue.corpus(tables.visits), settings)
        warn_of_unreadable_hours(catalogue.places)
        hand_over(team, settings, catalogue, generator)
        model = _trained(catalogue, generator, settings, checkpoint_in(out, generator, settings) if out else None, team)
        if out:
            model.save(out)
            folder.remove_checkpoints(out)
    team.wait_for_all()
    return model


def fit_catalogue(catalogue: Catalogue, visits: Visits, settings: Settings) -> Recommender:
    """Train a generator for places that have their IDs."""
    return _trained(catalogue, create_generator(catalogue.corpus(visits), settings), settings, None, ALONE)


def _trained(
    catalogue: Catalogue, generator: Generator, settings: Settings, checkpoint: Path | None, team: Team
) -> Recommender:
    visits = generator.corpus.visits
    log.info("Training on %s visits by %s users.", f"{len(visits):,}", f"{len(visits.users):,}")
    if settings.encoder.endpoint and settings.generator == COMPACT:
        steps = len(generator.lessons(np.random.default_rng())) * (
            settings.training.epochs + settings.training.cooldown
        )
        log.warning("Training sends new queries to the encoder's endpoint, in up to about %s calls.", f"{steps:,.0f}")
    try:
        curve = train(generator, settings.training, settings.seed, checkpoint, team)
    except SafetensorError as error:
        raise ModelError(f"{checkpoint}: cannot keep a checkpoint ({error}). Put that right and run again.") from error
    if settings.grpo.steps:
        from wherenext.train.grpo import reinforce

        reinforce(generator, settings.grpo, settings.seed)
    return Recommender(settings, catalogue, generator, curve)


def build_catalogue(tables: Tables, settings: Settings) -> Catalogue:
    """Give each place a text, a vector and an ID."""
    embedded, places = Embedded.of(tables, settings), tables.places
    tokenizer, codes = Tokenizer.fit_encode(embedded.vectors, places.lat, places.lon, settings.tokenizer, settings.seed)
    sizes = " × ".join(map(str, tokenizer.sizes))
    log.info("Gave %s places %s IDs of %s codes.", f"{len(places):,}", settings.tokenizer.name, sizes)
    return Catalogue.of(embedded, tokenizer, codes)
