"""Is logistic regression really better than naive Bayes at diagnosing breast cancer?"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpumetrics

X, is_benign = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y = train_test_split(X, 1 - is_benign, test_size=0.5, random_state=0)
models = {
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "naive Bayes": GaussianNB(),
}
risks = {
    name: model.fit(X_train, y_train).predict_proba(X_test)[:, 1] for name, model in models.items()
}
options = {"predictions": "probabilities", "random_state": 0}

for name, risk in risks.items():
    print(f"{name}\n{gpumetrics.confidence_interval('accuracy', y, risk, **options)}\n")

# The metric is chosen beforehand: among many comparisons, one would look significant by chance.
comparison = gpumetrics.compare("accuracy", y, *risks.values(), **options)
print(f"Both were scored on the same patients, so compare them in pairs:\n{comparison}\n")
if comparison.p_value >= 0.05:
    print("These patients are too few to tell the models apart.")
else:
    best = list(models)[0 if comparison.difference > 0 else 1]
    print(f"Choose {best} (p = {comparison.p_value:.2g}). By the size of the cell nuclei:")
    size = np.where(X_test[:, 0] > np.median(X_test[:, 0]), "large", "small")
    metrics = ["accuracy", "recall", "roc_auc"]
    print(gpumetrics.evaluate_groups(metrics, y, risks[best], size, predictions="probabilities"))
