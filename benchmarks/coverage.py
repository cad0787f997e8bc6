"""How often 95% intervals hold the true value: `python -m benchmarks.coverage [--trials N]`.

Each trial draws a new test set from a known population. The seeds are fixed, and nothing is timed.
"""

import argparse
import collections
import functools
import types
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


def two_rare_models(rng, n):
    y, a = rare_logits(rng, n)
    return y, a, a + rng.normal(size=n)


def overconfident_logits(rng, n):
    y, scores = logits(rng, n)
    return y, 1.5 * scores


def repeated_logits(rng, n):
    """Each subject gives five rows, which differ only a little."""
    y, scores = (np.repeat(array, 5) for array in logits(rng, n // 5))
    return y, scores + 0.2 * rng.normal(size=n)


def equal_subjects(rng, n):
    return *repeated_logits(rng, n), np.arange(n) // 5


def unequal_subjects(rng, n, mean_size=5):
    """Sizes are log-normal: the largest tenth of the subjects hold about 40% of the rows."""
    sizes = np.ceil((mean_size - 0.5) * rng.lognormal(-0.5, 1, n // mean_size)).astype(int)
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    y, scores = (array[subjects] for array in logits(rng, len(sizes)))
    return y, scores + 0.2 * rng.normal(size=len(y)), subjects


def fewer_subjects(rng, n):
    return unequal_subjects(rng, n, mean_size=10)


def few_subjects(rng, n):
    return unequal_subjects(rng, n, mean_size=25)


def two_models_of_subjects(rng, n):
    y, a, subjects = unequal_subjects(rng, n)
    return y, a, a + 0.7 * rng.normal(size=subjects[-1] + 1)[subjects], subjects


def errors_of_subjects(rng, n):
    *_, subjects = unequal_subjects(rng, n)
    y, offsets = rng.normal(size=len(subjects)), rng.normal(size=subjects[-1] + 1)
    return y, y + 0.35 * (offsets[subjects] + rng.normal(size=len(y))), subjects


def one_rare_class(rng, n):
    y, guesses = rng.choice(5, (2, n), p=[0.4, 0.3, 0.2, 0.09, 0.01])
    return y, np.where(rng.random(n) < 0.75, y, guesses)


def five_classes(rng, n):
    y = rng.choice(5, n, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    return y, np.where(rng.random(n) < 0.75, y, rng.integers(5, size=n))


def many_classes(rng, n, k=100):
    y = rng.integers(k, size=n)
    return y, np.where(rng.random(n) < 0.75, y, rng.integers(k, size=n))


def tiny_classes(rng, n):
    return many_classes(rng, n, k=250)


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
    has_subjects: bool = False  # the data then ends with them
    has_weights: bool = False  # log-normal, and unrelated to the data
    rows: int | None = None  # if not the usual number
    in_group: bool = False  # the interval is a report's, for one of three groups


SOUND = [
    *(Scenario("30% positives", name, logits) for name in ("accuracy", "recall", "roc_auc", "f1")),
    *(Scenario("30% positives", name, logits) for name in ("average_precision", "log_loss")),
    Scenario("five classes", "f1_macro", five_classes),
    *(Scenario("normal errors", name, normal_errors) for name in ("mean_squared_error", "r2")),
    *(Scenario("two models", name, two_models) for name in ("accuracy", "roc_auc", "f1")),
    Scenario("two models", "average_precision", two_models),
    *(Scenario("2% positives", name, rare_logits) for name in ("recall", "specificity")),
]
_RARE = functools.partial(Scenario, "2% positives", data=rare_logits)
_WEIGHTED = functools.partial(Scenario, "the same, weighted", data=rare_logits, has_weights=True)
_BINARY = "roc_auc", "f1", "average_precision"
# Plain percentiles of resamples, and DeLong's interval, cover these too seldom.
HARD = [
    *map(_RARE, (*_BINARY, "mcc", "balanced_accuracy")),
    *map(_WEIGHTED, _BINARY),
    *(Scenario("2% positives, two models", name, two_rare_models) for name in _BINARY),
    Scenario("five classes, one of 1%", "f1_macro", one_rare_class),
    *(Scenario("100 classes", name, many_classes) for name in ("f1_macro", "recall_macro")),
    Scenario("100 classes", "balanced_accuracy", many_classes),
    Scenario("a calibrated model", "ece", logits),
    Scenario("an overconfident model", "ece", overconfident_logits),
]
_LARGE = functools.partial(Scenario, rows=10_000, has_weights=True)
_SMOOTH = "roc_auc", "average_precision", "log_loss", "f1"
LARGE = [
    *(_LARGE("10,000 weighted rows", name, logits) for name in _SMOOTH),
    _LARGE("the same, normal errors", "r2", normal_errors),
    *(_LARGE("the same, two models", name, two_models) for name in _SMOOTH),
    *(_LARGE("the same, in a group", name, logits, in_group=True) for name in _SMOOTH[:3]),
    _LARGE("the same, two models in a group", "roc_auc", two_models, in_group=True),
    _LARGE("the same, 2% positives", "roc_auc", rare_logits),
    _LARGE("the same, 2,400 subjects", "roc_auc", unequal_subjects, True, rows=12_000),
]
UNSOUND = [
    Scenario("250 classes", "f1_macro", tiny_classes),
    Scenario("errors from Student's t, 3 degrees of freedom", "mean_squared_error", heavy_tails),
    Scenario("20 subjects of unequal size", "roc_auc", few_subjects, True),
]
UNDECLARED = Scenario("100 subjects of 5 rows, without `subjects=`", "roc_auc", repeated_logits)
_UNEQUAL = functools.partial(Scenario, "100 subjects of unequal size", has_subjects=True)
SUBJECTS = [
    Scenario("100 subjects of 5 rows", "roc_auc", equal_subjects, True),
    *(_UNEQUAL(name, unequal_subjects) for name in ("roc_auc", "accuracy", "f1")),
    _UNEQUAL("mean_squared_error", errors_of_subjects),
    Scenario("the same, two models", "roc_auc", two_models_of_subjects, True),
    Scenario("50 subjects of unequal size", "roc_auc", fewer_subjects, True),
]
_LABELS = five_classes, one_rare_class, many_classes, tiny_classes
_UNSCORED = *_LABELS, normal_errors, heavy_tails, errors_of_subjects


class Outcome(NamedTuple):
    """Shares of the trials."""

    method: str  # the most frequent
    covered: float
    warned: float
    silently_missed: float


def _in_group(metric, y, *models, **keywords):
    named, groups = dict(enumerate(models)), np.arange(len(y)) % 3
    report = gpumetrics.report(metric, y, named, groups=groups, baseline=len(named) - 1, **keywords)
    table = report.differences() if len(named) > 1 else report.to_pandas()
    row = table[table["group"] == 0].iloc[0]
    return types.SimpleNamespace(low=row["low"], high=row["high"], method="as `report` chooses")


def coverage(scenario, trials, *, rows=500, n_resamples=N_RESAMPLES, population=POPULATION):
    rng, metric = np.random.default_rng(0), scenario.metric
    options = {} if scenario.data in _UNSCORED else {"predictions": "logits"}

    def draw(n):
        data = scenario.data(rng, n)
        return (data[:-1], data[-1]) if scenario.has_subjects else (data, None)

    (y, *models), _ = draw(population)
    first, *second = (gpumetrics.evaluate([metric], y, p, **options)[metric] for p in models)
    is_calibrated = (metric, scenario.data) == ("ece", logits)  # any sample's ECE is above its 0
    truth = 0.0 if is_calibrated else first - sum(second)
    find = gpumetrics.compare if second else gpumetrics.confidence_interval
    find = _in_group if scenario.in_group else functools.partial(find, n_resamples=n_resamples)
    find = functools.partial(find, metric, random_state=rng, **options)
    covered, warned = np.zeros((2, trials), bool)
    methods = collections.Counter()
    for trial in range(trials):
        data, subjects = draw(scenario.rows or rows)
        weights = rng.lognormal(0, 0.5, len(data[0])) if scenario.has_weights else None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            found = find(*data, subjects=subjects, sample_weight=weights)
        methods[found.method] += 1
        covered[trial] = found.low <= truth <= found.high
        warned[trial] = any("interval" in str(each.message) for each in caught)
    method = max(methods, key=methods.get)
    return Outcome(method, covered.mean(), warned.mean(), (~covered & ~warned).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    print("| Data | Metric | Method | Coverage | Warns | Misses silently |")
    print("|---|---|---|--:|--:|--:|")
    for scenario in [*SOUND, *SUBJECTS, *HARD, *LARGE, *UNSOUND, UNDECLARED]:
        method, *shares = coverage(scenario, trials)
        cells = [scenario.description, f"`{scenario.metric}`", method]
        print("|", " | ".join([*cells, *(f"{share:.1%}" for share in shares)]), "|", flush=True)


if __name__ == "__main__":
    main()
