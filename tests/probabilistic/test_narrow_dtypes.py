"""Probabilities in a narrow dtype score as their float32 copy does."""

from functools import partial

import numpy as np
import pytest
from scipy.special import softmax

import gpumetrics as gm
from tests.agreement import assert_agrees

RNG = np.random.default_rng(0)
LABELS = RNG.permutation(120) % 4
PROBABILITIES = softmax(RNG.normal(0, 4, (120, 4)), axis=1)
METRICS = ["log_loss", "perplexity", "d2_log_loss_score", "brier_score", "d2_brier_score", "ece"]
METRICS += ["accuracy", "top_1_accuracy", "roc_auc_ovr", "average_precision"]
NARROW = ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]


def narrowed(backend, values, dtype):
    """In this dtype, and as a float32 copy."""
    if dtype in backend.lacks or ("8" in dtype and backend.library != "numpy"):
        pytest.skip(f"{backend.name} has no {dtype}")
    ml_dtypes = pytest.importorskip("ml_dtypes")
    narrow = np.asarray(values).astype(getattr(ml_dtypes, dtype, dtype))
    copy = backend.array(narrow.astype(np.float32))
    return narrow if "8" in dtype else backend.array(narrow, dtype), copy


@pytest.mark.parametrize("dtype", NARROW[:2])
def test_a_uniform_guess_has_the_perplexity_of_its_classes(backend, dtype):
    uniform, _ = narrowed(backend, np.full((2, 1024), 1 / 1024), dtype)
    assert_agrees(gm.perplexity([0, 5], uniform, labels=range(1024)), 1024.0)


@pytest.mark.filterwarnings("ignore:y_proba does not sum to 1")  # the copy hides why
@pytest.mark.parametrize("dtype", NARROW)
def test_every_metric_equals_that_of_the_copy(backend, dtype):
    score = partial(gm.evaluate, METRICS, predictions="probabilities")
    narrow, copy = narrowed(backend, PROBABILITIES, dtype)
    assert_agrees(score(LABELS, narrow), score(LABELS, copy))
    auc = partial(gm.roc_auc_score, LABELS, multi_class="ovr")
    assert auc(narrow) == auc(copy)
    # 0.3 rounds up in each dtype, and so passes a threshold that is not rounded.
    narrow, copy = narrowed(backend, np.r_[[0.3] * 20, PROBABILITIES[20:, 0]], dtype)
    binary = partial(score, LABELS == 0, threshold=0.3)
    assert_agrees(binary(narrow), binary(copy))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", NARROW[:3])
def test_rounding_excuses_no_more_than_its_own_error(backend, dtype):
    gm.log_loss(LABELS, narrowed(backend, PROBABILITIES, dtype)[0])
    too_small, _ = narrowed(backend, PROBABILITIES * (0.8 if "8" in dtype else 0.98), dtype)
    with pytest.warns(UserWarning, match="does not sum to 1"):
        gm.log_loss(LABELS, too_small)
    with pytest.raises(ValueError, match="must be probabilities"):
        gm.roc_auc_score(LABELS, too_small, multi_class="ovr")
