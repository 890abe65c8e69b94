"""The terminal report of `estimate`: chooses between tables in full and a row for each kernel or launch."""

from collections.abc import Sequence

from sassperf.analysis.batch import FEW_KERNELS
from sassperf.estimates import Problem, Report
from sassperf.report.kernels import kernel_table
from sassperf.report.programs import launch_rows
from sassperf.report.rows import kernel_rows
from sassperf.words import printable_lines

FEW_LAUNCHES = 3


def estimate_text(report: Report, view: str | None = None, ordered: bool = False) -> str:
    """Rows of launches are ranked by total time, unless the kernels are `ordered` already."""
    kernels = report.kernels
    launched = [each for each in kernels if each.launch]
    is_few = len(kernels) <= FEW_KERNELS and len(launched) <= FEW_LAUNCHES
    if view == "details" or (view is None and is_few):
        return "\n\n\n".join(kernel_table(each, details=view == "details") for each in kernels)
    others = [each for each in kernels if not each.launch]
    parts = [launched and launch_rows(launched, report.errors, ordered), others and kernel_rows(others)]
    return "\n\n\n".join(each for each in parts if each)


def with_problems(text: str, errors: Sequence[Problem], warnings: Sequence[Problem]) -> str:
    """The command writes these to standard error."""
    levels = (("warning", warnings), ("error", errors))
    lines = [f"{level}: {printable_lines(each.message)}" for level, problems in levels for each in problems]
    return "\n\n".join(filter(None, [text, "\n".join(lines)]))
