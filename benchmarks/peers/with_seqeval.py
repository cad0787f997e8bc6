"""seqeval, given its lists of tags."""

from functools import partial

import numpy as np
from seqeval.metrics import f1_score

from benchmarks.data import TAGS


def _entity_f1(device, true, pred):
    return [partial(f1_score, *(np.array(TAGS)[ids].tolist() for ids in (true, pred)))]


TASKS = {"entity_f1": _entity_f1}
