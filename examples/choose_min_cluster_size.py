"""Which `min_cluster_size` suits HDBSCAN on the handwritten digits?

The silhouette leaves noise out, and so favours the runs that give up on most of the data. In DBCV
noise counts as 0.
"""

from sklearn.cluster import HDBSCAN
from sklearn.datasets import load_digits

import gpumetrics

X, digits = load_digits(return_X_y=True)

labelings = {size: HDBSCAN(size, copy=True).fit_predict(X) for size in (2, 5, 8, 12, 20, 30, 50)}
comparison = gpumetrics.compare_clusterings(X, labelings, noise_label=-1, dbcv=True)
print(comparison, end="\n\n")

agreement = {}
for index in ("dbcv", "silhouette"):
    size = comparison.best[index]
    scores = comparison.scores[size]
    agreement[index] = gpumetrics.adjusted_mutual_info_score(digits, labelings[size])
    print(
        f"By {index}, min_cluster_size = {size}: {scores.n_clusters} clusters, "
        f"{scores.noise_share:.0%} noise, and an AMI of {agreement[index]:.2f} with the digits."
    )
