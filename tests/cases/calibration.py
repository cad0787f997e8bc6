"""scikit-learn's calibration curve, and the error of its bins in exact sums."""

import math

import numpy as np
import sklearn.calibration

from tests.cases import EDGES, FLOATS, Case, widened
from tests.cases.probabilistic import columns, signs, two_classes


def on_edges(rng, n):
    return rng.permutation(n) % 2, rng.integers(21, size=n) / 20


def words(rng, n):
    y_true, y_proba = two_classes(rng, n)
    return np.array(["ham", "spam"])[y_true], y_proba


def tied_tops(rng, n):
    return rng.permutation(n) % 5, rng.multinomial(8, [0.2] * 5, n) / 8


def hard_labels(rng, n):
    return rng.permutation(n) % 2, rng.integers(2, size=n)


def _bins(y_true, y_proba, n_bins, sample_weight, pos_label=None, kind=None, strategy=None):
    """Each one's weight, share that came true, and mean forecast."""
    forecasts, (classes, codes) = widened(y_proba), np.unique(y_true, return_inverse=True)
    positive = 1 if pos_label is None else classes.tolist().index(pos_label)
    if forecasts.ndim == 1:
        forecasts, codes, positive = np.c_[1 - forecasts, forecasts], codes == positive, 1
    if kind == "top" or forecasts.shape[1] > 2:
        forecasts, codes = forecasts.max(1), forecasts.argmax(1) == codes
    else:
        forecasts, codes = forecasts[:, positive], codes == positive
    weights = np.ones(len(codes)) if sample_weight is None else sample_weight
    edges = np.linspace(0, 1, n_bins + 1)[1:-1]
    bins = np.searchsorted(np.percentile(forecasts, edges * 100) if strategy else edges, forecasts)
    total, true, forecast = (
        np.array([math.fsum((weights * values)[bins == each]) for each in np.unique(bins)])
        for values in (1, codes, forecasts)
    )
    return total, true / total, forecast / total


def binned_error(y_true, y_proba, n_bins=15, norm="l1", sample_weight=None, **judged):
    if judged.get("kind") == "classwise":
        options = judged | {"n_bins": n_bins, "norm": norm, "kind": None}
        each = ((y_true == at, column) for at, column in enumerate(y_proba.T))
        return np.mean([binned_error(*one, **options, sample_weight=sample_weight) for one in each])
    weights, true, forecast = _bins(y_true, y_proba, n_bins, sample_weight, **judged)
    gaps = abs(true - forecast)
    l1, squared = np.average([gaps, gaps**2], axis=1, weights=weights)
    return {"l1": l1, "l2": math.sqrt(squared), "max": gaps.max()}[norm]


def binned_curve(y_true, y_prob, sample_weight=None):
    return _bins(y_true, y_prob, 5, sample_weight)[1:]


def sklearns_curve(y_true, y_prob, **options):
    return sklearn.calibration.calibration_curve(y_true, widened(y_prob), **options)


def _error(data, options, **fields):
    return Case("calibration_error", data, options, reference=binned_error, **fields)


def _curve(data, options, reference=sklearns_curve, **fields):
    return Case("calibration_curve", data, options, reference=reference, **fields)


CASES = [
    _error(two_classes, {}, dtypes=FLOATS, sizes=(2, *EDGES), sanitize=True),
    _error(on_edges, {"n_bins": 10, "norm": "max"}, dtypes=FLOATS[:2]),
    _error(words, {"n_bins": 600, "norm": "l2", "pos_label": "ham"}, weighted=True, sanitize=True),
    _error(hard_labels, {}, dtypes=("int64", "bool")),
    _error(columns(2), {}, dtypes=FLOATS[:2], sanitize=True),
    _error(columns(2), {"pos_label": 0}, weighted=True),
    _error(columns(2), {"n_bins": 1, "kind": "top"}),
    _error(on_edges, {"n_bins": 10, "kind": "top"}),
    _error(tied_tops, {"n_bins": 8}, dtypes=FLOATS),
    _error(columns(70), {"n_bins": 40}, weighted=True, dtypes=FLOATS[1:3], sanitize=True),
    _error(two_classes, {"strategy": "quantile"}),
    _error(columns(4), {"strategy": "quantile", "n_bins": 5}, dtypes=FLOATS[:2]),
    _error(columns(4), {"kind": "classwise"}, weighted=True, dtypes=FLOATS[:2]),
    _error(columns(3), {"strategy": "quantile", "kind": "classwise", "norm": "l2"}),
    _curve(on_edges, {"n_bins": 20}),
    _curve(words, {"pos_label": "ham"}),
    _curve(signs, {}, binned_curve, weighted=True),
    _curve(columns(3), {}, binned_curve),
    _curve(
        two_classes, {"strategy": "quantile", "n_bins": 7}, dtypes=FLOATS[:2], sizes=(3, 29, 64)
    ),
    _curve(on_edges, {"strategy": "quantile", "n_bins": 30, "pos_label": 0}),
]
