"""`sassperf estimate`."""

import argparse
from collections.abc import Sequence

from sassperf.analysis.batch import FEW_KERNELS
from sassperf.analysis.estimating import estimate_inputs
from sassperf.assumptions import CODES
from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, FAILED, complain, progress_counter, report_problems
from sassperf.estimates import KernelEstimate
from sassperf.machine.tables import suggestion
from sassperf.report.documents import json_document
from sassperf.report.kernels import kernel_table
from sassperf.report.rows import SORT_KEYS, kernel_rows
from sassperf.report.text import short_name

NO_RESULTS = {"kernels": ()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_files(parser)
    flags.add_analysis(parser)
    output = flags.add_output(parser, "table", "json")
    output.add_argument(
        "--view",
        choices=("details", "rows"),
        help=f"every loop in full, or one row a kernel (default: rows for over {FEW_KERNELS} kernels);"
        " in JSON, details adds other warp counts, paths and the recurrence",
    )
    output.add_argument(
        "--sort", choices=SORT_KEYS, help="order the kernels by this (default: as in the input)"
    )
    output.add_argument(
        "--refuse",
        type=_codes,
        action="extend",
        default=[],
        metavar="CODE,...",
        help="exit with 1 if a hot loop rests on an assumption with one of these codes, or on `any`",
    )


def _codes(text: str) -> list[str]:
    codes = flags.names(text)
    for code in codes:
        if code not in (*CODES, "any"):
            raise argparse.ArgumentTypeError(
                f"no assumption has the code {code!r}; {suggestion(code, CODES)}"
            )
    return codes


def run(arguments: argparse.Namespace) -> int:
    view = arguments.view or ("rows" if arguments.format == "json" else None)
    options, details = flags.options_from(arguments), None if view is None else view == "details"
    with progress_counter() as progress:
        report = estimate_inputs(arguments.files, options, details, arguments.jobs, progress)
    kernels = sorted(report.kernels, key=SORT_KEYS[arguments.sort]) if arguments.sort else report.kernels
    if arguments.format == "json":
        print(json_document(report.errors, warnings=report.warnings, kernels=kernels), flush=True)
    elif kernels and (view == "rows" or (view is None and len(kernels) > FEW_KERNELS)):
        print(kernel_rows(kernels), flush=True)
    elif kernels:
        print("\n\n\n".join(map(kernel_table, kernels)), flush=True)
    report_problems(report.errors, report.warnings)
    refused = _refuse(kernels, arguments.refuse)
    return BAD_INPUT if report.errors else FAILED if refused else DONE


def _refuse(kernels: Sequence[KernelEstimate], codes: Sequence[str]) -> bool:
    refused = [
        f"{kernel.input}: {short_name(kernel.name, 60)}: refused {guess.code}: {guess.message}"
        for kernel in kernels
        for guess in kernel.assumptions
        if guess.code in codes or "any" in codes
    ]
    for message in refused:
        complain(message)
    return bool(refused)
