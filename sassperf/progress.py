"""A line on a terminal that counts while a run is long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ERASE_LINE = "\r\x1b[K"
_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


@contextmanager
def progress_counter(what: str = "done") -> Iterator[Callable[[], None] | None]:
    """A function to call after each kernel or launch; None where nobody is watching."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    start = time.monotonic()
    done, redraw, is_drawn = 0, start + _QUIET_SECONDS, False

    def advance() -> None:
        nonlocal done, redraw, is_drawn
        done += 1
        if (now := time.monotonic()) >= redraw:
            print(f"{ERASE_LINE}{done} {what}, {now - start:.0f} s", end="", file=sys.stderr, flush=True)
            redraw, is_drawn = now + _REDRAW_SECONDS, True

    try:
        yield advance
    finally:
        if is_drawn:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
