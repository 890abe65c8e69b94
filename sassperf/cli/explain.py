"""`sassperf explain`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sassperf.analysis.batch import Batch, analyse_all
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, progress_counter, report_problems
from sassperf.errors import UsageError
from sassperf.explain.explaining import explain_kernel
from sassperf.explain.model import ExplainedKernel
from sassperf.report.documents import as_object, json_document
from sassperf.report.explanation import explanation_text
from sassperf.report.page import explanation_page

Result = TypeVar("Result")

NO_RESULTS = {"kernels": ()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_files(parser)
    flags.add_analysis(parser)
    output = flags.add_output(parser, "table", "text", "json", "html", "dot")
    output.add_argument("--output", "-o", type=Path, metavar="FILE", help="default: standard output")


def run(arguments: argparse.Namespace) -> int:
    output: Path | None = arguments.output
    if output and any(output.resolve() == Path(each).resolve() for each in arguments.files):
        raise UsageError(f"--output {output} would overwrite an input")
    if arguments.format == "dot":
        from sassperf.explain.graphs import dependency_graphs

        graphs = _analyse(arguments, dependency_graphs)
        text, errors, warnings = "".join(graphs.results).rstrip(), graphs.errors, graphs.warnings
    else:
        batch = _analyse(arguments, explain_kernel)
        text, errors, warnings = _formatted(batch, arguments.format), batch.errors, batch.warnings
    if text and output:
        output.write_text(text + "\n", "utf-8")
    elif text:
        print(text, flush=True)
    report_problems(errors, warnings)
    return BAD_INPUT if errors else DONE


def _analyse(arguments: argparse.Namespace, work: Callable[[KernelAnalysis], Result]) -> Batch[Result]:
    with progress_counter() as progress:
        options = flags.options_from(arguments)
        return analyse_all(arguments.files, options, work, arguments.jobs, progress=progress)


def _formatted(batch: Batch[ExplainedKernel], format: str) -> str:
    if format == "json":
        return json_document(batch.errors, warnings=batch.warnings, kernels=list(map(_merged, batch.results)))
    if format == "html" and batch.results:
        return explanation_page(batch.results)
    return "\n\n\n".join(map(explanation_text, batch.results))


def _merged(kernel: ExplainedKernel) -> dict[str, object]:
    """A kernel has the fields that `estimate` gives it, and its explanations."""
    return {**as_object(kernel.estimate), "explanations": kernel.explanations}
