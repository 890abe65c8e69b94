"""Installs sassperf in each way that users do, outside the checkout, and compares the estimates.

The wheel is compiled where there is a C compiler. The install from git is made without one.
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


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # `build` makes the sdist and then the wheel from that sdist, so this checks both.
        subprocess.run([sys.executable, "-m", "build", "--quiet", "--outdir", scratch, ROOT], check=True)
        wheel = next(scratch.glob("*.whl"))
        subprocess.run([*PIP, "--target", scratch / "wheel", wheel], check=True)
        without_compiler = {**os.environ, "CC": "false"}
        subprocess.run(
            [*PIP, "--target", scratch / "git", f"git+{ROOT.as_uri()}"], check=True, env=without_compiler
        )

        expected = estimates(ROOT, scratch)
        for kind in ("wheel", "git"):
            if estimates(scratch / kind, scratch) != expected:
                sys.exit(f"the {kind} install and the checkout give different estimates")
        print(f"{wheel.name}, a git URL and the checkout agree on {len(LISTINGS)} listings")


if __name__ == "__main__":
    main()
