"""`sassperf record`."""

import argparse
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from sassperf.cli.console import BAD_INPUT, DONE, complain
from sassperf.errors import UsageError
from sassperf.files import followed, naming_failure
from sassperf.machine.catalog import load_gpu
from sassperf.machine.model import Gpu
from sassperf.options import Options
from sassperf.readers.tools import require_tools
from sassperf.record.requirements import built_library, driver_version, find_cupti
from sassperf.record.running import check_no_other_tool
from sassperf.words import listed_names, printable

if TYPE_CHECKING:
    from sassperf.record.recording import Recording

# A shell reports this plus the number of the signal that ended a program.
_SIGNAL_STATUS = 128
_NOT_LOADED = 127
_NO_LAUNCHES = (
    "the program launched no kernel through the shared CUDA runtime; build it with `nvcc -cudart shared`,"
    " and give it the arguments that make it run its kernels"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("program", nargs="+", metavar="PROGRAM", help="the program and its arguments, after `--`")
    add("--output", "-o", type=Path, required=True, metavar="FOLDER", help="for launches.json and the cubins")
    add("--force", action="store_true", help="replace a launches.json that is in the folder")
    add("--kernel", metavar="REGEX", help="keep only the kernels whose name matches, mangled or not")
    add("--whole-program", action="store_true", help="ignore cudaProfilerStart and cudaProfilerStop")
    add("--contents", action="store_true", help="also keep the data that decides paths and addresses")
    add(
        "--contents-limit",
        type=int,
        default=190,
        metavar="MB",
        help="the size of such a recording (default: 190)",
    )
    add("--no-gpu", action="store_true", help="run against a stand-in for the CUDA runtime; no kernel runs")
    add("--gpu", metavar="NAME", help="the product that --no-gpu stands in for")
    add("--cupti", type=Path, metavar="FILE", help="libcupti.so; default: from NVIDIA's wheel or the toolkit")


def run(arguments: argparse.Namespace) -> int:
    built_library("stand_in" if arguments.no_gpu else "record")
    # These import what only Linux has.
    from sassperf.record.recorder import Recorder
    from sassperf.record.writing import LAUNCH_FILE, write_recording

    folder: Path = arguments.output
    wanted = Options(kernel=arguments.kernel).kernel_pattern()
    if (folder / LAUNCH_FILE).exists() and not arguments.force:
        raise UsageError(f"{folder / LAUNCH_FILE} exists; name another folder, or replace it with --force")
    if arguments.contents_limit < 1:
        raise UsageError(f"--contents-limit must be a whole number from 1, not {arguments.contents_limit}")
    target = _target(arguments)
    for tool in ("nvdisasm", "cuobjdump") if arguments.no_gpu else ("nvdisasm",):
        require_tools(tool, "recording")

    # Beside the output, since a program's modules can be too large for a temporary folder in memory.
    with naming_failure(folder):
        followed(folder).mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".recording-", dir=folder, ignore_cleanup_errors=True)
    with scratch as journals:
        limit = arguments.contents_limit * 10**6 if arguments.contents else None
        recorder = Recorder(arguments.program, Path(journals), wanted, arguments.whole_program, limit, target)
        (recording, status, _), has_read_back = recorder.record()
        files = write_recording(recording, folder)
    if status < 0:
        complain(f"the program was ended by signal {-status} ({signal.strsignal(-status)})", "warning")
    if arguments.no_gpu:
        status = _without_gpu(recording, status, has_read_back)
    for problem in recording.problems:
        complain(problem, "warning")
    for line in (*_notes(recording, files, arguments), _summary(recording, files[0])):
        print(f"sassperf: {printable(line)}", file=sys.stderr)
    if status:
        return _SIGNAL_STATUS - status if status < 0 else status
    return BAD_INPUT if recording.problems and not recording.launches else DONE


def _target(arguments: argparse.Namespace) -> Gpu | list[Path]:
    program = shutil.which(arguments.program[0])
    if program is None:
        raise UsageError(f"cannot run {arguments.program[0]}: there is no such program")
    if arguments.no_gpu:
        if not arguments.gpu or "," in arguments.gpu:
            raise UsageError("--no-gpu needs --gpu with one product, since programs size their grids by it")
        return load_gpu(arguments.gpu)
    if arguments.gpu:
        raise UsageError("--gpu goes with --no-gpu; a recording on a GPU names that GPU itself")
    if arguments.cupti and not arguments.cupti.is_file():
        raise UsageError(f"--cupti {arguments.cupti}: there is no such file")
    check_no_other_tool()
    driver = driver_version()
    return [arguments.cupti] if arguments.cupti else find_cupti(Path(program).absolute(), driver)


def _without_gpu(recording: "Recording", status: int, has_read_back: bool) -> int:
    """A program that checks its results must fail here, which is no failure of the recording."""
    if status == _NOT_LOADED:
        recording.problems.append(
            "if the loader missed a `cu` symbol, the program uses the driver; record on a GPU"
        )
    elif not (recording.launches or recording.problems or recording.outside_profiler or recording.unwanted):
        recording.problems.append(_NO_LAUNCHES)
    is_interrupted = -status in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)
    if not (status and has_read_back and recording.launches) or is_interrupted:
        return status
    recording.problems.append(
        "the program failed after it had read results back, as a self-check must here. The launches up to"
        " then are kept; to get any later ones, have it skip the check where SASSPERF_NO_GPU is set"
    )
    return DONE


def _notes(recording: "Recording", files: list[Path], arguments: argparse.Namespace) -> list[str]:
    launches, notes = recording.launches.values(), []
    if arguments.no_gpu and launches:
        notes.append("no kernel ran, so the program's own results and timings mean nothing")
    if names := [each.kernel.name for each in launches if each.uncertain]:
        notes.append(f"launches of {listed_names(names)} depend on read-backs, and are marked `uncertain`")
    if names := [each.kernel.name for each in launches if each.lacks_contents]:
        cure = "that could not be kept" if arguments.contents else "that --contents would keep"
        notes.append(f"paths or addresses in {listed_names(names)} depend on data {cure}")
    if files[1:]:
        notes.append(f"the launches on other models of GPU are in {', '.join(map(str, files[1:]))}")
    return notes


def _summary(recording: "Recording", file: Path) -> str:
    left_out = [
        f"{number:,} {why}"
        for number, why in (
            (recording.outside_profiler, "outside the profiler's start and stop"),
            (recording.unwanted, "that --kernel does not match"),
        )
        if number
    ]
    note = f" (left out: {', '.join(left_out)})" if left_out else ""
    total = sum(each.count for each in recording.launches.values())
    if not total:
        return f"recorded no launches{note}"
    launches = "1 launch" if total == 1 else f"{total:,} launches"
    command = f"sassperf estimate {shlex.quote(str(file))}"
    return f"recorded {launches}, {len(recording.launches):,} distinct{note}; next, run: {command}"
