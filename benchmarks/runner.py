"""Runs one row: our columns, then each peer, on the same data."""

import math
from dataclasses import dataclass, replace

from benchmarks import devices, ours, peers, sweep
from benchmarks.floors import Rates, floor_seconds, measure_rates
from benchmarks.measure import SECONDS_PER_TURN, agree, import_seconds, measure
from benchmarks.results import Result, Timing
from gpumetrics._runtime import dispatch
from gpumetrics._runtime.numba_status import numba_problem

IMPORT_NAME = "import gpumetrics, after NumPy"
_CONTENDER_FACTOR = 2  # a peer this many times slower than the fastest gets no further turn
SCALE_FACTOR = 10


def our_columns(device):
    """The ways in which gpumetrics runs on this device, the fastest last."""
    if device.is_gpu:
        return [ours.GPU]
    return [ours.NUMPY] if numba_problem() else [ours.NUMPY, ours.FAST]


def as_column(column):
    """`fast` is timed as a long job runs it: with its kernels compiled."""
    return dispatch.compiled_from(math.inf if column == ours.NUMPY else 0)


@dataclass
class Runner:
    device: object
    machine: str
    rates: Rates
    peers: dict  # our module for each, by its name
    tiny: bool
    rounds: int
    turn: float = SECONDS_PER_TURN
    slow_peer: float = math.inf  # seconds: a peer that takes longer gets no further turn

    def compare(self, section, workload):
        arguments = self.arguments(workload)
        result = self.blank(section, workload.name, unit=workload.unit)
        result.floor = floor_seconds(workload, *arguments, self.rates)

        columns = our_columns(self.device)[: None if workload.is_compiled else 1]
        found = {
            column: self._ours(workload.task, column, arguments, warm_up=workload.warm_up)
            for column in columns
        }
        values = found[columns[-1]].values
        for column, measured in found.items():
            result.ours[column] = _timing(measured, workload, values, workload.own_tolerance)
            if workload.unit:
                unit = self._ours(workload.unit, column, arguments)
                result.baseline[column] = Timing(unit.seconds / workload.steps, unit.scratch)

        for name in [name for name in self.peers if workload.only_peer in (None, name)]:
            try:
                measured = self._peer(self.peers[name], workload, arguments)
            except Exception as error:  # such as running out of memory; the table names it
                result.failed_peers[name] = f"{type(error).__name__}: {error}".splitlines()[0]
                continue
            if measured:
                result.peers[name] = _timing(measured, workload, values, workload.tolerance)
        for _ in range(min(self.rounds, workload.most_rounds) - 1):
            self._time_again(result, workload, arguments)
        return result

    def _time_again(self, result, workload, arguments):
        """Another turn for each, so that no ratio rests on one spell of a shared machine."""
        for column, timing in result.ours.items():
            _keep_best(timing, self._ours(workload.task, column, arguments), workload.steps)
        for column, timing in result.baseline.items():
            _keep_best(timing, self._ours(workload.unit, column, arguments), workload.steps)
        fastest = min((timing.seconds for timing in result.peers.values()), default=0)
        for name, timing in result.peers.items():
            if timing.seconds <= min(_CONTENDER_FACTOR * fastest, self.slow_peer):
                again = self._peer(self.peers[name], workload, arguments)
                _keep_best(timing, again, workload.steps)

    def scale(self, section, workload):
        """Our fastest column, at the row's size and at a multiple of it."""
        column = our_columns(self.device)[-1]
        larger = replace(workload, rows=workload.rows * SCALE_FACTOR)
        small = self._ours(workload.task, column, self.arguments(workload))
        large = self._ours(workload.task, column, self.arguments(larger), warm_up=False)
        result = self.blank(section, workload.name, unit=larger.name)
        result.baseline[column] = Timing(small.seconds, small.scratch)
        result.ours[column] = Timing(large.seconds, large.scratch)
        return result

    def time_import(self, section):
        result = self.blank(section, IMPORT_NAME)
        result.ours[ours.NUMPY] = Timing(import_seconds(1 if self.tiny else 7))
        return result

    def blank(self, section, name, **fields):
        return Result(section, name, self.machine, self.rates._asdict(), **fields)

    def arguments(self, workload):
        arrays, options = workload.arguments()
        place = self.device.place
        return tuple(map(place, arrays)), {name: place(value) for name, value in options.items()}

    def _ours(self, task, column, arguments, *, warm_up=True):
        with as_column(column):
            call = ours.prepare(task, self.device, *arguments)
            return self._measure(call, warm_up=warm_up and not self.tiny)

    def _measure(self, call, *, warm_up=False):
        return measure(call, self.device, warm_up=warm_up, once=self.tiny, turn=self.turn)

    def _peer(self, adapter, workload, arguments):
        """The fastest of its forms, or None if it has none."""
        calls = peers.prepare(adapter, workload.task, self.device, *arguments)
        if calls and not self.tiny:
            # A slow call is timed once, so it loads and compiles what it needs on a few rows.
            few = self.arguments(workload.tiny())
            for call in peers.prepare(adapter, workload.task, self.device, *few):
                call()
        found = map(self._measure, calls)
        return min(found, key=lambda measured: measured.seconds, default=None)


def make_runner(options):
    device = devices.find_gpu(may_emulate=options.tiny) if options.mode == "gpu" else devices.Cpu()
    others = {} if options.no_peers or options.mode == "scale" else peers.installed(device)
    machine = device.describe() + (" (a rehearsal at tiny sizes)" if options.tiny else "")
    print(machine, flush=True)
    rates = measure_rates(device, tiny=options.tiny)
    rounds = 1 if options.mode == "gpu" else 3  # ci/gpu has no time for more
    runner = Runner(device, machine, rates, others, options.tiny, rounds)
    if options.mode == "sweep":
        return replace(runner, turn=sweep.SECONDS_PER_TURN, slow_peer=sweep.SLOW_PEER_SECONDS)
    return runner


def _keep_best(timing, measured, steps=1):
    timing.seconds = min(timing.seconds, measured.seconds / steps)


def _timing(measured, workload, values, tolerance):
    agrees = bool(agree(measured.values, values, tolerance))
    return Timing(measured.seconds / workload.steps, measured.scratch, agrees)
