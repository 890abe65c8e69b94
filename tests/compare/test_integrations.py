"""The Action, the pre-commit hook and the examples, each run on a project that passes and then regresses."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import yaml
from running import IMPORT_PATH, ROOT, SAMPLES, run

from sassperf.readers.tools import find_tools

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
PAGE = (ROOT / "docs/ci.md").read_text()


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs a command in an empty project, with this checkout's sassperf where the Action installs it."""
    program = tmp_path / "sassperf/bin/sassperf"
    program.parent.mkdir(parents=True)
    python = f"PYTHONPATH={shlex.quote(IMPORT_PATH)} exec {shlex.quote(sys.executable)}"
    program.write_text(f'#!/bin/sh\n{python} -m sassperf "$@"\n')
    program.chmod(0o755)
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    paths = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": IMPORT_PATH}

    def execute(*command, **variables):
        return subprocess.run(command, env=os.environ | paths | variables, capture_output=True, text=True)

    return execute


def put_gemm(variant=""):
    Path("build").mkdir(exist_ok=True)
    shutil.copy(SAMPLES / f"hgemm{variant}.sm_80.sass", "build/the gemm.sass")


def quoted_yaml(word):
    return yaml.safe_load(next(text for text in re.findall(r"```yaml\n(.*?)```", PAGE, re.S) if word in text))


def test_the_action(shell, tmp_path):
    put_gemm()
    run("baseline", "build", "--output", "a $(b).json", "--warps", 8)
    summary, output = tmp_path / "summary", tmp_path / "output"
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_OUTPUT": str(output)}

    def step(arguments=""):
        script = ACTION["runs"]["steps"][-1]["run"]
        inputs = {"FILES": "**/*.sass\n", "BASELINE": "a $(b).json", "ARGUMENTS": arguments}
        return shell("bash", "-eo", "pipefail", "-c", script, **runner, **inputs)

    assert step().returncode == 0
    put_gemm("-unswizzled")
    done = step()
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[-1]) == (1, f"::{lines[0].removeprefix('::stop-commands::')}::")
    assert "Failed: 1 regressed" in summary.read_text()
    assert "<failure" in Path(output.read_text().split("junit=")[-1].strip()).read_text()
    assert step("--threshold=900\n--kernel=.* ?gemm\n").returncode == 0


def test_the_action_leaves_the_jobs_python_alone():
    """setup-python exports its variables and extends PATH only under `update-environment`."""
    setup, *scripts = ACTION["runs"]["steps"]
    assert (setup["uses"].partition("@")[0], setup["with"]["update-environment"]) == (
        "actions/setup-python",
        False,
    )
    for step in scripts:
        assert not re.search(r"GITHUB_(ENV|PATH)|(?<!/bin/)pip\b", step["run"])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_action_and_its_uses(tmp_path):
    """actionlint reads only an action's heading, so its steps are also checked as a workflow's."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"job": job}}
    quoted = quoted_yaml("runs-on")
    quoted["on"] = quoted.pop(True)  # YAML 1.1 reads `on` as a boolean.
    workflows = shutil.copytree(ROOT / ".github/workflows", tmp_path / ".github/workflows")
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    (workflows / "quoted.yml").write_text(yaml.safe_dump(quoted).replace("OWNER/sassperf@VERSION", "./"))
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_hook_with_the_documented_arguments(shell):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (use,) = quoted_yaml("repos:")["repos"][0]["hooks"]
    assert (use["id"], hook["pass_filenames"], bool(re.search(hook["files"], "a.cu"))) == (
        hook["id"],
        False,
        True,
    )
    if not (find_tools("nvcc") and find_tools("nvdisasm")):
        pytest.skip("needs nvcc and nvdisasm")
    shutil.copy(ROOT / "examples/cmake/kernels.cu", ".")
    run("baseline", "kernels.cu", "--arch", "sm_80", "--output", "baseline.json")
    assert shell(*hook["entry"].split(), *use["args"]).returncode == 0
    stop_unrolling()
    assert shell(*hook["entry"].split(), *use["args"]).returncode == 1


def stop_unrolling():
    source = (ROOT / "examples/cmake/kernels.cu").read_text()
    Path("kernels.cu").write_text(source.replace("unroll 8", "unroll 1"))


def test_the_pytest_example(shell):
    shutil.copy(ROOT / "examples/pytest/test_kernel_speed.py", ".")
    put_gemm()
    command = (sys.executable, "-m", "pytest", "-q")
    assert shell(*command, UPDATE_BASELINE="1").returncode == 0
    put_gemm("-unswizzled")
    done = shell(*command)
    assert (done.returncode, "bank conflicts: 0 ->" in done.stdout) == (1, True)


@pytest.mark.skipif(not all(map(shutil.which, ("cmake", "nvcc"))), reason="needs CMake and a CUDA toolkit")
@pytest.mark.skipif(not find_tools("nvdisasm"), reason="needs nvdisasm")
def test_the_cmake_example(shell, tmp_path):
    """No launch is written by hand: each build's own are recorded, without a GPU."""
    shutil.copytree(ROOT / "examples/cmake", ".", dirs_exist_ok=True)
    source = Path("kernels.cu").read_text()

    def verdicts(*edits, passes):
        Path("kernels.cu").write_text(reduce(lambda text, edit: text.replace(*edit), edits, source))
        assert shell("cmake", "--build", "build").returncode == 0
        done = shell("ctest", "--test-dir", "build", "--verbose")
        assert (done.returncode == 0) == passes, done.stdout
        return done.stdout

    for command in ("cmake -B build", "cmake --build build --target kernel-baseline"):
        done = shell(*command.split())
        assert done.returncode == 0, done.stdout + done.stderr
    tile = ("kTile = 32", "kTile = 64")
    argument = (
        ("int rows) {", "int rows, float start) {"),
        ("sum = 0", "sum = start"),
        ("out, size)", "out, size, 1)"),
    )
    fields = ("  int size;\n", ""), ("  const float* in;", "  int size;\n  const float* in;")
    assert "2 unchanged" in verdicts(tile, *argument, *fields, passes=True)
    assert re.search(r"regressed .* transpose", verdicts(("kTile = 32", "kTile = 8"), passes=False))
    assert "unrolled 8x less at kernels.cu:26" in verdicts(("unroll 8", "unroll 1"), passes=False)

    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}
    inputs = {"PROGRAM": "build/benchmark\n$(an argument)\n", "GPU": "a100", "BASELINE": "baseline.json"}
    done = shell("bash", "-eo", "pipefail", "-c", ACTION["runs"]["steps"][-1]["run"], **runner, **inputs)
    assert (done.returncode, "Failed: 1 regressed" in Path("summary").read_text()) == (1, True)
