"""The methods for an interval, and which one suits a metric and its data."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from gpumetrics._analysis import (
    area_intervals,
    bias,
    diagnostics,
    influences,
    jeffreys,
    proportions,
)
from gpumetrics._analysis.area_intervals import Sides
from gpumetrics._analysis.bootstrap import (
    FAR,
    Bootstrap,
    check_empty_sums,
    check_resamples,
    normal_below,
    normal_quantile,
    percentile_interval,
    tails_at_zero,
)
from gpumetrics._analysis.count_tables import JointTable, counts_pairs, joint_table, table_bootstrap
from gpumetrics._analysis.few_subjects import Correction, jackknife
from gpumetrics._analysis.influences import Influence, Spread
from gpumetrics._analysis.resampled_rankings import table_of, wanted_areas
from gpumetrics._analysis.resampled_rows import row_bootstrap
from gpumetrics._analysis.scoring import Model
from gpumetrics._analysis.subjects import callers_rows
from gpumetrics._arrays.libraries import HostArray
from gpumetrics._arrays.scatter import scatter_add
from gpumetrics._errors import warn_undefined
from gpumetrics._metrics.ranking.areas import average_precision_score, roc_auc_score
from gpumetrics._runtime.progress import Advance

_FEW_ROWS = 100
_FEW_OF_A_CLASS = 50
_TOO_FEW_TO_RESAMPLE = 15  # of a class
_LARGE, _HUGE = 2_000, 50_000  # rows or subjects; rows
_FEW_CARRIERS = 30  # of the variance
_FEW_MISRANKED = 4  # rows' worth of area between the value and its limit


@dataclasses.dataclass(frozen=True)
class Question:
    """One model or two, and what several methods need to know of them."""

    models: Sequence[Model]
    level: float
    n_resamples: int
    random_state: Any
    advance: Advance = lambda share: None

    @property
    def tails(self) -> tuple[float, float]:
        return (1 - self.level) / 2, (1 - self.level) / 2

    @property
    def z(self) -> float:
        return -normal_quantile(self.tails[0])

    @functools.cached_property
    def seed(self) -> int:
        return int(np.random.default_rng(self.random_state).integers(2**63))

    @functools.cached_property
    def joint(self) -> JointTable:
        return joint_table(self.models)

    @functools.cached_property
    def sides(self) -> Sides:
        return area_intervals.effective_sides(self.models[0])

    @functools.cached_property
    def units(self) -> diagnostics.Units:
        is_counted = self.holds(counts_pairs)
        return diagnostics.count_units(
            self.models[0], self.joint.class_sizes() if is_counted else None
        )

    @functools.cached_property
    def influences(self) -> list[Influence] | None:
        """Each model's, if all have them."""
        found = list(map(influences.of_model, self.models))
        return None if None in found else cast(list[Influence], found)

    @functools.cached_property
    def spread(self) -> Spread:
        model, of_rows = self.models[0], _contrast([each.of_rows for each in self.influences or ()])
        if model.subjects or model.rows.span > 1:
            index, number = model.subjects or callers_rows(model.rows)
            of_rows = scatter_add(index, of_rows, number)
        return Spread.of(of_rows)

    def replicates(self, bootstrap: Bootstrap) -> HostArray:
        check_resamples(self.n_resamples)
        check_empty_sums(self.n_resamples, self.models[0])
        return bootstrap.replicates(self.n_resamples, self.seed, self.advance)

    def row_replicates(self, bootstrap: Bootstrap) -> HostArray:
        """A seed draws the same rows for every model, so each model is resampled only once."""
        keys = [("replicates", model.key, self.seed) for model in self.models]
        pairs = list(zip(self.models, keys, strict=True))
        if not all(key in model.shared for model, key in pairs):
            for (model, key), values in zip(pairs, self.replicates(bootstrap), strict=True):
                model.shared[key] = values
        return np.stack([model.shared[key] for model, key in pairs])

    def holds(self, test: Callable[[Model], object]) -> bool:
        return all(map(test, self.models))


