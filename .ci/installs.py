"""Tries the installs that users make, from the last commit and outside the checkout.

pip installs from a git URL by building a wheel, so one build tries both.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
URL = f"git+{ROOT.as_uri()}"
LISTINGS = sorted(str(path) for path in (ROOT / "samples").glob("*.sass"))
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]
# Without optimisation it builds sooner, and shows that no estimate depends on the optimiser.
BUILD = [sys.executable, *PIP, "wheel", "--no-deps", "--config-settings=cmake.build-type=None", URL]
NO_COMPILER = "sassperf needs a C++20 compiler to build: install g++ or clang++, or use a wheel."
PARTS = """
import ctypes, json, sys
from sassperf import data, digests
from sassperf.core import _native
from sassperf.record.requirements import built_library

files = [_native.__file__, data.GRAMMARS, data.ARCH_TABLES]
if sys.platform == "linux":
    files += [ctypes.CDLL(str(built_library(name)))._name for name in ("record", "stand_in", "cudart13")]
print(json.dumps({"files": files, "digest": digests.package_digest()}, default=str))
"""


def results(python: Path, scratch: Path) -> dict:
    """What an install is made of and what it gives, on a PATH that has no compiler."""

    def output(*arguments: str) -> str:
        environment = {"PATH": str(python.parent), "SASSPERF_NO_CACHE": "1"}
        return subprocess.check_output([python, *arguments], cwd=scratch, env=environment, text=True)

    output("-m", "sassperf", "explain", LISTINGS[0], "--format", "html", "--output", "page.html")
    launch = str(ROOT / "samples/lint/partial-wave.json")
    estimates = output("-m", "sassperf", "estimate", *LISTINGS, launch, "--format", "json")
    return {**json.loads(output("-c", PARTS)), "estimates": json.loads(estimates)}


def check_without_compiler(scratch: Path) -> None:
    command = [*BUILD, "--wheel-dir", scratch]
    done = subprocess.run(command, env={**os.environ, "CXX": "false"}, capture_output=True, text=True)
    if done.returncode == 0 or NO_COMPILER not in done.stderr:
        sys.exit(f"an install without a compiler must fail with {NO_COMPILER!r}, but said:\n{done.stderr}")
    print("An install without a compiler says what it needs")


def check_wheel(scratch: Path) -> None:
    subprocess.run([*BUILD, "--wheel-dir", scratch], check=True)
    (wheel,) = scratch.glob("*.whl")
    # An environment of its own shows that every dependency is declared.
    home = scratch / "venv"
    venv.create(home, with_pip=True, symlinks=True)
    subprocess.run([home / "bin/python", *PIP, "install", wheel], check=True)
    installed, editable = results(home / "bin/python", scratch), results(Path(sys.executable), scratch)
    if outside := [file for file in installed["files"] if not Path(file).is_relative_to(home)]:
        sys.exit(f"the wheel uses files that are not its own: {', '.join(outside)}")
    for part in ("digest", "estimates"):
        if installed[part] != editable[part]:
            sys.exit(f"the wheel and the checkout differ in their {part}; is everything committed?")
    print(f"{wheel.name}, built from a git URL, runs on its own native core and agrees with the checkout")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        check_without_compiler(Path(name))
        check_wheel(Path(name).resolve())
