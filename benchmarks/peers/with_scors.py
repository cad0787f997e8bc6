"""scors, as it is and after its own sort on all cores."""

from functools import partial

import scors


def _ranking(function, device, true, scores, sample_weight=None):
    def presorted():
        order = scors.argsort(scores)
        weights = None if sample_weight is None else sample_weight[order]
        return function(true[order], scores[order], weights, scors.Order.ASCENDING)

    return [partial(function, true, scores, sample_weight), presorted]


TASKS = {
    "roc_auc_score": partial(_ranking, scors.roc_auc),
    "average_precision_score": partial(_ranking, scors.average_precision),
}
