"""Regression: every metric, tall and wide, with each option."""

from functools import partial

import numpy as np
import scipy.stats

from tests.cases import EDGES, FLOATS, Case, widened
from tests.cases.forecasts import QUANTILE_CASES
from tests.regression import exact


def tall(rng, n):
    true = rng.normal(3, 2, n)
    return true, true + rng.normal(0.2, 1, n)


def positive(rng, n):
    true = rng.gamma(2, 2, n) + 0.1
    return true, true * rng.lognormal(0, 0.4, n)


def counts(rng, n):
    return rng.poisson(1.5, n), rng.uniform(0.5, 3, n)


def integers(rng, n):
    return rng.integers(0, 100, (2, n))


def three_outputs(rng, n):
    return [values.reshape(n, 3) * [1, 5, 20] for values in positive(rng, 3 * n)]


def wide(rng, n):
    """More outputs than a block has threads."""
    rows = max(2, n // 30)
    return [values.reshape(rows, 300) for values in tall(rng, 300 * rows)]


def tied_outputs(rng, n):
    true = rng.integers(0, 5, (n, 3))
    return true, (true + rng.normal(0, 2, (n, 3))).round(1)


def per_output(formula):
    """A reference from the formula for one output."""

    def reference(y_true, y_pred, multioutput="uniform_average", **weights):
        columns = (widened(array).reshape(len(array), -1).T for array in (y_true, y_pred))
        values = np.array([formula(*pair, **weights) for pair in zip(*columns, strict=True)])
        if multioutput == "raw_values":
            return values
        return np.average(values, weights=None if multioutput == "uniform_average" else multioutput)

    return reference


def from_torchmetrics(name):
    def formula(y_true, y_pred):
        import torch
        from torchmetrics.functional import regression

        return float(getattr(regression, name)(torch.tensor(y_pred), torch.tensor(y_true)))

    return {"reference": per_output(formula)}


def exactly(name):
    return {"reference": per_output(partial(exact.score, name)), "real_size": 20_011}


def weighted_pearson(y_true, y_pred, sample_weight=None):
    (true, both), (_, pred) = np.cov(y_true, y_pred, aweights=sample_weight)
    return both / np.sqrt(true * pred)


SMAPE, WAPE = "symmetric_mean_absolute_percentage_error", "weighted_absolute_percentage_error"
PEARSON = {"reference": per_output(lambda *pair: scipy.stats.pearsonr(*pair).statistic)}
WEIGHTED_PEARSON = {"reference": per_output(weighted_pearson), "weighted": True}
SPEARMAN = {"reference": per_output(lambda *pair: scipy.stats.spearmanr(*pair).statistic)}
KENDALL = {"reference": per_output(lambda *pair: scipy.stats.kendalltau(*pair).statistic)}
CONCORDANCE = exactly("concordance_corrcoef")
RAW = {"multioutput": "raw_values"}
BY_VARIANCE = {"multioutput": "variance_weighted"}
CUSTOM = {"multioutput": (0.2, 0.3, 4)}

CASES = [
    Case("mean_squared_error", tall, dtypes=FLOATS, sizes=(1, *EDGES)),
    Case("mean_squared_error", integers, dtypes=("uint8", "int64")),
    Case("mean_squared_error", wide, RAW, weighted=True, sanitize=True),
    Case("root_mean_squared_error", three_outputs, CUSTOM, sizes=(4099,)),
    Case("root_mean_squared_error", tall, weighted=True, dtypes=("float32",)),
    Case("mean_absolute_error", tall, dtypes=("float32",), sizes=(4099,), sanitize=True),
    Case("mean_absolute_error", three_outputs, RAW, weighted=True),
    Case("mean_absolute_percentage_error", counts, sanitize=True),
    Case("mean_absolute_percentage_error", three_outputs, CUSTOM, weighted=True),
    Case("mean_squared_log_error", counts, sanitize=True),
    Case("mean_squared_log_error", three_outputs, RAW, weighted=True, dtypes=("float32",)),
    Case("root_mean_squared_log_error", three_outputs, weighted=True),
    Case("mean_pinball_loss", tall, {"alpha": 0.9}, sanitize=True),
    Case("mean_pinball_loss", three_outputs, {"alpha": 0, **RAW}, weighted=True),
    Case("max_error", tall, dtypes=("float32", "bfloat16"), sizes=(1, 4099), sanitize=True),
    Case("max_error", integers, dtypes=("int64",)),
    Case("median_absolute_error", tall, dtypes=FLOATS[:3], sizes=(1, 32, 257), sanitize=True),
    Case("median_absolute_error", integers, weighted=True, dtypes=("int64",)),
    Case("median_absolute_error", wide, RAW),
    Case("median_absolute_error", three_outputs, CUSTOM, weighted=True),
    Case("mean_poisson_deviance", counts, weighted=True, sanitize=True),
    Case("mean_gamma_deviance", positive, dtypes=("float64", "float16")),
    Case("mean_tweedie_deviance", tall),
    Case("mean_tweedie_deviance", counts, {"power": -1.5}),
    Case("mean_tweedie_deviance", counts, {"power": 1.2}, weighted=True),
    Case("mean_tweedie_deviance", counts, {"power": 1.8}),
    Case("mean_tweedie_deviance", positive, {"power": 3}, dtypes=("float32",)),
    Case("r2_score", tall, dtypes=FLOATS, sizes=(2, 33, 256, 4099)),
    Case("r2_score", tall, weighted=True, dtypes=("float32",), sizes=(4099,), sanitize=True),
    Case("r2_score", integers, dtypes=("int64",)),
    Case("r2_score", three_outputs, BY_VARIANCE, weighted=True),
    Case("r2_score", wide, RAW, sizes=(4099,)),
    Case("explained_variance_score", tall, dtypes=("float64", "float32"), sizes=(2, 4099)),
    Case("explained_variance_score", three_outputs, BY_VARIANCE, weighted=True, sanitize=True),
    Case("explained_variance_score", wide, {"force_finite": False}),
    Case("d2_tweedie_score", tall),
    Case("d2_tweedie_score", counts, {"power": 1}, weighted=True),
    Case("d2_tweedie_score", counts, {"power": -1}),
    Case("d2_tweedie_score", positive, {"power": 2.5}, dtypes=("float32",)),
    Case("d2_pinball_score", tall, {"alpha": 0.2}, sizes=(2, 255, 257)),
    Case("d2_pinball_score", three_outputs, {"alpha": 0.9, **RAW}, weighted=True),
    Case("d2_absolute_error_score", integers, dtypes=("int64",)),
    Case("d2_absolute_error_score", three_outputs, CUSTOM, weighted=True),
    Case(SMAPE, tall, dtypes=FLOATS[:2], sanitize=True, **from_torchmetrics(SMAPE)),
    Case(SMAPE, three_outputs, CUSTOM, weighted=True, **exactly(SMAPE)),
    Case(
        WAPE,
        tall,
        dtypes=FLOATS[:2],
        sizes=(4099,),
        **from_torchmetrics("weighted_mean_absolute_percentage_error"),
    ),
    Case(WAPE, tied_outputs, RAW, weighted=True, sanitize=True, **exactly(WAPE)),
    Case("pearson_corrcoef", tall, dtypes=FLOATS, sizes=(2, 33, 4099), **PEARSON),
    Case("pearson_corrcoef", wide, RAW, **PEARSON),
    Case("pearson_corrcoef", positive, sizes=(4099,), sanitize=True, **WEIGHTED_PEARSON),
    Case("concordance_corrcoef", tall, dtypes=FLOATS[:2], **CONCORDANCE),
    Case("concordance_corrcoef", three_outputs, CUSTOM, weighted=True, **CONCORDANCE),
    Case("spearman_corrcoef", tall, dtypes=FLOATS, sizes=(2, 4099), **SPEARMAN),
    Case("spearman_corrcoef", integers, dtypes=("uint8", "int32"), sanitize=True, **SPEARMAN),
    Case("spearman_corrcoef", tied_outputs, RAW, dtypes=("float32",), sanitize=True, **SPEARMAN),
    Case("kendall_tau", integers, dtypes=("uint8", "int64"), sizes=(33,), **KENDALL),
    Case("kendall_tau", tied_outputs, RAW, dtypes=("float32",), sizes=(33,), **KENDALL),
]
CASES += QUANTILE_CASES
