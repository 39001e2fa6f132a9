"""RecTools SASRec: 2 blocks, 64 factors, length 50, softmax loss, 9 epochs."""

import logging
import warnings

import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from timing import Call, measure

LENGTH = 50


def interactions(sequences):
    rows = [(user, place, step) for user, places in enumerate(sequences) for step, place in enumerate(places)]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "datetime"])
    return frame.assign(datetime=pd.to_datetime(frame["datetime"], unit="h"), weight=1.0)


def trainer():
    return Trainer(max_epochs=9, logger=False, enable_checkpointing=False, enable_progress_bar=False)


def fit(job):
    seed_everything(0)
    # SASRec learns only from each user's last window, so longer histories are cut into users of one window each.
    windows = [
        places[max(end - LENGTH - 1, 0) : end] for places in job["sequences"] for end in range(len(places), 1, -LENGTH)
    ]
    # At its default rate and batch size, nine epochs are some 200 small steps, and it learns next to nothing.
    training = {"loss": "softmax", "lr": 5e-3, "batch_size": 32, "get_trainer_func": trainer}
    model = SASRecModel(n_blocks=2, n_factors=64, session_max_len=LENGTH, **training)
    model.fit(Dataset.construct(interactions(windows)))
    return model


def prepare(requests):
    histories = [[visit["place_id"] for visit in request["history"][-LENGTH:]] for request in requests]
    return len(requests), interactions(histories)


def answer(model, prepared):
    count, frame = prepared
    dataset = Dataset.construct(frame)
    return count, model.recommend(range(count), dataset, k=10, filter_viewed=False, on_unsupported_targets="ignore")


def read(output):
    count, found = output
    lists = found.groupby("user_id")["item_id"].agg(list)
    return [lists.get(user, []) for user in range(count)]


warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
measure(fit, table=Call(prepare, answer, read))
