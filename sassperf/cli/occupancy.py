"""`sassperf occupancy`."""

import argparse
from dataclasses import asdict, replace
from functools import partial
from math import prod

from sassperf.analysis.batch import FEW_KERNELS, analyse_all
from sassperf.analysis.hardware import choose_gpu
from sassperf.analysis.occupancies import kernel_occupancy, launch_occupancy
from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, report_problems
from sassperf.errors import UsageError
from sassperf.options import Options
from sassperf.progress import progress_counter
from sassperf.report.documents import json_document
from sassperf.report.occupancies import occupancy_rows, occupancy_table

NO_RESULTS = {"kernels": ()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="kernels to take the launch's figures from")
    flags.add_gpu(parser)
    add = parser.add_argument_group("launch").add_argument
    add("--threads", "--block", dest="block", type=flags.block, metavar="X[,Y,Z]", help="threads in a block")
    add("--registers", type=int, metavar="N", help="registers per thread")
    add("--shared", type=int, metavar="BYTES", help="all shared memory of a block, static and dynamic")
    add("--dynamic-shared", type=int, metavar="BYTES", help="shared memory beyond the kernel's static part")
    add("--barriers", type=int, choices=range(17), metavar="N", help="named barriers that a block uses")
    add("--cluster", type=int, metavar="N", help="blocks in a cluster")
    flags.add_selection(parser, loops=False)
    flags.add_running(parser)
    flags.add_output(parser, "table", "json")


def run(arguments: argparse.Namespace) -> int:
    options = flags.options_from(arguments)
    if arguments.shared is not None and options.dynamic_shared is not None:
        raise UsageError("--shared includes the dynamic part, so give it or --dynamic-shared, not both")
    return _of_kernels(arguments, options) if arguments.files else _of_flags(arguments, options)


def _of_flags(arguments: argparse.Namespace, options: Options) -> int:
    if options.block is None or not (options.gpu or options.arch or options.tables):
        raise UsageError("give a FILE, or --gpu, --threads, --registers and --shared")
    shared = options.dynamic_shared if arguments.shared is None else arguments.shared
    gpu = choose_gpu(None, options)
    found = launch_occupancy(
        gpu,
        prod(options.block),
        arguments.registers,
        shared,
        options.cluster_blocks or 1,
        barriers=arguments.barriers or 0,
    )
    print(json_document((), **asdict(found)) if arguments.format == "json" else occupancy_table(found))
    return DONE


def _of_kernels(arguments: argparse.Namespace, options: Options) -> int:
    with progress_counter() as progress:
        batch = analyse_all(
            arguments.files,
            options,
            partial(
                kernel_occupancy,
                registers=arguments.registers,
                shared=arguments.shared,
                barriers=arguments.barriers,
            ),
            arguments.jobs,
            relabel=lambda found, input, name: replace(found, input=input, name=name),
            progress=progress,
        )
    kernels = batch.results
    if arguments.format == "json":
        # With one kernel, a script can read the same fields as without a file.
        only = asdict(kernels[0]) if len(kernels) == 1 else {}
        print(json_document(batch.errors, warnings=batch.warnings, **only, kernels=kernels), flush=True)
    elif len(kernels) > FEW_KERNELS:
        print(occupancy_rows(kernels), flush=True)
    elif kernels:
        print("\n\n".join(map(occupancy_table, kernels)), flush=True)
    report_problems(batch.errors, batch.warnings)
    return BAD_INPUT if batch.errors else DONE