class Found(NamedTuple):
    """About one model's value, or the difference between two."""

    value: float
    low: float
    high: float
    p_value: float = math.nan
    n_undefined: int = 0
    causes: Sequence[str] = ()  # why the interval may cover less than its level
    beyond_resamples: float | None = None  # a p-value that their number does not bound


class Method(NamedTuple):
    find: Callable[[Question], Found]
    applies: Callable[[Question], bool] = lambda question: True
    scope: str = ""  # to follow "is only for"
    suits: Callable[[Question], bool] = lambda question: True


def _contrast(values: Sequence[Any] | HostArray) -> Any:
    """One model's value, or the first one's minus the second one's."""
    with np.errstate(invalid="ignore"):  # two infinite values have no difference
        return values[0] if len(values) == 1 else values[0] - values[1]


def _wilson(question: Question) -> Found:
    (model,) = question.models
    estimate, share = model.estimate(), proportions.share_of(model)
    assert share
    if not share.part + share.rest:
        warn_undefined(f"The interval is NaN: {model.key} is a share of no samples.")
        return Found(estimate, math.nan, math.nan)
    ends = proportions.wilson_interval(share.part, share.rest, question.z)
    return Found(estimate, share.to_metric(ends[0]), share.to_metric(ends[1]))


def _mcnemar(question: Question) -> Found:
    for model in question.models:  # raises for bad data
        model.estimate()
    n = sum(question.models[0].trials or ())
    only_a, only_b = proportions.disagreements(*question.models)
    low, high = proportions.tango_interval(only_a, only_b, n, question.z)
    return Found((only_a - only_b) / n, low, high, proportions.mcnemar_p_value(only_a, only_b))


def _delong(question: Question) -> Found:
    models = question.models
    value = _contrast([model.estimate() for model in models])
    if math.isnan(error := _delong_error(question)):
        warn_undefined("DeLong's interval is NaN: it needs two positives and two negatives.")
        return Found(value, math.nan, math.nan)
    lowest, margin = 0.0 if len(models) == 1 else -1.0, question.z * error
    p_value = 2 * normal_below(-abs(value) / error) if error else float(abs(value) < 1e-12)
    causes = list(diagnostics.of_data(models, question.units))
    if not lowest < value - margin <= value + margin < 1:
        causes.append("the area is so near its limit that a few pairs of rows decide it")
    low, high = max(value - margin, lowest), min(value + margin, 1.0)
    return Found(value, low, high, p_value, causes=causes)


def _delong_error(question: Question) -> float:
    """Each class has a variance of its own. NaN without two samples of each."""
    table = table_of(question.models[0])
    sides = table.rankings(slice(-1, None), None).true[:, 0]
    of_rows = _contrast([each.of_rows for each in question.influences or ()])
    by_side = [of_rows[sides == side] for side in (0, 1)]
    if min(side.shape[0] for side in by_side) < 2:
        return math.nan
    return math.hypot(*(Spread.of(side).error for side in by_side))


def _of_influences(question: Question) -> Found:
    models, spread = question.models, question.spread
    value = _contrast([each.estimate for each in question.influences or ()])
    if math.isnan(value + spread.error):
        warn_undefined(f"The interval is NaN: {models[0].key} is undefined, or not finite.")
        return Found(_contrast([model.estimate() for model in models]), math.nan, math.nan)
    if not spread.error:
        return Found(value, value, value, float(abs(value) < 1e-12))
    low, high = value - spread.distance(question.z), value - spread.distance(-question.z)
    if len(models) == 1 and wanted_areas(models[0]):
        low, high = max(low, 0.0), min(high, 1.0)
    causes = []
    if spread.carriers < _FEW_CARRIERS:
        causes = list(diagnostics.of_data(models, question.units))
    p_value = 2 * normal_below(-abs(spread.as_normal(value)))
    return Found(value, min(low, value), max(high, value), p_value, causes=causes)


