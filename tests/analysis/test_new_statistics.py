"""A statistic that declares nothing is right in streams, merges, groups and intervals."""

import dataclasses

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics._arrays.libraries import namespace, to_numpy
from gpumetrics._metrics.own import OwnMetric
from gpumetrics._metrics.undefined import NO_SAMPLES
from gpumetrics._metrics.value import Metric
from gpumetrics._state.records import Record, stored
from gpumetrics._state.samples import zero_unless
from gpumetrics._statistics.base import Statistic
from gpumetrics._statistics.per_output import PerOutput
from tests.agreement import assert_agrees
from tests.backends import column

pytestmark = [
    pytest.mark.filterwarnings("ignore:The interval for"),
    pytest.mark.parametrize(
        "backend", [*map(column, ("numpy", "torch-native", "cupy"))], indirect=True
    ),
]


class ShareAboveMean(PerOutput):
    """Keeps its samples: the share of the errors that are above their own mean."""

    name = "share_above_mean"

    def of_output(self, true, pred, weights):
        xp, errors = namespace(true), pred - true
        weights = xp.ones_like(errors) if weights is None else weights
        mean = xp.sum(errors * weights) / xp.sum(weights)
        return xp.sum(zero_unless(errors > mean, weights)) / xp.sum(weights)


@dataclasses.dataclass(eq=False)
class Sums(Record):
    total: object = stored("total")
    weight: object = stored("weight")


class MeanCube(Statistic):
    """Has a state of fixed size, and knows nothing of groups."""

    name = "mean_cube"
    state_type = Sums

    def check(self, batch):
        batch.pred.require_numbers()

    def collect(self, batch, faults):
        samples, xp = batch.samples, namespace(batch.samples.true)
        cubes = zero_unless(samples.kept(), (samples.pred[:, 0, :] - samples.true) ** 3)
        weights = samples.kept_weights(samples.kept())
        weights = xp.ones_like(cubes) if weights is None else weights
        shape = -1, batch.layout.width  # the pixels of an image are one output
        return Sums(
            *(xp.sum(xp.reshape(each, shape), axis=0) for each in (cubes * weights, weights))
        )

    def finish(self, state, layout, options):
        return to_numpy(state.total), to_numpy(state.weight)


class Toy(OwnMetric):
    """Stands for a public function, without entering the catalogue."""

    def __init__(self, statistic, formula, reference):
        self.metric, self.reference = Metric(statistic, formula), reference
        super().__init__(Toy, reference, "value", None)

    def make(self, **options):
        return self.metric

    def expected(self, rows):
        """On these rows of the data below."""
        kept = [rows[MASK[rows, output]] for output in range(2)]
        return np.mean([self.reference(Y[k, i], P[k, i], WEIGHTS[k]) for i, k in enumerate(kept)])


def share_above_mean(y, p, sample_weight=None):
    return np.average(p - y > np.average(p - y, weights=sample_weight), weights=sample_weight)


def mean_cube(y, p, sample_weight=None):
    return np.average((p - y) ** 3, weights=sample_weight)


def mean_over_outputs(summary, undefined):
    return undefined.refuse(summary.values, summary.n_samples == 0, NO_SAMPLES).mean(axis=-1)


TOYS = [
    Toy(ShareAboveMean(), mean_over_outputs, share_above_mean),
    Toy(MeanCube(), lambda sums, undefined: undefined.mean(*sums).mean(axis=-1), mean_cube),
]
each_toy = pytest.mark.parametrize("toy", TOYS, ids=["keeps samples", "fixed state"])

RNG, ROWS = np.random.default_rng(0), np.arange(120)
Y, P, OTHER = RNG.normal(size=(3, 120, 2))
WEIGHTS, MASK = RNG.integers(4, size=120) / 2, RNG.random((120, 2)) < 0.8
P[~MASK] = np.nan


def data(backend, rows=ROWS):
    arrays = {"y_true": Y, "y_pred": P, "sample_weight": WEIGHTS, "mask": MASK}
    return {name: backend.array(array[rows]) for name, array in arrays.items()}


@each_toy
def test_streams_merges_and_checkpoints(backend, toy):
    first, second, opened = (gm.Accumulator([toy]) for _ in range(3))
    for accumulator, rows in zip((first, first, second), np.split(ROWS[:90], [1, 50]), strict=True):
        accumulator.update(**data(backend, rows))
    first.merge(second)
    assert_agrees(first.compute(), {"value": toy.expected(ROWS[:90])})
    opened.load_state_dict(first.state_dict())
    for accumulator in (first, opened):
        accumulator.update(**data(backend, ROWS[90:]))
        assert_agrees(accumulator.compute(), {"value": toy.expected(ROWS)})


@each_toy
def test_groups(backend, toy):
    groups = np.where(MASK.any(axis=1), ROWS % 3, 3)
    scores = gm.evaluate_groups([toy], groups=backend.array(groups), **data(backend))
    expected = [*(toy.expected(ROWS[groups == group]) for group in range(3)), np.nan]
    assert_agrees(np.array([each["value"] for each in scores.values()]), np.array(expected))


@each_toy
def test_a_group_for_each_pixel(backend, toy):
    y, p, groups = (each.reshape(6, 8, 5) for each in (1.0 * (Y > 0), OTHER, ROWS.repeat(2) % 3))
    scores = gm.evaluate_groups([toy], *map(backend.array, (y, p, groups)), task="binary")
    for group, found in scores.items():
        own = groups == group
        assert_agrees(found, gm.evaluate([toy], y[own], p[own]))


@each_toy
@pytest.mark.parametrize("subjects", [None, ROWS // 4], ids=["rows", "subjects"])
def test_intervals_are_those_of_the_plain_function(backend, toy, subjects):
    options = {"n_resamples": 30, "random_state": 0, "subjects": subjects, "mask": MASK[:, 0]}
    arrays, plain = (Y[:, 0], P[:, 0], OTHER[:, 0]), gm.from_samples(toy.reference, name="value")
    for call, count in ((gm.confidence_interval, 2), (gm.compare, 3)):
        found = call(toy, *map(backend.array, arrays[:count]), **options)
        expected = call(plain, *arrays[:count], **options)
        assert_agrees(dataclasses.astuple(found), dataclasses.astuple(expected))
        assert found.low < found.high
