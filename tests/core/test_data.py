"""Launches in which data decides paths and addresses, and in which blocks meet in global memory."""

from math import prod

import pytest
from data_kernels import GPU, MB, THREADS, WAVE, codes, launch, needs_nvcc, total

from sassperf.isa.launch import Buffer

pytestmark = needs_nvcc


def address(number):
    """A pointer whose buffer has no known size."""
    return (0x7F00_0000_0000 - (number << 32)).to_bytes(8, "little")


def test_a_compaction_writes_half_of_its_items_side_by_side():
    found = launch("compact", WAVE, Buffer(64 * MB), Buffer(64 * MB))
    assert total(found, "STG", "used_bytes") == pytest.approx(WAVE * THREADS * 4 / 2, rel=0.1)
    assert total(found, "STG", "used_bytes") > 0.9 * 32 * total(found, "STG", "sectors")
    assert "random-data" in codes(found)
    assert "iterations-assumed" not in codes(found)


def test_a_binary_search_takes_as_many_steps_as_its_range_has_bits():
    found = launch("search", WAVE, Buffer(64 * MB), Buffer(64 * MB), 1024)
    assert found.trips_of(found.loops[0]) == pytest.approx(10.5, abs=0.6)


def test_a_probe_ends_when_its_last_lane_has_found_room():
    # Each lane goes on with a chance of a half, so the longest of 32 takes about log2(32) + 1.3 steps.
    found = launch("probe", WAVE, Buffer(64 * MB), Buffer(64 * MB))
    assert found.trips_of(found.loops[0]) == pytest.approx(6.3, abs=1)


@pytest.mark.parametrize("length", [300, 4096])
def test_segments_fill_the_buffer_that_their_offsets_index(length):
    found = launch("segments", 2000, Buffer(4 * 2001), Buffer(4 * 2000 * length), Buffer(MB))
    assert found.estimate.dram_read_bytes == pytest.approx(4 * 2000 * length, rel=0.05)
    assert "even-segments" in codes(found)


def test_in_a_buffer_of_unknown_size_a_segment_has_the_default_iterations():
    found = launch("segments", 2000, address(1), address(0), address(2))
    assert found.estimate.dram_read_bytes == pytest.approx(4 * 2000 * 16 * THREADS, rel=0.05)


def test_segments_end_within_an_allocation_that_several_buffers_share():
    last = Buffer(2 * MB, allocation=0, offset=2 * MB - 4 * 2000 * 200)
    found = launch("segments", 2000, Buffer(2 * MB, allocation=0), last, Buffer(MB))
    assert found.estimate.dram_read_bytes == pytest.approx(4 * 2000 * 200, rel=0.05)


def test_an_index_stays_below_the_limit_that_the_code_asserts():
    near, far = (launch("checked", WAVE, Buffer(64 * MB), Buffer(1024 * MB), limit) for limit in (8, 1 << 28))
    warps = WAVE * THREADS // 32
    assert total(near, "LDG", "sectors") == pytest.approx((4 + 1) * warps, rel=0.01)
    assert total(far, "LDG", "sectors") == pytest.approx((4 + 32) * warps, rel=0.01)


@pytest.mark.parametrize(("table", "least", "most"), [(8 * MB, 0.8, 1.2), (1024 * MB, 0.9, 1.2)])
def test_a_table_that_fits_in_l2_is_read_once(table, least, most):
    blocks = 1 << 16
    found = launch("gather", blocks, Buffer(64 * MB), Buffer(table))
    indices, lookups = 4 * blocks * THREADS, 64 * blocks * THREADS
    assert least < (found.estimate.dram_read_bytes - indices) / min(table, lookups) < most


def test_atomics_at_the_end_of_one_wave_come_after_its_work():
    alone, with_atomics = (launch("finish", GPU.chip.sms, Buffer(MB), 2000, adds) for adds in (0, 1))
    serial = GPU.chip.sms * THREADS // 32 * GPU.constants.float_atomic_interval
    assert alone.cycles > serial
    assert with_atomics.cycles - alone.cycles == pytest.approx(serial, rel=0.2)


def test_each_column_of_blocks_has_a_last_block_of_its_own():
    grid = (5, 20, 1)
    found = launch("last_block", grid, Buffer(MB), Buffer(MB))
    (store,) = (each for each in found.run.program.blocks if "STG" in each.opcodes)
    assert found.run.survey.counts[store.order] == prod(grid) // grid[1] * THREADS // 32


@pytest.mark.parametrize(("nanoseconds", "period"), [(350, 512), (1000, 1024), (1200, 2048)])
def test_a_sleep_lasts_the_next_power_of_two(nanoseconds, period):
    short, long = (launch("sleeps", 1, count, nanoseconds).cycles for count in (10, 110))
    assert (long - short) / 100 == pytest.approx(period * GPU.chip.clock_mhz / 1000, rel=0.02)


def test_a_fence_waits_for_l2():
    short, long = (launch("fences", 1, count).cycles for count in (10, 110))
    assert 650 < (long - short) / 100 < 900


def test_a_cluster_takes_a_turn_of_its_own_to_start():
    alone, paired = (launch("sleeps", 200_000, 0, 0, cluster=(size, 1, 1)) for size in (1, 2))
    assert paired.result.cycles == pytest.approx(1.5 * alone.result.cycles, rel=0.03)


def test_passes_over_more_than_l2_holds_all_come_from_dram():
    found = launch("passes", WAVE, Buffer(128 * MB), 32 * MB, 50)
    assert found.estimate.dram_read_bytes == pytest.approx(50 * 128 * MB, rel=0.1)


def test_a_cluster_shares_the_tiles_that_its_first_block_draws():
    found = launch("shared_tiles", 20, Buffer(MB), Buffer(MB), 70, cluster=(2, 1, 1))
    assert total(found, "STG", "executions") == pytest.approx(2 * 70 * THREADS // 32)
    assert codes(found) == {"counter-in-order"}


def test_two_sizes_side_by_side_are_no_offsets():
    assert codes(launch("sized", 8, Buffer(MB), Buffer(MB))) == {"iterations-assumed", "branch-not-taken"}


def test_a_lock_that_one_thread_takes_for_its_block_is_free():
    found = launch("locked", 8, Buffer(MB), Buffer(MB))
    assert total(found, "ATOMG", "executions") == 8
    assert "polling-succeeds" in codes(found)
