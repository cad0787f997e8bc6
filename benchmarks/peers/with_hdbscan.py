"""hdbscan's DBCV, which takes only float64, and breaks ties by the order of the rows."""

from functools import partial

import numpy as np
from hdbscan.validity import validity_index


def _dbcv(device, points, labels):
    return [partial(validity_index, points.astype(np.float64), labels)]


TASKS = {"dbcv_score": _dbcv}
