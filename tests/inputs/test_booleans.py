"""True is any byte but 0, as in Pillow's masks, whichever kernels read it."""

import functools

import numpy as np
import pytest

import gpumetrics as gm
from gpumetrics import retrieval
from tests.agreement import assert_agrees
from tests.cases import all_cases
from tests.inputs.booleans import any_bytes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
Y, P, WEIGHTS, MASK = RNG.random((4, 120)) < 0.7
SCORES, MATRIX = RNG.random(120, np.float32), RNG.random((2, 40, 3)) < 0.5
EXTRAS = {"sample_weight": WEIGHTS, "mask": MASK}
PROBABILITIES = {"predictions": "probabilities"}


def streamed(metrics, **options):
    def score(*batch, **extras):
        accumulator = gm.Accumulator(metrics, **options)
        accumulator.update(*batch, **extras)
        accumulator.update(*batch, **extras)  # on a GPU, this one is read where it lies
        return accumulator.compute()

    return score


CALLS = {
    "counts": (gm.confusion_matrix, (Y, P), {"sample_weight": WEIGHTS}),
    "area": (gm.roc_auc_score, (Y, P), {}),
    "groups": (lambda *data: dict(gm.evaluate_groups("mae", *data)), (Y, P, MASK), {}),
    "clusters": (gm.calinski_harabasz_score, (MATRIX[0], Y[:40]), {}),
    "stream of counts": (streamed("confusion_matrix", num_classes=2), (Y, P), EXTRAS),
    "plain stream": (streamed("accuracy", num_classes=2), (Y, P), {}),
    "stream that finds labels": (streamed("f1_macro"), (Y, P), EXTRAS),
    "stream of matrices": (streamed("f1_samples"), tuple(MATRIX), {}),
    "stream of errors": (streamed(["mse", "median_absolute_error"]), (Y, P), EXTRAS),
    "stream of ranks": (streamed("spearman"), (Y, P), {"mask": MASK}),
    "stream of scores": (streamed(["roc_auc", "log_loss"], **PROBABILITIES), (Y, SCORES), {}),
    "stream of kept booleans": (streamed("roc_auc", **PROBABILITIES), (Y, P), {}),
    "stream of rankings": (streamed("mrr"), tuple(MATRIX), {"mask": MASK.reshape(40, 3)}),
    "queries": (functools.partial(retrieval.ndcg, k=3), (Y, P), {"query": MASK}),
}


def held(backend, values):
    return backend.array(any_bytes(values) if values.dtype == bool else values)


@pytest.mark.parametrize("name", CALLS)
def test_any_byte_is_true(backend, name):
    call, arguments, keywords = CALLS[name]
    result = call(
        *(held(backend, each) for each in arguments),
        **{key: held(backend, each) for key, each in keywords.items()},
    )
    assert_agrees(result, call(*arguments, **keywords))


def test_an_image_equals_its_mask(backend):
    pillow = pytest.importorskip("PIL.Image")
    mask = np.eye(16, dtype=bool)
    image = pillow.fromarray(mask)
    assert np.asarray(image).view(np.uint8).max() == 255
    assert gm.jaccard_score(backend.array(mask), image, average="micro") == 1


def outcome(case, arguments):
    try:
        return case.function(*arguments, **case.options)
    except (ValueError, TypeError) as error:
        return str(error)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_metric_reads_any_byte_as_true():
    for case in all_cases():
        arguments, _ = case.make(case.dtypes[0], min(case.sizes[-1], 257))
        flags = [each > np.mean(each) if each.dtype.kind in "if" else each for each in arguments]
        for plain in flags, flags[:1] + arguments[1:]:
            odd = [any_bytes(each) if each.dtype == bool else each for each in plain]
            try:
                assert_agrees(outcome(case, odd), outcome(case, plain))
            except AssertionError as error:
                error.add_note(case.id)
                raise
