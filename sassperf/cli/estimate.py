"""`sassperf estimate`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

from sassperf.analysis.batch import FEW_KERNELS, NoCode
from sassperf.analysis.estimating import estimate_inputs
from sassperf.analysis.hardware import choose_gpu
from sassperf.assumptions import CODES
from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, FAILED, complain, report_problems
from sassperf.estimates import KernelEstimate, Report
from sassperf.machine.tables import suggestion
from sassperf.progress import progress_counter
from sassperf.readers.inputs import Input
from sassperf.readers.options import NamedBytes
from sassperf.report.documents import json_document
from sassperf.report.rows import SORT_KEYS
from sassperf.words import short_name

NO_RESULTS = {"kernels": ()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_files(parser)
    flags.add_analysis(parser, several_gpus=True)
    output = flags.add_output(parser, "table", "json")
    output.add_argument(
        "--view",
        choices=("details", "rows"),
        help="details adds address lists, instruction dumps, other warp counts, paths and the recurrence;"
        f" rows gives one row a kernel (default: rows for over {FEW_KERNELS} kernels, or over 3 launches)",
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
    is_json = arguments.format == "json"
    view = arguments.view or ("rows" if is_json else None)
    details = None if view is None else view == "details"
    products = list(dict.fromkeys(filter(None, flags.names(arguments.gpu or ""))))
    if len(products) > 1:
        report, text = _compare_products(arguments, products, details=is_json and bool(details))
    else:
        options = flags.options_from(arguments)
        with progress_counter() as progress:
            report, text = estimate_inputs(arguments.files, options, details, arguments.jobs, progress), None
    kernels = sorted(report.kernels, key=SORT_KEYS[arguments.sort]) if arguments.sort else report.kernels
    if is_json:
        print(json_document(report.errors, warnings=report.warnings, kernels=kernels), flush=True)
    elif kernels:
        from sassperf.report.estimates import estimate_text

        text = text or estimate_text(replace(report, kernels=tuple(kernels)), view, bool(arguments.sort))
        print(text, flush=True)
    report_problems(report.errors, report.warnings)
    refused = _refuse(kernels, arguments.refuse)
    return BAD_INPUT if report.errors else FAILED if refused else DONE


def _compare_products(
    arguments: argparse.Namespace, products: list[str], details: bool
) -> tuple[Report, str]:
    from sassperf.analysis.products import merged, reconcile
    from sassperf.report.products import side_by_side

    configuration, given = flags.configuration_from(arguments), flags.given_options(arguments)
    settings = [configuration.options(**given | {"gpu": product}) for product in products]
    by_name = {choose_gpu(None, options).name: options for options in settings}
    # Standard input can be read only once.
    files: list[Input] = [
        NamedBytes("<stdin>", sys.stdin.buffer.read()) if file == "-" and sys.stdin else file
        for file in arguments.files
    ]
    with progress_counter() as progress:
        reports = {
            name: estimate_inputs(files, options, details, arguments.jobs, progress)
            for name, options in by_name.items()
        }
    report = merged(reports := reconcile(reports))
    if arguments.format == "json":
        return report, ""
    # The table names the kernels that have no code.
    warnings = tuple(each for each in report.warnings if not isinstance(each, NoCode))
    return replace(report, warnings=warnings), side_by_side(reports)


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
