"""What `diff` and `check` share: thresholds, report formats and the exit status."""

import argparse
from collections.abc import Callable
from pathlib import Path

from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, FAILED, report_problems
from sassperf.compare.results import Comparison
from sassperf.compare.summaries.kernels import Running
from sassperf.errors import SassperfError
from sassperf.estimates import Problem
from sassperf.files import replace_file
from sassperf.progress import progress_counter
from sassperf.report.comparisons import comparison_table
from sassperf.report.documents import json_document
from sassperf.report.junit import comparison_junit
from sassperf.report.markdown import comparison_markdown


def _json(comparison: Comparison) -> str:
    return json_document(
        comparison.errors,
        warnings=comparison.warnings,
        notes=comparison.notes,
        passed=comparison.passed,
        total=comparison.total,
        kernels=comparison.kernels,
    )


_FORMATS: dict[str, Callable[[Comparison], str]] = {
    "table": comparison_table,
    "json": _json,
    "markdown": comparison_markdown,
    "junit": comparison_junit,
}


def add_analysis(parser: argparse.ArgumentParser) -> None:
    """Without `--loop`: an address means nothing in another build."""
    flags.add_gpu(parser)
    flags.add_launch(parser)
    flags.add_selection(parser, loops=False)
    flags.add_running(parser)


def add_threshold(group: flags.Group) -> None:
    group.add_argument(
        "--threshold",
        type=flags.share,
        metavar="PERCENT",
        help="the slowdown that is let through (default: 5)",
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    flags.add_output(parser, *_FORMATS).add_argument(
        "--report",
        type=_report,
        action="append",
        default=[],
        metavar="FORMAT=FILE",
        help="also write this format to a file, as in junit=report.xml; may be repeated",
    )


def run_comparison(arguments: argparse.Namespace, compare: Callable[[Running], Comparison]) -> int:
    """Even where nothing can be compared, each report is written, so that CI never shows a stale one."""
    try:
        with progress_counter() as progress:
            comparison = compare(Running(arguments.jobs, progress))
    except SassperfError as error:
        comparison = Comparison((), (Problem(getattr(error, "input", ""), None, str(error)),))
    if comparison.kernels or arguments.format != "table":
        print(_FORMATS[arguments.format](comparison), flush=True)
    report_problems(comparison.errors, comparison.warnings)
    for format, path in arguments.report:
        replace_file(path, _FORMATS[format](comparison) + "\n", named=path)
    unjudged = any(each.verdict == "cannot compare" for each in comparison.failures)
    return BAD_INPUT if comparison.errors or unjudged else DONE if comparison.passed else FAILED


def _report(text: str) -> tuple[str, Path]:
    format, _, path = text.partition("=")
    if format not in _FORMATS or not path:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(_FORMATS)}, = and a file, not {text!r}")
    return format, Path(path)