def _n_units(question: Question) -> int:
    model = question.models[0]
    return model.subjects.number if model.subjects else model.n_rows // model.rows.span


def many_carry_the_variance(question: Question) -> bool:
    """An average over small classes also has a bias, which only resamples show."""
    if (
        _n_units(question) < _LARGE
        or not question.holds(influences.finder)
        or not question.influences
    ):
        return False
    if question.holds(area_intervals.is_plain_auc) or not question.spread.carriers >= _FEW_CARRIERS:
        return False  # the first is DeLong's, from the same influences
    is_of_one = question.models[0].batch.layout.form == "vector" and wanted_areas(
        question.models[0]
    )
    return bool(is_of_one) or _has_no_small_class(question, _FEW_OF_A_CLASS)


def _is_table(question: Question) -> bool:
    """Whether its resamples are draws of a table of counts, whatever the number of rows."""
    return question.holds(counts_pairs) and question.models[0].is_plain


def _too_large_to_resample(question: Question) -> bool:
    if _is_table(question) or question.models[0].n_rows < _HUGE or _n_units(question) < _LARGE // 4:
        return False
    has_spread = (
        question.holds(influences.finder) and question.influences and question.spread.error > 0
    )
    return bool(has_spread) and _has_no_small_class(question, _TOO_FEW_TO_RESAMPLE)


def _has_no_small_class(question: Question, least: int) -> bool:
    if not diagnostics.rests_on_each_class(question.models[0]):
        return True
    return question.units.of_rarest_class >= least


def _of_area(question: Question) -> Found:
    (model,) = question.models
    area = model.estimate()
    if math.isnan(area) or not question.sides.positives:
        return _lacks_a_class(model, area)
    return Found(area, *area_intervals.interval_of(model, area, question.sides, question.z))


def _mover(question: Question) -> Found:
    models, sides, bootstrap = question.models, question.sides, row_bootstrap(question.models)
    a, b = bootstrap.estimates
    if math.isnan(a - b) or not sides.positives:
        return _lacks_a_class(models[0], a - b)
    correlation = area_intervals.correlation(question.row_replicates(bootstrap))

    def ends(z: float) -> tuple[float, float]:
        of_a, of_b = (area_intervals.interval_of(models[0], area, sides, z) for area in (a, b))
        return area_intervals.mover_interval(a, b, of_a, of_b, correlation)

    def excludes_zero(p_value: float) -> bool:
        low, high = ends(-normal_quantile(p_value / 2))
        return low > 0 or high < 0

    p_value = proportions.last_accepted(excludes_zero, 2 * normal_below(-FAR))
    return Found(a - b, *ends(question.z), p_value)


def _lacks_a_class(model: Model, value: float) -> Found:
    warn_undefined(f"The interval is NaN: y_true lacks a class that {model.key} needs.")
    return Found(value, math.nan, math.nan)


def _is_area(function: Callable[..., Any], question: Question) -> bool:
    (model,) = question.models
    return model.request.declaration.function is function and area_intervals.is_one_area(model)


def _few_decide_auc(question: Question) -> bool:
    if (rarer := min(question.sides)) < _FEW_OF_A_CLASS:
        return True
    auc = question.models[0].estimate()
    return rarer * min(auc, 1 - auc) < _FEW_MISRANKED


def _few_decide_precision(question: Question) -> bool:
    if (positives := question.sides.positives) < _FEW_OF_A_CLASS:
        return True
    return positives * (1 - question.models[0].estimate()) < _FEW_MISRANKED


def _few_decide_difference(question: Question) -> bool:
    """Or both rankings are perfect, and so stay perfect on every resample."""
    return min(question.sides) < _TOO_FEW_TO_RESAMPLE or question.holds(
        lambda model: model.estimate() > 1 - 1e-12
    )


