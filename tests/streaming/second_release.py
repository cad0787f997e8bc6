"""What the second release stored: a checkpoint, a pickle and the result of each scenario.

That release wrote the folder, and nothing may write it again: every later one must open it.
"""

import lzma
import pickle
from functools import partial
from pathlib import Path

import numpy as np

import gpumetrics as gm
from tests.streaming.stored import (
    AS_LOGITS,
    GUESSES,
    INDICATORS,
    LABELS,
    LOGITS,
    RETRIEVAL,
    SCORES,
    WORDS,
    Scenario,
)

FOLDER = Path(__file__).with_name("release_2")

TWO_WORDS = WORDS[LABELS % 2]
TWO_COLUMNS = np.stack([1 - SCORES, SCORES], axis=1)
SOME_EMPTY = INDICATORS & (LABELS > 0)[:, None]
IMAGES = np.arange(240).reshape(40, 2, 3) // 5 % 3
SQUARE_LOGITS = np.sin(np.arange(360) * 1.7).round(3).reshape(40, 3, 3)
CHANNELS = np.sin(np.arange(480) * 1.7).round(3).reshape(40, 2, 2, 3)
AS_PROBABILITIES = {"predictions": "probabilities"}


def tversky(tp, fp, fn, tn, a):
    return tp / (tp + a * fp + (1 - a) * fn)


# Each is read otherwise, or refused, under today's defaults.
CHANGED = {
    "words": Scenario(["roc_auc", "log_loss", "ece", "hinge_loss", "n_samples"], TWO_WORDS, SCORES),
    "words_histogram": Scenario(["roc_auc"], TWO_WORDS, SCORES, {"exact": False}),
    "one_word": Scenario(
        ["roc_auc", partial(gm.brier_score_loss, pos_label="ant")],
        np.where(np.arange(40) < 30, "ant", "bee"),
        SCORES,
    ),
    "two_classes": Scenario(
        ["f1", "brier_score"], LABELS % 2 + 1, SCORES, {**AS_PROBABILITIES, "classes": [1, 2]}
    ),
    "two_columns": Scenario(["ece", "accuracy"], LABELS % 2, TWO_COLUMNS, AS_PROBABILITIES),
    "two_columns_threshold": Scenario(
        ["accuracy"], LABELS % 2, TWO_COLUMNS, {**AS_PROBABILITIES, "threshold": 0.3}
    ),
    "empty_queries": Scenario(RETRIEVAL, SOME_EMPTY, LOGITS, weighted=False),
    "empty_queries_rows": Scenario(RETRIEVAL, LABELS, SCORES, weighted=False, query=LABELS),
    "wape": Scenario(["wape"], LOGITS[::-1] * [1, 10, 100], LOGITS),
    "per_image": Scenario(
        [gm.per_image(partial(gm.f1_score, average="macro", labels=[1, 2]))],
        IMAGES,
        IMAGES * (GUESSES > 0)[:, None, None],
        {"task": "multiclass"},
    ),
    "two_formulas": Scenario(
        {str(a): gm.per_image(gm.from_counts(partial(tversky, a=a))) for a in (0.3, 0.7)},
        IMAGES > 0,
        IMAGES > 1,
        {"task": "multiclass"},
    ),
    "narrow": Scenario(["log_loss"], LABELS % 2, (SCORES**9).astype(np.float16)),
    "one_hot": Scenario(["accuracy", "log_loss"], np.eye(3)[LABELS], LOGITS, AS_LOGITS),
    "channels": Scenario(["iou"], CHANNELS[::-1] > 0, CHANNELS, AS_LOGITS),
    "either_axis": Scenario(["accuracy"], INDICATORS * 2, SQUARE_LOGITS, AS_LOGITS),
}


def read(name):
    return pickle.loads(lzma.decompress((FOLDER / f"{name}.pickle.xz").read_bytes()))
