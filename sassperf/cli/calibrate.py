"""`sassperf calibrate`."""

import argparse
import re
import sys
from pathlib import Path

from sassperf.calibrate.calibration import all_probes, base_gpu, calibrate
from sassperf.calibrate.driver import Device
from sassperf.calibrate.launch_probes import LAUNCH_PROBES
from sassperf.calibrate.measuring import measure
from sassperf.calibrate.timings import load_timings, save_timings
from sassperf.cli.console import DONE
from sassperf.errors import UsageError
from sassperf.files import replace_file
from sassperf.report.calibrations import document, paragraphs
from sassperf.words import printable_lines

NO_RESULTS = {"figures": ()}
_OUTPUT = Path("calibrated.toml")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--output",
        "-o",
        type=Path,
        default=_OUTPUT,
        metavar="FILE",
        help="the table to write, whose name reports give the GPU; default: %(default)s",
    )
    add("--force", action="store_true", help="replace files that exist")
    add("--gpu", metavar="NAME", help="the shipped table to start from; default: the one for this GPU")
    add("--only", metavar="REGEX", default="", help="just the microbenchmarks whose name matches")
    add("--device", type=int, default=0, metavar="N", help="which of several GPUs to time, from 0")
    timings = parser.add_mutually_exclusive_group().add_argument
    timings("--save-timings", type=Path, metavar="FILE", help="also keep the raw timings, as gzipped JSON")
    timings("--from-timings", type=Path, metavar="FILE", help="use timings saved earlier; needs no GPU")
    add("--format", choices=("table", "json"), default="table", help="JSON has every figure and timing")


def run(arguments: argparse.Namespace) -> int:
    wanted = _wanted_names(arguments.only)
    _check_outputs(arguments)
    if arguments.from_timings:
        timings = load_timings(arguments.from_timings)
        timings = timings.only(wanted)
        base = base_gpu(timings.device, timings.arch, arguments.gpu)
    else:
        device = Device(arguments.device)
        base = base_gpu(device.name, device.arch, arguments.gpu)
        print(f"sassperf: building and timing microbenchmarks on {device.name}", file=sys.stderr)
        probes = [probe for probe in all_probes() if wanted.search(probe.name)]
        timings = measure(device, probes, list(filter(wanted.search, LAUNCH_PROBES)))
    if not (timings.probes or timings.launches):
        raise UsageError(f"no microbenchmark for {timings.device} matches --only '{arguments.only}'")
    if arguments.save_timings:
        save_timings(timings, arguments.save_timings)
    calibration = calibrate(timings, base, str(arguments.from_timings or timings.device))
    replace_file(
        arguments.output, calibration.table, None if arguments.output is _OUTPUT else arguments.output
    )
    if arguments.format == "json":
        print(document(calibration, arguments.output))
    else:
        print(printable_lines("\n\n".join(paragraphs(calibration, arguments.output))))
    return DONE


def _wanted_names(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UsageError(f"--only '{pattern}' is no regular expression: {error}") from None


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Before the work, so that none of it is lost."""
    timings = arguments.save_timings or arguments.from_timings
    if timings and timings.resolve() == arguments.output.resolve():
        raise UsageError(f"{timings} cannot hold both the timings and the table")
    for path in filter(None, (arguments.output, arguments.save_timings)):
        if path.is_dir() or not path.parent.is_dir():
            raise UsageError(f"{path}: name a file in a folder that exists")
        if path.exists() and not arguments.force:
            raise UsageError(f"{path} exists; name another file, or replace it with --force")
