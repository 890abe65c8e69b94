"""Verdicts on changed unroll factors, against the time per element on an H100."""

import csv
from itertools import permutations
from pathlib import Path

import pytest

import sassperf

DATA = Path(__file__).parent / "unrolled"
BASES = {"dot": "macs", "horner": "macs", "tiles": "macs", "maximum": "bytes", "xorshift": "step"}
with (DATA / "measured.csv").open() as rows:
    MEASURED = {
        (row["kernel"], int(row["unroll"]), int(row["warps"])): float(row["cycles_per_element"])
        for row in csv.DictReader(rows)
    }


@pytest.mark.parametrize("warps", [4, 8])
@pytest.mark.parametrize(("old", "new"), list(permutations((1, 4, 8), 2)))
def test_verdicts_agree_with_the_measured_time_per_element(old, new, warps):
    builds = (DATA / f"unrolled{unroll}.sass.gz" for unroll in (old, new))
    kernels = sassperf.diff(*builds, sassperf.Options(warps=warps, memory="l1")).kernels
    assert {kernel.name: kernel.basis for kernel in kernels} == BASES
    for kernel in kernels:
        change = MEASURED[kernel.name, new, warps] / MEASURED[kernel.name, old, warps] - 1
        assert [loop.work_ratio for loop in kernel.loops] == [new / old]
        assert kernel.causes[0].startswith(("unrolled", "registers")), kernel.causes
        # Near the threshold of 5%, either neighbouring verdict is right.
        right = {"regressed"} if change > 0.02 else {"improved"} if change < -0.02 else set()
        assert kernel.verdict in right | ({"unchanged"} if abs(change) < 0.10 else set()), (kernel, change)
