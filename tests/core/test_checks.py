"""A launch's result checks itself, on every architecture, and no work of a grid is lost."""

import os
import signal
import subprocess
import time
from dataclasses import replace

import pytest
from data_kernels import GPU, MB, THREADS, WAVE, codes, launch, needs_nvcc
from hypothesis import given, settings
from hypothesis import strategies as st

from sassperf.analysis.checks import why_unusable
from sassperf.core.runs import Run
from sassperf.errors import UsageError
from sassperf.isa.contents import contents_from
from sassperf.isa.launch import Buffer

pytestmark = needs_nvcc
HUGE = Buffer(1 << 36)
PARAMETERS = {
    "compact": lambda n: (HUGE, HUGE),
    "search": lambda n: (HUGE, HUGE, n),
    "checked": lambda n: (HUGE, HUGE, n),
    "gather": lambda n: (HUGE, Buffer(4096 * n)),
    "finish": lambda n: (HUGE, n, 1),
    "passes": lambda n: (HUGE, 1000 * n, 3),
    "histogram": lambda n: (HUGE, Buffer(4 * n)),
    "rounded": lambda n: (HUGE, n),
    "padded": lambda n: (HUGE, HUGE, 1000 * n),
    "first_is_long": lambda n: (HUGE, n),
}
ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]


@pytest.mark.parametrize("arch", ARCHITECTURES)
@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(PARAMETERS)), st.sampled_from([1, 100, 5000, 1 << 20]), st.integers(1, 20_000))
def test_every_launch_passes_its_checks_and_lies_in_its_range(arch, name, blocks, n):
    found = launch(name, blocks, *PARAMETERS[name](n), arch=arch).estimate
    assert found.unusable is None
    assert found.cycles_range[0] < found.cycles < found.cycles_range[1]


@pytest.mark.parametrize("size", [3998, 19_000])
def test_a_sample_that_outruns_a_pipe_is_made_larger(size):
    found = launch("rounded", 1 << 20, HUGE, size, arch="sm_75").estimate
    assert found.unusable is None
    assert found.loads["special"] == pytest.approx(0.98, abs=0.03)


def test_a_resource_over_its_peak_or_lost_work_is_unusable():
    sound = launch("padded", 5000, HUGE, HUGE, 1 << 30).estimate
    assert why_unusable(sound, 1) is None
    assert "50% of the grid's work" in why_unusable(sound, 0.5)
    assert "fma at 150%" in why_unusable(replace(sound, loads={"fma": 1.5}), 1)


def test_idle_blocks_hide_no_work():
    exact, padded = (launch("padded", n, HUGE, HUGE, 32 * MB) for n in (32 * MB // THREADS, 4 * MB))
    assert padded.estimate.dram_read_bytes == pytest.approx(512 * MB, rel=0.05)
    assert padded.cycles > exact.cycles > 1024 * MB / GPU.constants.dram_bytes_per_cycle / GPU.chip.sms


def test_a_long_first_block_counts_in_a_large_grid():
    alone, first = (launch("first_is_long", blocks, HUGE, 1_000_000).cycles for blocks in (1, 200_000))
    assert alone <= first < 1.3 * alone


def test_a_long_first_block_among_a_million_short_ones_is_usable():
    assert launch("first_is_long", 1 << 20, HUGE, 9249, arch="sm_80").estimate.unusable is None


def test_a_bound_in_double_precision_is_worked_out():
    found = launch("rounded", 1, HUGE, 1000)
    assert (found.trips_of(found.loops[0]), codes(found)) == (134, set())


def test_accesses_far_outside_their_buffer_are_unusable():
    assert "outside" in launch("padded", 4096, Buffer(MB), HUGE, MB).estimate.unusable
    assert launch("padded", 4096, Buffer(16 * MB), HUGE, MB).estimate.unusable is None


def test_a_guessed_branch_excuses_only_the_accesses_that_it_leads_to():
    assert launch("after_a_guess", 4096, Buffer(4), Buffer(4096), HUGE).estimate.unusable is None
    assert "outside" in launch("after_a_guess", 4096, Buffer(4), HUGE, Buffer(4096)).estimate.unusable


@pytest.mark.parametrize(
    ("name", "size", "rest"), [("wrapped", 16 * MB, (4 * MB - 1,)), ("modulo", 12_000_000, ())]
)
def test_an_index_that_wraps_stays_in_its_table(name, size, rest):
    found = launch(name, 132, Buffer(size), HUGE, 64 * MB, *rest).estimate
    assert found.unusable is None
    assert found.dram_read_bytes == pytest.approx(size, rel=0.1)
    assert "outside" in launch("wrapped", 132, Buffer(size), HUGE, 64 * MB, -1).estimate.unusable


def test_a_launch_whose_callee_is_unknown_is_unusable():
    assert "its time is left out" in launch("calling", 132, None, HUGE).estimate.unusable


def test_a_constant_that_is_not_given_is_unknown_beside_one_that_is():
    three, five = (contents_from(bytes([n, 0, 0, 0])) for n in (3, 5))
    both = launch("from_constants", 1, HUGE, variables={"rounds_before": three, "rounds_given": five})
    assert (both.trips_of(both.loops[0]), codes(both)) == (8, set())
    for name in ("rounds_before", "rounds_given"):
        assert "iterations-assumed" in codes(launch("from_constants", 1, HUGE, variables={name: five}))


def test_a_cooperative_launch_must_fit():
    assert launch("scaled", WAVE, HUGE, 2.0, cooperative=True).estimate.unusable is None
    with pytest.raises(UsageError, match=f"holds {WAVE} blocks"):
        launch("scaled", WAVE + 1, HUGE, 2.0, cooperative=True)


def test_a_signal_stops_the_core():
    def stop(*_):
        raise TimeoutError

    short = launch("first_is_long", 2000, HUGE, 1 << 30).run
    before = signal.signal(signal.SIGUSR1, stop)
    start = time.monotonic()
    try:
        with (
            pytest.raises(TimeoutError),
            subprocess.Popen(["sh", "-c", f"sleep 0.2; kill -USR1 {os.getpid()}"]),
        ):
            Run(short.code, short.gpu, short.placement, effort=40).time()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert time.monotonic() - start < 10
