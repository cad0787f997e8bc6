"""Running commands side by side until a deadline, and keeping what they said."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from ci.journal import Journal

REPOSITORY = Path(__file__).resolve().parents[1]
SECONDS_TO_DUMP_STACKS = 3
SECONDS_BETWEEN_REPORTS = 5
_POLL_SECONDS = 0.05

interrupted = threading.Event()  # ends the running steps, as their deadline would


class Step(NamedTuple):
    name: str
    command: list[str]
    is_pytest: bool = False


class Outcome(NamedTuple):
    step: Step
    status: str
    seconds: float
    output: str
    journal: Journal


def python(*arguments):
    return [sys.executable, "-u", *arguments]


def pytest_steps(name, *arguments, shards=1):
    # The journal has the failures, which pytest itself would print only at its end.
    options = ["-q", "--tb=short", "--no-summary", "--continue-on-collection-errors"]
    plugins = ["-p", "no:cacheprovider", "-p", "tests.cuda.gpu_run"]
    command = python("-m", "pytest", *options, *plugins, *arguments)
    return [
        Step(f"{name}-{i}", [*command, f"--shard={i}/{shards}"], is_pytest=True)
        for i in range(shards)
    ]


def run_steps(steps, deadline, folder, *, meanwhile):
    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(_run, step, deadline, folder) for step in steps]
        while wait(running, SECONDS_BETWEEN_REPORTS).not_done:
            meanwhile()
        return [each.result() for each in running]


def _run(step, deadline, folder):
    log_path, journal = folder / f"{step.name}.log", Journal(folder / f"{step.name}.jsonl")
    start = time.monotonic()
    with log_path.open("w") as log:
        try:
            if step.is_pytest:
                status = _run_tests(step.command, log, deadline, journal)
            else:
                status = _run_command(step.command, log, deadline)
        except OSError as error:
            status = f"not run: {error.strerror}"
    seconds = time.monotonic() - start
    print(f"{step.name}: {status} ({seconds:.0f} s)\n", end="", flush=True)
    return Outcome(step, status, seconds, log_path.read_text("utf-8", "replace"), journal)


def _run_tests(command, log, deadline, journal):
    """After a crash or a lost CUDA context, a new process goes on with the next test."""
    command = [*command, f"--journal={journal.path}"]
    status, left_before = _run_command(command, log, deadline), None
    while status.startswith("failed") and journal.not_reached() not in (0, left_before):
        left_before = journal.not_reached()
        resumed = _run_command(command, log, deadline)
        status = status if resumed == "passed" else resumed
    return status


def _run_command(command, log, deadline):
    # In a session of its own, so that a step's children end with it.
    process = subprocess.Popen(
        command,
        cwd=REPOSITORY,
        env=os.environ | {"PYTHONFAULTHANDLER": "1"},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    while process.poll() is None:
        if interrupted.wait(_POLL_SECONDS) or time.monotonic() > deadline:
            _end(process)
            return "interrupted" if interrupted.is_set() else "timed out"
    return "passed" if process.returncode == 0 else f"failed with status {process.returncode}"


def _end(process):
    """SIGABRT makes Python print every thread's stack, even one that waits for the GPU."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGABRT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS_TO_DUMP_STACKS)
        os.killpg(process.pid, signal.SIGKILL)
