import functools

import sklearn.metrics

import gpumetrics
from tests.cases import Case


def _of_four_arrays(score, a_rows, a_columns, b_rows, b_columns):
    return score((a_rows, a_columns), (b_rows, b_columns))


class PairsCase(Case):
    """The table passes arrays, and this metric takes them in pairs."""

    @property
    def function(self):
        return functools.partial(_of_four_arrays, gpumetrics.consensus_score)


def biclusters(rng, n):
    return [rng.integers(0, 2, (count, members)) for count in (3, 5) for members in (n, 9)]


REFERENCE = functools.partial(_of_four_arrays, sklearn.metrics.consensus_score)
CASES = [PairsCase("consensus_score", biclusters, dtypes=("bool", "int64"), reference=REFERENCE)]
