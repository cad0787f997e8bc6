"""The rows of `--sweep`: every function that scikit-learn has, on each shape that it takes."""

from dataclasses import replace
from functools import partial

from benchmarks import data
from benchmarks.workloads import Workload

SECONDS_PER_TURN = 0.03
SLOW_PEER_SECONDS = 0.05


def _small(title, make, rows=1000, width=None):
    return Workload(title, "", make, rows, width=width, only_peer="scikit-learn")


def _large(title, make, rows=10**6, width=None):
    return replace(_small(title, make, rows, width), is_large=True)


def _weighted(shape):
    return replace(shape, title=f"{shape.title}, weights", weighted=True)


def _as_objects(shape):
    make = partial(data.as_objects, shape.make)
    return replace(shape, title=f"{shape.title}, object arrays", make=make, rows=300_000)


def _rows(tasks, shapes, **options):
    """Each of the functions named on each shape."""
    shown = ", ".join(f"{name}={value!r}" for name, value in options.items())
    call = f"({shown})" if shown else ""
    return [
        replace(shape, title=f"{task}{call}, {shape.title}", task=task, options=options)
        for task in tasks.split()
        for shape in shapes
    ]


def _vectors(make, rows=10**6, title="{n} rows"):
    return [_small(title, make), _large(title, make, rows)]


def _matrices(make, *large, small=((1000, 10), (20, 1000))):
    title = "{n}×{width}"
    return [
        *(_small(title, make, *size) for size in small),
        *(_large(title, make, *size) for size in large),
    ]


def _classification():
    title = "{n} rows, {width} classes"
    few = [_small(title, data.labels, width=10), _large(title, data.labels, width=10)]
    many = [_small(title, data.labels, width=200), _large(title, data.labels, width=1000)]
    binary = _vectors(partial(data.labels, classes=2), title="{n} rows, binary")
    multilabel = _matrices(data.label_sets, (10_000, 100), (20, 50_000), small=[(100, 20)])
    strings = _large("{n} string labels", data.string_labels, 300_000)
    averaged = "precision_score recall_score f1_score jaccard_score"
    return [
        *_rows(
            "accuracy_score zero_one_loss hamming_loss balanced_accuracy_score matthews_corrcoef "
            "cohen_kappa_score confusion_matrix multilabel_confusion_matrix "
            "precision_recall_fscore_support",
            few + many,
        ),
        *_rows(averaged, few + many, average="macro"),
        *_rows("fbeta_score", few + many, beta=2, average="weighted"),
        *_rows("classification_report", few + many, output_dict=True),
        *_rows("accuracy_score f1_score class_likelihood_ratios", binary),
        *_rows("accuracy_score hamming_loss multilabel_confusion_matrix", multilabel),
        *_rows("f1_score", multilabel, average="macro"),
        *_rows("jaccard_score", multilabel, average="samples", zero_division=0),
        *_rows("accuracy_score", [_weighted(few[1]), strings, _as_objects(strings)]),
        *_rows("confusion_matrix", [_weighted(many[1]), strings, _as_objects(strings)]),
        *_rows(
            "confusion_matrix",
            [replace(many[1], title=f"{title}, as tensors", rows=10**7, only_peer="torchmetrics")],
        ),
    ]


def _probabilistic():
    binary = _vectors(data.scores)
    sizes, small = [(10**5, 10), (2000, 500)], [(1000, 10), (400, 100)]
    probabilities = _matrices(data.class_probabilities, *sizes, small=small)
    logits = _matrices(data.logits, *sizes, small=small)
    rules = "log_loss brier_score_loss d2_log_loss_score d2_brier_score"
    return [
        *_rows(rules, binary + probabilities),
        *_rows("hinge_loss", binary + logits),
        *_rows("top_k_accuracy_score", logits),
        *_rows("calibration_curve", binary, n_bins=10),
        *_rows("calibration_curve", binary, n_bins=100, strategy="quantile"),
        *_rows("log_loss brier_score_loss", [_weighted(binary[1])]),
    ]


def _ranking():
    binary = _vectors(data.scores)
    tied = _vectors(partial(data.scores, decimals=2), title="{n} rows, 101 distinct scores")
    coarse = _vectors(partial(data.scores, decimals=1), 200_000, "{n} rows, 11 distinct scores")
    multilabel = _matrices(data.label_scores, (50_000, 10), (1000, 300), small=[(100, 20)])
    classes = _matrices(data.class_probabilities, (50_000, 10), (2000, 200), small=[(1000, 10)])
    areas = "roc_auc_score average_precision_score"
    curves = "roc_curve precision_recall_curve det_curve confusion_matrix_at_thresholds"
    return [
        *_rows(areas, [*binary, tied[1], _weighted(binary[1]), *multilabel]),
        *_rows("roc_auc_score", classes, multi_class="ovr"),
        *_rows("roc_auc_score", classes[:2], multi_class="ovo"),
        *_rows("roc_auc_score", binary, max_fpr=0.1),
        *_rows(curves, [*binary, tied[1]]),
        *_rows("roc_curve", [_weighted(binary[1])]),
        *_rows("metric_at_thresholds", coarse, metric="f1_score"),
        *_rows("auc", _vectors(data.curve)),
    ]


