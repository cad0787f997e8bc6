"""The step through which all that read the same class scores share one survey of them."""

import abc
import copy
import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumetrics._arrays.libraries import HostArray
from gpumetrics._kernels.scores.survey import Need, needs_float64
from gpumetrics._kernels.scores.survey_numba import (
    FACTS,
    NOT_FINITE,
    OUTSIDE_UNIT,
    RULED_OUT,
    survey,
)
from gpumetrics._kernels.shared.floats_numba import FORMATS
from gpumetrics._kernels.shared.lanes import WIDTH
from gpumetrics._runtime.jit import lean_kernel, readable
from gpumetrics._runtime.threads import parallel_map, split
from gpumetrics._state.faults import Fault, Faults
from gpumetrics._state.records import Record
from gpumetrics._state.samples import Samples
from gpumetrics._state.steps import SharedStep, Step, Write, commit

DROPPED = -1

_FEW_SAMPLES = 1 << 11  # are added one by one, whatever the size of the tables
_CHUNK_SAMPLES, _CHUNK_SCORES = 1 << 16, 1 << 20
_TRUE_NOT_FINITE, _TRUE_NOT_ALLOWED = 1 << Fault.TRUE_NOT_FINITE, 1 << Fault.TRUE_NOT_ALLOWED
_WEIGHT_NOT_FINITE = 1 << Fault.WEIGHT_NOT_FINITE
_NO_FACTS = np.empty((FACTS, 0))


class Findings(NamedTuple):
    """Of samples that have been checked, each on the last axis; the codes say how many."""

    codes: HostArray  # int64: the true class, or DROPPED
    labels: HostArray  # int64: the first maximum
    facts: HostArray  # as survey_numba.py lists them
    weights: HostArray | None  # float64
    groups: HostArray | None  # int64


class Reader(abc.ABC):
    """One statistic's part in the pass."""

    allows_float32 = True  # for the exponentials of many logits

    def __init__(
        self, record: Record, faults: Faults, needs: int, *, probabilities: bool, rules_out: bool
    ) -> None:
        self.record, self.faults, self.needs = record, faults, needs
        self.cells = max(table.size for table in record.arrays().values())
        self._not_finite = NOT_FINITE if rules_out else NOT_FINITE | RULED_OUT
        self._not_allowed = OUTSIDE_UNIT if probabilities else 0

    @abc.abstractmethod
    def adding(self, found: Findings, record: Any) -> Write:
        """A kernel's call that adds the findings to a record like its own."""

    def refuse(self, oddities: int) -> None:
        if oddities & self._not_finite:
            raise self.faults.error(Fault.PRED_NOT_FINITE)
        if oddities & self._not_allowed:
            raise self.faults.error(Fault.PRED_NOT_ALLOWED)


