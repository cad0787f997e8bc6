"""Which of three classifiers best diagnoses breast cancer, and where does it fail?

`python -m examples.model_report [PAGE]` saves the answer as report.html.
"""

import sys

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpumetrics as gm

MODELS = {
    "naive Bayes": GaussianNB(),
    "random forest": RandomForestClassifier(50, min_samples_leaf=3, random_state=0),
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
}


def main(page="report.html"):
    X, is_benign = load_breast_cancer(return_X_y=True)
    y, radius = 1 - is_benign, X[:, 0]
    risks = {
        name: cross_val_predict(model, X, y, method="predict_proba")
        for name, model in MODELS.items()
    }
    report = gm.report(
        ["roc_auc", "log_loss", "accuracy"],
        y,
        risks,
        groups=np.where(radius > np.median(radius), "large nuclei", "small nuclei"),
        predictions="probabilities",
        random_state=0,
    )
    print(report)
    report.save(page)
    return report


if __name__ == "__main__":
    main(*sys.argv[1:])
