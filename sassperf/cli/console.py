"""Exit statuses, and what the verbs write to standard error."""

import sys
from collections.abc import Iterable

from sassperf.estimates import Problem
from sassperf.progress import ERASE_LINE
from sassperf.words import printable_lines, short_name

DONE = 0
FAILED = 1
"""A regression, a finding or a refused assumption."""
BAD_INPUT = 2


def complain(message: str, level: str = "error") -> None:
    start = ERASE_LINE if sys.stderr.isatty() else ""
    print(f"{start}sassperf: {level}: {printable_lines(message)}", file=sys.stderr)


def report_problems(errors: Iterable[Problem], warnings: Iterable[Problem] = ()) -> None:
    for level, problems in (("warning", warnings), ("error", errors)):
        for problem in problems:
            kernel = f" (in {short_name(problem.kernel, 60)})" if problem.kernel else ""
            complain(problem.message + kernel, level)
