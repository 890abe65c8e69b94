"""Compares the estimates of the unpacked wheel with those of an install from a git URL, outside the checkout.

The wheel is compiled where there is a C compiler. The install from git is made without one, and from
the last commit.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LISTINGS = sorted(str(path) for path in (ROOT / "samples").glob("*.sass"))
PIP = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]


def estimates(package_folder: Path, scratch: Path) -> object:
    """The dependencies come from this interpreter; sassperf itself must come from `package_folder`."""
    settings = {"cwd": scratch, "env": {**os.environ, "PYTHONPATH": str(package_folder)}, "text": True}
    where = subprocess.check_output(
        [sys.executable, "-c", "import sassperf.data as d; print(d.GRAMMARS)"], **settings
    )
    if not Path(where.strip()).is_relative_to(package_folder):
        sys.exit(f"expected the grammars in {package_folder}, not in {where}")
    command = [sys.executable, "-m", "sassperf", "estimate", *LISTINGS, "--format", "json"]
    return json.loads(subprocess.check_output(command, **settings))


def main(wheel: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        without_compiler = {**os.environ, "CC": "false"}
        subprocess.run(
            [*PIP, "--target", scratch / "git", f"git+{ROOT.as_uri()}"], check=True, env=without_compiler
        )
        if estimates(wheel, scratch) != estimates(scratch / "git", scratch):
            sys.exit("the wheel and the install from git give different estimates")
        print(f"The wheel and the install from git agree on {len(LISTINGS)} listings")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
