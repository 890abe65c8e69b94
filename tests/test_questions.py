"""The answers in docs/questions.md."""

from itertools import pairwise

import pytest
from running import SAMPLES, run

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.options import Options
from sassperf.readers.listing import read_listing

QUESTIONS = SAMPLES / "questions"


def hot_loop(listing, warps, *flags):
    done = run("estimate", QUESTIONS / f"{listing}.sass", "--warps", warps, "--format", "json", *flags)
    (kernel,) = done.document["kernels"]
    return kernel["loops"][0]


@pytest.mark.parametrize(
    ("gpu", "kernel", "cycles", "profiler"),
    [("rtx3090", "f32", 384, 0.5), ("rtx3090", "f16", 192, 1), ("a40", "f32", 192, 1)],
)
def test_a_geforce_is_at_its_peak_when_the_profiler_reads_half(gpu, kernel, cycles, profiler):
    loop = hot_loop("three_mma.sm_86", 16, "--gpu", gpu, "--kernel", kernel)
    found = [loop[key] for key in ("cycles_per_iteration", "ncu_tensor_active", "peak_share")]
    assert found == pytest.approx([cycles, profiler, 1], rel=0.02)
    assert loop["bottleneck"] == "tensor"


def test_one_accumulator_reaches_a_quarter_of_one_tensor_core():
    loop = hot_loop("wmma.sm_90", 1)
    assert 31 <= loop["cycles_per_iteration"] <= 33
    assert loop["bottleneck"] == "latency"
    assert 4 * loop["peak_share"] == pytest.approx(0.25, abs=0.02)


def test_mma_sync_stops_at_two_thirds_and_wgmma_does_not():
    assert hot_loop("wmma-eight.sm_90", 4)["peak_share"] > 1.5 * hot_loop("wmma.sm_90", 4)["peak_share"]
    assert 0.6 < hot_loop("wmma-eight.sm_90", 16)["peak_share"] <= 0.667
    assert hot_loop("wgmma.sm_90a", 8)["peak_share"] > 0.95


@pytest.mark.parametrize(
    ("arch", "mnemonic", "count"), [("sm_70", "HMMA.884", 16), ("sm_90", "HMMA.16816", 2)]
)
def test_what_one_wmma_becomes(arch, mnemonic, count):
    assert (QUESTIONS / f"wmma.{arch}.sass").read_text().count(mnemonic) == count
    assert hot_loop(f"wmma.{arch}", 1)["macs_per_iteration"] == 16 * 16 * 16


def test_throttle_stalls_are_high_although_the_pipe_has_gaps():
    alone, paired = (hot_loop("ldsm_then_hmma.sm_90", warps) for warps in (4, 8))
    # Measured on an H100, with other register numbers.
    assert [each["cycles_per_iteration"] for each in (alone, paired)] == pytest.approx([318, 524], rel=0.05)
    assert paired["stalls"]["math_pipe_throttle"] > 0.2 * paired["cycles_per_iteration"]
    assert alone["tensor_pipe_occupancy"] < paired["tensor_pipe_occupancy"] < 0.995


@pytest.mark.parametrize("warps", [4, 8])
def test_the_gaps_are_where_a_warp_issues_its_loads(warps):
    (kernel,) = read_listing((QUESTIONS / "ldsm_then_hmma.sm_90.sass").read_text())
    loop = KernelAnalysis(kernel, Options(warps=warps)).loops[0]
    issues = [each for each in loop.recorded()[0] if each.warp % 4 == 0]
    # The recording starts and ends with a warp missing, which is no gap of the loop's.
    first = max(min(each.cycle for each in issues if each.warp == warp) for warp in range(0, warps, 4))
    last = min(max(each.cycle for each in issues if each.warp == warp) for warp in range(0, warps, 4))
    products = [each for each in issues if each.pipe == "tensor" and first <= each.cycle <= last]
    gaps = [one.cycle for one, other in pairwise(products) if other.cycle > one.cycle + one.interval]
    others = [each.cycle for each in issues if each.pipe != "tensor"]
    assert gaps
    assert all(min(abs(gap - cycle) for cycle in others) <= 32 for gap in gaps)


@pytest.mark.parametrize("arch", ["sm_80", "sm_87"])
def test_the_small_int8_shape_reaches_half_the_rate(arch):
    small, large = (hot_loop(f"int8.{arch}", 16, "--kernel", shape) for shape in ("m8n8k16", "m16n8k16"))
    assert (small["tensor_pipe_occupancy"], small["peak_share"]) == pytest.approx((1, 0.5), rel=0.02)
    assert large["peak_share"] > 0.85


@pytest.mark.parametrize(("warps", "measured"), [(1, 86), (4, 86), (8, 128), (16, 256)])
def test_ldmatrix_slows_as_measured_on_an_h100(warps, measured):
    assert hot_loop("ldmatrix.sm_90", warps)["cycles_per_iteration"] == pytest.approx(measured, rel=0.05)


@pytest.mark.parametrize("arch", ["sm_80", "sm_87"])
def test_ldmatrix_slows_on_ampere_once_shared_memory_is_full(arch):
    few, many = (hot_loop(f"ldmatrix.{arch}", warps) for warps in (1, 16))
    assert (few["bottleneck"], many["bottleneck"]) == ("latency", "shared-memory")
    assert many["cycles_per_iteration"] > 2 * few["cycles_per_iteration"]


@pytest.mark.parametrize(("cluster", "share"), [(2, 1), (4, 0.8), (8, 0.4)])
def test_thor_loses_the_sms_that_clusters_cannot_fill(cluster, share):
    loop = hot_loop("nvfp4_pair.sm_110a", 1, "--cluster", cluster)
    assert loop["peak_share"] > 0.98
    assert loop["tflops_upper_bound"] == pytest.approx(1035 * share, rel=0.02)
    assert ("cluster-layout" in {each["code"] for each in loop["assumptions"]}) == (cluster > 2)


def test_a_launch_on_thor_takes_as_much_longer_as_clusters_leave_sms_idle():
    flags = (
        "--grid",
        320,
        "--block",
        32,
        "--dynamic-shared",
        196608,
        "--parameter",
        "0x380=64",
        "--format",
        "json",
    )
    listing = QUESTIONS / "nvfp4_pair.sm_110a.sass"
    launches = [
        run("estimate", listing, *flags, "--cluster", size).document["kernels"][0]["launch"]
        for size in (2, 4, 8)
    ]
    assert [each["roofline"]["flops"] for each in launches] == pytest.approx(
        [2 * 160 * 64 * 256**3] * 3, rel=0.01
    )
    assert [launches[0]["cycles"] / each["cycles"] for each in launches] == pytest.approx(
        [1, 0.8, 0.4], rel=0.02
    )