def _jeffreys(question: Question) -> Found:
    posterior = jeffreys.posterior(question.joint)
    estimate, values = _contrast(posterior.estimates), _contrast(question.replicates(posterior))
    if not len(defined := values[~np.isnan(values)]):
        return _undefined(question, estimate)
    ends = percentile_interval(defined, question.tails)
    found = _around(estimate, ends, tails_at_zero(defined), len(defined))
    causes = list(diagnostics.of_undefined(values))
    return found._replace(n_undefined=len(values) - len(defined), causes=causes)


def _bootstrap(question: Question) -> Found:
    models, is_table = question.models, _is_table(question)
    bootstrap = table_bootstrap(question.joint) if is_table else row_bootstrap(models)
    replicates = question.replicates(bootstrap) if is_table else question.row_replicates(bootstrap)
    estimate, values = _contrast(bootstrap.estimates), _contrast(replicates)
    if not len(defined := values[~np.isnan(values)]):
        return _undefined(question, estimate)
    units, n_undefined = question.units, len(values) - len(defined)
    if units.number == 1:
        warn_undefined(f"The interval is NaN: it needs two {units.name}, but the data is one.")
        return Found(estimate, math.nan, math.nan, n_undefined=n_undefined)
    if len(models) == 1 and proportions.is_unanimous(models[0], estimate, defined):
        right = units.of_rarest_class * estimate
        ends = proportions.wilson_interval(right, units.of_rarest_class - right, question.z)
        return Found(estimate, *ends, n_undefined=n_undefined)

    if len(models) == 1 and bias.is_gap(models[0]):
        found = _of_gap(question, bootstrap, defined)
    else:
        found = _of_resamples(question, bootstrap, defined, has_jackknife=not is_table)
    causes = [
        *diagnostics.of_data(models, units),
        *diagnostics.of_resamples(values, question.tails[0]),
    ]
    return found._replace(n_undefined=n_undefined, causes=causes)


def _of_resamples(
    question: Question, bootstrap: Bootstrap, values: HostArray, *, has_jackknife: bool
) -> Found:
    models, units, estimate = question.models, question.units, _contrast(bootstrap.estimates)
    shift = bias.shown_bias(values, estimate)
    for_low, for_high = bias.without_bias(models[0], values, shift)
    tails, at_zero = question.tails, (tails_at_zero(for_low)[0], tails_at_zero(for_high)[1])
    are_few = units.number < _FEW_ROWS or units.of_rarest_class < _FEW_OF_A_CLASS
    is_exhausted, correction = min(at_zero) == 1 / (len(values) + 1), None
    if has_jackknife and (are_few or models[0].subjects):
        correction = _correction(question, bootstrap, values, estimate + shift)
        tails, at_zero = correction.tails(question.z), correction.nominal(at_zero)
    ends = percentile_interval(for_low, tails)[0], percentile_interval(for_high, tails)[1]
    if len(models) == 1:
        ends = bias.within_range(ends, values)
    found, near = _around(estimate, ends, at_zero, len(values)), min(ends, key=abs)
    if not (is_exhausted and 0 < near * estimate < estimate * estimate):
        return found
    # No resample crosses zero, so its distance is measured in the widths of the interval's side.
    widths = estimate / (estimate - near)
    z = correction.stretched(question.z, widths) if correction else question.z * widths
    beyond = min(2 * normal_below(-z), found.p_value)
    return found._replace(p_value=max(beyond, 2 / (len(values) + 1)), beyond_resamples=beyond)


def _of_gap(question: Question, bootstrap: Bootstrap, values: HostArray) -> Found:
    """Noise only widens a gap, so just the lower end needs a correction."""
    (estimate,), tails = bootstrap.estimates, question.tails
    if question.models[0].subjects:
        tails = _correction(question, bootstrap, values, np.median(values)).tails(question.z)
    low, high = percentile_interval(values, tails)
    is_noise = estimate <= bias.gap_of_noise(bootstrap, values, question.z, question.seed)
    low = 0.0 if is_noise else bias.lowest_gap(low, values, estimate)
    return Found(estimate, min(low, estimate), max(high, estimate))


