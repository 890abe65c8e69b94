"""Runs the program as if it had been started directly, but with the recorder in each of its processes."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sassperf.errors import UsageError
from sassperf.record.requirements import built_library

_INJECTION = "CUDA_INJECTION64_PATH"


class Limits(NamedTuple):
    seconds: float
    data_bytes: int


def check_no_other_tool() -> None:
    if other := os.getenv(_INJECTION):
        raise UsageError(f"the driver loads only one tool, and {_INJECTION} already names {other}")


def injection(cupti: Sequence[Path]) -> dict[str, str]:
    """The variables that have the driver load the recorder."""
    listed = "\n".join(str(path.absolute()) for path in cupti)
    return {_INJECTION: str(built_library("record").absolute()), "SASSPERF_RECORD_CUPTI": listed}


def preloading(folder: Path) -> dict[str, str]:
    """The variables that put the stand-in before the CUDA runtime, whatever the program's RPATH says."""
    # LD_PRELOAD has no way to quote a space, so it names links.
    links = [folder / f"{name}.so" for name in ("stand_in", "cudart12", "cudart13")]
    for link in links:
        link.symlink_to(built_library(link.stem).absolute())
    preloaded = filter(None, (os.getenv("LD_PRELOAD"), *map(str, links)))
    sanitizer = filter(None, ("verify_asan_link_order=0", os.getenv("ASAN_OPTIONS")))
    return {"LD_PRELOAD": ":".join(preloaded), "ASAN_OPTIONS": ":".join(sanitizer), "SASSPERF_NO_GPU": "1"}


def run_program(command: Sequence[str], variables: Mapping[str, str], limits: Limits | None = None) -> int:
    """Returns the exit status, or the negative of the signal that ended the program.

    With `limits` it is a repeat, which has no input and no output.
    """
    stream = subprocess.DEVNULL if limits else None
    try:
        program = subprocess.Popen(
            command,
            env=os.environ | dict(variables),
            stdin=stream,
            stdout=stream,
            stderr=stream,
            close_fds=False,
            start_new_session=bool(limits),
        )
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
    return _wait_within(program, limits) if limits else _wait(program)


def _wait_within(program: "subprocess.Popen[bytes]", limits: Limits) -> int:
    import resource

    try:
        with suppress(OSError, ValueError):  # It has ended already, or has a lower limit.
            resource.prlimit(program.pid, resource.RLIMIT_DATA, (limits.data_bytes,) * 2)
            resource.prlimit(program.pid, resource.RLIMIT_CORE, (0, 0))
        with suppress(subprocess.TimeoutExpired):
            program.wait(limits.seconds)
    finally:
        if program.poll() is None:
            os.killpg(program.pid, signal.SIGKILL)
    return program.wait()


def _wait(program: "subprocess.Popen[bytes]") -> int:
    def forward(number: int, _: object) -> None:
        # A terminal has sent its signals to the program too.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_foreground():
            program.send_signal(number)

    stops = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    handlers = {number: signal.signal(number, forward) for number in stops}
    try:
        return program.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
