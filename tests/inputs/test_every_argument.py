"""Every container, in every argument that holds data, gives the result of a clean array."""

import functools
import types

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics import plot, retrieval
from tests.agreement import assert_agrees
from tests.inputs.holders import HOLDERS

SMALL, LARGE = 48, 131_072 + 3  # on either side of the size from which kernels are compiled
WORDS = np.array(["", "b", "é"])
AGREEMENT = gm.from_samples(
    lambda y, p, sample_weight: float(sample_weight[y == p].sum()), name="a"
)


@functools.cache
def clean_data(n):
    """The numbers are exact in float32, which is all that JAX holds."""
    rng = np.random.default_rng(0)
    labels, guesses = rng.integers(3, size=(2, n))
    flags, mask = rng.random((2, n)) < 0.7
    scores, weights = rng.integers(1, 8, (2, n)) / 8
    rows = min(n, LARGE // 4 + 1)  # a matrix is large by its elements
    return types.SimpleNamespace(
        labels=labels,
        words=WORDS[guesses],
        flags=flags,
        mask=mask,
        scores=scores,
        weights=weights,
        points=rng.integers(4, size=(rows, 4)) / 4,
        indicators=rng.random((rows, 4)) < 0.5,
        row_labels=labels[:rows],
        plain_words=WORDS[labels].tolist(),
    )


def streamed(metric, *batch, **extras):
    accumulator = gm.Accumulator(metric)
    for _ in range(2):  # the second batch takes what the first has settled
        accumulator.update(*batch, **extras)
    return accumulator.compute()


def interval(*data, **extras):
    found = gm.confidence_interval("mae", *data, n_resamples=20, random_state=0, **extras)
    return found.low, found.high


def drawn(axes):
    lines = [line.get_xydata() for line in axes.lines]
    marks = [np.asarray(each.get_offsets()) for each in axes.collections]
    axes.clear()
    return tuple(lines + marks)


@functools.cache
def shared_axes():
    from matplotlib.figure import Figure

    return Figure().add_subplot()


# Between them, these have each argument once.
AT_BOTH_SIZES = {
    "truth, predictions, weights, mask, groups": lambda d: dict(
        gm.evaluate_groups(
            "accuracy", d.labels, d.flags, d.words, sample_weight=d.weights, mask=d.mask
        )
    ),
    "strings": lambda d: gm.confusion_matrix(d.words, d.words, sample_weight=d.labels),
    "matrices": lambda d: gm.mean_squared_error(d.indicators, d.points),
    "query": lambda d: retrieval.hit_rate(d.flags, d.scores, query=d.labels, k=1),
    "subjects": lambda d: interval(d.scores, d.weights, subjects=d.labels),
    "points, cluster labels": lambda d: gm.calinski_harabasz_score(d.points, d.row_labels),
}
WHEN_SMALL = {
    "function": lambda d: gm.roc_auc_score(d.flags, d.scores, sample_weight=d.weights),
    "strings beside a list": lambda d: gm.f1_score(d.words, d.plain_words, average=None),
    "class scores": lambda d: gm.evaluate("log_loss", d.labels, d.points, predictions="logits"),
    "stream": lambda d: streamed("mae", d.labels, d.scores, sample_weight=d.weights, mask=d.mask),
    "stream of strings": lambda d: streamed("f1_macro", d.words, d.plain_words, mask=d.mask),
    "stream of queries": lambda d: streamed("mrr", d.labels, d.scores, query=d.words),
    "numbers as groups": lambda d: tuple(
        dict(gm.evaluate_groups("mae", d.scores, d.weights, groups))
        for groups in (d.labels, d.flags, d.scores)
    ),
    "columns as groups": lambda d: tuple(
        dict(gm.evaluate_groups("mae", d.scores, d.weights, groups))
        for groups in (d.indicators, {"a": d.labels, "b": d.words})
    ),
    "strings as subjects": lambda d: interval(d.scores, d.weights, mask=d.mask, subjects=d.words),
    "threshold": lambda d: gm.best_threshold("f1", d.flags, d.scores, mask=d.mask).value,
    "two clusterings": lambda d: gm.adjusted_rand_score(d.words, d.labels),
    "silhouette": lambda d: round(gm.silhouette_score(d.points, d.words), 5),
    "own metric": lambda d: AGREEMENT(d.words, d.plain_words, sample_weight=d.weights),
    "curve": lambda d: drawn(plot.roc(d.flags, d.scores, ax=shared_axes())),
}
CALLS = {SMALL: AT_BOTH_SIZES | WHEN_SMALL, LARGE: AT_BOTH_SIZES}


@functools.cache
def expected(n, call):
    return CALLS[n][call](clean_data(n))


class HeldData:
    """The clean data, each part in the container if that can hold it."""

    def __init__(self, n, holder):
        self._clean, self._holder, self._held = vars(clean_data(n)), holder, {}

    def __getattr__(self, name):
        if name not in self._held:
            values = self._clean[name]
            self._held[name] = values if isinstance(values, list) else self._holder(values)
        return self._held[name]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n", CALLS)
@pytest.mark.parametrize("container", HOLDERS)
def test_a_container_gives_the_result_of_a_clean_array(container, n):
    data = HeldData(n, HOLDERS[container])
    for name, call in CALLS[n].items():
        try:
            assert_agrees(call(data), expected(n, name))
        except Exception as error:
            error.add_note(f"in the call {name!r}")
            raise
