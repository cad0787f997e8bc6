"""The rows of the benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from benchmarks import data

TINY_ROWS = 160
TINY_WIDTH = 6
TINY_UPDATES = 3


@dataclass(frozen=True)
class Workload:
    title: str  # {n} stands for the number of rows, and {width} for the width
    task: str  # a function of sklearn.metrics, or a name that `ours` and the peers know
    make: Callable
    rows: int
    options: dict = field(default_factory=dict)
    weighted: bool = False
    width: int | None = None  # classes, outputs or features: if set, `make`'s second argument
    is_large: bool = False  # in the sweep
    unit: str | None = None  # a task of our own to measure the cost in
    only_peer: str | None = None
    most_rounds: int = 3
    warm_up: bool = True
    is_compiled: bool = True  # else Numba changes nothing, and only NumPy alone is timed
    all_pairs: bool = False  # no cluster can be skipped, so the floor counts every pair
    tolerance: float = 1e-4  # most peers sum in float32
    own_tolerance: float = 2e-6  # each of our columns keeps a float32 silhouette within half of it

    @property
    def name(self):
        return self.title.format(n=_count(self.rows), width=_count(self.width or 1))

    @property
    def steps(self):
        """How many times one timed call does the work."""
        return self.options.get("updates", 1)

    def tiny(self):
        fewer = {"updates": TINY_UPDATES} if self.steps > 1 else {}
        rows, width = min(self.rows, TINY_ROWS), self.width and min(self.width, TINY_WIDTH)
        return replace(self, rows=rows, width=width, options=self.options | fewer)

    def arguments(self):
        weights = {"sample_weight": data.weights(self.rows)} if self.weighted else {}
        sizes = (self.rows, self.width) if self.width else (self.rows,)
        return self.make(*sizes), {**self.options, **weights}


def _count(number):
    mantissa, exponent = f"{number:.0e}".split("e+")
    return f"{mantissa}e{int(exponent)}" if number >= 10**5 else f"{number:,}"


def _varied(base, detail, *, rows=None, weighted=False, **data_options):
    """`base` on other data."""
    return replace(
        base,
        title=detail,
        make=partial(base.make, **data_options),
        rows=rows or base.rows,
        weighted=weighted,
    )


def _silhouette(metric):
    title = f"silhouette, {metric}, {{n}}×64, 10 clusters"
    options = {"metric": metric}
    return Workload(title, "silhouette_score", data.blobs, 20_000, options)


def _all_pairs(features):
    """Without peers, which would take longer than ci/gpu has for all rows."""
    return replace(
        EUCLIDEAN,
        title=f"silhouette, euclidean, {{n}}×{features}, nothing skipped",
        make=partial(data.unclustered, features=features),
        rows=10**6,
        only_peer="none",
        all_pairs=True,
    )


def _dispersion(name, task):
    make = partial(data.blobs, clusters=100)
    return Workload(f"{name}, {{n}}×64, 100 clusters", task, make, 10**6)


CONFUSION = Workload(
    "confusion matrix, {n} rows, 10 classes", "confusion_matrix", data.labels, 10**7
)
F1 = Workload(
    "macro F1, {n} rows, 10 classes", "f1_score", data.labels, 10**7, {"average": "macro"}
)
ARI = Workload("ARI, {n} rows, 10 clusters", "adjusted_rand_score", data.labels, 10**7)
AMI = Workload(
    "AMI, {n} rows, 300×300 clusters",
    "adjusted_mutual_info_score",
    partial(data.labels, classes=300),
    200_000,
)
AUC = Workload("ROC AUC, {n} rows", "roc_auc_score", data.scores, 10**7)
AP = Workload("average precision, {n} rows", "average_precision_score", data.scores, 10**7)
ECE = Workload(
    "calibration error, {n} rows",
    "calibration_error",
    data.scores,
    10**7,
    tolerance=1e-2,  # torchmetrics adds up each bin in float32, one sample at a time
)
MSE = Workload("MSE, {n} rows", "mean_squared_error", data.targets, 10**7)
R2 = Workload("R², {n} rows", "r2_score", data.targets, 10**7)
PEARSON = Workload("Pearson, {n} rows", "pearson_corrcoef", data.targets, 10**7, only_peer="SciPy")
SPEARMAN = Workload(
    "Spearman, {n} rows", "spearman_corrcoef", data.targets, 10**7, only_peer="Polars"
)
EUCLIDEAN = _silhouette("euclidean")
COSINE = _silhouette("cosine")
MANHATTAN = _silhouette("manhattan")
CALINSKI = _dispersion("Calinski-Harabasz", "calinski_harabasz_score")
DAVIES = _dispersion("Davies-Bouldin", "davies_bouldin_score")
DBCV = Workload(
    "DBCV, {n}×16, 10 clusters",
    "dbcv_score",
    partial(data.blobs, features=16),
    20_000,
    tolerance=0.1,  # hdbscan breaks ties by the order of the rows, and so has other trees
)
DUNN = Workload(
    "Dunn index, {n}×16, 10 clusters", "dunn_index", DBCV.make, 20_000, {"metric": "euclidean"}
)
UPDATE = Workload(
    "update, {n}×10 logits: accuracy, macro F1, confusion matrix",
    "update",
    data.logits,
    256,
    {"updates": 500},
)


def _stream(title, kind, make, **options):
    options = {"updates": 500, "kind": kind, **options}
    return Workload(title, "stream", make, 256, options)


_MIXED = "update, {n}×10 logits: accuracy, macro F1, log loss, one-vs-rest AUC"
MIXED_UPDATE = _stream(_MIXED, "classes", data.logits)
UPDATES = [
    MIXED_UPDATE,
    _stream(f"{_MIXED}; masked", "classes", data.logits, extra="mask"),
    _stream(f"{_MIXED}; weighted", "classes", data.logits, extra="sample_weight"),
    _stream("update, {n} probabilities: accuracy, F1, AUC", "binary", data.scores),
    _stream("update, {n} values: MSE, MAE, R²", "regression", data.targets),
    UPDATE,
]

ONE_VS_REST = Workload(
    "one-vs-rest ROC AUC, {n}×1,000 logits",
    "auc_of_logits",
    data.many_logits,
    20_000,
    only_peer="torchmetrics",
)
MULTILABEL_AP = Workload(
    "multilabel average precision, {n}×527, 1% positives",
    "multilabel_precision",
    data.rare_labels,
    20_000,
    only_peer="torchmetrics",
)


def _tokens(classes, dtype, **fields):
    title = f"log loss and accuracy, {{n}}×{classes:,} {dtype} logits"
    make = partial(data.token_logits, classes=classes, dtype=dtype)
    tolerance = 1e-2 if dtype == "bfloat16" else 1e-4  # torch rounds the loss to the logits' dtype
    return Workload(title, "loss_and_accuracy", make, 2048, tolerance=tolerance, **fields)


def _segmentation(dtype, order):
    title = f"mIoU, 8×19×256×512 {dtype} logits, channels {order}"
    make = partial(data.pixel_logits, dtype=dtype, channels_last=order == "last")
    return Workload(title, "mean_iou", make, 8 * 256 * 512)


TOP_FIVE = Workload(
    "log loss, top-1 and top-5, {n}×1,000 logits",
    "loss_and_top_five",
    data.many_logits,
    20_000,
)
CLASS_SCORES = [
    *(_tokens(32_000, dtype) for dtype in ("float32", "bfloat16")),
    TOP_FIVE,
    *(
        _segmentation(dtype, order)
        for dtype in ("float32", "bfloat16")
        for order in ("first", "last")
    ),
]

QUERY_ROWS = Workload(
    "NDCG@10, MRR and MAP, {n} shuffled rows in queries of 100",
    "query_rows",
    data.query_rows,
    10**6,
)
RETRIEVAL = [
    QUERY_ROWS,
    Workload("NDCG@10 and recall@10, {n}×100,000", "top_ten", data.catalogue, 1024),
]

_OF_STEP = "{n}×10 logits: accuracy and macro F1"
LOOPS = [
    replace(_tokens(50_257, "float32"), rows=512),
    _tokens(1000, "float32"),
    Workload(
        "NDCG@10 and precision@10, {n}×20,000",
        "precise_ten",
        partial(data.catalogue, items=20_000),
        256,
    ),
    Workload(
        "update, {n}×1,000 logits: log loss of soft targets",
        "soft_update",
        data.soft_logits,
        128,
        {"updates": 100},
    ),
    Workload(
        f"calling Lightning's Metrics, {_OF_STEP}", "forward", data.logits, 128, {"updates": 200}
    ),
    Workload(
        f"update and compute over a window of 20, {_OF_STEP}",
        "window",
        data.logits,
        128,
        {"updates": 200},
    ),
]

_SEGMENTS = "{n} weighted rows in six segments"
_BY_SEGMENT = Workload(
    f"AUC and average precision, {_SEGMENTS}", "segments", data.segments, 2 * 10**6, weighted=True
)
DECISIONS = [
    _BY_SEGMENT,
    replace(_BY_SEGMENT, title=f"{_BY_SEGMENT.title}, in one round", rows=6 * 10**6, most_rounds=1),
    Workload(
        f"report of three models and four metrics, {_SEGMENTS}",
        "report",
        partial(data.segments, models=3),
        2 * 10**6,
        weighted=True,
        most_rounds=2,
    ),
]

_OF_EMBEDDINGS = "precision@1, R-precision and MAP@R, {n}×128"
PAPERS = [
    Workload("MASE, {n} series of 120 + 28 steps", "mase", data.series, 30_000),
    Workload("entity F1, {n}×30 tags", "entity_f1", data.tags, 20_000),
    Workload("HD95 of four organs, two volumes of 128³", "hd95", data.organs, 128**3),
    Workload("trustworthiness, {n}×64", "trustworthiness", data.projection, 10_000, most_rounds=1),
    Workload(
        f"{_OF_EMBEDDINGS} in 3,000 classes", "embeddings", data.embeddings, 30_000, most_rounds=2
    ),
]
_ALONE = {"only_peer": "none", "most_rounds": 1, "warm_up": False, "is_compiled": False}
LARGE_GALLERIES = [
    Workload(
        f"{_OF_EMBEDDINGS} in {classes:,} classes",
        "embeddings",
        partial(data.embeddings, classes=classes),
        rows,
        **_ALONE,
    )
    for rows, classes in ((200_000, 20_000), (50_000, 5))
]

ONE_SHOT = [
    *(CONFUSION, F1, ARI, AMI, AUC, AP, MSE, R2),
    *(EUCLIDEAN, COSINE, MANHATTAN, CALINSKI, DAVIES),
]

VARIATIONS = [
    _varied(CONFUSION, "confusion matrix, {n} rows, 1,000 classes", classes=1000),
    _varied(F1, "macro F1, {n} rows, 1,000 classes", classes=1000),
    _varied(F1, "macro F1, {n} rows, weights", weighted=True),
    _varied(replace(F1, make=data.string_labels), "macro F1, {n} string labels", rows=10**6),
    _varied(AUC, "ROC AUC, {n} rows, weights", weighted=True),
    _varied(AUC, "ROC AUC, {n} rows, float64", dtype="float64"),
    _varied(AUC, "ROC AUC, {n} rows, 0.1% positives", positives=0.001),
    _varied(AUC, "ROC AUC, {n} rows, 101 distinct scores", decimals=2),
    Workload(
        "ROC AUC, {n} rows, 10 classes against the rest",
        "roc_auc_score",
        data.class_probabilities,
        10**6,
        {"multi_class": "ovr"},
    ),
    _varied(MSE, "MSE, {n} rows, weights", weighted=True),
    _varied(MSE, "MSE, {n} rows, float64", dtype="float64"),
    _varied(R2, "R², {n} rows, weights", weighted=True),
    _varied(EUCLIDEAN, "silhouette, euclidean, {n}×64, float64", rows=10_000, dtype="float64"),
    _varied(EUCLIDEAN, "silhouette, euclidean, {n}×2", features=2),
    _varied(EUCLIDEAN, "silhouette, euclidean, {n}×768", rows=10_000, features=768),
    _varied(CALINSKI, "Calinski-Harabasz, {n}×2, 100 clusters", features=2),
    _varied(CALINSKI, "Calinski-Harabasz, {n}×768, 100 clusters", rows=10**5, features=768),
]


def _silhouette_of(detail, make, rows=20_000, metric="euclidean", **fields):
    """In one round, since scikit-learn takes seconds."""
    title, options = f"silhouette, {metric}, {detail}", {"metric": metric}
    return Workload(title, "silhouette_score", make, rows, options, most_rounds=1, **fields)


_MANY_BLOBS = partial(data.blobs, clusters=100)
SILHOUETTES = [
    _silhouette_of("{n}×64, 100 clusters", _MANY_BLOBS),
    _silhouette_of("{n}×64, 10 wide clusters", partial(data.blobs, spread=4)),
    _silhouette_of("{n}×64, 100 wide clusters", partial(_MANY_BLOBS, spread=4)),
    _silhouette_of("{n}×3 pixels, k-means with k=64", data.pixels, 45_000),
    _silhouette_of("{n}×50 from one Gaussian, k-means with k=50", data.split_gaussian),
    _silhouette_of("{n}×64, nothing skipped", data.unclustered),
    _silhouette_of("{n}×20,000 sparse", data.sparse_rows, 8000),
    _silhouette_of("{n}×20,000 sparse", data.sparse_rows, 8000, "cosine"),
    _silhouette_of("{n}×50", partial(data.blobs, features=50), 6000, "correlation"),
    _silhouette_of(
        "{n}×64, 100 clusters, alone",
        _MANY_BLOBS,
        10**6,
        only_peer="none",
        warm_up=False,
    ),
]

SMALL_CALLS = [
    replace(base, rows=1000, only_peer="scikit-learn")
    for base in (CONFUSION, F1, ARI, AUC, AP, MSE, R2, EUCLIDEAN, CALINSKI)
]

BOOTSTRAP = Workload(
    "AP bootstrap, {n} rows, 200 replicates",
    "precision_interval",
    data.scores,
    10**5,
    {"n_resamples": 200},
    tolerance=0.05,  # each draws its own replicates
)

COSTS = [
    Workload(
        "compare_clusterings, KMeans for k=2..12, {n}×64",
        "compare_clusterings",
        data.kmeans_sweep,
        20_000,
        unit="one silhouette of all pairs",
    ),
    Workload(
        "macro F1 bootstrap, {n} rows, 2,000 replicates",
        "f1_interval",
        data.labels,
        10**6,
        unit="one evaluation",
        own_tolerance=1e-12,
    ),
    *(
        Workload(
            f"{name} of 10,000 groups, {{n}} rows",
            "groups",
            partial(data.grouped, make=make),
            10**6,
            {"metric": metric},
            unit="one group",
        )
        for name, metric, make in [
            ("macro F1", "f1_macro", data.labels),
            ("ROC AUC", "roc_auc", data.scores),
            ("R²", "r2", data.targets),
        ]
    ),
    *(
        Workload(
            f"{task}, {name}, {{n}} rows",
            task,
            data.scores,
            10**6,
            {"metric": metric},
            unit="one ROC curve",
            only_peer="none",  # scikit-learn would read the rows once per threshold
        )
        for task in ("best_threshold", "metric_at_thresholds")
        for name, metric in [("F1", "f1_score"), ("MCC", "matthews_corrcoef")]
    ),
    Workload(
        "update in 50 groups, {n}×10 logits: accuracy, log loss, one-vs-rest AUC",
        "grouped_update",
        partial(data.grouped, make=data.logits, groups=50),
        4096,
        {"updates": 100},
        unit="the same without groups",
    ),
    replace(
        _BY_SEGMENT,
        title=f"{_BY_SEGMENT.title} that are pandas periods",
        task="periods",
        unit="timestamps",
        only_peer="none",
    ),
    Workload("plot.roc, {n} rows, drawn", "plot", data.scores, 10**7, {"name": "roc"}),
    Workload(
        "plot.prediction_error, {n} rows, drawn",
        "plot",
        data.targets,
        10**7,
        {"name": "prediction_error"},
    ),
]

CPU = {
    "main": [
        *(*ONE_SHOT, PEARSON, SPEARMAN, ECE, DBCV, DUNN, ONE_VS_REST, MULTILABEL_AP),
        *(*CLASS_SCORES, *RETRIEVAL, *UPDATES),
    ],
    "loops": LOOPS,
    "decisions": DECISIONS,
    "papers": [*PAPERS, *LARGE_GALLERIES],
    "variations": [*VARIATIONS, BOOTSTRAP],
    "silhouettes": SILHOUETTES,
    "small": SMALL_CALLS,
    "costs": COSTS,
}

SCALE = {"scale": ONE_SHOT}

# The quickest rows come first.
GPU_FLOORS = [
    UPDATE,
    *(replace(base, rows=10**8) for base in (F1, MSE)),
    replace(AUC, rows=10**8),
    replace(ONE_VS_REST, rows=50_000),
    Workload(
        "mIoU, 8×19×512×1,024 float32 logits",
        "mean_iou",
        partial(data.pixel_logits, width=1024),
        8 * 512 * 1024,
    ),
    Workload(
        "log loss, top-1 and top-5, {n}×128,256 bfloat16 logits",
        "loss_and_top_five",
        partial(data.token_logits, classes=128_256, dtype="bfloat16", confident=True),
        8192,
        tolerance=1e-2,  # torch rounds the loss to bfloat16
    ),
    _all_pairs(64),
    _all_pairs(768),
]

GPU = {
    "floors": GPU_FLOORS,
    "gpu": [
        MIXED_UPDATE,
        *(replace(base, rows=10**8) for base in (CONFUSION, R2)),
        replace(PEARSON, rows=10**8, only_peer=None),
        replace(SPEARMAN, only_peer=None),
        _varied(AUC, "ROC AUC, {n} rows, labels ±1", rows=10**8, negative=-1),
        _varied(AUC, "ROC AUC, {n} rows, weights", rows=10**8, weighted=True),
        Workload(
            "ROC curve, {n} rows", "roc_curve", data.scores, 10**8, {"drop_intermediate": False}
        ),
        Workload(
            "F1, {n} rows, labels ±1",
            "f1_score",
            data.signed_labels,
            10**8,
            only_peer="scikit-learn",
        ),
        replace(AP, rows=10**8),
        ECE,
        *CLASS_SCORES,
        *(ONE_VS_REST, MULTILABEL_AP),
        *RETRIEVAL,
        *PAPERS,
        CALINSKI,
        DAVIES,
        replace(EUCLIDEAN, rows=10**6),  # last: its peers are slow
    ],
}
