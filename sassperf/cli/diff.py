"""`sassperf diff`."""

import argparse

from sassperf.cli import comparing, flags
from sassperf.compare.checking import diff_inputs
from sassperf.compare.results import Comparison
from sassperf.compare.settings import Budget, CheckSettings
from sassperf.compare.summaries.kernels import Running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="any input that `estimate` reads, or a folder of them")
    parser.add_argument("new", metavar="NEW", help="the same, from the build to judge")
    comparing.add_threshold(parser.add_argument_group("verdicts"))
    comparing.add_analysis(parser)
    comparing.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    def compare(running: Running) -> Comparison:
        configuration = flags.configuration_from(arguments)
        options = configuration.options(**flags.given_options(arguments))
        settings = CheckSettings((*configuration.check.budgets, Budget(threshold=arguments.threshold)))
        return diff_inputs([arguments.old], [arguments.new], options, settings, running)

    return comparing.run_comparison(arguments, compare)
