"""Points and labels as people hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gpumetrics import dbcv_score, dunn_index
from tests.agreement import assert_agrees
from tests.data_clustering.test_inputs import LABELS, SCORES, X
from tests.inputs.holders import read_only

HOLDINGS = {
    "lists": (X.tolist(), tuple(LABELS.tolist())),
    "pandas": (pd.DataFrame(X, dtype="Float64"), pd.Series(LABELS).astype(str).astype("category")),
    "polars": (pl.DataFrame(X), pl.Series(LABELS)),
    "fortran, column": (np.asfortranarray(X), LABELS[:, None]),
    "reversed": (X[::-1, ::-1], LABELS[::-1]),
    "read-only": (read_only(X), read_only(LABELS)),
    "byte-swapped": (X.astype(">f8"), LABELS.astype(">i2")),
    "huge labels": (X, LABELS * 2**61 - 5),
    "fractional labels": (X, LABELS / 4),
}


@pytest.mark.parametrize("holding", HOLDINGS)
@pytest.mark.parametrize("backend", ["numpy", "numba"], indirect=True)
def test_containers_and_layouts(backend, holding):
    for score in (*SCORES, dunn_index, dbcv_score):
        assert_agrees(score(*HOLDINGS[holding]), score(X, LABELS))
