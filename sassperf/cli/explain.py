"""`sassperf explain`."""

import argparse
from pathlib import Path

from sassperf.analysis.batch import analyse_all
from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, report_problems
from sassperf.errors import UsageError
from sassperf.explain.explaining import explain_inputs
from sassperf.explain.model import ExplainedKernel, ExplainReport
from sassperf.files import replace_file
from sassperf.progress import progress_counter
from sassperf.report.documents import as_object, json_document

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
    configuration = flags.configuration_from(arguments)
    options = configuration.options(**flags.given_options(arguments))
    with progress_counter() as progress:
        if format == "dot":
            from sassperf.explain.graphs import dependency_graphs

            graphs = analyse_all(
                arguments.files, options, dependency_graphs, arguments.jobs, progress=progress
            )
            text, errors, warnings = "".join(graphs.results).rstrip(), graphs.errors, graphs.warnings
        else:
            report = explain_inputs(arguments.files, options, configuration.lint, arguments.jobs, progress)
            text, errors, warnings = _formatted(report, format), [*report.errors], [*report.warnings]
    if text and output:
        replace_file(output, text + "\n", named=output)
    elif text:
        print(text, flush=True)
    report_problems(errors, warnings)
    return BAD_INPUT if errors else DONE


def _formatted(report: ExplainReport, format: str) -> str:
    if format == "json":
        return json_document(
            report.errors, warnings=report.warnings, kernels=list(map(_merged, report.kernels))
        )
    return report.html() if format == "html" and report.kernels else "\n\n\n".join(map(str, report.kernels))


def _merged(kernel: ExplainedKernel) -> dict[str, object]:
    """A kernel has the fields that `estimate` gives it, and its explanations."""
    own = as_object(kernel)
    return {**as_object(own.pop("estimate")), **own}
