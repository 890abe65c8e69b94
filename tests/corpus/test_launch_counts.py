"""The instructions of real launches, against Nsight Compute's counts on an H100."""

import zlib

import pytest

import sassperf
from corpus.launch_sets import SPINNING, LaunchSet
from sassperf.readers.tools import find_tools

FOLLOWS_DATA = {"branch-divergent", "branch-not-taken", "branch-taken", "guard-assumed", "iterations-assumed"}


@pytest.mark.skipif(not find_tools("nvdisasm"), reason="needs nvdisasm")
def test_a_launch_that_guesses_no_path_has_the_measured_instructions(tmp_path):
    launches = LaunchSet()
    rows = (row for row in launches.measured() if row.family not in SPINNING)
    chosen = sorted(rows, key=lambda row: zlib.crc32(row.name.encode()))[:10]
    measured = {row.name: row.instructions for row in chosen}
    report = sassperf.estimate(launches.unpack(measured, tmp_path), sassperf.Options(gpu=launches.gpu))
    assert len(report.kernels) == len(measured)
    counted = {
        kernel.launch.name: kernel.launch.instructions
        for kernel in report.kernels
        if FOLLOWS_DATA.isdisjoint(each.code for each in kernel.launch.assumptions)
    }
    assert len(counted) >= len(measured) / 2
    assert counted == pytest.approx({name: measured[name] for name in counted}, rel=0.03)
