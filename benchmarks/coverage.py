"""How often 95% intervals hold the true value: `python -m benchmarks.coverage [--trials N]`.

Each trial draws a new test set from a known population. The seeds are fixed, and nothing is timed.
"""

import argparse
import functools
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import gpumetrics

N_RESAMPLES = 1000
POPULATION = 4_000_000  # rows, whose metric stands for the true value


def logits(rng, n, base_rate=0.3):
    """Labels, and a calibrated model's logits."""
    y = rng.random(n) < base_rate
    return y, 1.5 * (rng.normal(size=n) + 1.5 * y - 0.75) + np.log(base_rate / (1 - base_rate))


def rare_logits(rng, n):
    return logits(rng, n, base_rate=0.02)


def two_models(rng, n):
    y, a = logits(rng, n)
    return y, a, a + 0.7 * rng.normal(size=n)


def repeated_logits(rng, n):
    """Each subject gives five rows, which differ only a little."""
    y, scores = (np.repeat(array, 5) for array in logits(rng, n // 5))
    return y, scores + 0.2 * rng.normal(size=n)


def subjects_as_rows(rng, n):
    return tuple(array.reshape(-1, 1, 5) for array in repeated_logits(rng, n))


def five_classes(rng, n):
    y = rng.choice(5, n, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    return y, np.where(rng.random(n) < 0.75, y, rng.integers(5, size=n))


def many_classes(rng, n):
    y = rng.integers(100, size=n)
    return y, np.where(rng.random(n) < 0.75, y, rng.integers(100, size=n))


def normal_errors(rng, n):
    y = rng.normal(size=n)
    return y, y + 0.5 * rng.normal(size=n)


def heavy_tails(rng, n):
    y = rng.normal(size=n)
    return y, y + rng.standard_t(3, size=n)


class Scenario(NamedTuple):
    description: str
    metric: str
    data: Callable  # (rng, n) -> y_true, and the predictions of one model or of two


SOUND = [
    *(Scenario("30% positives", name, logits) for name in ("accuracy", "roc_auc", "f1")),
    *(Scenario("30% positives", name, logits) for name in ("average_precision", "log_loss")),
    Scenario("five classes", "f1_macro", five_classes),
    *(Scenario("normal errors", name, normal_errors) for name in ("mean_squared_error", "r2")),
    *(Scenario("two models", name, two_models) for name in ("accuracy", "roc_auc", "f1")),
    Scenario("two models", "average_precision", two_models),
]
UNSOUND = [
    *(Scenario("2% positives", name, rare_logits) for name in ("roc_auc", "f1")),
    Scenario("2% positives", "average_precision", rare_logits),
    Scenario("100 classes", "f1_macro", many_classes),
    Scenario("errors from Student's t, 3 degrees of freedom", "mean_squared_error", heavy_tails),
    Scenario("100 subjects with 5 rows each", "roc_auc", repeated_logits),
]
REPAIRED = [Scenario("the same, as `(100, 1, 5)`", "roc_auc", subjects_as_rows)]


def coverage(scenario, trials, *, rows=500, n_resamples=N_RESAMPLES, population=POPULATION):
    """The share of the trials whose interval holds the true value, and the method used."""
    rng, metric = np.random.default_rng(0), scenario.metric
    is_scored = scenario.data not in (five_classes, many_classes, normal_errors, heavy_tails)
    options = {"predictions": "logits"} if is_scored else {}
    y, *models = scenario.data(rng, population)
    first, *second = (gpumetrics.evaluate([metric], y, p, **options)[metric] for p in models)
    truth = first - sum(second)
    find = gpumetrics.compare if second else gpumetrics.confidence_interval
    find = functools.partial(find, metric, n_resamples=n_resamples, random_state=rng, **options)
    found = [find(*scenario.data(rng, rows)) for _ in range(trials)]
    return np.mean([each.low <= truth <= each.high for each in found]), found[0].method


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", UserWarning)
    print("| Data | Metric | Method | Coverage |\n|---|---|---|--:|")
    for scenario in SOUND + UNSOUND + REPAIRED:
        share, method = coverage(scenario, trials)
        print(
            f"| {scenario.description} | `{scenario.metric}` | {method} | {share:.1%} |", flush=True
        )


if __name__ == "__main__":
    main()
