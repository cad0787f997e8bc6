import numpy as np
from scipy.special import softmax

from gpumetrics import plot


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def tick_names(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def classified(n, k=2):
    """Labels, and a column of scores per class."""
    rng = np.random.default_rng(0)
    true = rng.permutation(n) % k
    return true, rng.normal(size=(n, k)) + np.eye(k)[true] * np.linspace(1, 3, k)


def regressed(n):
    rng = np.random.default_rng(0)
    true = rng.normal(size=n)
    return true, true + rng.normal(size=n) / 2


def blobs(n, k=3):
    rng = np.random.default_rng(0)
    labels = rng.permutation(n) % k
    return rng.normal(size=(n, 4)) + rng.normal(size=(k, 4))[labels] * 4, labels


def calls(n, k=2, names=None, array=np.asarray):
    """A call of each plot, by its name. Classes and labelings take `names` if given."""
    true, scores = classified(n, k)
    points, labels = blobs(n, k)
    named = array if names is None else names.take
    keys = range(k) if names is None else names.tolist()
    values = [array(column) for column in regressed(n)]
    return {
        "roc": lambda **kw: plot.roc(named(true), array(scores), **kw),
        "precision_recall": lambda **kw: plot.precision_recall(named(true), array(scores), **kw),
        "calibration": lambda **kw: plot.calibration(named(true), array(softmax(scores, 1)), **kw),
        "confusion_matrix": lambda **kw: plot.confusion_matrix(
            named(true), named(scores.argmax(axis=1)), **kw
        ),
        "prediction_error": lambda **kw: plot.prediction_error(*values, **kw),
        "residuals": lambda **kw: plot.residuals(*values, **kw),
        "clusters": lambda **kw: plot.clusters(array(points), named(labels), **kw),
        "silhouette": lambda **kw: plot.silhouette(
            array(points), named(labels), metric="sqeuclidean", **kw
        ),
        "cluster_selection": lambda **kw: plot.cluster_selection(
            array(points),
            {key: array((labels + np.arange(n) * i) % (i + 2)) for i, key in enumerate(keys)},
            metric="sqeuclidean",
            **kw,
        ),
    }
