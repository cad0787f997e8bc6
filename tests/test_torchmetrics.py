"""Each row of the docs' table of torchmetrics' classes, under both libraries' defaults."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

import gpumetrics as gm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_PAGE = (Path(__file__).parents[1] / "docs" / "torchmetrics.md").read_text(encoding="utf-8")
_TABLE = _PAGE.partition("## Metrics")[2].partition("\n## ")[0]
ROWS = re.findall(r"^\| `(.+?)` \| `(.+?)`(?: with `(.+?)`)? \|", _TABLE, re.MULTILINE)
C, N = 6, 200


def data_for(constructor):
    """Targets, predictions and our options. A class never occurs, and so is a query empty."""
    rng, options = np.random.default_rng(0), {"predictions": "probabilities"}
    if constructor.startswith("Binary"):
        y = rng.integers(2, size=N)
        return y, expit(rng.normal(size=N) + y), options
    if constructor.startswith(("Multilabel", "Retrieval")):
        y = rng.binomial(1, 0.3, (N, C))
        y[0] = 0
        return y, expit(rng.normal(size=y.shape) + y), options | {"task": "multilabel"}
    if constructor.startswith(("Multiclass", "Perplexity")):
        is_ranking = "AUROC" in constructor or "AveragePrecision" in constructor
        y = rng.integers(C if is_ranking else C - 1, size=N)
        p = softmax(rng.normal(size=(N, C)) + np.eye(C)[y], axis=1)
        y[: 9 * ("ignore_index" in constructor)] = 255
        if "samplewise" in constructor:
            y, p = y.reshape(2, -1), p.reshape(2, -1, C).transpose(0, 2, 1)
        return y, p, options
    if "RandScore" in constructor or "MutualInfo" in constructor:
        return *rng.integers(C, size=(2, N)), {}
    y = rng.gamma(2, size=N)
    return y, y * rng.lognormal(0, 0.3, N), {}


def their_value(constructor, y, p):
    torch = pytest.importorskip("torch")
    names = {"C": C}
    for family in ("classification", "regression", "retrieval", "clustering", "text"):
        names |= vars(pytest.importorskip(f"torchmetrics.{family}"))
    metric, y, p = eval(constructor, names), torch.tensor(y), torch.tensor(p)
    if constructor.startswith("Retrieval"):
        return metric(p.ravel(), y.ravel(), torch.arange(y.numel()) // C).numpy()
    value = metric(p.log()[None], y[None]) if constructor.startswith("Perplexity") else metric(p, y)
    return value.mean().numpy() if "samplewise" in constructor else value.numpy()


def test_every_row_is_read():
    assert len(ROWS) == _TABLE.count("\n| ") - 1 > 30


@pytest.mark.parametrize(("theirs", "ours", "option"), ROWS, ids=[row[0] for row in ROWS])
def test_the_row_gives_their_value(theirs, ours, option):
    y, p, options = data_for(theirs)
    metric = eval(ours, {"gm": gm, "partial": functools.partial})
    value = gm.evaluate({"it": metric}, y, p, **options, **eval(f"dict({option})"))["it"]
    np.testing.assert_allclose(value, their_value(theirs, y, p), rtol=2e-5)  # they sum in float32


def test_macro_accuracy_counts_a_class_that_is_only_predicted():
    y, p = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 2, 1, 1, 2])
    results = gm.evaluate(["recall_macro", "balanced_accuracy"], y, p)
    assert results == pytest.approx({"recall_macro": 4 / 9, "balanced_accuracy": 2 / 3})
    assert their_value("MulticlassAccuracy(3)", y, p) == pytest.approx(4 / 9)


def test_a_class_without_positives_is_left_out_of_a_macro_auc_where_they_count_0():
    y, p, options = data_for("Multiclass")
    ours = gm.evaluate("roc_auc_ovr", y, p, **options)["roc_auc_ovr"]
    assert their_value("MulticlassAUROC(C)", y, p) == pytest.approx(ours * (C - 1) / C, rel=1e-5)
