"""One recording, from the program's start to the launches that are kept."""

import re
import resource
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sassperf.machine.model import Gpu
from sassperf.record.answers import StandIn
from sassperf.record.code import Code
from sassperf.record.read_backs import Filling, Run, mark_dependent
from sassperf.record.recording import recording_of
from sassperf.record.running import Limits, injection, preloading, run_program
from sassperf.record.session import Session
from sassperf.record.snapshots import Snapshots
from sassperf.record.trimming import trim_contents


@dataclass(frozen=True, slots=True)
class Recorder:
    command: Sequence[str]
    scratch: Path
    wanted: re.Pattern[str] | None
    whole_program: bool
    contents_limit: int | None
    """None keeps no contents."""
    target: Gpu | Sequence[Path]
    """The GPU to stand in for, or the copies of CUPTI to try on a real one."""

    def record(self) -> tuple[Run, bool]:
        """With whether the program read back results of kernels that did not run."""
        with closing(Code()) as code:
            began = time.monotonic()
            first, session = self._run(code, Filling.UNCHANGED, None)
            has_read_back = bool(session.stand_in and session.stand_in.has_read_back)
            if session.stand_in and session.stand_in.endless:
                first.recording.problems.append(f"{session.stand_in.endless}; give that loop a bound")
            if has_read_back:
                # A made-up count can have the program work, or allocate, without end.
                peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10
                limits = Limits(seconds=20 + 4 * (time.monotonic() - began), data_bytes=(2 << 30) + 2 * peak)
                mark_dependent(first, lambda filling: self._run(code, filling, limits)[0])
        if session.snapshots:
            trim_contents(first.recording, session.snapshots)
        return first, has_read_back

    def _run(self, code: Code, filling: Filling, limits: Limits | None) -> tuple[Run, Session]:
        folder = Path(tempfile.mkdtemp(dir=self.scratch)).absolute()
        stand_in = StandIn(self.target, code) if isinstance(self.target, Gpu) else None
        variables, snapshots = {"SASSPERF_RECORD_FOLDER": str(folder)}, None
        if self.contents_limit is not None:
            snapshots = Snapshots(code, self.contents_limit, self.wanted, self.whole_program, bool(stand_in))
            variables["SASSPERF_RECORD_CONTENTS"] = "1"
        session = Session(folder, snapshots, stand_in)
        with session.listening() as socket:
            variables["SASSPERF_RECORD_SOCKET"] = str(socket)
            if isinstance(self.target, Gpu):
                variables |= preloading(socket.parent) | {"SASSPERF_RECORD_FILLING": str(filling.value)}
            else:
                variables |= injection(self.target)
            status = run_program(self.command, variables, limits)
        recording = recording_of(session, code, self.wanted, self.whole_program)
        return Run(recording, status, bool(stand_in and stand_in.endless)), session
