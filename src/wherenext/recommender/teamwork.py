"""A fit under `torchrun`. The leader does all that one process would, and the others only help it to train.

So an endpoint is paid once, and stages whose results vary from one GPU to the next cannot leave the members with
different IDs.
"""

import math
import tempfile
from pathlib import Path

from wherenext.config.settings import COMPACT, Settings
from wherenext.generators.seam import Generator
from wherenext.progress import log
from wherenext.recommender import contents
from wherenext.recommender.catalogue import Catalogue
from wherenext.train.supervised import train
from wherenext.train.team import Team, joined


def settings_for(team: Team, settings: Settings) -> Settings:
    """Return the settings with as many batches in a step as the members can share evenly."""
    batches = team.size * math.ceil(settings.training.accumulation / team.size)
    if team.size > 1:
        log.info(f"{team.size} processes share each step, as one would with training.accumulation = {batches}.")
    if batches == settings.training.accumulation:
        return settings
    return settings.but(
        **{"compact" if settings.generator == COMPACT else "llm": {"training": {"accumulation": batches}}}
    )


def hand_over(team: Team, settings: Settings, catalogue: Catalogue, generator: Generator) -> None:
    """Send the other members the model as it stands before training, with its places and visits."""
    if team.size > 1:
        with tempfile.TemporaryDirectory() as scratch:
            contents.write(Path(scratch), settings, catalogue, generator, [])
            team.send(Path(scratch))


def assist() -> None:
    """Do all that a member other than the leader does in a fit."""
    log.setLevel("ERROR")
    with joined() as team:
        with team.received() as folder:
            settings, _, generator, _ = contents.read(folder)
        train(generator, settings.training, settings.seed, team=team)
        team.wait_for_all()
