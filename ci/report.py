"""The two files that a run leaves."""

import collections
import shlex
import tarfile

REPORT, ARCHIVE = "report.md", "logs.tar.gz"


def save(heading, outcomes, stages_left, logs, out):
    (out / REPORT).write_text(_report(heading, outcomes, stages_left), "utf-8")
    with tarfile.open(out / ARCHIVE, "w:gz") as archive:
        archive.add(logs, "logs")


def _report(heading, outcomes, stages_left):
    lines = [heading, "", "| Step | Result | Seconds | Tests |", "|---|---|---|---|"]
    lines += [
        f"| {each.step.name} | {each.status} | {each.seconds:.0f} | {_tally(each.journal)} |"
        for each in outcomes
    ]
    lines += [f"| the stage {name} | not reached | | |" for name in stages_left]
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