class OnePass(SharedStep):
    def __init__(self, samples: Samples, reader: Reader) -> None:
        self._classes, self._itemsize = samples.pred.shape[1], samples.pred.itemsize
        self._stored = FORMATS[samples.pred.dtype]
        self._ignored = samples.ignore_index if samples.may_ignore else None
        self._chunk = min(_CHUNK_SAMPLES * self._classes, _CHUNK_SCORES)
        self._serve([reader])

    def __call__(self, samples: Samples) -> list[Write]:
        if samples.true.size > _FEW_SAMPLES or samples.pred.size > self._chunk:
            return self._in_runs(samples)
        found = self._find(samples)
        if not self._is_compiled:
            self._compile_writes(found)
        return [reader.adding(found, reader.record) for reader in self._readers]

    def joined(self, other: Step) -> SharedStep | None:
        if not isinstance(other, OnePass):
            return None
        both = copy.copy(self)
        both.at_once = None
        both._serve([*self._readers, *other._readers])
        return both

    def _serve(self, readers: list[Reader]) -> None:
        self._readers, self._is_compiled = readers, False
        self._needs = int(functools.reduce(operator.or_, (each.needs for each in readers)))
        self._has_facts = bool(self._needs & Need.OWN)
        rounded = self._needs if self._needs & Need.EXPONENTIALS else 0  # plain sums are widened
        is_wide = needs_float64(rounded, self._classes, self._itemsize)
        is_wide |= not all(each.allows_float32 for each in readers)
        self._real = np.float64 if is_wide else np.float32

    def _find(self, samples: Samples) -> Findings:
        true, scores, weights, mask, groups = samples[:5]
        room = true.size + WIDTH
        codes, labels = np.empty(room, np.int64), np.empty(room, np.int64)
        facts = np.empty((FACTS, room)) if self._has_facts else _NO_FACTS
        weights = None if weights is None else weights.astype(np.float64, "C").ravel()
        groups = None if groups is None else groups.astype(np.int64, "C").ravel()
        mask = None if mask is None else mask.ravel()
        true = readable(true).ravel()
        if fault := _fill_codes(codes, true, weights, mask, self._ignored, self._classes):
            self._readers[0].faults.report(fault)
        if oddities := survey(scores, self._stored, self._real, self._needs, codes, labels, facts):
            for reader in self._readers:
                reader.refuse(oddities)
        return Findings(codes[:-WIDTH], labels, facts, weights, groups)

    def _compile_writes(self, found: Findings) -> None:
        """The compiler is Python code, which an interrupt could stop between two writes."""
        nothing = found._replace(codes=found.codes[:0])
        commit([reader.adding(nothing, reader.record) for reader in self._readers])
        self._is_compiled = True

    def _in_runs(self, samples: Samples) -> list[Write]:
        chunks = list(samples.chunks(split_rows=True, elements=self._chunk, as_stored=True))
        runs = (chunks[run] for run in split(len(chunks), at_least=1))
        return [write for writes in parallel_map(self._run, runs) for write in writes]

    def _run(self, chunks: Sequence[Samples]) -> list[Write]:
        """Findings wait for the commit if they are smaller than the tables that would sum them."""
        size, writes = sum(chunk.true.size for chunk in chunks), []
        sums = {each: _zeros(each.record) for each in self._readers if each.cells < size}
        for found in map(self._find, chunks):
            if not self._is_compiled:
                self._compile_writes(found)
            for reader in self._readers:
                if reader not in sums:
                    writes.append(reader.adding(found, reader.record))
                elif reader.cells > len(found.codes):
                    commit([reader.adding(found, sums[reader])])
                else:  # summing in two levels keeps the rounding of very many samples small
                    part = _zeros(reader.record)
                    commit([reader.adding(found, part), *_adding(sums[reader], part)])
        return writes + [write for each in sums for write in _adding(each.record, sums[each])]


def _zeros(record: Record) -> Record:
    return record.map(lambda table: np.zeros(table.shape, table.dtype))


def _adding(record: Record, part: Record) -> list[Write]:
    return [record.adding(field, table) for field, table in part.arrays().items()]


@lean_kernel
def _fill_codes(
    codes: HostArray,
    true: HostArray,
    weights: HostArray | None,
    mask: HostArray | None,
    ignore_index: int | None,
    classes: int,
) -> int:
    """Returns the bits of the kept samples' faults."""
    found = 0
    for i in range(len(true)):
        is_kept, code = True, np.int64(true[i])
        if mask is not None:
            is_kept &= mask[i]
        if ignore_index is not None:
            is_kept &= true[i] != ignore_index
        is_class = (code == true[i]) & (code >= 0) & (code < classes)
        fault = 0 if is_class else _TRUE_NOT_ALLOWED if np.isfinite(true[i]) else _TRUE_NOT_FINITE
        if weights is not None:
            fault |= _WEIGHT_NOT_FINITE * (not np.isfinite(weights[i]))
        codes[i] = code if is_kept else DROPPED
        found |= fault * is_kept
    return found
