"""trec_eval, through pytrec_eval. Building its dicts is not timed."""

import numpy as np
import pytrec_eval

_MEASURES = ("ndcg_cut_10", "recip_rank", "map")


def _task(device, gains, scores, query):
    judgements, run = {}, {}
    for row, (gain, score, name) in enumerate(
        zip(gains.tolist(), scores.tolist(), map(str, query.tolist()), strict=True)
    ):
        run.setdefault(name, {})[str(row)] = score
        if gain:
            judgements.setdefault(name, {})[str(row)] = gain
    evaluator = pytrec_eval.RelevanceEvaluator(judgements, set(_MEASURES))

    def call():
        found = evaluator.evaluate(run).values()
        return [np.mean([each[measure] for each in found]) for measure in _MEASURES]

    return [call]


TASKS = {"query_rows": _task}
