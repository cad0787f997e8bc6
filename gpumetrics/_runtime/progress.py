"""A progress bar on stderr."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

# Takes the share of the whole job that was just done.
Advance = Callable[[float], None]

_WIDTH = 30


def share_of(advance: Advance, share: float) -> Advance:
    """For a step that is this share of the job."""
    return lambda done: advance(done * share)


@contextlib.contextmanager
def progress_bar(title: str, *, shown: bool) -> Iterator[Advance]:
    if not shown:
        yield lambda share: None
        return
    began, done, drawn = time.monotonic(), 0.0, -1

    def advance(share: float) -> None:
        nonlocal done, drawn
        done += share
        if (percent := min(100, int(100 * done + 1e-6))) > drawn:
            drawn, bar = percent, "#" * (_WIDTH * percent // 100)
            line = f"\r{title} [{bar:<{_WIDTH}}] {percent:3}% {time.monotonic() - began:.0f} s"
            print(line, end="", file=sys.stderr, flush=True)

    advance(0)
    try:
        yield advance
        advance(1)
    finally:
        print(file=sys.stderr)
