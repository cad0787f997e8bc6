"""A launch prepared for one batch can be repeated, scratch and all, for any number of rows."""

from unittest import mock

import numpy as np
import pytest

from gpumetrics._kernels.core.faults import Faults
from gpumetrics._kernels.core.samples import Samples
from gpumetrics._kernels.counts.multilabel import RowTerm, Shares, count_multilabel
from gpumetrics._kernels.counts.pairs import Coding, Rule, Tables, count_pairs
from gpumetrics._kernels.regression.sums import SQUARED, term_totals
from gpumetrics._kernels.scores.terms import ScoreTerm, TermKind
from gpumetrics._kernels.scores.totals import reduce_rows

pytestmark = pytest.mark.cuda

ROWS = 5003
RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 2, (ROWS, 5))
SCORES = RNG.random((ROWS, 9, 1), np.float32)


def labels(xp, samples, coding):
    tables = Tables(xp.zeros((coding.n_true, coding.n_pred), "int64"))
    return [count_pairs(samples, Faults(), coding, tables).counts]


def multilabel(xp, samples):
    state = Tables(xp.zeros((5, 2, 2), "int64")), xp.zeros(len(RowTerm))
    tables, rows = count_multilabel(samples, Faults(), Coding(2, 2), Shares(0.5, 0.5), *state)
    return [tables.counts, rows]


def squares(xp, samples):
    return [term_totals(samples, SQUARED, Faults(), xp.zeros((2, samples.true.shape[1])))]


def hinge(xp, samples):
    sums = {"totals": xp.zeros(1), "irregular": xp.zeros(1, "int64")}
    sums |= {"counts": xp.zeros(9, "int64"), "weights": xp.zeros(9)}
    reduce_rows(samples, ScoreTerm(TermKind.HINGE), Faults(), sums)
    return list(sums.values())


WORK = {
    "labels": (LABELS[:, :1], LABELS[:, 1:2, None], labels, Coding(2, 2)),
    "argmax": (LABELS[:, :1], SCORES, labels, Coding(9, 9, Rule.ARGMAX)),
    "multilabel": (LABELS, LABELS[::-1, None], multilabel),
    "one output": (SCORES[:, 0], SCORES[:, 1:2], squares),
    "several outputs": (SCORES[..., 0], SCORES[::-1].transpose(0, 2, 1), squares),
    "score terms": (LABELS[:, :1], SCORES, hinge),
}


@pytest.mark.parametrize("first_rows", [1, ROWS])
@pytest.mark.parametrize("name", WORK)
def test_other_rows_in_the_same_launch(cupy, name, first_rows):
    from gpumetrics._kernels.core.launcher import Kernel

    true, pred, work, *options = WORK[name]
    samples = Samples(*(cupy.asarray(np.ascontiguousarray(array)) for array in (true, pred)))
    with mock.patch.object(Kernel, "__call__", autospec=True) as launch:
        state = work(cupy, samples.part(slice(first_rows)), *options)
    launch.assert_called_once()
    (kernel, grid, _, *arguments), keywords = launch.call_args

    for rows in (slice(4), slice(4, 4), slice(4, 4400), slice(4400, ROWS)):
        kernel(grid, samples.part(rows), *arguments, **keywords)

    expected = work(cupy, samples, *options)
    for array, whole in zip(state, expected, strict=True):
        np.testing.assert_allclose(array.get(), whole.get(), rtol=1e-12)