def _label_ranking():
    sizes, small = [(5000, 50), (1000, 1000), (20, 50_000)], [(100, 10), (20, 1000)]
    sets = _matrices(data.label_scores, *sizes, small=small)
    gains = _matrices(data.graded_scores, *sizes, small=small)
    return [
        *_rows("coverage_error label_ranking_loss label_ranking_average_precision_score", sets),
        *_rows("coverage_error", [replace(sets[2], rows=200_000, width=5)]),
        *_rows("dcg_score ndcg_score", gains),
        *_rows("ndcg_score", gains[2:], k=10, ignore_ties=True),
    ]


def _outputs(make):
    """The tallest is float64, since scikit-learn's sums down long float32 columns drift."""
    singles = partial(data.targets_of_outputs, make=make)
    doubles = partial(data.targets_of_outputs, make=partial(make, dtype="float64"))
    tall = _large("{n}×{width}, float64", doubles, 500_000, 4)
    return [tall, *_matrices(singles, (2000, 1000), (20, 200_000))]


def _regression():
    rows = 4 * 10**6
    one, positive = _vectors(data.targets, rows), _vectors(data.positive_targets, rows)
    many, many_positive = _outputs(data.targets), _outputs(data.positive_targets)
    doubles = _large("{n} rows, float64", partial(data.targets, dtype="float64"), rows)
    common = "mean_squared_error mean_absolute_error r2_score"
    return [
        *_rows(
            f"{common} root_mean_squared_error mean_absolute_percentage_error mean_pinball_loss "
            "median_absolute_error explained_variance_score d2_absolute_error_score",
            one + many,
        ),
        *_rows("d2_pinball_score", one + many, alpha=0.9),
        *_rows("mean_squared_log_error root_mean_squared_log_error", positive + many_positive),
        *_rows("max_error", one),
        *_rows("mean_poisson_deviance mean_gamma_deviance", positive),
        *_rows("mean_tweedie_deviance d2_tweedie_score", positive, power=1.5),
        *_rows("mean_tweedie_deviance d2_tweedie_score", positive[1:], power=1.2),
        *_rows("d2_tweedie_score", positive[1:], power=1),
        *_rows("d2_tweedie_score", positive[1:], power=0),
        *_rows(common, [doubles, _weighted(one[1]), _weighted(many[-1]), _as_objects(doubles)]),
        *_rows(
            "median_absolute_error d2_absolute_error_score",
            [_weighted(replace(one[1], rows=10**6))],
        ),
    ]


def _label_clustering():
    title = "{n} rows, {width} clusters"
    few = [_small(title, data.labels, width=10), _large(title, data.labels, 500_000, 10)]
    many = [_small(title, data.labels, width=200), _large(title, data.labels, 500_000, 1000)]
    strings = _large("{n} string labels", data.string_labels, 300_000)
    return [
        *_rows(
            "rand_score adjusted_rand_score fowlkes_mallows_score pair_confusion_matrix "
            "contingency_matrix mutual_info_score normalized_mutual_info_score homogeneity_score "
            "completeness_score v_measure_score homogeneity_completeness_v_measure",
            few + many,
        ),
        *_rows("adjusted_mutual_info_score", [*few, many[0], replace(many[1], width=50)]),
        *_rows("adjusted_rand_score", [replace(many[1], width=100_000), strings]),
        *_rows(
            "consensus_score",
            _matrices(data.biclusters, (50_000, 10), (5000, 100), small=[(100, 5)]),
        ),
    ]


def _data_clustering():
    def points(size, rows, features, clusters=10):
        title = f"{{n}}×{{width}}, {clusters:,} clusters"
        return size(title, partial(data.blobs, clusters=clusters), rows, features)

    small = [points(_small, 200, 2), points(_small, 200, 200)]
    wide = points(_large, 100, 20_000)
    centred = [
        *(points(_large, 500_000, 2), points(_large, 20_000, 200)),
        points(_large, 20_000, 32, clusters=1000),
    ]
    paired = [
        *(points(_large, 1000, 64), points(_large, 4000, 2), points(_large, 2000, 768)),
        points(_large, 4000, 64, clusters=500),
    ]
    return [
        *_rows("calinski_harabasz_score davies_bouldin_score", [*small, *centred, wide]),
        *_rows("silhouette_score silhouette_samples", [*small, *paired, wide], metric="euclidean"),
        *_rows("silhouette_score", [small[1], paired[0], wide], metric="cosine"),
        *_rows("silhouette_score", [small[1], paired[0], wide], metric="manhattan"),
    ]


FAMILIES = {
    "classification": _classification(),
    "probabilistic": _probabilistic(),
    "ranking": _ranking(),
    "label ranking": _label_ranking(),
    "regression": _regression(),
    "label clustering": _label_clustering(),
    "data clustering": _data_clustering(),
}


def lowest_ratio(result):
    return min(map(result.speedup, result.ours))
