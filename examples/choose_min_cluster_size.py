"""Which `min_cluster_size` suits HDBSCAN on the handwritten digits?

The scores leave noise out, so the highest silhouette belongs to a run that gives up on most of the
data. `.best` counts noise as 0, in the silhouette as in DBCV.
"""

from sklearn.cluster import HDBSCAN
from sklearn.datasets import load_digits

import gpumetrics

X, digits = load_digits(return_X_y=True)

labelings = {size: HDBSCAN(size, copy=True).fit_predict(X) for size in (2, 5, 8, 12, 20, 30, 50)}
comparison = gpumetrics.compare_clusterings(X, labelings, dbcv=True)
print(comparison, end="\n\n")

defined = {size: row.silhouette for size, row in comparison.scores.items() if row.n_clusters > 1}
picks = {
    "DBCV": comparison.best["dbcv"],
    "the silhouette": comparison.best["silhouette"],
    "the silhouette with noise left out": max(defined, key=defined.get),
}
agreement = {}
for index, size in picks.items():
    scores = comparison.scores[size]
    agreement[index] = gpumetrics.adjusted_mutual_info_score(digits, labelings[size])
    print(
        f"By {index}, min_cluster_size = {size}: {scores.n_clusters} clusters, "
        f"{scores.noise_share:.0%} noise, and an AMI of {agreement[index]:.2f} with the digits."
    )
