"""Time rows of the benchmark with this checkout of gpumetrics and with another, in turns."""

import argparse
import contextlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

from benchmarks import report, tables, workloads
from benchmarks.__main__ import is_chosen
from benchmarks.measure import REPOSITORY, agree, flat_values

# The checkout's gpumetrics, and our benchmark, since the checkout may have another or none.
_START_TIMER = f"""
import sys, gpumetrics
sys.path.insert(0, {str(REPOSITORY)!r})
from benchmarks.timer import serve
serve()
"""
_QUICK = [*report.HEADLINE, *workloads.UPDATES, *workloads.SMALL_CALLS]


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.against", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a folder that holds another gpumetrics/")
    parser.add_argument("--only", action="append", metavar="TEXT", help="as for the benchmark")
    parser.add_argument(
        "--quick", action="store_true", help="only the README's rows, updates and small calls"
    )
    parser.add_argument(
        "--jit",
        choices=("always", "never"),
        default="always",
        help="GPUMETRICS_JIT on both sides: never is NumPy alone",
    )
    parser.add_argument("--rounds", type=int, default=3, help="the best one counts")
    parser.add_argument("--tiny", action="store_true", help="rehearse on a few rows")
    options = parser.parse_args()
    if not (options.checkout / "gpumetrics").is_dir():
        parser.error(f"{options.checkout} has no folder named gpumetrics")
    return options


def chosen_rows(options):
    """Without the rows that are too slow to repeat."""
    return [
        row.tiny() if options.tiny else row
        for section, rows in workloads.CPU.items()
        for row in rows
        if is_chosen((section, row.name), options.only)
        and row.warm_up
        and (row in _QUICK or not options.quick)
    ]


@contextlib.contextmanager
def timer_in(checkout, jit):
    """Yields a function that sends a request to `timer.serve` there, and returns its answer."""
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "GPUMETRICS_JIT": jit}
    command, pipe = [sys.executable, "-c", _START_TIMER], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=checkout, env=environment) as child:

        def ask(request):
            pickle.dump(request, child.stdin)
            child.stdin.flush()
            return pickle.load(child.stdout)

        yield ask


def compare(row, timers, rounds):
    """Print the row's line, and return whether the values agree."""
    request = row.task, *row.arguments()
    theirs, ours = (ask(request) for ask in timers)
    if isinstance(ours, Exception):
        raise ours
    if isinstance(theirs, Exception):
        print(f"| {row.name} | {theirs} | – | – |", flush=True)
        return True
    turns = [[ask(None) for ask in timers] for _ in range(rounds)]
    there, here = (min(seconds) / row.steps for seconds in zip(*turns, strict=True))
    cells = row.name, tables.duration(there), tables.duration(here), tables.times(there / here)
    print(f"| {' | '.join(cells)} |", flush=True)
    return agree(flat_values(theirs), flat_values(ours), row.own_tolerance)


def main():
    options = parse_options()
    print("| Work | There | Here | Ratio |\n| --- | --- | --- | --- |")
    with (
        timer_in(options.checkout, options.jit) as there,
        timer_in(REPOSITORY, options.jit) as here,
    ):
        rows = chosen_rows(options)
        differing = [row.name for row in rows if not compare(row, (there, here), options.rounds)]
    return "\n".join(["The values differ:", *differing]) if differing else 0


if __name__ == "__main__":
    sys.exit(main())
