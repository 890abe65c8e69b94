"""Finds NVIDIA's tools, and runs them within a time limit without leaving any behind."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from sassperf.readers.problems import MissingToolError, ToolError

_COMPILERS = ("nvcc", "ptxas")
_MESSAGE_BYTES = 1 << 13
_PROBE = bytes(1 << 12)


def find_tools(name: str) -> list[Path]:
    """Every copy of a tool, best first.

    The user's own compiler comes first, since it builds the code that they run. The wheel's disassembler
    comes first, since it is likely the newest.
    """
    wheels = [
        folder
        for entry in sys.path
        if entry
        for folder in sorted(Path(entry).glob("nvidia/cu*/bin"), reverse=True)
    ]
    homes = [Path(home, "bin") for variable in ("CUDA_HOME", "CUDA_PATH") if (home := os.getenv(variable))]
    own = homes + [Path(folder) for folder in os.get_exec_path() if folder]
    folders = own + wheels if name in _COMPILERS else wheels + own
    found = (shutil.which(name, path=folder) for folder in folders)
    return list(dict.fromkeys(Path(tool).resolve() for tool in found if tool))


def require_tools(name: str, input: str) -> list[Path]:
    tools = find_tools(name)
    if not tools:
        raise MissingToolError(
            input,
            f"needs NVIDIA's {name}: run `pip install 'sassperf[cuda]'`, "
            "or put a CUDA toolkit on PATH or in CUDA_HOME",
        )
    return tools


class ToolRun:
    """A tool that starts at once. Its output goes to a file, so it never waits for a reader."""

    def __init__(
        self,
        command: Sequence[str | Path],
        input: str,
        seconds: float,
        folder: Path | None = None,
        scratch: Path | None = None,
    ) -> None:
        self._name = Path(command[0]).stem
        self._input = input
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        files = self._output, self._messages = [tempfile.TemporaryFile(buffering=0) for _ in range(2)]  # noqa: SIM115
        # nvcc starts other programs, which can only be ended as a group.
        grouped = self._name == "nvcc" and os.name == "posix"
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._messages,
                cwd=folder,
                env=_environment(scratch) if scratch else None,
                start_new_session=grouped,
            )
        except (OSError, ValueError) as error:
            for file in files:
                file.close()
            raise ToolError(input, f"cannot run {self._name}: {error}") from None
        self.close = weakref.finalize(self, _end, self._process, grouped, files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def output(self) -> bytes:
        """Waits for the tool. Raises `ToolError` with its messages if it fails."""
        try:
            status = self._process.wait(max(self._deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            self.close()
            raise ToolError(self._input, f"{self._name} ran past the limit of {self._seconds:g} s") from None
        if cause := self._lack_of_room():
            raise ToolError(self._input, f"{self._name} could not write to {tempfile.gettempdir()}: {cause}")
        self._output.seek(0)
        if status:
            self._messages.seek(0)
            words = self._messages.read(_MESSAGE_BYTES) or self._output.read(_MESSAGE_BYTES)
            cause = words.decode(errors="replace").strip() or f"exit status {status}"
            raise ToolError(self._input, f"{self._name} failed: {cause}")
        return self._output.read()

    def _lack_of_room(self) -> str | None:
        """NVIDIA's tools do not notice a full disk: they cut their output short, and exit with 0."""
        size = self._output.seek(0, os.SEEK_END)
        try:
            rest = memoryview(_PROBE)
            while rest:
                rest = rest[self._output.write(rest) :]
        except OSError as error:
            return error.strerror
        finally:
            self._output.truncate(size)
        return None


def run_tool(
    command: Sequence[str | Path],
    input: str,
    seconds: float,
    folder: Path | None = None,
    scratch: Path | None = None,
) -> str:
    with ToolRun(command, input, seconds, folder, scratch) as run:
        return run.output().decode(errors="replace")


def _environment(scratch: Path) -> dict[str, str]:
    # An empty entry stands for the current folder, and nvcc leaves one if the variable is not set.
    libraries = os.pathsep.join(filter(None, os.getenv("LD_LIBRARY_PATH", "").split(os.pathsep)))
    return {**os.environ, "TMPDIR": str(scratch), "LD_LIBRARY_PATH": libraries or str(scratch)}


def _end(process: "subprocess.Popen[bytes]", grouped: bool, files: Sequence[IO[bytes]]) -> None:
    if process.poll() is None:
        if grouped:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
    for file in files:
        file.close()
