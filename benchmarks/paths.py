"""Times each CUDA path against what would run without it, to say whether it earns its lines."""

import contextlib
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks import data, ours, switches, workloads
from benchmarks.measure import agree, measure
from benchmarks.results import Timing
from benchmarks.workloads import Workload

# A path earns its lines if some work takes this many times as long without it, and this much more.
LEAST_RATIO = 1.5
LEAST_SAVING = 20e-6  # seconds
_ROUNDS = 2


class Pair(NamedTuple):
    path: switches.Path
    workload: Workload

    @property
    def name(self):
        return f"{self.path.name}: {self.workload.name}"

    def tiny(self):
        return self._replace(workload=self.workload.tiny())


def _silhouette(detail, make, rows, features):
    title = f"silhouette, {{n}}×{{width}}, {detail}"
    return replace(workloads.EUCLIDEAN, title=title, make=make, rows=rows, width=features)


_OVERLAPPING = partial(data.blobs, spread=16)
_SIGNED_AUC = replace(
    workloads.AUC, title="ROC AUC, {n} rows, labels ±1", make=partial(data.scores, negative=-1)
)
_WORK = {
    switches.TENSOR_CORES: [
        _silhouette("as of text embeddings", _OVERLAPPING, 100_000, 768),
        _silhouette("10 overlapping clusters", _OVERLAPPING, 300_000, 64),
        _silhouette("nothing skipped", data.unclustered, 100_000, 128),
    ],
    switches.FEW_POSITIVES: [
        replace(workloads.ONE_VS_REST, rows=50_000),
        workloads.MULTILABEL_AP,
        Workload("one-vs-rest ROC AUC, {n}×10 logits", "auc_of_logits", data.logits, 10_000),
    ],
    switches.GUESSES: [
        replace(workloads.F1, rows=10_000),
        replace(workloads.AUC, rows=10_000),
        replace(_SIGNED_AUC, rows=10_000),
        workloads.CONFUSION,
    ],
    switches.family("counts"): [workloads.F1],
    switches.family("scores"): [workloads.TOP_FIVE, workloads.ECE, workloads.UPDATE],
    switches.family("ranking"): [workloads.AUC],
    switches.family("regression"): [workloads.MSE, workloads.R2],
    switches.family("retrieval"): [workloads.QUERY_ROWS],
    switches.family("distances", "_geometry"): [
        _silhouette("nothing skipped", data.unclustered, 10_000, 64),
        workloads.DAVIES,
    ],
    switches.family("resampling"): [workloads.BOOTSTRAP],
    switches.family("labels"): [
        replace(workloads.F1, title="macro F1, {n} rows, 10 large ids", make=data.id_labels)
    ],
}
PAIRS = [Pair(path, workload) for path, listed in _WORK.items() for workload in listed]


@contextlib.contextmanager
def side(path, *, is_on, tiny):
    with contextlib.ExitStack() as stack:
        if tiny:
            stack.enter_context(path.at_any_size())
        if not is_on:
            stack.enter_context(path.switched_off())
        yield


def compare(runner, section, pair):
    """`ours` is with the path, and `baseline` without it. The two take turns."""
    path, workload = pair
    arguments = runner.arguments(workload)
    found = {True: [], False: []}
    for is_on in [True, False] * (1 if runner.tiny else _ROUNDS):
        with side(path, is_on=is_on, tiny=runner.tiny):
            call = ours.prepare(workload.task, runner.device, *arguments)
            _warm_up_and_check(call, path, is_on)
            found[is_on].append(measure(call, runner.device, once=runner.tiny, turn=runner.turn))

    agrees = bool(agree(found[True][0].values, found[False][0].values, workload.own_tolerance))
    result = runner.blank(section, pair.name, unit=path.name)
    for timings, turns in (result.ours, found[True]), (result.baseline, found[False]):
        seconds = min(turn.seconds for turn in turns) / workload.steps
        timings[ours.GPU] = Timing(seconds, turns[0].scratch, agrees)
    return result


def _warm_up_and_check(call, path, is_on):
    """The package picks a path by the data's size, so only the run itself can tell which it was."""
    with switches.launched_sources() as sources:
        call()
    if any(source.startswith(path.source) for source in sources) != is_on:
        state = "did not run" if is_on else "ran although switched off"
        raise RuntimeError(f"{path.name} {state}, so there is nothing to compare.")


def gain(result):
    """The time without the path over the time with it, and the seconds that it saves."""
    without = result.baseline[result.column].seconds
    return without / result.best.seconds, without - result.best.seconds


def pays(result):
    ratio, saving = gain(result)
    return result.is_confirmed and ratio >= LEAST_RATIO and saving >= LEAST_SAVING


def verdict(results, planned):
    """From those of a path's `planned` rows that were measured."""
    if not all(result.is_confirmed for result in results):
        return "undecided: the values differ"
    if any(map(pays, results)):
        return "yes"
    return "no" if len(results) == planned else f"undecided: {len(results)} of {planned} rows ran"
