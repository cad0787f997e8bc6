"""`python -m gpumetrics check`: runs the trials, and prints what they found."""

import multiprocessing
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from gpumetrics._check import backends, status
from gpumetrics._check.backends import Backend
from gpumetrics._check.trials import Failure, Speed, Trial, copy_bandwidth, failure_from
from gpumetrics._check.workloads import FAMILIES
from gpumetrics._runtime.threads import worker_count

_MOST_PROCESSES = 12  # each holds a CUDA context or LLVM
_FAILURES_SUMMED_UP = 5


def check(only: str = "", *, tiny: bool = False) -> int:
    """The exit status. A tiny check stays in this process, whose device may be emulated."""
    start, set_up = time.monotonic(), status.set_up_lines()
    print(*set_up, sep="\n", flush=True)
    trials = {each: _trials(each, only, tiny) for each in backends.with_kernels()}
    every_trial = [trial for of_backend in trials.values() for trial in of_backend]
    if not every_trial:
        print(f"No workload here matches {only!r}.")
        return 1

    print("\nComparing with the portable code. Kernels compile on the first run.", flush=True)
    failures: dict[Backend, list[Failure]] = {each: [] for each in trials}
    agreeing = []
    with ThreadPoolExecutor(min(worker_count(), _MOST_PROCESSES)) as pool:
        try:
            outcomes = (map if tiny else pool.map)(_compare, every_trial)
            for trial, found in zip(every_trial, outcomes, strict=True):
                failures[trial.backend] += found
                agreeing += [] if found else [trial]
        finally:  # Ctrl-C
            pool.shutdown(cancel_futures=True)

    summary = list(set_up)
    for backend, of_backend in trials.items():
        if of_backend:
            shares = _time([each for each in of_backend if each in agreeing], failures[backend])
            count = sum(len(trial.names) for trial in of_backend)
            summary += _verdict(backend, count, failures[backend], shares)
    failed = any(failures.values())
    scope = f" of {only!r}" * bool(only) + " at tiny sizes" * tiny
    outcome = f"Check{scope} {'FAILED' if failed else 'passed'} in {time.monotonic() - start:.0f} s"
    print("\nTo paste into a report:\n", "```", *summary, outcome, "```", sep="\n")
    return int(failed)


def _trials(backend: Backend, only: str, tiny: bool) -> list[Trial]:
    chosen = {
        family: [
            each.name
            for each in workloads
            if only.lower() in f"{backend.name} {family} {each.name}".lower()
            and backend.holds(each.dtype)
        ]
        for family, workloads in FAMILIES.items()
    }
    return [Trial(backend, family, names, tiny) for family, names in chosen.items() if names]


def _compare(trial: Trial) -> list[Failure]:
    start = time.monotonic()
    failures = trial.failures() if trial.tiny else _failures_in_a_process(trial)
    agreed = f"{max(0, len(trial.names) - len(failures))} of {len(trial.names)} agree"
    seconds = time.monotonic() - start
    line = f"{trial.backend.name:8}{trial.family:12}{agreed:16}{seconds:4.0f} s\n"
    print(line + "".join(map(_in_full, failures)), end="", flush=True)
    return failures


def _failures_in_a_process(trial: Trial) -> list[Failure]:
    """Families share few kernels, so they compile side by side, and a crash costs only one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(trial.failures).result()
        except BrokenProcessPool:
            return [Failure(name, "was in a process that crashed") for name in trial.names]


def _time(trials: list[Trial], failures: list[Failure]) -> list[str]:
    """Print one back end's speeds, add to its failures, and return the shares in brief."""
    if not any(each.timed for trial in trials for each in trial.workloads):
        return []
    backend = trials[0].backend
    try:
        bandwidth = copy_bandwidth(backend, tiny=trials[0].tiny)
    except Exception as error:  # such as a GPU that another program has filled
        failures.append(failure_from("a plain copy", error))
        return []
    shares = [f"copy {bandwidth / 1e9:,.0f} GB/s"]
    print(f"\n{backend.name + ', ' + shares[0]:32}{'rows':>12}{'ms':>10}{'GB/s':>9}{'of copy':>9}")
    for trial in trials:
        for found in trial.speeds():
            if isinstance(found, Speed):
                rate = found.input_bytes / found.seconds
                print(
                    f"{trial.family:12}{found.workload:20}{found.rows:12,}"
                    f"{found.seconds * 1e3:10.2f}{rate / 1e9:9.2f}{rate / bandwidth:9.1%}",
                    flush=True,
                )
                shares.append(f"{found.workload} {100 * rate / bandwidth:.3g}%")
            else:
                failures.append(found)
                print(_in_full(found), end="", flush=True)
    return shares


def _verdict(backend: Backend, count: int, failures: list[Failure], shares: list[str]) -> list[str]:
    outcome = f"{len(failures)} of {count} FAILED" if failures else f"{count} of {count} agree"
    details = [f"{each.workload} {each.reason}" for each in failures[:_FAILURES_SUMMED_UP]]
    details += [", ".join(shares)] if shares else []
    return [f"{backend.name} ({backend.describe()}): {outcome}", *(f"  {d}" for d in details)]


def _in_full(failure: Failure) -> str:
    return f"  {failure.workload} {failure.reason}\n{textwrap.indent(failure.traceback, '    ')}"
