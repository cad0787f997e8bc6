"""Say which back ends work here and how to fix the others, and try a few values on each."""

import argparse
import sys


def _status(options: argparse.Namespace) -> int:
    from gpumetrics._check import status  # it loads NumPy, which `run` leaves to the script

    print(*status.set_up_lines(), sep="\n")
    return status.self_check()


def _check(options: argparse.Namespace) -> int:
    from gpumetrics._check.command import check  # it loads every family of metrics

    return check(options.only, tiny=options.tiny)


def _run(options: argparse.Namespace) -> int:
    from gpumetrics._drop_in.script import run

    return run(options.script, options.args)


def _main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m gpumetrics", description=__doc__)
    parser.set_defaults(command=_status)
    commands = parser.add_subparsers(title="commands")

    purpose = "run every kernel against the portable code, fill the compile caches, print speeds"
    check = commands.add_parser("check", help=purpose, description=purpose)
    check.set_defaults(command=_check)
    check.add_argument(
        "--only",
        default="",
        metavar="TEXT",
        help="those workloads whose 'back-end family name' holds this, such as 'cuda:0 ranking'",
    )
    check.add_argument("--tiny", action="store_true", help="on a few rows, in one process")

    purpose = "run a script with our metrics in place of scikit-learn's"
    run = commands.add_parser("run", help=purpose, description=purpose)
    run.set_defaults(command=_run)
    run.add_argument("script", metavar="SCRIPT")
    run.add_argument("args", nargs="*", default=[], metavar="ARGS", help="passed to the script")

    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["run"]:  # argparse would read flags and "--" that are the script's
        options = parser.parse_args(arguments[:2])
        options.args = arguments[2:]
    else:
        options = parser.parse_args(arguments)
    return options.command(options)


if __name__ == "__main__":
    sys.exit(_main())
