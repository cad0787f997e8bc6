import functools
import itertools

from gpumetrics import Accumulator
from gpumetrics._metrics.registry import DECLARATIONS
from tests.cases import all_cases


def streaming_cases():
    return [case for case in all_cases() if not DECLARATIONS[case.metric].cannot_stream]


def one_case_per_metric():
    return list({case.metric: case for case in reversed(streaming_cases())}.values())


def accumulator_for(case, **options):
    return Accumulator({"value": functools.partial(case.function, **case.options)}, **options)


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
