"""The server's handle on one worker process."""

import asyncio
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from sassperf.lsp.survey import Job, Remark, Survey

_SECONDS_TO_STOP = 5


class Analyst:
    """Runs one job at a time. Cancelling `survey` stops the work, whether it is waiting or under way."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._answer: asyncio.Future[Survey | None] | None = None
        self._is_working = False

    async def survey(self, job: Job) -> Survey:
        async with self._turn:
            await self._make_ready()
            self._send(job)
            self._is_working = True
            try:
                survey = await asyncio.shield(self._expect_answer())
            except asyncio.CancelledError:
                self._send(None)
                raise
        if survey is None:
            survey = Survey()
            message = "the analysis ended unexpectedly; please report it with the server's log"
            survey.view(job.name).remarks.append(Remark(1, "error", "internal", message))
        return survey

    def close(self) -> None:
        """At the end of its input, the worker stops whatever it runs."""
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.close()
            try:
                self._process.wait(_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                self._process.kill()

    async def _make_ready(self) -> None:
        if self._process and self._answer and self._is_working:
            _, stuck = await asyncio.wait([self._answer], timeout=_SECONDS_TO_STOP)
            if stuck:
                self._process.kill()
                self._process.wait()
        if self._process is None or self._process.poll() is not None:
            self._process = _start_worker()
            self._expect_answer()
        self._is_working = False
        assert self._answer
        await asyncio.wait([self._answer])

    def _expect_answer(self) -> asyncio.Future[Survey | None]:
        assert self._process
        self._answer = asyncio.get_running_loop().run_in_executor(None, _receive, self._process)
        return self._answer

    def _send(self, job: Job | None) -> None:
        assert self._process and self._process.stdin
        # If the worker has died, that shows in its answer.
        with suppress(OSError, ValueError):
            self._process.stdin.write(pickle.dumps(job))
            self._process.stdin.flush()


def _start_worker() -> subprocess.Popen[bytes]:
    """It runs in our own folder, so that no module and no program is looked for in the one that is open."""
    modules = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "sassperf.lsp.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parent,
        env={**os.environ, "PYTHONPATH": modules},
    )


def _receive(process: subprocess.Popen[bytes]) -> Survey | None:
    assert process.stdout
    try:
        survey: Survey | None = pickle.load(process.stdout)
    except (EOFError, pickle.UnpicklingError):
        process.wait()
        return None
    return survey
