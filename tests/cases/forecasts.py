"""Forecasts, against utilsforecast and scoringrules."""

import functools

import numpy as np
import sklearn.metrics

from tests.cases import FLOATS, Case, widened


def horizons(rng, n):
    y = 10 + rng.normal(size=(n, 6))
    return y, y + rng.normal(size=y.shape)


def random_walks(rng, n):
    return rng.normal(size=(n, 20)).cumsum(axis=1) * rng.lognormal(size=(n, 1))


def ensembles(rng, n):
    y = rng.normal(size=n)
    return y, y[:, None] / 2 + rng.normal(size=(n, 7))


def ensembles_of_horizons(rng, n):
    y = rng.normal(size=(n, 3))
    return y, y[..., None] / 2 + rng.normal(size=(n, 3, 4))


def quantiles(rng, n):
    y = rng.normal(size=n)
    return y, (y / 2 + rng.normal(size=n))[:, None] + [-1, 0, 1]


def bounds(rng, n):
    y, forecasts = quantiles(rng, n)
    return y, forecasts[:, ::2].copy()


def in_long_form(**columns):
    import pandas as pd

    n, steps = columns["y"].shape
    index = {"unique_id": np.repeat(np.arange(n), steps), "ds": np.tile(np.arange(steps), n)}
    return pd.DataFrame(index | {name: widened(each).ravel() for name, each in columns.items()})


def utilsforecast(name, y_true, y_pred, *, y_train, season=1, sample_weight=None):
    from utilsforecast import losses

    table = in_long_form(y=y_true, model=y_pred)
    per_series = getattr(losses, name)(table, ["model"], season, in_long_form(y=y_train))["model"]
    return float(np.average(per_series, weights=sample_weight))


def row_mean(values, weights):
    return float(np.average(values.reshape(len(values), -1).mean(axis=1), weights=weights))


def scoringrules_crps(y_true, ensemble, sample_weight=None):
    import scoringrules

    losses = scoringrules.crps_ensemble(widened(y_true), widened(ensemble), backend="numpy")
    return row_mean(losses, sample_weight)


def utilsforecast_coverage(y_true, bounds):
    from utilsforecast import losses

    columns = {"y": y_true[None], "m-lo-80": bounds.T[:1], "m-hi-80": bounds.T[1:]}
    return float(losses.coverage(in_long_form(**columns), ["m"], 80)["m"].item())


def each_quantile(y_true, y_pred, *, alpha, multioutput="uniform_average", sample_weight=None):
    loss = functools.partial(sklearn.metrics.mean_pinball_loss, sample_weight=sample_weight)
    pairs = zip(widened(y_pred).T, alpha, strict=True)
    losses = np.array([loss(widened(y_true), column, alpha=level) for column, level in pairs])
    return losses if multioutput == "raw_values" else float(losses.mean())


def _scaled(metric, name, options, **settings):
    reference = functools.partial(utilsforecast, name)
    return Case(metric, horizons, options, history=random_walks, reference=reference, **settings)


_LEVELS = {"alpha": (0.1, 0.5, 0.9)}
CASES = [
    _scaled("mean_absolute_scaled_error", "mase", {}, dtypes=FLOATS[:2]),
    _scaled("mean_absolute_scaled_error", "mase", {"season": 7}, weighted=True),
    _scaled("root_mean_squared_scaled_error", "rmsse", {"season": 2}, weighted=True),
    Case("crps", ensembles, reference=scoringrules_crps, dtypes=FLOATS),
    Case("crps", ensembles_of_horizons, reference=scoringrules_crps, weighted=True),
    Case("interval_coverage", bounds, reference=utilsforecast_coverage),
]
QUANTILE_CASES = [
    Case("mean_pinball_loss", quantiles, _LEVELS, reference=each_quantile, weighted=True),
    Case(
        "mean_pinball_loss",
        quantiles,
        _LEVELS | {"multioutput": "raw_values"},
        reference=each_quantile,
    ),
]
