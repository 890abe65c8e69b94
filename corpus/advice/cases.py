"""Builds and times the kernels of kernels.cu. `python cases.py FOLDER` needs only CuPy and their cubins."""

import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).with_name("kernels.cu")
BUILDS = ("faulty", "advised")
BUFFER_BYTES = 256 << 20
_LAUNCHES = 31


class Case(NamedTuple):
    name: str
    rule: str
    blocks: int
    threads: int
    n: int


def cases() -> list[Case]:
    found = re.findall(r'^CASE\((\w+), "(\S+)", (\d+), (\d+), (\d+)\)', SOURCE.read_text(), re.MULTILINE)
    return [Case(name, rule, *map(int, numbers)) for name, rule, *numbers in found]


def build(folder: Path) -> None:
    for name in BUILDS:
        flags = ["-cubin", "-arch=sm_90", "-lineinfo", "-w", f"-DF={int(name == 'faulty')}"]
        subprocess.run(["nvcc", *flags, "-o", folder / f"{name}.cubin", SOURCE], check=True)


def measure(folder: Path) -> None:
    """Prints measured.csv: the median microseconds of launches that each follow another like it."""
    import cupy

    modules = [cupy.RawModule(path=str(folder / f"{name}.cubin")) for name in BUILDS]
    buffers = [0.5 + cupy.random.random(BUFFER_BYTES // 4, dtype=cupy.float32) / 2 for _ in range(3)]
    print("name", *BUILDS, sep=",")
    for case in cases():
        launch, medians = ((case.blocks,), (case.threads,), (*buffers, cupy.int32(case.n))), []
        for kernel in (module.get_function(case.name) for module in modules):
            events = [(cupy.cuda.Event(), cupy.cuda.Event()) for _ in range(_LAUNCHES)]
            for start, end in events:
                for _ in range(4):  # The GPU stays busy while the timed launch is queued.
                    kernel(*launch)
                start.record()
                kernel(*launch)
                end.record()
            cupy.cuda.Device().synchronize()
            medians.append(1000 * statistics.median(cupy.cuda.get_elapsed_time(*each) for each in events))
        print(case.name, *(f"{each:.1f}" for each in medians), sep=",", flush=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
