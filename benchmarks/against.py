"""Time rows of the benchmark with this checkout of gpumetrics and with another, in turns."""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

import gpumetrics
from benchmarks import tables, workloads
from benchmarks.__main__ import is_chosen
from benchmarks.measure import REPOSITORY, agree, flat_values

# Runs in the checkout, which may have another benchmark or none, so it uses the public API alone.
_TIME_CALLS = """
import functools, pickle, sys, timeit
import gpumetrics

found = []
for task, arrays, options in pickle.load(sys.stdin.buffer):
    call = functools.partial(getattr(gpumetrics, task), *arrays, **options)
    values, times = call(), []
    while sum(times) < 0.4 and len(times) < 300:
        times.append(timeit.timeit(call, number=1))
    found.append((min(times), values))
pickle.dump(found, sys.stdout.buffer)
"""


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.against", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a folder that holds another gpumetrics/")
    parser.add_argument("--only", action="append", metavar="TEXT", help="as for the benchmark")
    parser.add_argument("--rounds", type=int, default=3, help="the best one counts")
    parser.add_argument("--tiny", action="store_true", help="rehearse on a few rows")
    options = parser.parse_args()
    if not (options.checkout / "gpumetrics").is_dir():
        parser.error(f"{options.checkout} has no folder named gpumetrics")
    return options


def chosen_rows(options):
    """Those that are one quick call of a public function."""
    return [
        row.tiny() if options.tiny else row
        for section, rows in workloads.CPU.items()
        for row in rows
        if is_chosen((section, row.name), options.only)
        and hasattr(gpumetrics, row.task)
        and row.warm_up
    ]


def time_calls(checkout, calls):
    """The seconds and the values of each, in a process that imports the package from there."""
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "GPUMETRICS_JIT": "always"}
    command = [sys.executable, "-c", _TIME_CALLS]
    return pickle.loads(
        subprocess.check_output(command, input=calls, cwd=checkout, env=environment)
    )


def main():
    options = parse_options()
    rows = chosen_rows(options)
    calls = pickle.dumps([(row.task, *row.arguments()) for row in rows])
    turns = [
        [time_calls(checkout, calls) for checkout in (options.checkout, REPOSITORY)]
        for _ in range(options.rounds)
    ]
    print("| Work | There | Here | Ratio |\n| --- | --- | --- | --- |")
    differing = []
    for index, row in enumerate(rows):
        there, here = (min(turn[side][index][0] for turn in turns) for side in (0, 1))
        cells = row.name, tables.duration(there), tables.duration(here), tables.times(there / here)
        print(f"| {' | '.join(cells)} |")
        if not agree(*(flat_values(found[index][1]) for found in turns[0]), row.own_tolerance):
            differing.append(row.name)
    return "\n".join(["The values differ:", *differing]) if differing else 0


if __name__ == "__main__":
    sys.exit(main())
