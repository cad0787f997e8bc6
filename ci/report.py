"""The two files that a run leaves."""

import collections
import shlex
import tarfile

REPORT, ARCHIVE = "report.md", "logs.tar.gz"
BENCHMARK_TABLES = "benchmarks/gpu.md"  # among the logs


def write(heading, outcomes, stages_left, logs, out, *, running=None):
    stages = {running: "had not ended"} if running else {}
    stages |= dict.fromkeys(stages_left, "not reached")
    draft = out / f"{REPORT}.part"  # a kill meanwhile leaves the earlier report
    draft.write_text(_report(heading, outcomes, stages, logs / BENCHMARK_TABLES), "utf-8")
    draft.replace(out / REPORT)


def archive(logs, out):
    with tarfile.open(out / ARCHIVE, "w:gz") as file:
        file.add(logs, "logs")


def _report(heading, outcomes, unfinished_stages, tables):
    lines = [heading, "", "| Step | Result | Seconds | Tests |", "|---|---|---|---|"]
    lines += [
        f"| {each.step.name} | {each.status} | {each.seconds:.0f} | {_tally(each.journal)} |"
        for each in outcomes
    ]
    lines += [f"| the stage {name} | {state} | | |" for name, state in unfinished_stages.items()]
    if tables.exists():
        lines += ["", "## Benchmark", "", tables.read_text("utf-8").rstrip()]
    for outcome in sorted(outcomes, key=lambda each: each.status == "passed"):
        if outcome.status != "passed" or not outcome.step.is_pytest:
            lines += _section(outcome)
    skips = sum((each.journal.reasons_for_skips() for each in outcomes), collections.Counter())
    if skips:
        lines += ["", "## Skipped", "", *(f"- {n}: {reason}" for reason, n in skips.most_common())]
    return "\n".join(lines) + "\n"


def _tally(journal):
    counts = {event: len(journal.tests(event)) for event in ("passed", "failed", "skipped")}
    counts |= {"cut off": len(journal.unfinished()), "not reached": journal.not_reached()}
    return ", ".join(f"{count} {event}" for event, count in counts.items() if count)


def _section(outcome):
    step, journal = outcome.step, outcome.journal
    lines = ["", f"## {step.name}: {outcome.status}"]
    for test in journal.unfinished():
        lines += ["", f"It was running `{test}` when the process ended."]
    lines += _block(f"$ {shlex.join(step.command)}\n{outcome.output}")
    for test, traceback in journal.failures():
        lines += ["", f"### `{test}`", *_block(traceback)]
    return lines


def _block(text):
    return ["", "````", text.rstrip(), "````"]  # the check's own output has a fence of three
