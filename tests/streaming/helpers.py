import functools
import itertools

import numpy as np

from gpumetrics import Accumulator
from gpumetrics._inputs.labels import is_range
from gpumetrics._metrics.catalog import DECLARATIONS
from tests.cases import all_cases


def streaming_cases():
    return [c for c in all_cases() if not (DECLARATIONS[c.metric].cannot_stream or c.history)]


def one_case_per_metric():
    return list({case.metric: case for case in reversed(streaming_cases())}.values())


def streamed_metric(case):
    """A stream takes the columns of class scores for the labels 0..k-1, unless told otherwise."""
    (y_true, y_pred), _ = case.make(case.dtypes[0], case.sizes[-1])
    options = dict(case.options)
    has_columns = y_true.ndim < y_pred.ndim and DECLARATIONS[case.metric].family != "regression"
    if has_columns and not is_range(labels := np.unique(y_true)):
        options.setdefault("labels", labels)
    return functools.partial(case.function, **options)


def accumulator_for(case, **options):
    (y_true, y_pred), _ = case.make(case.dtypes[0], case.sizes[-1])
    scores_words = y_true.dtype.kind == "U" and y_pred.dtype.kind == "f" and y_pred.ndim == 1
    if scores_words and "pos_label" not in case.options:  # the function takes the greater label
        options["pos_label"] = max(y_true.tolist())
    return Accumulator({"value": streamed_metric(case)}, **options)


class Data:
    """A case's data at its largest size, to be fed in parts."""

    def __init__(self, case, backend):
        self.case, self.backend = case, backend
        self.variant = case.dtypes[0], case.sizes[-1]
        self.arguments, self.keywords = case.make(*self.variant)
        self.n = len(self.arguments[0])

    def batch(self, rows):
        arguments = [self.backend.array(array[rows]) for array in self.arguments]
        return arguments, {k: self.backend.array(array[rows]) for k, array in self.keywords.items()}

    def feed(self, accumulator, rows):
        arguments, keywords = self.batch(rows)
        accumulator.update(*arguments, **keywords)
        return accumulator

    def at_once(self, rows=slice(None)):
        arguments, keywords = self.batch(rows)
        return self.case.function(*arguments, **keywords, **self.case.options)


def random_batches(rng, rows, count):
    """Consecutive parts of `rows`, among them an empty one and one of a single row."""
    cuts = sorted([0, 1, 1, len(rows), *rng.integers(len(rows) + 1, size=count)])
    return [rows[start:stop] for start, stop in itertools.pairwise(cuts)]
