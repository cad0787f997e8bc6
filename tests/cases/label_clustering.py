import numpy as np
import scipy.optimize
from sklearn.metrics.cluster import contingency_matrix

from tests.cases import Case
from tests.cases.classification import many_classes, multiclass, scattered_labels


def unrelated_label_sets(rng, n):
    true, pred = multiclass(rng, n)
    return np.array(list("abcdefg"))[true], pred // 2 - 1


def _matched_share(labels_true, labels_pred):
    table = contingency_matrix(labels_true, labels_pred)
    return table[scipy.optimize.linear_sum_assignment(table, maximize=True)].sum() / table.sum()


def _purity(labels_true, labels_pred):
    return contingency_matrix(labels_true, labels_pred).max(axis=0).sum() / len(labels_true)


CASES = [
    Case("contingency_matrix", unrelated_label_sets),
    Case("contingency_matrix", many_classes, {"eps": 0.5}),
    Case("pair_confusion_matrix", scattered_labels),
    Case("rand_score", multiclass),
    Case("adjusted_rand_score", multiclass, sizes=(1, 4099)),
    Case("adjusted_rand_score", many_classes),
    Case("fowlkes_mallows_score", unrelated_label_sets),
    Case("mutual_info_score", many_classes),
    Case("normalized_mutual_info_score", unrelated_label_sets),
    Case("normalized_mutual_info_score", multiclass, {"average_method": "geometric"}),
    *(
        Case(
            "adjusted_mutual_info_score",
            data,
            {"average_method": method},
            real_size=20_011,  # beyond this scikit-learn's log-factorials lose the ninth digit
        )
        for data, method in [
            (many_classes, "arithmetic"),
            (unrelated_label_sets, "geometric"),
            (unrelated_label_sets, "min"),
            (multiclass, "max"),
        ]
    ),
    Case("homogeneity_completeness_v_measure", unrelated_label_sets, {"beta": 2}),
    Case("homogeneity_score", multiclass),
    Case("completeness_score", multiclass),
    Case("v_measure_score", many_classes),
    Case("cluster_accuracy", unrelated_label_sets, reference=_matched_share),
    Case("cluster_accuracy", many_classes, reference=_matched_share),
    Case("purity_score", unrelated_label_sets, reference=_purity),
]
