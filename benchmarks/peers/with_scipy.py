"""SciPy's Pearson correlation."""

from scipy import stats


def _pearson(device, true, pred):
    return [lambda: stats.pearsonr(true, pred).statistic]


TASKS = {"pearson_corrcoef": _pearson}
