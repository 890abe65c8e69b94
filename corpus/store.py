"""Store what corpus.measure timed as corpus/extended: `python -m corpus.store FOLDER`. Needs cuobjdump."""

import argparse
import csv
import gzip
import re
import subprocess
from functools import cache
from pathlib import Path

from corpus.cases import CORPUS

COLUMNS = ["family", "file", "kernel", "start", "end", "gpu", "warps", "memory", "cycles", "low", "high"]
COLUMNS += ["block", "dynamic_shared", "sms", "megahertz"]
INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?) *;")
CONDITIONAL_BRANCH = re.compile(r"@!?U?P\d\s+BRA.*0x([0-9a-f]+)")


@cache
def listing(cubin: Path) -> str:
    return subprocess.run(["cuobjdump", "-sass", cubin], capture_output=True, text=True, check=True).stdout


def timed_loop(text: str, kernel: str) -> tuple[int, int]:
    """The shortest loop with a wgmma, else the longest loop after the clock's first read.

    This leaves sassperf's own loop finder out, so that scoring checks it too.
    """
    code = text.split(f"Function : {kernel}\n")[1].split("Function : ")[0]
    instructions = {int(address, 16): words for address, words in INSTRUCTION.findall(code)}
    started = min(address for address, words in instructions.items() if "SR_CLOCKLO" in words)
    branches = {end: CONDITIONAL_BRANCH.match(words) for end, words in instructions.items()}
    loops = [(int(branch[1], 16), end) for end, branch in branches.items() if branch]
    loops = sorted(
        (loop for loop in loops if started < loop[0] <= loop[1]), key=lambda loop: loop[1] - loop[0]
    )
    wgmmas = [address for address, words in instructions.items() if "GMMA" in words]
    return next((loop for loop in loops if any(loop[0] <= at <= loop[1] for at in wgmmas)), loops[-1])


def store(folder: Path, destination: Path) -> None:
    rows = [
        row for path in folder.glob("*.timings.csv") for row in csv.DictReader(path.read_text().splitlines())
    ]
    destination.mkdir(exist_ok=True)
    for file in {row["file"] for row in rows}:
        cubin = folder / f"{file}.cubin"
        (destination / f"{file}.cubin.gz").write_bytes(gzip.compress(cubin.read_bytes(), mtime=0))
        (destination / f"{file}.sass.gz").write_bytes(gzip.compress(listing(cubin).encode(), mtime=0))
    with (destination / "cases.csv").open("w", newline="") as cases:
        writer = csv.DictWriter(cases, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for row in sorted(rows, key=lambda row: row["family"]):
            start, end = timed_loop(listing(folder / f"{row['file']}.cubin"), row["kernel"])
            writer.writerow(row | {"start": hex(start), "end": hex(end), "gpu": "h100-sxm"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    store(parser.parse_args().folder, CORPUS / "extended")
