"""What only a real process shows: signals, pipes and imports."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from running import ROOT, SAMPLES, loop_listing

from sassperf.progress import progress_counter

COMMAND = [sys.executable, "-m", "sassperf", "estimate"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def start(*arguments, **settings):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *arguments], cwd=ROOT, text=True, **pipes, **settings)


def living_members(group):
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, process_group = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(process_group) == group and state != "Z":
            members.append(stat.parent.name)
    return members


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_closed_pipe_is_quiet():
    with start(SAMPLES / "scalar.sm_80.sass") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@linux_only
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.killpg, signal.SIGHUP, 129),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_an_interrupted_run_leaves_nothing(tmp_path, send, number, status):
    path = tmp_path / "library.sass"
    body = ["FFMA R8, R4, R5, R8"] * 50
    path.write_text("".join(loop_listing(f"MOV R9, {n:#x}", *body, name=f"k{n}") for n in range(3000)))
    # A shell starts background jobs with SIGINT ignored.
    settings = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start(path, "--jobs", "2", "--warps", "32", **settings) as process:
        wait_until(lambda: len(living_members(process.pid)) >= 3)
        send(process.pid, number)
        assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == status
    wait_until(lambda: not living_members(process.pid))


def test_a_plain_estimate_imports_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        *COMMAND[1:],
        SAMPLES / "hgemm.sm_80.sass",
        "--format",
        "json",
    ]
    done = subprocess.run(command, cwd=ROOT, text=True, capture_output=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "lark" in imported
    assert not imported & {"networkx", "numpy", "pygls", "tabulate", "multiprocessing"}


def test_progress_is_shown_only_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("sassperf.progress._QUIET_SECONDS", 0)
    with progress_counter() as progress:
        assert progress is None
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_counter() as progress:
        progress()
    assert "1 done" in capsys.readouterr().err
