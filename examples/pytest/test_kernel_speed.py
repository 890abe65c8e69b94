"""Run with `pytest`. `UPDATE_BASELINE=1 pytest` makes the baseline, or accepts a change."""

import os
from pathlib import Path

import sassperf

HERE = Path(__file__).parent
KERNELS = HERE / "build"
OPTIONS = sassperf.Options(gpu="a100", warps=8)


def test_no_kernel_is_slower():
    update = "UPDATE_BASELINE" in os.environ
    result = sassperf.check(KERNELS, HERE / "baseline.json", OPTIONS, update=update)
    assert result.passed, str(result)


def test_the_gemm_uses_the_tensor_cores_and_does_not_spill():
    budget = sassperf.Budget(
        match="gemm", min_tensor_occupancy=0.25, require=("HMMA",), forbid=("LDL", "STL")
    )
    result = sassperf.check(KERNELS, options=OPTIONS, budgets=[budget])
    assert result.passed, str(result)
