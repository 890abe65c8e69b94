"""`sassperf explain`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from sassperf.analysis.batch import Batch, analyse_all
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, report_problems
from sassperf.errors import UsageError
from sassperf.explain.explaining import explain_kernel
from sassperf.explain.model import ExplainedKernel
from sassperf.files import replace_file
from sassperf.lint.findings import Finding
from sassperf.lint.linting import findings_of
from sassperf.lint.settings import LintSettings
from sassperf.progress import progress_counter
from sassperf.report.documents import as_object, json_document
from sassperf.report.explanation import explanation_text

Result = TypeVar("Result")

NO_RESULTS = {"kernels": ()}
_FORMATS = {".html": "html", ".htm": "html", ".json": "json", ".dot": "dot", ".gv": "dot"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_files(parser)
    flags.add_analysis(parser)
    add = parser.add_argument_group("output").add_argument
    add(
        "--format",
        choices=("table", "text", "json", "html", "dot"),
        help="table and text are the same report, and dot is each hot loop's dependency graph"
        " (default: by the suffix of --output, else table)",
    )
    add("--output", "-o", type=Path, metavar="FILE", help="the file to write (default: standard output)")


def run(arguments: argparse.Namespace) -> int:
    output: Path | None = arguments.output
    if output and any(output.resolve() == Path(each).resolve() for each in arguments.files):
        raise UsageError(f"--output {output} would overwrite an input")
    format = arguments.format or _FORMATS.get(output.suffix.lower() if output else "", "table")
    if format == "dot":
        from sassperf.explain.graphs import dependency_graphs

        graphs = _analyse(arguments, dependency_graphs)
        text, errors, warnings = "".join(graphs.results).rstrip(), graphs.errors, graphs.warnings
    elif format == "html":
        from sassperf.report.page import explanation_page

        settings = flags.configuration_from(arguments).lint
        both = _analyse(arguments, partial(_with_findings, settings=settings))
        errors, warnings = both.errors, both.warnings
        explained, findings = [each[0] for each in both.results], [each[1] for each in both.results]
        text = explanation_page(explained, findings, errors) if explained else ""
    else:
        batch = _analyse(arguments, explain_kernel)
        text, errors, warnings = _formatted(batch, format), batch.errors, batch.warnings
    if text and output:
        replace_file(output, text + "\n", named=output)
    elif text:
        print(text, flush=True)
    report_problems(errors, warnings)
    return BAD_INPUT if errors else DONE


def _analyse(arguments: argparse.Namespace, work: Callable[[KernelAnalysis], Result]) -> Batch[Result]:
    with progress_counter() as progress:
        options = flags.options_from(arguments)
        return analyse_all(arguments.files, options, work, arguments.jobs, progress=progress)


def _with_findings(
    analysis: KernelAnalysis, settings: LintSettings
) -> tuple[ExplainedKernel, tuple[Finding, ...]]:
    return explain_kernel(analysis), findings_of(analysis, settings)


def _formatted(batch: Batch[ExplainedKernel], format: str) -> str:
    if format == "json":
        return json_document(batch.errors, warnings=batch.warnings, kernels=list(map(_merged, batch.results)))
    return "\n\n\n".join(map(explanation_text, batch.results))


def _merged(kernel: ExplainedKernel) -> dict[str, object]:
    """A kernel has the fields that `estimate` gives it, and its explanations."""
    own = as_object(kernel)
    return {**as_object(own.pop("estimate")), **own}
