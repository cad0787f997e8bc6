"""Time gpumetrics beside its peers, check that the values agree, and write the docs' tables."""

import argparse
import math
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import paths, report, results, sweep, tables, training, workloads
from benchmarks.runner import IMPORT_NAME, Runner, make_runner
from benchmarks.worker import Worker

_SECTIONS = {
    "cpu": workloads.CPU,
    "scale": workloads.SCALE,
    "gpu": workloads.GPU,
    "sweep": sweep.FAMILIES,
}
_ALWAYS_STARTED = ("paths", "training")  # what a run on a GPU is for


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.set_defaults(mode="cpu")
    modes = parser.add_mutually_exclusive_group()
    add_mode = partial(modes.add_argument, action="store_const", dest="mode")
    add_mode("--gpu", const="gpu", help="run the GPU's rows and peers")
    add_mode("--scale", const="scale", help="time gpumetrics alone at ten times the rows")
    add_mode("--sweep", const="sweep", help="time every function that scikit-learn has")
    parser.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="run the rows whose 'section: name' holds this text, in any case; may be repeated",
    )
    parser.add_argument("--no-peers", action="store_true", help="time gpumetrics alone")
    parser.add_argument(
        "--seconds",
        type=float,
        default=math.inf,
        help="after this long start no row, but for a GPU's paths and training steps",
    )
    parser.add_argument("--tiny", action="store_true", help="rehearse on a few rows")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="write here, not into the repository, to which --tiny and --no-peers never write",
    )
    return parser.parse_args()


def plan(options):
    """Every row of the mode, by (section, name): a function that takes the Runner."""
    method, rows = Runner.scale if options.mode == "scale" else Runner.compare, {}
    if options.mode == "gpu":  # the most informative first
        for pair in paths.PAIRS:
            sized = pair.tiny() if options.tiny else pair
            rows["paths", sized.name] = partial(paths.compare, section="paths", pair=sized)
        for model in training.MODELS:
            rows["training", model.name] = partial(
                training.compare, section="training", model=model
            )
    for section, listed in _SECTIONS[options.mode].items():
        for workload in listed:
            sized = workload.tiny() if options.tiny else workload
            rows[section, sized.name] = partial(method, section=section, workload=sized)
    if options.mode == "cpu":
        rows["import", IMPORT_NAME] = partial(Runner.time_import, section="import")
    return rows


def is_chosen(key, texts):
    return not texts or any(text.lower() in ": ".join(key).lower() for text in texts)


def main():
    options = parse_options()
    last_start, rows = time.monotonic() + options.seconds, plan(options)
    chosen = [key for key in rows if is_chosen(key, options.only)]
    if not chosen:
        return "--only matches none of:\n" + "\n".join(map(": ".join, rows))
    is_saved = options.out or not (options.tiny or options.no_peers)
    destination = report.Destination.under(options.out)
    worker = Worker(partial(make_runner, options))
    missing, failed = dict.fromkeys(chosen, "not reached"), []

    for key in chosen:
        if time.monotonic() > last_start and key[0] not in _ALWAYS_STARTED:
            print(f"Out of time before {key[1]}")
            break
        result, problem = worker.run(rows[key])
        if result:
            del missing[key]
            print(tables.summary(result), flush=True)
        else:
            missing[key] = problem
        if not (result and result.is_confirmed):
            failed.append(f"{key[1]}: {problem or 'the values disagree'}")
        if result and is_saved:  # at once, in case the run is cut off
            results.save(result, destination.file(options.mode), rows)
        if options.out and options.mode == "gpu":
            report.write_gpu_summary(destination, missing)
    worker.close()
    if is_saved and len(missing) < len(chosen):
        report.write(destination)
    return "\n".join(["Failed:", *failed]) if failed else 0


if __name__ == "__main__":
    sys.exit(main())