def _correction(
    question: Question, bootstrap: Bootstrap, values: HostArray, centre: Any
) -> Correction:
    model = question.models[0]
    jackknifed = _contrast(jackknife(bootstrap, model.subjects or callers_rows(model.rows)))
    return Correction.of(centre, values, jackknifed, question.units.number)


def _undefined(question: Question, estimate: float) -> Found:
    warn_undefined(f"The interval is NaN: {question.models[0].key} is undefined on every resample.")
    return Found(estimate, math.nan, math.nan, n_undefined=question.n_resamples)


def _around(
    estimate: float, ends: tuple[float, float], at_zero: tuple[float, float], count: int
) -> Found:
    """An interval reaches its estimate, so only the estimate's own sign can be significant."""
    tail = at_zero[0] if estimate > 0 else at_zero[1] if estimate < 0 else 1.0
    p_value = min(max(2 * tail, 2 / (count + 1)), 1.0)
    return Found(estimate, min(ends[0], estimate), max(ends[1], estimate), p_value)


_PLAIN = "with one sample per row and no sample_weight or subjects"
_INDEPENDENT = "with one sample per row and no subjects"
_JEFFREYS = Method(
    _jeffreys,
    lambda question: question.holds(counts_pairs) and jeffreys.has_two_classes(question.joint),
    f"a metric of the counts of two or more classes, {_INDEPENDENT}",
    lambda question: jeffreys.has_small_counts(question.joint),
)
_DELONG = Method(
    _delong,
    lambda question: question.holds(area_intervals.is_plain_auc),
    f"the whole ROC AUC of two classes, {_PLAIN}",
    lambda question: question.units.of_rarest_class >= _FEW_OF_A_CLASS,
)
_INFLUENCE = Method(
    _of_influences,
    lambda question: question.holds(influences.finder) and bool(question.influences),
    "a whole area under a curve, a mean, or a smooth formula of at most 4,096 counts or sums",
)
OF_ONE_MODEL = {
    "wilson": Method(
        _wilson,
        lambda question: question.holds(proportions.is_share),
        f"one share of samples, such as a recall, or one class's F1, {_PLAIN}",
    ),
    "jeffreys": _JEFFREYS,
    "newcombe": Method(
        _of_area,
        functools.partial(_is_area, roc_auc_score),
        f"the whole ROC AUC of two classes, {_INDEPENDENT}",
        _few_decide_auc,
    ),
    "logit": Method(
        _of_area,
        functools.partial(_is_area, average_precision_score),
        f"the average precision of one class, {_INDEPENDENT}",
        _few_decide_precision,
    ),
    "delong": _DELONG,
    "influence": _INFLUENCE,
    "bootstrap": Method(_bootstrap),
}
OF_TWO_MODELS = {
    "mcnemar": Method(
        _mcnemar,
        lambda question: question.holds(proportions.is_accuracy),
        f"accuracy as a share, {_PLAIN}",
    ),
    "jeffreys": _JEFFREYS,
    "mover": Method(
        _mover,
        lambda question: question.holds(area_intervals.is_one_area),
        f"the whole ROC AUC or average precision of two classes, {_INDEPENDENT}",
        _few_decide_difference,
    ),
    "delong": _DELONG,
    "influence": _INFLUENCE,
    "bootstrap": Method(_bootstrap),
}


def choose_method(question: Question, methods: Mapping[str, Method]) -> str:
    """The first that suits. Influences go ahead of the methods that must look for few rows."""
    exact, *others = methods
    if methods[exact].applies(question):
        return exact
    if many_carry_the_variance(question):
        return "influence"
    for name in others[:-2]:
        if methods[name].applies(question) and methods[name].suits(question):
            return name
    return "influence" if _too_large_to_resample(question) else "bootstrap"
