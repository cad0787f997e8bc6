"""Polars' rank correlation, given a frame."""

import polars as pl


def _spearman(device, true, pred):
    frame = pl.DataFrame({"true": true, "pred": pred})
    return [lambda: frame.select(pl.corr("true", "pred", method="spearman")).item()]


TASKS = {"spearman_corrcoef": _spearman}
