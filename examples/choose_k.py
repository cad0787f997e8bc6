"""How many clusters are there in the handwritten digits, and which of them can be trusted?"""

from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import gpumetrics

X, digits = load_digits(return_X_y=True)


def k_means(k):
    return KMeans(k, n_init=1, random_state=0)


labelings = {k: k_means(k).fit_predict(X) for k in range(2, 16)}
comparison = gpumetrics.compare_clusterings(X, labelings)
print(comparison)

k = comparison.best["silhouette"]
print(f"\nThe silhouette picks k = {k}. How well each cluster survives dropping 20% of the data:")
print(gpumetrics.cluster_stability(X, k_means(k).fit_predict, n_resamples=10, random_state=0))

accuracy = gpumetrics.cluster_accuracy(digits, labelings[k])
print(f"\nMatched one to one with the digits, the clusters get {accuracy:.0%} of the images right.")
