import pickle
from functools import partial

import numpy as np
import pytest
import sklearn.metrics as sk
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.svm import LinearSVC

import gpumetrics as gm

X, CODES = make_classification(200, n_classes=3, n_informative=4, random_state=0)
BITS = CODES % 2
WORDS = np.array(["legit", "fraud"])[BITS]


@pytest.mark.parametrize(
    ("ours", "theirs", "model", "y"),
    [
        ("f1_macro", "f1_macro", LogisticRegression, WORDS),
        ("roc_auc", "roc_auc", LinearSVC, WORDS),
        ("log_loss", "neg_log_loss", LogisticRegression, WORDS),
        (gm.log_loss, "neg_log_loss", LogisticRegression, CODES),
        ("brier_score", "neg_brier_score", LogisticRegression, BITS),
        ("average_precision", "average_precision", LogisticRegression, BITS + 1),
        ("roc_auc_ovr", "roc_auc_ovr", LogisticRegression, CODES + 5),
        ("top_k_accuracy", "top_k_accuracy", LinearSVC, CODES),
        ("rmse", "neg_root_mean_squared_error", LinearRegression, X[:, 0] ** 2),
        ("r2", "r2", LinearRegression, X[:, 0] ** 2),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_it_equals_scikit_learns_scorer(ours, theirs, model, y):
    fitted, weights = model().fit(X, y), np.linspace(1, 2, 200)
    scorer = pickle.loads(pickle.dumps(gm.scorer(ours)))
    for extra in {}, {"sample_weight": weights}:
        assert scorer(fitted, X, y, **extra) == pytest.approx(
            sk.get_scorer(theirs)(fitted, X, y, **extra)
        )


@pytest.mark.parametrize("metric", [gm.calibration_error, "normalized_entropy", "mcc"])
def test_a_search_picks_the_good_model(metric):
    """A strong penalty on balanced classes leaves every probability at a half."""
    y, model = (
        np.where(X[:, 0] > 1, "fraud", "legit"),
        LogisticRegression(class_weight={"fraud": 40}),
    )
    search = GridSearchCV(
        model, {"C": [1e-6, 1e3]}, scoring=gm.scorer(metric), cv=3, error_score="raise"
    )
    assert search.fit(X, y).best_params_ == {"C": 1e3}


def test_the_positive_class_is_never_guessed():
    model = LogisticRegression().fit(X, WORDS)
    risk = model.predict_proba(X)[:, 0]
    for metric in gm.average_precision_score, partial(gm.recall_at_precision, precision=0.7):
        expected = metric(WORDS == "fraud", risk)
        assert gm.scorer(metric, pos_label="fraud")(model, X, WORDS) == pytest.approx(expected)
        with pytest.raises(ValueError, match="pos_label"):
            gm.scorer(metric)(model, X, WORDS)
    tuned = TunedThresholdClassifierCV(model, scoring=gm.scorer("f1", pos_label="fraud"), cv=2)
    assert tuned.fit(X, WORDS).best_score_ > 0.6


def test_scores_of_points_choose_clusterings():
    points = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)[0]
    for metric in gm.silhouette_score, gm.davies_bouldin_score:
        search = GridSearchCV(
            KMeans(n_init=3, random_state=0),
            {"n_clusters": [2, 3, 6]},
            scoring=gm.scorer(metric),
            cv=2,
        )
        assert search.fit(points).best_params_ == {"n_clusters": 3}
    assert gm.scorer("dbcv")(DBSCAN(2), points) == gm.dbcv_score(
        points, DBSCAN(2).fit_predict(points)
    )


@pytest.mark.parametrize("metric", ["confusion_matrix", "alert_rate", gm.mean_of(np.subtract)])
def test_a_metric_without_a_direction_is_refused(metric):
    with pytest.raises(ValueError, match="more, or less, is better"):
        gm.scorer(metric)


@pytest.mark.parametrize("labels", [(0, 1), ("sick", "well")], ids=str)
def test_a_threshold_and_logits_take_the_method_that_gives_them(labels):
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = np.array(labels)[(X[:, 0] + rng.normal(size=200) > 0).astype(int)]
    model = LogisticRegression().fit(X, y)
    risk = model.predict_proba(X)[:, 0]
    recall = gm.scorer("recall", threshold=0.8, pos_label=labels[0])(model, X, y)
    assert recall == pytest.approx(np.mean(risk[y == labels[0]] > 0.8))
    loss = gm.scorer("log_loss", predictions="logits")(model, X, y)
    assert loss == pytest.approx(gm.scorer("log_loss")(model, X, y))
