"""Score `diff` on rebuilds whose slowdown was measured: `python -m corpus.gate [FOLDER]`. Needs no GPU."""

import argparse
import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

import sassperf
from corpus.cases import read_cases
from corpus.rebuilds.builds import BASE, SOURCE
from sassperf.analysis.workers import available_cores
from sassperf.compare.summaries.stored_code import record_of
from sassperf.readers.inputs import read_inputs

SLOWER = 0.10
HARMLESS = 0.02

Rebuild = tuple[str, float, sassperf.KernelChange]
"""A rebuilt kernel's file, its measured change, and what `diff` says."""


def rebuilt_loops() -> Iterator[Rebuild]:
    options = sassperf.Options(gpu="h100-sxm", warps=8, memory="l1")
    cases = [*read_cases("measured"), *(case for case in read_cases("extended") if case.memory == "l1")]
    timed = {(case.file, case.kernel): case for case in cases if case.warps == 8 and case.family != "blocks"}
    files = {case.file: case.path(".sass") for case in timed.values()}
    for new in sorted(file for file in files if "-" in file):
        old = new.partition("-")[0]
        for kernel in sassperf.diff(files[old], files[new], options, jobs=available_cores()).kernels:
            if (old, kernel.name) in timed and (new, kernel.name) in timed:
                yield new, timed[new, kernel.name].cycles / timed[old, kernel.name].cycles - 1, kernel


def rebuilt_launches(folder: Path, suffix: str, options: sassperf.Options) -> Iterator[Rebuild]:
    """A rebuild that gives a code which has been seen is left out."""
    with SOURCE.with_name("measured.csv").open() as rows:
        times = {(row["build"], row["kernel"]): float(row["microseconds"]) for row in csv.DictReader(rows)}
    seen = set()
    for build in sorted({build for build, _ in times}, key=lambda build: (build != BASE, build)):
        codes = {record_of(each): each.name for each in read_inputs([folder / f"{build}.cubin"])}
        fresh = {name for code, name in codes.items() if code not in seen}
        seen.update(codes)
        files = folder / f"{BASE}{suffix}", folder / f"{build}{suffix}"
        for kernel in sassperf.diff(*files, options, jobs=available_cores()).kernels if build != BASE else ():
            if kernel.name in fresh:
                yield build, times[build, kernel.name] / times[BASE, kernel.name] - 1, kernel


def score(title: str, rebuilds: Iterable[Rebuild]) -> None:
    print(title)
    caught: list[bool] = []
    passed: list[bool] = []
    for file, measured, kernel in rebuilds:
        if HARMLESS <= measured <= SLOWER:
            continue
        right = kernel.verdict == "regressed" if measured > SLOWER else not kernel.failed
        (caught if measured > SLOWER else passed).append(right)
        if not right:
            said = f"{kernel.verdict}{'?' * bool(kernel.warnings)} {kernel.change or 0:+.1%}"
            print(f"  {file} {kernel.name}: measured {measured:+.1%}, {said}")
    print(f"Caught {sum(caught)} of {len(caught)} slowdowns of over {SLOWER:.0%}.")
    print(f"Passed {sum(passed)} of {len(passed)} rebuilds that were less than {HARMLESS:.0%} slower.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="from `python -m corpus.rebuilds.builds`")
    if folder := parser.parse_args().folder:
        launched = sassperf.Options(gpu="h100-sxm", caches="warm")
        score("With their launches", rebuilt_launches(folder, ".json", launched))
        alone = sassperf.Options(gpu="h100-sxm", block=(256, 1, 1), dynamic_shared=0)
        score("Without their launches", rebuilt_launches(folder, ".cubin", alone))
    else:
        score("Loops", rebuilt_loops())


if __name__ == "__main__":
    main()
