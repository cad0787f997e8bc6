"""An Accumulator in the place of the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import gpumetrics as gm
from gpumetrics import plot
from tests.plot.helpers import classified, legend, tick_names

NAMES = ["cat", "dog", "emu"]


def fed(metrics, y, scores, **options):
    accumulator = gm.Accumulator(metrics, **{"predictions": "logits"} | options)
    for rows in np.array_split(np.arange(len(y)), 3):
        accumulator.update(y[rows], scores[rows], groups=rows % 2)
    return accumulator


def assert_same_lines(found, expected):
    assert legend(found) == legend(expected)
    for ours, theirs in zip(found.lines, expected.lines, strict=True):
        assert_allclose(ours.get_xydata(), theirs.get_xydata(), atol=1e-12)


def test_a_confusion_matrix_with_named_classes(backend):
    y, logits = classified(90, 3)
    accumulator = gm.Accumulator(["accuracy", "confusion_matrix"], predictions="logits", window=2)
    accumulator.update(backend.array(y), backend.array(logits))
    ax = plot.confusion_matrix(accumulator, names=NAMES)
    assert ax.images[0].get_array().tolist() == gm.confusion_matrix(y, logits.argmax(1)).tolist()
    assert tick_names(ax.yaxis) == NAMES
    assert tick_names(plot.confusion_matrix(y, y, names={2: "emu"}).yaxis) == ["0", "1", "emu"]


@pytest.mark.parametrize("draw", [plot.roc, plot.precision_recall])
def test_curves_of_classes_and_of_one_score(draw):
    y, logits = classified(90, 3)
    found = draw(fed("roc_auc_ovr", y, logits), names=NAMES)
    assert_same_lines(found, draw(y, softmax(logits, 1), names=NAMES))
    assert legend(found)[0].startswith("cat (")
    y, logits = classified(90)
    margin = (logits[:, 1] - logits[:, 0]).astype(np.float16)
    for exact in True, False:
        assert_same_lines(draw(fed("roc_auc", y, margin, exact=exact)), draw(y, margin))
    assert_same_lines(draw(fed("average_precision", y, logits)), draw(y, np.diff(logits)[:, 0]))


@pytest.mark.parametrize(
    ("metric", "options"), [("ece", {"n_bins": 15}), ("roc_auc_ovr", {"strategy": "quantile"})]
)
def test_calibration_takes_the_bins_or_the_scores_that_it_holds(metric, options):
    y, logits = classified(200, 3)
    assert_same_lines(
        plot.calibration(fed(metric, y, logits)), plot.calibration(y, softmax(logits, 1), **options)
    )


@pytest.mark.parametrize(
    ("draw", "lacking"),
    [
        (plot.confusion_matrix, "confusion_matrix"),
        (plot.roc, "roc_auc"),
        (plot.calibration, "calibration_error"),
    ],
)
def test_what_it_lacks_is_named(draw, lacking):
    accumulator = fed("accuracy", *classified(20))
    with pytest.raises(ValueError, match=f"Add '{lacking}'"):
        draw(accumulator)
    with pytest.raises(TypeError, match="has its data already"):
        draw(accumulator, [0, 1])
