"""Where an interrupted fit keeps its progress, under a name that only the same fit arrives at."""

import hashlib
import json
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open

from wherenext.config.settings import Settings
from wherenext.generators.seam import Generator
from wherenext.progress import log
from wherenext.recommender.folder import CHECKPOINTS


def checkpoint_in(out: Path, generator: Generator, settings: Settings) -> Path:
    """Return the checkpoint for training this generator, from these weights, on its corpus, with these settings."""
    corpus, digest = generator.corpus, hashlib.sha256(settings.model_dump_json(exclude={"reading"}).encode())
    for column in corpus.places.table.columns:
        digest.update(json.dumps(column.to_pylist()).encode())
    digest.update(json.dumps([corpus.visits.queries, corpus.profiles]).encode())
    arrays = [corpus.trie.codes, *corpus.visits.columns.values(), *([corpus.meaning.vectors] if corpus.meaning else [])]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    for weight in generator.network.parameters():
        if weight.requires_grad:
            digest.update(weight.detach().to("cpu", torch.float32).contiguous().numpy().data)

    path = out / CHECKPOINTS / f"{digest.hexdigest()[:16]}.safetensors"
    if path.exists():
        try:
            with safe_open(path, "numpy"):
                pass
        except SafetensorError:
            log.warning("%s is damaged, so training starts from the beginning.", path)
            path.unlink()
    return path
