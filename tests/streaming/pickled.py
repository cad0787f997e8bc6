"""What the stored pickles hold. The first release wrote them, so they name private modules.

They are never written again: every later release must open them.
"""

import lzma
import pickle
from functools import partial
from pathlib import Path

import sklearn.metrics

import gpumetrics as gm
from tests.streaming.stored import GUESSES, LABELS, LOGITS, SCORES

FOLDER = Path(__file__).with_name("pickles_1")


def read(name):
    return pickle.loads(lzma.decompress((FOLDER / f"{name}.pickle.xz").read_bytes()))


def as_callables(scenario):
    """The scenario with functions and partials in place of names."""
    partials = {
        "f1_macro": partial(gm.f1_score, average="macro"),
        "f1_samples": partial(gm.f1_score, average="samples"),
        "roc_auc_ovr": partial(gm.roc_auc_score, multi_class="ovr"),
        "brier_score": gm.brier_score_loss,
    }

    def callable_of(metric):
        if callable(metric) or metric in partials:
            return partials.get(metric, metric)
        return getattr(gm, metric, None) or getattr(gm, f"{metric}_score")

    return scenario._replace(metrics=list(map(callable_of, scenario.metrics)))


def scorers():
    return [
        sklearn.metrics.make_scorer(gm.f1_score, average="macro"),
        sklearn.metrics.make_scorer(partial(gm.fbeta_score, beta=2), average="weighted"),
        sklearn.metrics.make_scorer(
            gm.log_loss, greater_is_better=False, response_method="predict_proba"
        ),
    ]


def records():
    return [
        gm.confidence_interval("accuracy", LABELS, GUESSES),
        gm.compare("roc_auc", LABELS % 2, SCORES, LOGITS[:, 0], method="delong"),
        gm.evaluate_groups(["accuracy", "f1_macro"], LABELS, GUESSES, LABELS % 2),
        gm.compare_clusterings(LOGITS.astype(float), {"a": LABELS, "b": GUESSES % 2}),
        gm.cluster_stability(LOGITS, lambda rows: rows[:, 0] > 0, n_resamples=2, random_state=0),
    ]
