"""Compiles the rebuilds: `python -m corpus.rebuilds.builds FOLDER PTXAS...`. Needs nvcc, but no GPU."""

import argparse
import json
import re
import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_name("kernels.cu")
BASE = "base"
FLAGS = {
    BASE: [],
    **{f"registers{most}": [f"-maxrregcount={most}"] for most in (32, 48, 64, 96)},
    **{f"O{level}": [f"-Xptxas=-O{level}"] for level in (1, 2)},
    **{f"unroll{factor}": [f"-DUNROLL={factor}"] for factor in (1, 2, 8)},
    **{f"blocks{least}": [f"-DBLOCKS={least}"] for least in (1, 3)},
}
_LAUNCH = re.compile(r"^// ([\d,]+); (\d+); (.*)\nKERNEL (\w+)", re.MULTILINE)


def write_launches(cubin: Path) -> None:
    launches = [
        {
            "file": cubin.name,
            "kernel": kernel,
            "grid": [int(size) for size in grid.split(",")],
            "block": [int(block)],
            "parameters": [
                {"buffer": int(each[1:])} if each[0] == "*" else int(each) for each in given.split()
            ],
        }
        for grid, block, given, kernel in _LAUNCH.findall(SOURCE.read_text())
    ]
    document = {"format": "sassperf-launches", "version": 1, "launches": launches}
    cubin.with_suffix(".json").write_text(json.dumps(document))


def assemble(ptxas: Path, ptx: str, folder: Path) -> Path:
    """Today's PTX through an older ptxas, which refuses only the number in its heading."""
    release = subprocess.run([ptxas, "--version"], capture_output=True, text=True, check=True).stdout
    cubin = folder / f"ptxas{re.findall(r'release ([0-9.]+)', release)[0].replace('.', '_')}.cubin"
    cubin.with_suffix(".ptx").write_text(re.sub(r"\.version \S+", ".version 8.1", ptx))
    subprocess.run([ptxas, "-arch=sm_90", cubin.with_suffix(".ptx"), "-o", cubin], check=True)
    return cubin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("ptxas", type=Path, nargs="*", help="other releases")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    nvcc = ["nvcc", "-arch=sm_90", str(SOURCE), "-o"]
    for name, flags in FLAGS.items():
        subprocess.run([*nvcc, arguments.folder / f"{name}.cubin", "-cubin", *flags], check=True)
        write_launches(arguments.folder / f"{name}.cubin")
    subprocess.run([*nvcc, arguments.folder / "base.ptx", "-ptx"], check=True)
    for ptxas in arguments.ptxas:
        write_launches(assemble(ptxas, (arguments.folder / "base.ptx").read_text(), arguments.folder))


if __name__ == "__main__":
    main()
