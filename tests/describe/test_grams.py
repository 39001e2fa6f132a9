from collections import Counter

import numpy as np
import pytest

from wherenext.describe import grams
from wherenext.describe.grams import count_grams, fold


@pytest.mark.parametrize(
    ("text", "folded"),
    [
        ("Joe’s  ＣＡＦÉ!", "joes cafe"),
        ("STRAẞE, Łódź / Tromsø", "strasse lodz tromso"),
        ("İstanbul ΟΔΌΣ", "istanbul οδοσ"),
        ("ｶﾞｽﾄ　ラーメン", "ガスト ラーメン"),
        ("مَطْعَم", "مطعم"),
        ("ก๋วยเตี๋ยว भोजनालय 식당", "ก๋วยเตี๋ยว भोजनालय 식당"),
        ("soft\u00adhyphen\x00\ud800", "softhyphen"),
    ],
)
def test_folding_drops_only_what_writers_vary(text, folded):
    assert fold(text) == folded == fold(folded)


def plain_grams(text):
    padded = [f" {word} " for word in fold(text).split()]
    found = (word[at : at + size] for word in padded for size in (1, 2, 3) for at in range(len(word) - size + 1))
    return Counter(gram for gram in found if gram != " ")


def test_overlaps_equal_those_of_plain_counting(monkeypatch):
    monkeypatch.setattr(grams, "TEXTS_PER_BLOCK", 7)
    rng = np.random.default_rng(0)
    texts = ["", "!", *("".join(rng.choice(list("abcd é拉面😀 "), rng.integers(1, 25))) for _ in range(40))]
    counts, plain = count_grams(texts), [plain_grams(text) for text in texts]
    overlaps = [[sum(one[gram] * other[gram] for gram in one) for other in plain] for one in plain]
    assert (counts @ counts.T).toarray().tolist() == overlaps


def test_no_texts_give_no_rows():
    assert count_grams([]).shape == (0, grams.BUCKETS)
