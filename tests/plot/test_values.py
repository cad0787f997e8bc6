"""What is drawn equals what scikit-learn and NumPy compute."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import KDTree
from sklearn import metrics
from sklearn.decomposition import PCA

import gpumetrics as gm
from gpumetrics import UndefinedMetricWarning, compare_clusterings, plot
from gpumetrics.plot._thinning import MAX_POINTS
from tests.plot.helpers import blobs, classified, legend, regressed, tick_names

MANY = 30_000


def test_curves_with_weights_and_a_named_positive():
    true, scores = classified(200, 3)
    data = np.array(["a", "b", "c"])[true], scores[:, 1]
    weights = np.linspace(0.5, 2, 200)
    options = {"pos_label": "b", "sample_weight": weights}

    ax = plot.roc(*data, **options)
    assert_allclose(ax.lines[0].get_data(), metrics.roc_curve(*data, **options)[:2])
    auc = metrics.roc_auc_score(true == 1, data[1], sample_weight=weights)
    assert legend(ax) == [f"AUC {auc:.3f}", "Chance"]

    ax = plot.precision_recall(*data, **options)
    precision, recall, _ = metrics.precision_recall_curve(*data, **options)
    assert_allclose(ax.lines[0].get_data(), (recall, precision))
    ap = metrics.average_precision_score(true == 1, data[1], sample_weight=weights)
    base_rate = np.average(true == 1, weights=weights)
    assert legend(ax) == [f"AP {ap:.3f}", f"Base rate {base_rate:.3g}"]


def test_pos_label_zero_turns_the_curve_over():
    assert legend(plot.roc([0, 1, 0, 1], [0.2, 0.9, 0.5, 0.5], pos_label=0))[0] == "AUC 0.125"


def test_a_curve_per_class_or_label():
    true, scores = classified(200, 3)
    areas = [f"(AUC {metrics.roc_auc_score(true == i, scores[:, i]):.3f})" for i in range(3)]
    assert legend(plot.roc(true * 5 - 5, scores))[:3] == [
        f"{label} {area}" for label, area in zip((-5, 0, 5), areas, strict=True)
    ]
    assert legend(plot.roc(np.eye(3)[true], scores))[2] == f"label 2 {areas[2]}"


def test_of_many_classes_the_weakest_are_named():
    true, scores = classified(600, 20)
    weakest = np.argsort([metrics.roc_auc_score(true == i, scores[:, i]) for i in range(20)])[:7]
    entries = legend(plot.roc(true, scores))
    assert [int(entry.split()[0]) for entry in entries[:7]] == sorted(weakest)
    assert entries[7:] == ["13 others, AUC no lower", "Chance"]


def test_one_class_warns_as_the_metric_does():
    with pytest.warns(UndefinedMetricWarning):
        ax = plot.roc(np.ones(MANY), np.arange(MANY), drop_intermediate=False)
    assert legend(ax)[0] == "AUC nan"


@pytest.mark.parametrize("decimals", [9, 4])
def test_a_thinned_curve_stays_near_every_point(decimals):
    true, scores = classified(MANY)
    scores = scores[:, 1].round(decimals).clip(-1, None)  # the ties at -1 make one long step
    line = plot.precision_recall(true, scores).lines[0].get_xydata()
    precision, recall, _ = metrics.precision_recall_curve(true, scores)
    assert len(line) <= MAX_POINTS < len(recall)
    assert KDTree(line).query(np.column_stack([recall, precision]))[0].max() < 1e-3


@pytest.mark.parametrize("options", [{}, {"normalize": "true"}, {"labels": [20, 0, 99]}])
def test_confusion_matrix(options):
    true, scores = classified(200, 3)
    data = true * 10, scores.argmax(axis=1) * 10
    options = {"sample_weight": np.linspace(1, 2, 200), **options}
    ax = plot.confusion_matrix(*data, **options)
    assert_allclose(ax.images[0].get_array(), metrics.confusion_matrix(*data, **options))
    names = [str(label) for label in options.get("labels", [0, 10, 20])]
    assert tick_names(ax.xaxis) == tick_names(ax.yaxis) == names


def test_few_predictions_are_all_drawn():
    true, pred = regressed(100)
    ax = plot.prediction_error(true, pred)
    assert_array_equal(ax.collections[0].get_offsets().T, [true, pred])
    assert legend(ax)[0] == f"R² {metrics.r2_score(true, pred):.3f}"


def test_many_predictions_are_binned_and_an_outlier_still_shows():
    true, pred = regressed(MANY * 3)
    true[7], pred[7] = -3, 30
    mesh = plot.prediction_error(true, pred).collections[0]
    edges = mesh.get_coordinates()[0, :, 0]
    counts = np.histogram2d(pred, true, [edges, edges])[0]
    assert counts.sum() == len(true)
    assert_array_equal(mesh.get_array()[..., 3] > 0.1, counts > 0)


def test_residuals_are_weighted_and_do_not_wrap():
    rng = np.random.default_rng(0)
    true, pred = rng.integers(0, 256, (2, MANY * 3), dtype=np.uint8)
    true[:2], pred[:2], weights = (0, 255), (254, 0), rng.random(len(true))
    ax = plot.residuals(true, pred, sample_weight=weights)
    density, edges, _ = ax.patches[0].get_data()
    errors = true - pred.astype(float)
    assert (edges[0], edges[-1]) == (errors.min(), errors.max())
    assert_allclose(density, np.histogram(errors, edges, weights=weights, density=True)[0])


@pytest.mark.parametrize("error", [0, 1e30])
def test_equal_residuals_fill_one_bin(error):
    density, edges, _ = plot.residuals([error] * 3, [0] * 3).patches[0].get_data()
    assert_allclose((density * np.diff(edges)).max(), 1)


def test_each_output_is_a_series():
    true = np.arange(20.0).reshape(10, 2)
    entries = legend(plot.residuals(true, true + np.array([1, 2]), name="ridge"))
    assert entries[:2] == ["ridge, output 0 (RMSE 1)", "ridge, output 1 (RMSE 2)"]


def test_clusters_lie_on_the_principal_components():
    points, labels = blobs(300)
    ax, pca = plot.clusters(points + 1e6, labels), PCA(2)
    expected = pca.fit_transform(points)
    for label, drawn in enumerate(ax.collections):
        assert_allclose(drawn.get_offsets(), expected[labels == label], atol=1e-7)
    assert f"{pca.explained_variance_ratio_[1]:.0%}" in ax.get_ylabel()


def test_a_sample_of_clusters_keeps_a_small_one():
    points, labels = blobs(MANY)
    labels[:4] = 9
    sizes = [len(drawn.get_offsets()) for drawn in plot.clusters(points, labels).collections]
    assert sizes[-1] == 4
    assert sum(sizes) == pytest.approx(MAX_POINTS, abs=20)


@pytest.mark.parametrize("points", [[[0], [1], [5]], [[2, 2, 2]] * 3])
def test_clusters_without_a_second_component(points):
    assert "(0%" in plot.clusters(points, [0, 0, 1]).get_ylabel()


def test_silhouette_bands_hold_each_sample():
    points, labels = blobs(90)
    ax, expected = plot.silhouette(points, labels + 3), metrics.silhouette_samples(points, labels)
    for label, band in enumerate(ax.collections[0].get_paths()):
        assert_allclose(band.vertices[1:-2:2, 0], np.sort(expected[labels == label])[::-1])
    assert tick_names(ax.yaxis) == ["3", "4", "5"]


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_silhouette_of_a_sample(form):
    points, labels = blobs(90)
    options = {"sample_size": 40, "random_state": 3}
    expected = metrics.silhouette_score(points, labels, **options)
    if form == "precomputed":
        points, options["metric"] = metrics.pairwise_distances(points), form
    points = sparse.csr_array(points) if form == "sparse" else points
    assert_allclose(plot.silhouette(points, labels, **options).lines[0].get_xdata(), expected)


def test_cluster_selection_rings_each_choice():
    points, labels = blobs(120, 6)
    labelings = {k: labels % k for k in (6, 1, 2, 3, 4)}
    ax = plot.cluster_selection(points, labelings)
    curves, rings = ax.lines[::2], ax.lines[1::2]
    best = compare_clusterings(points, labelings).best
    assert [ring.get_xdata()[0] for ring in rings] == list(best.values())
    scores = np.array([metrics.silhouette_score(points, labelings[k]) for k in (2, 3, 4, 6)])
    assert_allclose(curves[0].get_ydata(), [np.nan, *(scores - scores.min()) / np.ptp(scores)])


@pytest.mark.parametrize(
    ("draw", "arguments", "options", "message"),
    [
        (plot.roc, ([0, 1], [0.5, np.nan]), {}, "y_score"),
        (plot.roc, (["a", "b"], [0, 1]), {}, "pos_label"),
        (plot.roc, ([0, 1], np.ones((2, 3))), {}, "2 classes but y_score has 3 columns"),
        (plot.roc, ([0, 1], np.eye(2)), {"pos_label": 1}, "its own positives"),
        (plot.roc, ([[0, 2], [1, 0]], np.eye(2)), {}, "y_true"),
        (plot.precision_recall, ([0, 1], [0.5]), {}, "same length"),
        (plot.confusion_matrix, ([0, 1], [0, 1]), {"normalize": "rows"}, "normalize"),
        (plot.prediction_error, ([0, 1], [0, np.inf]), {}, "y_pred"),
        (plot.residuals, ([], []), {}, "empty"),
        (plot.clusters, ([[0], [np.nan]], [0, 1]), {}, "X contains NaN"),
        (plot.silhouette, ([[0], [1]], [0, 0]), {}, "at least 2 clusters"),
    ],
)
def test_bad_input_raises_and_leaves_no_figure(draw, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        draw(*arguments, **options)
    assert not pyplot.get_fignums()


def test_calibration_has_wilsons_bars_and_zooms_in_on_rare_events():
    rng = np.random.default_rng(0)
    risk = 10 ** rng.uniform(-4, -1.5, 50_000)
    y = rng.random(50_000) < risk
    ax = plot.calibration(y, risk)
    x = ax.lines[0].get_xdata()
    assert (len(x), ax.get_xscale()) == (10, "log")
    assert ax.get_xlim()[0] < x.min() < x.max() < ax.get_xlim()[1] < 0.1
    top = risk > np.quantile(risk, 0.9)
    expected = gm.confidence_interval("accuracy", y[top], np.ones(top.sum(), bool))
    bar = ax.collections[1].get_segments()[-1][:, 1]
    np.testing.assert_allclose(bar, [expected.low, expected.high], rtol=1e-6)
    scaled = plot.calibration(y, risk, sample_weight=np.full(50_000, 1e-3))
    np.testing.assert_allclose(scaled.collections[1].get_segments()[-1][:, 1], bar, rtol=1e-2)
