"""A gpumetrics function as the scorer of scikit-learn's GridSearchCV."""

from sklearn.datasets import load_digits
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import gpumetrics


def search(scoring):
    grid = {"n_neighbors": [1, 3, 9, 27]}
    return GridSearchCV(KNeighborsClassifier(), grid, scoring=scoring, cv=3).fit(
        *load_digits(return_X_y=True)
    )


def main():
    return search(make_scorer(gpumetrics.f1_score, average="macro"))


if __name__ == "__main__":
    result = main()
    print(result.best_params_, f"macro F1 {result.best_score_:.4f}")
