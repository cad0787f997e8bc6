"""`bin_adder` on all cores. Class scores are read in the pass that other statistics share."""

import functools
import math
from typing import Any

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.labels.encoding import checked_codes
from gpumetrics._kernels.scores.calibration import (
    BELOW_TIES,
    TOP,
    BinSums,
    chance_and_doubt,
    reduce_chunks,
)
from gpumetrics._kernels.scores.one_pass_numba import Findings, OnePass, Reader
from gpumetrics._kernels.scores.survey import Need
from gpumetrics._kernels.scores.survey_numba import OWN, RIVAL, SUM, shift_for
from gpumetrics._kernels.scores.terms import is_outside_unit
from gpumetrics._kernels.shared.floats_numba import FORMATS
from gpumetrics._kernels.shared.tables import Sums, adding_step
from gpumetrics._runtime.jit import flat, kernel, read_only, readable
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import Write


def bin_adder(samples: Samples, faults: Faults, bins: BinSums, logits: bool, judged: int) -> Any:
    is_single = samples.pred.shape[1] == 1
    if samples.pred.dtype not in FORMATS or (is_single and judged == TOP):
        return NotImplemented
    if not is_single:
        return OnePass(samples, _ClassScores(bins, faults, logits, judged))
    add = functools.partial(_add_single_scores, faults, logits)
    return adding_step(bins, functools.partial(reduce_chunks, add))


class _ClassScores(Reader):
    def __init__(self, bins: BinSums, faults: Faults, logits: bool, judged: int) -> None:
        needs_sum = logits and judged == TOP
        needs = Need.LABEL | Need.OWN | (Need.SUM | Need.EXPONENTIALS if needs_sum else 0)
        super().__init__(bins, faults, needs, probabilities=not logits, rules_out=logits)
        # A rounded forecast can change bins, which moves the error by far more than the rounding.
        self._options, self.allows_float32 = (logits, judged), not needs_sum

    def adding(self, found: Findings, record: BinSums) -> Write:
        return _add_class_scores, _by_group(record.sums), *found, *self._options


def _by_group(sums: HostArray) -> HostArray:
    return sums.reshape(-1, 4 * sums.shape[-3], copy=False)


def _add_single_scores(faults: Faults, logits: bool, part: Samples, sums: Sums) -> None:
    scores, table = part.pred[:, 0, :], _by_group(sums["sums"])
    codes, keep = checked_codes(part.true, 2, part.kept(), faults)
    chance, doubt = read_only(readable(scores).ravel()), None
    if logits:
        chance, doubt = chance_and_doubt(chance.astype(np.float64), logits)
    cells = np.empty(len(chance), np.uint32)
    if not _fill_cells(cells, chance, flat(codes, np.int64), table.shape[1] // 4) or logits:
        faults.screen_finite(Fault.PRED_NOT_FINITE, scores, keep)
        faults.screen(Fault.PRED_NOT_ALLOWED, is_outside_unit(scores) & (not logits), keep)
    part.screen_weights(faults, keep)
    extras = flat(keep, np.bool_), flat(part.weights, np.float64), flat(part.groups, np.int64)
    _add_to_cells(table, cells, chance, doubt, *extras)


@kernel
def _cell_of(chance: Any, outcome: int, n_bins: int) -> Any:
    """By `bin_of`. A dropped sample's NaN gets a cell too."""
    edge = np.floor(chance * n_bins + 0.5)
    index = edge - 1 if chance <= edge * (1 / n_bins) else edge
    return 4 * np.int32(min(index, n_bins - 1.0) if index > 0 else 0.0) + 2 * outcome


@kernel
def _fill_cells(cells: HostArray, chance: HostArray, codes: HostArray, n_bins: int) -> bool:
    """A loop of its own, so that it is vectorised. Says whether all chances are in [0, 1]."""
    are_inside = True
    for row in range(len(cells)):
        cells[row] = _cell_of(np.float64(chance[row]), codes[row], n_bins)
        are_inside &= (chance[row] >= 0) & (chance[row] <= 1)
    return are_inside


@kernel
def _add_to_cells(
    table: HostArray,
    cells: HostArray,
    chance: HostArray,
    doubt: HostArray | None,
    keep: HostArray,
    weights: HostArray,
    groups: HostArray,
) -> None:
    for row in range(len(cells)):
        if len(keep) and not keep[row]:
            continue
        weight, group = weights[row] if len(weights) else 1.0, groups[row] if len(groups) else 0
        own = np.float64(chance[row])
        rest = 1 - own if doubt is None else doubt[row]
        table[group, cells[row]] += weight * own
        table[group, cells[row] + np.uint32(1)] += weight * rest


@kernel
def _add_class_scores(
    table: HostArray,
    codes: HostArray,
    labels: HostArray,
    facts: HostArray,
    weights: HostArray | None,
    groups: HostArray | None,
    logits: bool,
    judged: int,
) -> None:
    for row in range(len(codes)):
        if codes[row] < 0:
            continue
        own, rival = facts[OWN, row], facts[RIVAL, row]
        is_right = codes[row] == (labels[row] if judged == TOP else judged)
        chance = score = own if is_right else rival
        doubt, nudge = 1 - score, 1.0
        if logits and judged == TOP:
            against = facts[SUM, row] * math.exp(shift_for(rival) - score)
            against = against if is_right else max(against + math.exp(own - score) - 1, 0.0)
            chance, nudge = 1 / (1 + against), BELOW_TIES
            doubt = against * chance
        elif logits:
            margin = own - rival if is_right else rival - own
            chance, doubt = 1 / (1 + math.exp(-margin)), 1 / (1 + math.exp(margin))
        cell = _cell_of(chance * nudge, is_right, table.shape[1] // 4)
        weight = 1.0 if weights is None else weights[row]
        group = 0 if groups is None else groups[row]
        table[group, cell] += weight * chance
        table[group, cell + 1] += weight * doubt
