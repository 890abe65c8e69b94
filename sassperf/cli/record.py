"""`sassperf record`."""

import argparse
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from sassperf.cli.console import BAD_INPUT, complain
from sassperf.errors import UsageError
from sassperf.files import followed, naming_failure
from sassperf.options import Options
from sassperf.record.recording import LAUNCH_FILE, Recording, write_recording
from sassperf.record.requirements import driver_version, find_cupti, injected_library
from sassperf.record.running import check_no_other_tool, run_recorded
from sassperf.words import printable

# A shell reports this plus the number of the signal that ended a program.
_SIGNAL_STATUS = 128


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("program", nargs="+", metavar="PROGRAM", help="the program and its arguments, after `--`")
    add("--output", "-o", type=Path, required=True, metavar="FOLDER", help="for launches.json and the cubins")
    add("--force", action="store_true", help="replace a launches.json that is in the folder")
    add("--kernel", metavar="REGEX", help="keep only the kernels whose name matches, mangled or not")
    add("--whole-program", action="store_true", help="ignore cudaProfilerStart and cudaProfilerStop")
    add("--cupti", type=Path, metavar="FILE", help="libcupti.so; default: from NVIDIA's wheel or the toolkit")


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.output
    wanted = Options(kernel=arguments.kernel).kernel_pattern()
    program = shutil.which(arguments.program[0])
    if program is None:
        raise UsageError(f"cannot run {arguments.program[0]}: there is no such program")
    if (folder / LAUNCH_FILE).exists() and not arguments.force:
        raise UsageError(f"{folder / LAUNCH_FILE} exists; name another folder, or replace it with --force")
    if arguments.cupti and not arguments.cupti.is_file():
        raise UsageError(f"--cupti {arguments.cupti}: there is no such file")
    check_no_other_tool()
    library, driver = injected_library(), driver_version()
    cupti = [arguments.cupti] if arguments.cupti else find_cupti(Path(program).absolute(), driver)

    # Beside the output, since a program's modules can be too large for a temporary folder in memory.
    with naming_failure(folder):
        followed(folder).mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".recording-", dir=folder, ignore_cleanup_errors=True)
    with scratch as journals:
        status = run_recorded(arguments.program, library, cupti, Path(journals))
        recording = write_recording(Path(journals), folder, wanted, arguments.whole_program)
    if status < 0:
        complain(f"the program was ended by signal {-status} ({signal.strsignal(-status)})", "warning")
        status = _SIGNAL_STATUS - status
    for problem in recording.problems:
        complain(problem, "warning")
    print(f"sassperf: {printable(_summary(recording, folder))}", file=sys.stderr)
    return status or (BAD_INPUT if recording.problems and not recording.launches else 0)


def _summary(recording: Recording, folder: Path) -> str:
    left_out = [
        f"{number:,} {why}"
        for number, why in (
            (recording.outside_profiler, "outside the profiler's start and stop"),
            (recording.unwanted, "that --kernel does not match"),
        )
        if number
    ]
    note = f" (left out: {', '.join(left_out)})" if left_out else ""
    if not recording.launches:
        return f"recorded no launches{note}"
    launches = "1 launch" if recording.launches == 1 else f"{recording.launches:,} launches"
    command = f"sassperf estimate {shlex.quote(str(folder / LAUNCH_FILE))}"
    return f"recorded {launches}, {recording.distinct:,} distinct{note}; next, run: {command}"
