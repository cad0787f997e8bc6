"""Time gpumetrics beside its peers, check that the values agree, and write the docs' tables."""

import argparse
import sys
import traceback
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import gpumetrics
from benchmarks import devices, peers, report, results, sweep, tables, workloads
from benchmarks.floors import measure_rates
from benchmarks.runner import IMPORT_NAME, Runner

_SECTIONS = {
    "cpu": workloads.CPU,
    "scale": workloads.SCALE,
    "gpu": workloads.GPU,
    "sweep": sweep.FAMILIES,
}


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
    for section, listed in _SECTIONS[options.mode].items():
        for workload in listed:
            sized = workload.tiny() if options.tiny else workload
            rows[section, sized.name] = partial(method, section=section, workload=sized)
    if options.mode == "cpu":
        rows["import", IMPORT_NAME] = partial(Runner.time_import, section="import")
    return rows


def is_chosen(key, texts):
    return not texts or any(text.lower() in ": ".join(key).lower() for text in texts)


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


def main():
    options = parse_options()
    rows = plan(options)
    chosen = [key for key in rows if is_chosen(key, options.only)]
    if not chosen:
        return "--only matches none of:\n" + "\n".join(map(": ".join, rows))
    is_saved = options.out or not (options.tiny or options.no_peers)
    destination, runner, failed = report.Destination.under(options.out), make_runner(options), []

    for key in chosen:
        try:
            result = rows[key](runner)
        except Exception:  # one row's fault should not cost the rest of a long run
            traceback.print_exc()
            failed.append(f"{key[1]}: raised")
            continue
        print(tables.summary(result), flush=True)
        if not result.is_confirmed:
            failed.append(f"{result.name}: the values disagree")
        if is_saved:  # at once, in case the run is cut off
            results.save(result, destination.file(options.mode), rows)
    if is_saved and len(failed) < len(chosen):
        report.write(destination)
    return "\n".join(["Failed:", *failed]) if failed else 0


if __name__ == "__main__":
    warnings.simplefilter("ignore", gpumetrics.UndefinedMetricWarning)  # a group may lack a class
    with gpumetrics.use_device("input"):  # whatever GPUMETRICS_DEVICE says
        sys.exit(main())
