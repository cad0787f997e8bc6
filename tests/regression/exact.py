"""The textbook formulas for one output, in 120 digits on the stored values."""

import functools

import mpmath

mp = mpmath.mp.clone()
mp.dps = 120


def score(name, y_true, y_pred, sample_weight=None, **options):
    w = [1] * len(y_true) if sample_weight is None else sample_weight.tolist()
    return _score(name, tuple(y_true.tolist()), tuple(y_pred.tolist()), tuple(w), **options)


@functools.lru_cache(maxsize=256)  # every back end asks for the same values
def _score(name, *columns, **options):
    y, p, w = ([mp.mpf(value) for value in column] for column in columns)
    return float(FORMULAS[name](y, p, w, **options))


def mean(values, w):
    return mp.fdot(values, w) / mp.fsum(w)


def variance(values, w):
    centre = mean(values, w)
    return mean([(value - centre) ** 2 for value in values], w)


def covariance(y, p, w):
    true_mean, pred_mean = mean(y, w), mean(p, w)
    return mean([(a - true_mean) * (b - pred_mean) for a, b in zip(y, p, strict=True)], w)


def pearson(y, p, w):
    return covariance(y, p, w) / mp.sqrt(variance(y, w) * variance(p, w))


def concordance(y, p, w):
    bias = mean(y, w) - mean(p, w)
    return 2 * covariance(y, p, w) / (variance(y, w) + variance(p, w) + bias**2)


def ranks(values):
    return [sum((other < value) + (other == value) / 2 for other in values) for value in values]


def quantile(values, w, level):
    pairs = sorted(pair for pair in zip(values, w, strict=True) if pair[1])
    below, target = 0, level * mp.fsum(w)
    for index, (value, weight) in enumerate(pairs):
        below += weight
        if below > target or index == len(pairs) - 1:
            return value
        if below == target:
            return (value + pairs[index + 1][0]) / 2
    raise ValueError("no sample has weight")


def errors(y, p):
    return [true - pred for true, pred in zip(y, p, strict=True)]


def mean_of(term):
    def formula(y, p, w, **options):
        return mean([term(true, pred, **options) for true, pred in zip(y, p, strict=True)], w)

    return formula


def deviance(y, p, power):
    if power == 1:
        return 2 * ((y * mp.log(y / p) if y else 0) - y + p)
    if power == 2:
        return 2 * (mp.log(p / y) + y / p - 1)
    a, b = 1 - mp.mpf(power), 2 - mp.mpf(power)
    return 2 * (mp.mpf(max(y, 0)) ** b / (a * b) - y * p**a / a + p**b / b)


absolute = mean_of(lambda y, p: abs(y - p))
squared = mean_of(lambda y, p: (y - p) ** 2)
pinball = mean_of(lambda y, p, alpha: (y - p) * (alpha if y > p else mp.mpf(alpha) - 1))
tweedie = mean_of(deviance)

FORMULAS = {
    "mean_squared_error": squared,
    "mean_absolute_error": absolute,
    "mean_absolute_percentage_error": mean_of(lambda y, p: abs(y - p) / max(abs(y), 2.0**-52)),
    "symmetric_mean_absolute_percentage_error": mean_of(
        lambda y, p: 2 * abs(y - p) / (abs(y) + abs(p) or 1)
    ),
    "weighted_absolute_percentage_error": lambda y, p, w: absolute(y, p, w) / mean(map(abs, y), w),
    "pearson_corrcoef": pearson,
    "concordance_corrcoef": concordance,
    "spearman_corrcoef": lambda y, p, w: pearson(ranks(y), ranks(p), w),
    "mean_squared_log_error": mean_of(lambda y, p: (mp.log1p(y) - mp.log1p(p)) ** 2),
    "mean_pinball_loss": pinball,
    "mean_tweedie_deviance": tweedie,
    "max_error": lambda y, p, w: max(map(abs, errors(y, p))),
    "median_absolute_error": lambda y, p, w: quantile(map(abs, errors(y, p)), w, 0.5),
    "r2_score": lambda y, p, w: 1 - squared(y, p, w) / variance(y, w),
    "explained_variance_score": lambda y, p, w: 1 - variance(errors(y, p), w) / variance(y, w),
    "d2_tweedie_score": lambda y, p, w, power: (
        1 - tweedie(y, p, w, power=power) / tweedie(y, [mean(y, w)] * len(y), w, power=power)
    ),
    "d2_pinball_score": lambda y, p, w, alpha: (
        1
        - pinball(y, p, w, alpha=alpha)
        / pinball(y, [quantile(y, w, alpha)] * len(y), w, alpha=alpha)
    ),
}
