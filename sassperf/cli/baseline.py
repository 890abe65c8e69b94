"""`sassperf baseline`."""

import argparse
from pathlib import Path

from sassperf.cli import comparing, flags
from sassperf.cli.console import BAD_INPUT, DONE, complain, report_problems
from sassperf.compare.baseline.files import companion_of
from sassperf.compare.checking import store_baseline
from sassperf.compare.summaries.kernels import Running
from sassperf.progress import progress_counter
from sassperf.report.documents import json_document
from sassperf.words import plural, printable

NO_RESULTS = {"kernels": ()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_files(parser)
    comparing.add_analysis(parser)
    flags.add_output(parser, "table", "json").add_argument(
        "--output", "-o", type=Path, required=True, metavar="FILE", help="the code goes in FILE.code.bz2"
    )


def run(arguments: argparse.Namespace) -> int:
    path, options = arguments.output, flags.options_from(arguments)
    with progress_counter() as progress:
        batch, notes = store_baseline(
            arguments.files, path, options, flags.given_options(arguments), Running(arguments.jobs, progress)
        )
    stored = [] if batch.errors else batch.results
    if arguments.format == "json":
        kernels = [
            {"id": each.id, "name": each.name, "input": each.input, "arch": each.arch} for each in stored
        ]
        print(json_document(batch.errors, warnings=batch.warnings, notes=notes, kernels=kernels))
    elif stored:
        print(printable(f"Stored {plural(len(stored), 'kernel')} in {path} and {companion_of(path).name}."))
        for note in notes:
            print(printable(note))
    report_problems(batch.errors, batch.warnings)
    if batch.errors:
        complain(f"{path} is not written, since a kernel that it lacked would never be checked")
    return BAD_INPUT if batch.errors else DONE
