"""`sassperf lint`."""

import argparse
from dataclasses import replace

from sassperf.cli import flags
from sassperf.cli.console import BAD_INPUT, DONE, FAILED, report_problems
from sassperf.configuration.settings import FAIL_ON
from sassperf.lint.findings import SEVERITIES
from sassperf.lint.linting import lint_inputs
from sassperf.lint.settings import LintSettings
from sassperf.progress import progress_counter
from sassperf.report.findings import findings_json, findings_text, github_annotations
from sassperf.report.sarif import sarif_log

NO_RESULTS = {"kernels_checked": 0, "findings": ()}
_FORMATS = {
    "text": findings_text,
    "table": findings_text,
    "json": findings_json,
    "sarif": sarif_log,
    "github": github_annotations,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_files(parser)
    add = parser.add_argument_group("rules").add_argument
    for flag, text in (("--select", "run only these rules"), ("--ignore", "leave out these rules")):
        add(
            flag,
            type=flags.names,
            action="extend",
            metavar="RULE,...",
            help=f"{text}; see docs/lint.md",
        )
    add(
        "--threshold",
        type=flags.share,
        metavar="PERCENT",
        help="keep quiet about faults that cost less of the launch, or else of their loop (default: 2)",
    )
    add("--fail-on", choices=FAIL_ON, help="exit with 1 on a finding this severe or more (default: warning)")
    flags.add_analysis(parser)
    flags.add_output(parser, *_FORMATS)


def run(arguments: argparse.Namespace) -> int:
    configuration = flags.configuration_from(arguments)
    options = configuration.options(**flags.given_options(arguments))
    settings = _with_flags(configuration.lint, arguments)
    with progress_counter() as progress:
        report = lint_inputs(arguments.files, options, settings, arguments.jobs, progress)
    if text := _FORMATS[arguments.format](report):
        print(text, flush=True)
    report_problems(report.errors, report.warnings)
    failing = SEVERITIES[FAIL_ON.index(arguments.fail_on or configuration.fail_on) :]
    failed = any(finding.severity in failing for finding in report.findings)
    return BAD_INPUT if report.errors else FAILED if failed else DONE


def _with_flags(settings: LintSettings, arguments: argparse.Namespace) -> LintSettings:
    if arguments.select is not None:
        settings = replace(settings, select=tuple(arguments.select), ignore=(), ignore_in=())
    if arguments.threshold is not None:
        settings = replace(settings, threshold=arguments.threshold)
    return replace(settings, ignore=(*settings.ignore, *(arguments.ignore or ())))
