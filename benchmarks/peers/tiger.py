"""Cornac TIGER: residual k-means 3 × 32 on MiniLM vectors, length 20, width 64, 1 + 2 layers, 20 beams, 8 epochs."""

import numpy as np
from cornac.data import FeatureModality, SequentialDataset
from cornac.models.tiger import TIGER, recom_tiger
from timing import Call, measure

by_session = recom_tiger.session_seq_iter


def by_example(train_set, batch_size, rng, **options):
    """Cornac shuffles whole sessions, so a batch holds one or two users. Shuffling examples serves it better."""
    columns = [np.concatenate(parts) for parts in zip(*by_session(train_set, batch_size=4096, **options), strict=True)]
    order = rng.permutation(len(columns[0]))
    for start in range(0, len(order), batch_size):
        yield tuple(column[order[start : start + batch_size]] for column in columns)


def fit(job):
    rows = [(user, user, place, step) for user, seen in enumerate(job["sequences"]) for step, place in enumerate(seen)]
    train_set = SequentialDataset.from_usit(rows, seed=0)
    number_of, names = train_set.iid_map, np.array(list(train_set.iid_map))
    train_set.add_modalities(item_feature=FeatureModality(np.array([job["vectors"][name] for name in names])))
    sizes = {"d_model": 64, "d_ff": 256, "num_heads": 4, "d_kv": 16, "num_enc_layers": 1, "num_dec_layers": 2}
    model = TIGER(tokenizer="rkmeans", rqvae_codebook_size=32, n_epochs=8, learning_rate=3e-3, seed=0, **sizes)
    model.fit(train_set)

    def recommend_one(history):
        scores = model.score(0, [number_of[place] for place in history if place in number_of])
        best = np.argpartition(-scores, 10)[:10]
        return names[best[np.argsort(-scores[best])]].tolist()

    return recommend_one


def prepare(requests):
    return [[visit["place_id"] for visit in request["history"]] for request in requests]


recom_tiger.session_seq_iter = by_example
measure(fit, lists=Call(prepare, lambda recommend_one, histories: list(map(recommend_one, histories)), list))
