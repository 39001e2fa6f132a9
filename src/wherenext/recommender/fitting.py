"""Fitting, as a straight line of stages: describe, embed, tokenize, train, reinforce."""

from pathlib import Path
from typing import Any

import numpy as np

from wherenext.config.settings import Settings
from wherenext.data.read import Source, Tables, read_tables
from wherenext.data.visits import Visits
from wherenext.describe.embedder import Embedder
from wherenext.describe.stages import describe
from wherenext.errors import InputError
from wherenext.generators.choose import create_generator
from wherenext.progress import log
from wherenext.recommender.catalogue import Catalogue
from wherenext.recommender.model import Recommender
from wherenext.sid.collisions import add_suffix
from wherenext.sid.tokenizer import Tokenizer
from wherenext.train.supervised import train


def fit(
    places: Source, visits: Source | None = None, *, config: str | Path | None = None, **settings: Any
) -> Recommender:
    """Fit a model to a table of places and a log of visits, or to one table that holds both.

    Each table is a path, or a pandas, Polars or Arrow table. Keyword settings, such as `seed=1` or
    `tokenizer="geo-first"`, are laid over those of the TOML file `config`.
    """
    chosen = Settings.of(config, **settings)
    return fit_tables(read_tables(places, visits, chosen.reading), chosen)


def fit_tables(tables: Tables, settings: Settings, checkpoint: Path | None = None) -> Recommender:
    """Fit a model to checked tables. Training resumes from the file `checkpoint`, and keeps it current."""
    if not len(tables.visits):
        raise InputError("There are no visits to learn from. Give a log of visits after the places.")
    return fit_catalogue(build_catalogue(tables, settings), tables.visits, settings, checkpoint)


def fit_catalogue(
    catalogue: Catalogue, visits: Visits, settings: Settings, checkpoint: Path | None = None
) -> Recommender:
    """Train a generator for places that have their IDs."""
    generator = create_generator(catalogue.corpus(visits), settings)
    log.info("Training on %s visits by %s users.", f"{len(visits):,}", f"{len(visits.users):,}")
    curve = train(generator, settings.training, settings.seed, checkpoint)
    if settings.grpo.steps:
        from wherenext.train.grpo import reinforce

        reinforce(generator, settings.grpo, settings.seed)
    return Recommender(settings, catalogue, generator, curve)


def build_catalogue(tables: Tables, settings: Settings) -> Catalogue:
    """Give each place a text, a vector and an ID."""
    description = describe(tables.places, tables.visits, settings.describe)
    places = description.places
    embedder, vectors = Embedder.fit(description.texts, settings.encoder, tables.input_order, settings.seed)
    tokenizer, codes = Tokenizer.fit_encode(vectors, places.lat, places.lon, settings.tokenizer, settings.seed)
    sizes = " × ".join(map(str, tokenizer.sizes))
    log.info("Gave %s places %s IDs of %s codes.", f"{len(places):,}", settings.tokenizer.name, sizes)
    return Catalogue(places, description.profiles, vectors.astype(np.float16), add_suffix(codes), embedder, tokenizer)
