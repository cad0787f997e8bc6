"""Which diabetes patients should be called in early? `python examples/choose_threshold.py PLOT`

A model gives each patient's risk of fast progression in the coming year. Missing such a patient is
taken to cost three times as much as a needless visit.
"""

import sys

import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpumetrics
from gpumetrics import plot


@gpumetrics.from_counts
def cost(tp, fp, fn, tn):
    """Per patient, in needless visits."""
    return (fp + 3 * fn) / (tp + fp + fn + tn)


def held_out_risks():
    """Two halves of the patients, each with risks from a model that has not seen them."""
    patients, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    is_fast = progression > progression.quantile(2 / 3)
    first, second, y_first, y_second = train_test_split(
        patients, is_fast, test_size=0.5, stratify=is_fast, random_state=0
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    risk_first = cross_val_predict(model, first, y_first, method="predict_proba")[:, 1]
    risk_second = model.fit(first, y_first).predict_proba(second)[:, 1]
    return first.assign(y=y_first, risk=risk_first), second.assign(y=y_second, risk=risk_second)


def main(plot_path):
    tuning, test = held_out_risks()

    # Chosen on one half and judged on the other, since the best of many thresholds flatters.
    threshold, _ = gpumetrics.best_threshold(cost, tuning.y, tuning.risk)
    options = {"predictions": "probabilities", "threshold": threshold}
    print(f"Call in the patients whose risk is above {threshold:.2f}.")
    rules = {"that rule": test.risk > threshold, "above 0.5": test.risk > 0.5}
    rules |= {"everyone": test.risk > -1, "no one": test.risk > 1}
    for rule, is_called in rules.items():
        print(f"  Cost per patient, {rule}: {cost(test.y, is_called):.2f}")
    print(gpumetrics.confidence_interval("recall", test.y, test.risk, random_state=0, **options))

    ax = Figure(figsize=(7, 4.5), layout="constrained").subplots()
    plot.calibration(test.y, test.risk, n_bins=6, strategy="quantile", ax=ax)
    ax.axvline(threshold, color="grey", linewidth=0.8)
    ax.set_title(f"Risk of fast progression; the threshold is {threshold:.2f}")
    ax.figure.savefig(plot_path)

    ages = pd.cut(test.age, [0, 44, 59, 120], labels=["under 45", "45 to 59", "60 and over"])
    segments = pd.DataFrame({"age": ages, "sex": test.sex.astype(int)})
    metrics = ["n_samples", cost, "recall", "specificity", "precision", "npv"]
    table = gpumetrics.evaluate_groups(metrics, test.y, test.risk, segments, **options).to_pandas()
    table = table.astype({"n_samples": int})
    print(f"\nSegments this small show only large differences:\n{table.round(2)}")
    return threshold, table


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "calibration.png")
