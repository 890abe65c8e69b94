"""Score `diff` on the rebuilds whose slowdown was measured: `python -m corpus.gate`. Needs no GPU."""

from collections.abc import Iterator

import sassperf
from corpus.cases import read_cases
from sassperf.analysis.workers import available_cores

OPTIONS = sassperf.Options(gpu="h100-sxm", warps=8, memory="l1")
SLOWER = 0.10
HARMLESS = 0.02


def rebuilds() -> Iterator[tuple[str, float, sassperf.KernelChange]]:
    """Each rebuilt kernel's file, its measured change, and what `diff` says."""
    cases = [*read_cases("measured"), *(case for case in read_cases("extended") if case.memory == "l1")]
    timed = {(case.file, case.kernel): case for case in cases if case.warps == 8 and case.family != "blocks"}
    files = {case.file: case.path(".sass") for case in timed.values()}
    for new in sorted(file for file in files if "-" in file):
        old = new.partition("-")[0]
        for kernel in sassperf.diff(files[old], files[new], OPTIONS, jobs=available_cores()).kernels:
            if (old, kernel.name) in timed and (new, kernel.name) in timed:
                yield new, timed[new, kernel.name].cycles / timed[old, kernel.name].cycles - 1, kernel


def main() -> None:
    caught: list[bool] = []
    passed: list[bool] = []
    for file, measured, kernel in rebuilds():
        if HARMLESS <= measured <= SLOWER:
            continue
        right = kernel.failed == (measured > SLOWER)
        (caught if measured > SLOWER else passed).append(right)
        if not right:
            print(f"{file} {kernel.name}: measured {measured:+.1%}, predicted {kernel.change:+.1%}")
    print(f"Caught {sum(caught)} of {len(caught)} slowdowns of over {SLOWER:.0%}.")
    print(f"Passed {sum(passed)} of {len(passed)} rebuilds that were less than {HARMLESS:.0%} slower.")


if __name__ == "__main__":
    main()
