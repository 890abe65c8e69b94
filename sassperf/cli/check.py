"""`sassperf check`."""

import argparse
from pathlib import Path

from sassperf.cli import comparing, flags
from sassperf.compare.checking import Request, check_baseline, check_budgets
from sassperf.compare.results import Comparison
from sassperf.compare.settings import Budget, CheckSettings
from sassperf.compare.summaries.kernels import Running
from sassperf.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_files(parser)
    group = parser.add_argument_group("baseline")
    group.add_argument(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="from `sassperf baseline`; it gives the GPU and the launch",
    )
    group.add_argument(
        "--update", action="store_true", help="accept the changes; with --kernel, only those kernels' changes"
    )
    comparing.add_threshold(group)
    add = parser.add_argument_group("budgets for the hot loops, which need no baseline").add_argument
    add("--max-cycles", type=float, metavar="N", help="the most cycles per iteration")
    add("--min-tensor-occupancy", type=flags.share, metavar="PERCENT", help="the least tensor occupancy")
    for flag, metavar, text in (
        ("--require", "OPCODE,...", "opcodes that must be there, such as HGMMA or LDG.128"),
        ("--forbid", "OPCODE,...", "opcodes that must not, such as LDL,STL"),
        ("--refuse", "CODE,...", "assumptions on which a figure must not rest, or `any`"),
    ):
        add(flag, type=flags.names, action="extend", default=[], metavar=metavar, help=text)
    comparing.add_analysis(parser)
    comparing.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    def compare(running: Running) -> Comparison:
        configuration, given = flags.configuration_from(arguments), flags.given_options(arguments)
        settings = CheckSettings((*configuration.check.budgets, _budget(arguments)))
        if arguments.baseline:
            request = Request(given, configuration.options, settings, running)
            return check_baseline(arguments.files, arguments.baseline, request, arguments.update)
        if arguments.update:
            raise UsageError("--update needs --baseline")
        return check_budgets(arguments.files, configuration.options(**given), settings, running)

    return comparing.run_comparison(arguments, compare)


def _budget(arguments: argparse.Namespace) -> Budget:
    return Budget(
        threshold=arguments.threshold,
        max_cycles=arguments.max_cycles,
        min_tensor_occupancy=arguments.min_tensor_occupancy,
        require=tuple(arguments.require),
        forbid=tuple(arguments.forbid),
        refuse=tuple(arguments.refuse),
    )
