"""Times `sassperf estimate` beside `cuobjdump -sass`, in CPU time, as whole processes and without the cache.

    python benchmarks/speed.py listing [CUBIN]        default: the corpus's largest Triton attention kernel
    python benchmarks/speed.py library libcublas.so.13 --arch sm_90
    python benchmarks/speed.py launches [LAUNCHES.json ...]        default: launches of the samples
    python benchmarks/speed.py scaling                ten times the grid, and ten times the iterations
    python benchmarks/speed.py growth                 ten times the code

The exit status is 1 if a ratio is over its limit.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from tabulate import tabulate

from sassperf.demangle import spellings
from sassperf.readers.cubin_contents import CubinContents
from sassperf.readers.launch_format import LaunchEntry, parse_launch_file, write_launch_file
from sassperf.readers.parameter_format import Memory
from sassperf.readers.tools import require_tools, run_tool

ROOT = Path(__file__).resolve().parent.parent
ESTIMATE = [sys.executable, "-P", "-m", "sassperf", "estimate", "--no-cache", "--no-config"]
JSON = ["--format", "json"]

LISTING_LIMIT = 0.75
LIBRARY_LIMIT = 1.0
LAUNCHES_LIMIT = 1.5
TENFOLD_LIMIT = 2.0
MEGABYTES_LIMIT = 1024
COMPILE_SECONDS = 600


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    megabytes: float
    """The peak of the largest process."""


def measure(command: list[object], output: Path) -> Cost:
    start = time.perf_counter()
    with output.open("wb") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"exit status {process.returncode} from {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)


def measure_all(commands: list[list[object]], output: Path) -> Cost:
    cpu_seconds, seconds, megabytes = zip(*(measure(command, output) for command in commands), strict=True)
    return Cost(sum(cpu_seconds), sum(seconds), max(megabytes))


def side_by_side(cases: dict[str, tuple[list[list[object]], Path]], repeats: int) -> list[Cost]:
    """The cases take turns, so that a busy spell on the machine falls on all of them."""
    rounds = [[measure_all(*case) for case in cases.values()] for _ in range(repeats)]
    best = [min(costs) for costs in zip(*rounds, strict=True)]
    rows = [
        (name, *cost, cost.cpu_seconds / best[0].cpu_seconds) for name, cost in zip(cases, best, strict=True)
    ]
    print(
        tabulate(
            rows, (f"best of {repeats}", "CPU seconds", "seconds", "peak MB", "CPU ratio"), floatfmt=".2f"
        )
    )
    return best


def within(what: str, value: float, limit: float) -> bool:
    print(f"{what}: {value:.2f}, {'within' if value <= limit else 'OVER'} the limit of {limit:g}")
    return value <= limit


def cuobjdump() -> list[object]:
    return [require_tools("cuobjdump", "the benchmark")[0], "-sass"]


def against_cuobjdump(binary: Path, arguments: argparse.Namespace, scratch: Path, repeats: int) -> float:
    listing, document = scratch / "listing.sass", scratch / "estimates.json"
    printing, estimate = cuobjdump(), [*ESTIMATE, "--jobs", arguments.jobs]
    if arguments.arch:
        printing += ["-arch", arguments.arch]
        estimate += ["--arch", arguments.arch]
    cases = {
        "cuobjdump -sass": ([[*printing, binary]], listing),
        "estimate LISTING --format json": ([[*estimate, listing, *JSON]], document),
    }
    if arguments.all_forms:
        cases["estimate LISTING"] = ([[*estimate, listing]], scratch / "table")
        cases["estimate BINARY"] = ([[*estimate, binary]], scratch / "table")
    printed, estimated, *_ = side_by_side(cases, arguments.repeats or repeats)
    kernels = json.loads(document.read_text())["kernels"]
    instructions, loops = (
        sum(each["instructions"] for each in kernels),
        sum(len(each["loops"]) for each in kernels),
    )
    megabytes = listing.stat().st_size / 1e6
    print(f"{len(kernels)} kernels, {loops} loops, {instructions} instructions, {megabytes:.1f} MB of text")
    return estimated.cpu_seconds / printed.cpu_seconds


def listing(arguments: argparse.Namespace, scratch: Path) -> bool:
    cubins = (ROOT / "corpus").rglob("triton_attention*.cubin*")
    source = arguments.files[0] if arguments.files else max(cubins, key=lambda path: path.stat().st_size)
    cubin = scratch / "kernel.cubin"
    cubin.write_bytes(gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes())
    print(source.name)
    arguments.all_forms = True
    return within("one listing", against_cuobjdump(cubin, arguments, scratch, repeats=7), LISTING_LIMIT)


def library(arguments: argparse.Namespace, scratch: Path) -> bool:
    return within(
        "a library", against_cuobjdump(arguments.files[0], arguments, scratch, repeats=1), LIBRARY_LIMIT
    )


def sample_launches(scratch: Path, blocks: int = 1, iterations: int = 1) -> list[LaunchEntry]:
    """A tensor-core matrix product, a loop of arithmetic, and a stream through memory."""
    for name in ("hgemm", "scalar"):
        if not (cubin := scratch / f"{name}.cubin").exists():
            nvcc, source = require_tools("nvcc", name)[0], ROOT / f"samples/{name}.cu"
            run_tool([nvcc, "-cubin", "-arch=sm_90", source, "-o", cubin], str(source), COMPILE_SECONDS)
    rows, columns, depth, threads = 2048 * blocks, 4096, 4096 * iterations, 256 * 8192 * blocks
    matrices = [Memory(buffer=size) for size in (2 * rows * depth, 2 * columns * depth, 4 * rows * columns)]
    launches = [
        ("hgemm", "hgemm", (columns // 128, rows // 128), (*matrices, columns, depth)),
        ("scalar", "logistic_map", threads // 256, (Memory(buffer=4 * threads), 3.7, 1000 * iterations)),
        ("scalar", "scale", threads // 256, (Memory(buffer=4 * threads), 2.0)),
    ]
    return [
        LaunchEntry(file=f"{file}.cubin", kernel=kernel, grid=grid, block=256, parameters=parameters)
        for file, kernel, grid, parameters in launches
    ]


def printing_of(launch_file: Path) -> list[list[object]]:
    """For each launch, the command that prints its kernel, which must be in a cubin."""
    commands = []
    for _, entry in parse_launch_file(launch_file.read_text(encoding="utf-8-sig"), str(launch_file)):
        if not isinstance(entry, LaunchEntry):
            sys.exit(str(entry))
        cubin = launch_file.parent / entry.file
        name = next(
            each for each in CubinContents(cubin.read_bytes()).kernels if entry.kernel in spellings(each)
        )
        commands.append([*cuobjdump(), "-fun", name, cubin])
    return commands


def launches(arguments: argparse.Namespace, scratch: Path) -> bool:
    if not arguments.files:
        write_launch_file(scratch / "samples.json", sample_launches(scratch))
    verdicts = []
    for file in arguments.files or [scratch / "samples.json"]:
        commands = printing_of(file)
        cases = {
            f"cuobjdump -sass -fun, {len(commands)} times": (commands, scratch / "listing.sass"),
            f"estimate {file.name}": ([[*ESTIMATE, "--jobs", arguments.jobs, file, *JSON]], scratch / "out"),
        }
        printed, estimated = side_by_side(cases, arguments.repeats or (1 if arguments.files else 3))
        verdicts.append(within(file.name, estimated.cpu_seconds / printed.cpu_seconds, LAUNCHES_LIMIT))
        verdicts.append(within("peak MB", estimated.megabytes, MEGABYTES_LIMIT))
    return all(verdicts)


def scaling(arguments: argparse.Namespace, scratch: Path) -> bool:
    """The kernels are read from listings, so that the disassembler's time does not hide the launch's."""
    sizes = {"as it is": (1, 1), "ten times the grid": (10, 1), "ten times the iterations": (1, 10)}
    by_size = [sample_launches(scratch, *size) for size in sizes.values()]
    verdicts = []
    for entries in zip(*by_size, strict=True):
        listing = scratch / "listing.sass"
        measure([require_tools("nvdisasm", "the benchmark")[0], "-hex", scratch / entries[0].file], listing)
        cases = {}
        for number, (size, entry) in enumerate(zip(sizes, entries, strict=True)):
            if number == 0 or entry != entries[0]:
                write_launch_file(file := scratch / f"{number}.json", [replace(entry, file=listing.name)])
                cases[f"{entry.kernel}, {size}"] = ([[*ESTIMATE, file, *JSON]], scratch / "out")
        first, *larger = side_by_side(cases, arguments.repeats or 3)
        verdicts.append(within("tenfold", max(larger).cpu_seconds / first.cpu_seconds, TENFOLD_LIMIT))
        verdicts.append(within("peak MB", max(each.megabytes for each in (first, *larger)), MEGABYTES_LIMIT))
    return all(verdicts)


def synthetic_listing(kernels: int, length: int) -> str:
    """Loops of `length` instructions. Each kernel has its own constant, so that none is a copy of another."""
    lines = ["code for sm_90"]
    for kernel in range(kernels):
        body = [("S02", f"IADD3 R2, R2, {kernel + 1:#x}, RZ"), ("S13", "ISETP.NE.AND P0, PT, R2, R3, PT")]
        body += [("S01", f"FFMA R{8 + n % 64}, R4, R5, R{8 + n % 64}") for n in range(length - 3)]
        body += [("S05", "@P0 BRA 0x0"), ("S05", "EXIT")]
        lines.append(f"Function : kernel{kernel}")
        lines += [
            f"[B------:R-:W-:-:{stall}] /*{16 * n:04x}*/ {text} ;" for n, (stall, text) in enumerate(body)
        ]
    return "\n".join(lines)


def growth(arguments: argparse.Namespace, scratch: Path) -> bool:
    def cpu_seconds(kernels: int, length: int) -> float:
        path = scratch / "growth.sass"
        path.write_text(synthetic_listing(kernels, length))
        command = [*ESTIMATE, path, "--warps", 8, "--jobs", 1, "--format", "json"]
        return min(measure(command, scratch / "out").cpu_seconds for _ in range(arguments.repeats or 3))

    start_up = cpu_seconds(1, 4)
    rows = []
    # The smaller of each pair must take long enough to stand out from the start-up's noise.
    for what, small, large in (("loop", (1, 20_000), (1, 200_000)), ("kernels", (100, 100), (1000, 100))):
        before, after = cpu_seconds(*small) - start_up, cpu_seconds(*large) - start_up
        rows.append((what, "{} x {}".format(*small), before, "{} x {}".format(*large), after, after / before))
    headers = ("tenfold", "kernels x length", "CPU seconds", "kernels x length", "CPU seconds", "ratio")
    print(tabulate(rows, headers, floatfmt=".2f"))
    print(f"A start-up of {start_up:.2f} s has been taken off each.")
    return within("over linear growth", max(row[-1] for row in rows) / 10, TENFOLD_LIMIT)


def main() -> None:
    cases = {
        "listing": listing,
        "library": library,
        "launches": launches,
        "scaling": scaling,
        "growth": growth,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--arch", help="the code to take from a library")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--repeats", type=int)
    parser.add_argument(
        "--all-forms", action="store_true", help="also time the table, and the binary as input"
    )
    arguments = parser.parse_args()
    if arguments.case == "library" and not arguments.files:
        parser.error("name the library")
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode. A checkout gets it here, whatever the environment says.
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
            os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch, "bytecode"))
        measure([*ESTIMATE, ROOT / "samples/scalar.sm_90.sass"], Path(scratch, "out"))
        sys.exit(not cases[arguments.case](arguments, Path(scratch)))


if __name__ == "__main__":
    main()
