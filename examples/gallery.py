"""Save every plot, for real data sets: `python examples/gallery.py FOLDER`."""

import sys
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale

from gpumetrics import plot

OVERVIEW = ("roc", "confusion_matrix", "clusters", "cluster_selection")


def held_out(X, y, models):
    """Fit the models to 70% of the data, and return the rest."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=42)
    for model in models:
        model.fit(X_train, y_train)
    return X_test, y_test


def each_model(draw, y_true, predictions, ax):
    for name, y_pred in predictions.items():
        draw(y_true, y_pred, name=name, ax=ax)


def iris_classifiers():
    X, species = load_iris(return_X_y=True)
    sepals_only = make_pipeline(FunctionTransformer(lambda X: X[:, :2]), GaussianNB())
    models = {"logistic": LogisticRegression(solver="liblinear"), "Bayes on sepals": sepals_only}
    X_test, y_test = held_out(X, species == 1, models.values())
    scores = {name: model.predict_proba(X_test)[:, 1] for name, model in models.items()}
    for draw in (plot.roc, plot.precision_recall, plot.calibration):
        yield draw.__name__, "Iris: versicolor or not", partial(each_model, draw, y_test, scores)


def digits_classifier():
    X, digits = load_digits(return_X_y=True)
    model = LogisticRegression(max_iter=500)
    X_test, y_test = held_out(X / 16, digits, [model])
    draw = partial(plot.confusion_matrix, y_test, model.predict(X_test))
    yield "confusion_matrix", "Digits: logistic regression", draw


def diabetes_regressors():
    models = {"linear": LinearRegression(), "5 neighbours": KNeighborsRegressor()}
    X_test, y_test = held_out(*load_diabetes(return_X_y=True), models.values())
    predictions = {name: model.predict(X_test) for name, model in models.items()}
    for draw in (plot.prediction_error, plot.residuals):
        yield draw.__name__, "Diabetes", partial(each_model, draw, y_test, predictions)


def kmeans_clusterings():
    X = scale(load_iris().data)
    labels = KMeans(3, random_state=42).fit_predict(X)
    for draw in (plot.clusters, plot.silhouette):
        yield draw.__name__, "Iris: k-means", partial(draw, X, labels)
    X = load_digits().data
    labelings = {k: KMeans(k, random_state=42).fit_predict(X) for k in range(2, 16)}
    yield "cluster_selection", "Digits: k-means", partial(plot.cluster_selection, X, labelings)


def save_figure(path, panels, columns):
    rows = len(panels) // columns
    figure = Figure(figsize=(7 * columns, 4.2 * rows), layout="constrained")
    places = figure.subfigures(rows, columns, squeeze=False).flat
    for (title, draw), place in zip(panels, places, strict=True):
        draw(ax=place.subplots(subplot_kw={"title": title}))
    figure.savefig(path, dpi=90)
    return path


def save_plots(folder):
    """Save every plot and an overview as PNG files, and return their paths."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    studies = iris_classifiers, digits_classifier, diabetes_regressors, kmeans_clusterings
    panels = {name: (title, draw) for study in studies for name, title, draw in study()}
    paths = [save_figure(folder / f"{name}.png", [panel], 1) for name, panel in panels.items()]
    return [*paths, save_figure(folder / "overview.png", [panels[name] for name in OVERVIEW], 2)]


if __name__ == "__main__":
    print(*save_plots(sys.argv[1] if len(sys.argv) > 1 else "out/plots"), sep="\n")
