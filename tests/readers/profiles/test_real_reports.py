"""Nsight Compute 2025.3's reports of data/small.cu on an H100 SXM, made smaller by data/shrink.py."""

import lzma
import re
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
from reports import tripled
from running import run

from sassperf.readers.inputs import read_inputs
from sassperf.readers.profiles import messages
from sassperf.readers.tools import find_tools

pytestmark = pytest.mark.skipif(not find_tools("nvdisasm"), reason="needs nvdisasm")

FULL, DEFAULT = (
    lzma.decompress((Path(__file__).parent / f"data/{name}.ncu-rep.xz").read_bytes())
    for name in ("full", "default")
)
CLOCK = re.compile(r"(gpc|sm|dram)__cycles_elapsed\.avg\.per_second")
TIME = re.compile(
    r"time|cycles|pcsamp|pmsampling|stall|throughput|pct_of_peak|per_second|per_cycle|warps_active"
)


def is_time(name):
    return bool(TIME.search(name)) and not CLOCK.fullmatch(name)


def test_figures_agree_with_nsight_computes_own_reading():
    saxpy, row_sums, _ = (kernel.launch for kernel in read_inputs([FULL]))
    assert (saxpy.grid, saxpy.block, saxpy.device.sms, saxpy.device.clock_mhz) == (
        (1056, 1, 1),
        (256, 1, 1),
        132,
        1993,
    )
    assert (saxpy.measured["cycles"], saxpy.measured["microseconds"]) == (138064, 69.248)
    assert (saxpy.counts.l2_sectors, saxpy.counts.dram_read_bytes) == (6291456, 134224128)
    assert sum(each.executions for each in row_sums.counts.by_address.values()) == 2899968
    assert sum(each.sectors or 0 for each in saxpy.counts.by_address.values()) == 3 * (1 << 24) // 8


def test_the_default_set_has_launches_and_times_but_no_counts():
    launches = [kernel.launch for kernel in read_inputs([DEFAULT])]
    assert [each.grid[0] for each in launches] == [1056, 512, 64]
    assert all(each.counts is None and each.measured["cycles"] > 10_000 for each in launches)


def test_times_are_read_into_measured_and_nowhere_else():
    for before, after in zip(read_inputs([FULL]), read_inputs([tripled(FULL, is_time)]), strict=True):
        assert after.launch.measured["cycles"] == 3 * before.launch.measured["cycles"]
        assert replace(after, launch=replace(after.launch, measured=before.launch.measured)) == before


def estimates(path, report, *flags):
    path.write_bytes(report)
    done = run("estimate", path, "--format", "json", "--no-cache", "--jobs", 1, *flags)
    assert done.status == 0, done.err
    return done.document["kernels"]


def test_changing_the_times_changes_no_estimate(tmp_path):
    before = estimates(tmp_path / "report.ncu-rep", FULL)
    after = estimates(tmp_path / "report.ncu-rep", tripled(FULL, is_time))
    for first, second in zip(before, after, strict=True):
        assert second["launch"].pop("measured")["cycles"] == 3 * first["launch"].pop("measured")["cycles"]
    assert after == before


def test_the_counts_stand_in_for_the_parameters(tmp_path):
    for kernel in estimates(tmp_path / "report.ncu-rep", FULL):
        launch = kernel["launch"]
        assert launch["instructions"] == pytest.approx(launch["measured"]["instructions"], rel=0.05)
        assert launch["cycles"] == pytest.approx(launch["measured"]["cycles"], rel=0.25)


def test_a_named_gpu_replaces_the_reports(tmp_path):
    own, other = (
        estimates(tmp_path / "r.ncu-rep", FULL, "--kernel", "saxpy", *flags)[0]
        for flags in ((), ("--gpu", "h100-pcie"))
    )
    assert (own["gpu"], own["launch"]["clock_mhz"], other["gpu"]) == ("h100-sxm", 1993, "h100-pcie")
    assert other["launch"]["microseconds"] > 1.3 * own["launch"]["microseconds"]


@pytest.mark.parametrize("verb", ["lint", "explain", "occupancy", "diff {}"])
def test_the_other_verbs_take_a_report(tmp_path, verb):
    (path := tmp_path / "report.ncu-rep").write_bytes(FULL)
    done = run(*verb.format(path).split(), path, "--kernel", "row_sums")
    assert done.status in (0, 1), done.err
    assert {"lint": "shared-bank-conflict", "diff {}": "unchanged"}.get(verb, "row_sums") in done.out


def test_a_report_in_zstd_frames_is_the_same_report():
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    packed = zstd.compress(DEFAULT[:1000]) + zstd.compress(DEFAULT[1000:])
    assert list(read_inputs([packed])) == list(read_inputs([DEFAULT]))
    for damaged in (packed[:-9], packed[:4] + b"\xff" * 99):
        assert "cannot be read" in list(read_inputs([damaged]))[-1].cause


def test_ranges_beside_launches_are_said_to_be_left_out():
    header = messages.Block(ranges=2).SerializeToString()
    *kernels, warning = read_inputs([DEFAULT + len(header).to_bytes(4, "little") + header])
    assert len(kernels) == 3 and "ranges (2) are left out" in warning.cause
