"""Whole launches. Counts and traffic are exact; times are only compared with each other."""

from dataclasses import replace

import pytest
from flow_listings import kernel, little_effort

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.core.profile import Change
from sassperf.errors import InputError, UsageError
from sassperf.isa.kernel import Resources
from sassperf.isa.launch import Buffer, Launch
from sassperf.machine.catalog import load_gpu
from sassperf.options import Options

SMS = load_gpu("h100-sxm").chip.sms
MB = 1 << 20
# Every kernel takes (source, target, n), and has its thread's index in the grid in R0.
RESOURCES = Resources(32, 0, parameters=((0x210, 8), (0x218, 8), (0x220, 4)))
START = """S2R R0, SR_TID.X; S2R R3, SR_CTAID.X; IMAD R0, R3, c[0x0][0x0], R0
    LDC.64 R4, c[0x0][0x210]; LDC.64 R6, c[0x0][0x218]; MOV R2, RZ"""
BEFORE = 6
NEXT = "IADD3 R2, R2, 0x1, RZ; ISETP.LT.AND P0, PT, R2, c[0x0][0x220], PT; @P0 BRA >top"
CHAIN = f"top: FFMA R8, R8, R9, R10; {NEXT}; EXIT"
GRID_STRIDE = """MOV R3, c[0x0][0xc]; ISETP.GE.AND P0, PT, R0, c[0x0][0x220], PT; @P0 EXIT
    top: FFMA R8, R8, R9, R10; IMAD R0, R3, c[0x0][0x0], R0
    ISETP.LT.AND P0, PT, R0, c[0x0][0x220], PT; @P0 BRA >top; EXIT"""
COPY = """IMAD.WIDE R4, R0, 0x10, R4; IMAD.WIDE R6, R0, 0x10, R6
    LDG.E.128 R8, desc[UR4][R4.64]; STG.E.128 desc[UR4][R6.64], R8; EXIT"""
SUM = "LDG.E.128 R8, desc[UR4][R12.64]; FADD R14, R14, R8"
READ = f"IMAD.WIDE R12, R0, 0x10, R4; {SUM}; EXIT"


def analysed(text, blocks, n=1, threads=256, resources=RESOURCES, caches="cold", **fields):
    launch = Launch((blocks, 1, 1), (threads, 1, 1), parameters=(Buffer(1 << 32), Buffer(1 << 32), n))
    code = kernel(text, START, resources=resources, launch=replace(launch, **fields))
    return KernelAnalysis(code, Options(gpu="h100-sxm", caches=caches))


def estimate(*arguments, **fields):
    return analysed(*arguments, **fields).launched.estimate


def working(launch):
    return launch.cycles - launch.overhead_cycles


def codes(launch):
    return {each.code for each in launch.assumptions} - {"control-words-derived"}


@pytest.mark.parametrize(("blocks", "threads"), [(1, 32), (7, 100), (5000, 256)])
@pytest.mark.parametrize("n", [1, 3, 1000, 1_000_003])
def test_instructions_are_counted_exactly(blocks, threads, n):
    launch = estimate(CHAIN, blocks, n, threads)
    assert launch.instructions == blocks * -(-threads // 32) * (BEFORE + 4 * n + 1)
    assert not codes(launch)


@pytest.mark.parametrize("n", [1, 33, 2048, 2049, 100_000])
def test_a_grid_stride_loop_runs_while_any_lane_has_work(n):
    iterations, busy_warps = -(-n // 32), min(64, -(-n // 32))
    assert estimate(GRID_STRIDE, 8, n).instructions == 64 * (BEFORE + 3) + 4 * iterations + busy_warps


def test_a_branch_on_the_lane_runs_both_sides_and_one_on_the_warp_only_one():
    text = """LOP3.LUT R3, R0, {:#x}, RZ, 0xc0, !PT; ISETP.NE.AND P0, PT, R3, RZ, PT; @P0 BRA >other
        FADD R8, R8, R9; FADD R8, R8, R9; BRA >join; other: FMUL R8, R8, R9; join: EXIT"""
    by_lane, by_warp = (estimate(text.format(bit), 1, threads=64).instructions for bit in (1, 32))
    assert (by_lane, by_warp) == (2 * (BEFORE + 4 + 3 + 1), 2 * (BEFORE + 4) + 3 + 1)


def test_work_in_every_eighth_iteration_survives_skipping():
    text = f"""top: LOP3.LUT R3, R2, 0x7, RZ, 0xc0, !PT; ISETP.NE.AND P1, PT, R3, RZ, PT; @P1 BRA >next
        FFMA R8, R8, R9, R10; next: {NEXT}; EXIT"""
    assert estimate(text, 1, 800_001, 32).instructions == BEFORE + 6 * 800_001 + 100_001 + 1


def test_skipping_stops_where_a_branch_changes_its_way():
    text = f"""top: ISETP.LT.AND P1, PT, R2, 0x493e0, PT; @P1 BRA >next
        FFMA R8, R8, R9, R10; next: {NEXT}; EXIT"""
    assert estimate(text, 1, 1_000_000, 32).instructions == BEFORE + 5 * 1_000_000 + 700_000 + 1


def test_skipped_iterations_take_as_long_as_those_that_are_run():
    few, more, skipped = (estimate(CHAIN, SMS, n).cycles for n in (100, 300, 1_000_100))
    assert (skipped - few) / 1_000_000 == pytest.approx((more - few) / 200, rel=0.02)


def test_a_loop_reports_its_iterations_and_share():
    analysis = analysed(CHAIN, SMS, 5000)
    (loop,) = (each.estimate for each in analysis.loops)
    assert loop.trips == pytest.approx(5000, rel=0.001)
    assert loop.share > 0.95
    assert loop.share + analysis.launched.estimate.outside_loops == pytest.approx(1, abs=0.001)


def test_the_loop_that_runs_longest_is_hot_whatever_its_size():
    wide = "FFMA R8, R8, R9, R10; " * 20
    text = (
        f"""first: {wide} IADD3 R3, R3, 0x1, RZ; ISETP.LT.AND P0, PT, R3, 0x64, PT; @P0 BRA >first; {CHAIN}"""
    )
    starts = [analysed(text, 1, n).hot_loops[0].loop.start for n in (2, 100_000)]
    assert starts == [16 * BEFORE, 16 * (BEFORE + 23)]


def test_one_block_more_than_a_wave_costs_a_second_wave():
    alone = {"n": 2000, "threads": 128, "dynamic_shared": 200_000}
    one, full, over, two = (estimate(CHAIN, blocks, **alone) for blocks in (1, SMS, SMS + 1, 2 * SMS))
    assert (full.blocks_per_sm, full.waves, two.waves) == (1, 1, 2)
    assert working(full) == pytest.approx(working(one), rel=0.05)
    assert working(over) == pytest.approx(2 * working(full), rel=0.1)
    assert working(over) == pytest.approx(working(two), rel=0.05)
    assert one.bottleneck == "too-few-blocks"


@pytest.mark.parametrize(("text", "n"), [(CHAIN, 20), (COPY, 1)], ids=["arithmetic", "copy"])
def test_ten_times_the_grid_takes_ten_times_as_long(text, n):
    small, large = (estimate(text, waves * 8 * SMS, n) for waves in (50, 500))
    assert large.instructions == 10 * small.instructions
    assert working(large) == pytest.approx(10 * working(small), rel=0.1)


def test_the_largest_grid_is_estimated():
    launch = estimate(CHAIN, 1, 2, 32, grid=(2**31 - 1, 65535, 1))
    assert launch.instructions == pytest.approx((2**31 - 1) * 65535 * (BEFORE + 9))


def test_a_large_copy_moves_every_byte_once_and_is_bound_by_dram():
    launch = estimate(COPY, 1024 * MB // 4096)
    assert launch.dram_read_bytes == pytest.approx(1024 * MB, rel=0.01)
    # What L2 still holds at the end is not written.
    assert 970 * MB < launch.dram_write_bytes <= 1024 * MB
    assert launch.l2_sectors == pytest.approx(2048 * MB / 32, rel=0.01)
    assert launch.bottleneck == "dram"
    assert 0.7 < launch.traffic[-1].peak_share < 1


def test_warm_caches_hold_only_what_fits():
    cold, warm = (estimate(READ, 8 * MB // 4096, caches=each) for each in ("cold", "warm"))
    assert cold.dram_read_bytes == pytest.approx(8 * MB, rel=0.01)
    assert warm.dram_read_bytes == 0
    assert working(warm) < working(cold)
    assert estimate(READ, 1024 * MB // 4096, caches="warm").dram_read_bytes > 950 * MB


@pytest.mark.parametrize(("size", "passes"), [(4 * MB, 1), (256 * MB, 4)])
def test_blocks_share_through_l2_what_fits_in_it(size, passes):
    text = f"LOP3.LUT R0, R0, {size // 16 - 1:#x}, RZ, 0xc0, !PT; {READ}"
    assert estimate(text, 4 * size // 4096).dram_read_bytes == pytest.approx(passes * size, rel=0.1)


def test_lines_that_two_sms_share_by_halves_cost_dram_more():
    # Groups of four lanes read 64 bytes. Two neighbouring blocks share 64 lines.
    halves = f"""S2R R0, SR_TID.X; LOP3.LUT R8, R0, 0x3, RZ, 0xc0, !PT; SHF.R.U32.HI R0, RZ, 0x2, R0
        IMAD R0, R0, 0x8, R8; LOP3.LUT R8, R3, 0x1, RZ, 0xc0, !PT; SHF.R.U32.HI R3, RZ, 0x1, R3
        IMAD R0, R8, 0x4, R0; IMAD R0, R3, 0x200, R0; {READ}"""
    whole, shared = (estimate(text, 256 * MB // 4096) for text in (READ, halves))
    assert shared.dram_read_bytes == pytest.approx(whole.dram_read_bytes, rel=0.02)
    assert 1.07 < working(shared) / working(whole) < 1.25


def test_reads_that_merge_still_cost_their_requests():
    loads = "; ".join(f"LDG.E.128.STRONG.GPU R{16 + 4 * n}, desc[UR4][R12.64+{n << 22:#x}]" for n in range(3))
    text = f"""S2R R0, SR_TID.X; IMAD.WIDE R12, R0, 0x10, R4; top: {loads}
        FADD R14, R16, R20; FADD R14, R14, R24; IADD3 R12, R12, 0x4000, RZ; {NEXT}; EXIT"""
    launch = estimate(text, SMS, 32, 1024, caches="warm")
    # Each SM of an H100 got 74 bytes a cycle where all read one stream, and 30 where each read its own.
    assert 32 * 3 * 0x4000 / working(launch) == pytest.approx(74, rel=0.1)


def test_a_stride_wastes_sectors_and_a_what_if_wins_them_back():
    text = "IMAD.WIDE R4, R0, {:#x}, R4; LDG.E R8, desc[UR4][R4.64]; FADD R9, R9, R8; EXIT"
    dense, strided = (analysed(text.format(stride), 50_000).launched for stride in (4, 128))
    assert strided.estimate.l2_sectors == pytest.approx(8 * dense.estimate.l2_sectors, rel=0.01)
    assert strided.cycles > 3 * dense.cycles
    assert strided.what_if(Change(coalesced=frozenset({16 * (BEFORE + 1)}))) < strided.cycles / 2
    assert strided.what_if(Change()) == strided.cycles


def test_the_same_launch_gives_the_same_estimate():
    first = estimate(COPY, 3000)
    estimate(CHAIN, 50, 50)
    assert estimate(COPY, 3000) == first


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("grid", {"grid": (1, 65536, 1)}),
        ("grid", {"grid": (0, 1, 1)}),
        ("block", {"block": (1024, 2, 1)}),
        ("block", {"resources": replace(RESOURCES, max_threads=128)}),
        ("block", {"resources": replace(RESOURCES, required_block=(128, 2, 1))}),
        ("block", {"threads": 1024, "resources": replace(RESOURCES, registers=128)}),
        ("cluster", {"cluster": (3, 1, 1)}),
        ("cluster", {"cluster": (64, 1, 1)}),
        ("dynamic_shared", {"dynamic_shared": MB}),
        ("dynamic_shared", {"dynamic_shared": -1}),
        ("parameters", {"parameters": (None, None, b"12345")}),
        ("parameters", {"parameters": (None, None, Buffer(8))}),
    ],
)
def test_a_launch_that_cannot_run_names_its_field(field, fields):
    with pytest.raises(UsageError, match=rf"^{field}\b"):
        estimate(CHAIN, 64, **fields)


def test_a_loop_on_an_unknown_parameter_is_an_assumption():
    assert codes(estimate(CHAIN, 4, None)) >= {"iterations-assumed", "parameters-unknown"}


def test_a_loop_on_loaded_data_runs_the_assumed_iterations():
    text = f"LDG.E R3, desc[UR4][R4.64]; {CHAIN.replace('c[0x0][0x220]', 'R3')}"
    analysis = analysed(text, 1, threads=32)
    short, long = (analysis.with_default_iterations(n).launched.estimate for n in (10, 30))
    assert "iterations-assumed" in codes(short)
    assert long.instructions - short.instructions == 4 * 20


def test_an_endless_loop_is_cut_and_reported():
    text = "top: FFMA R8, R8, R9, R10; ISETP.EQ.AND P0, PT, R2, RZ, PT; @P0 BRA >top; EXIT"
    with little_effort():
        assert "launch-cut" in codes(estimate(text, 1, threads=32))


def test_a_barrier_that_waits_for_more_threads_than_there_are_gives_no_figure():
    text = "BAR.SYNC 0x1, 0x80; FADD R8, R8, R9; EXIT"
    assert not codes(estimate(text, 1, threads=128))
    with pytest.raises(InputError, match="deadlocks, so it has no time: warps wait for ever at 0x"):
        estimate(text, 1, threads=64)


# Blocks that the grid's pattern foretells are not interpreted. Those that depart from it must be.
EXTRA = "IMAD.WIDE R12, R0, 0x10, R4; {}; @!P0 BRA >last; FMUL R8, R8, R9; FMUL R8, R8, R9; last: " + SUM


@pytest.mark.parametrize(
    ("test", "long_blocks"),
    [
        ("MOV R9, R3; ISETP.EQ.AND P0, PT, R9, 0x1f5, PT", 1),
        ("LOP3.LUT R9, R3, 0x3f, RZ, 0xc0, !PT; ISETP.EQ.AND P0, PT, R9, 0x25, PT", 16),
        ("IADD3 R9, R3, -0x190, RZ; ISETP.LT.U32.AND P0, PT, R9, 0x14, PT", 20),
    ],
)
def test_blocks_that_take_other_paths_are_found_among_evenly_moving_addresses(test, long_blocks):
    launch = estimate(f"{EXTRA.format(test)}; EXIT", 1000, threads=32)
    assert launch.instructions == 1000 * (BEFORE + 7) + 2 * long_blocks


@pytest.mark.parametrize(("kept_bits", "tiles"), [(0x7, 8), (0x307, 32), (0x3F0, 63)])
def test_addresses_that_wrap_or_jump_are_followed(kept_bits, tiles):
    tile = f"S2R R0, SR_TID.X; LOP3.LUT R3, R3, {kept_bits:#x}, RZ, 0xc0, !PT; IMAD R0, R3, 0x40, R0"
    assert estimate(f"{tile}; {READ}", 1000, threads=64).dram_read_bytes == tiles * 64 * 16


def near(measured, share=0.1):
    """Of a figure from corpus/rules/launches on an H100."""
    return pytest.approx(measured, rel=share)


def test_reads_from_l2_hide_behind_writes_to_it():
    def cycles(loads):
        reads = "".join(f"LDG.E.STRONG.GPU R{8 + n}, desc[UR4][R4.64+{n << 21:#x}]; " for n in range(loads))
        text = f"""LOP3.LUT R0, R0, 0x7ffff, RZ, 0xc0, !PT; IMAD.WIDE R4, R0, 0x4, R4
            IMAD.WIDE R6, R0, 0x4, R6; {reads} IADD3 R8, R8, R9, RZ; STG.E desc[UR4][R6.64], R8; EXIT"""
        launch = estimate(text, 32768, threads=1024, caches="warm")
        assert launch.dram_read_bytes == 0
        return launch.loads["l2"] * launch.cycles / (32768 * 32 / SMS)

    assert (cycles(0), cycles(2)) == (near(8.35), near(10.6))


def test_a_copy_by_bytes_is_slower_than_one_by_vectors():
    loads = "".join(f"LDG.E.U8 R{8 + n}, desc[UR4][R4.64+{256 * n:#x}]; " for n in range(4))
    stores = "".join(f"STG.E.U8 desc[UR4][R6.64+{256 * n:#x}], R{8 + n}; " for n in range(4))
    text = f"""IMAD R0, R3, 0x300, R0; IMAD.WIDE R4, R0, 0x1, R4; IMAD.WIDE R6, R0, 0x1, R6
        {loads} {stores} EXIT"""
    assert estimate(text, 132 * 1024).cycles == near(223_000, 0.12)
    assert estimate(COPY, 132 * 256).cycles == near(183_000)


@pytest.mark.parametrize(("threads", "measured"), [(32, 742), (1024, 944)])
def test_fences_are_served_in_rounds(threads, measured):
    launch = estimate(f"top: MEMBAR.SC.GPU; {NEXT}; EXIT", SMS, 64, threads, caches="warm")
    assert working(launch) / 64 == near(measured)


def test_system_fences_take_turns_behind_writes_to_dram():
    launch = estimate(COPY.replace("EXIT", "MEMBAR.SC.SYS; EXIT"), 32768)
    assert launch.cycles / (32768 * 8 / SMS) == near(245, 0.15)


@pytest.mark.parametrize(("words", "measured"), [(16, 0), (40, 0.23), (64, 0.66)])
def test_spills_that_outgrow_l2_reach_dram(words, measured):
    stores = "; ".join(f"STL [R1+{4 * n:#x}], R2" for n in range(words))
    launch = estimate(f"MOV R1, 0x1000; top: {stores}; {NEXT}; EXIT", 4 * SMS, 24)
    stored = 4 * SMS * 256 * 24 * 4 * words
    assert launch.dram_write_bytes / stored == pytest.approx(measured, abs=0.1)


def test_rows_that_are_alike_are_counted_exactly_however_their_blocks_differ():
    body = "; ".join(["FFMA R8, R8, R9, R10"] * 8)
    irregular = "LOP3.LUT R12, R2, R3, RZ, 0x3c, !PT; IMAD R12, R12, R12, RZ; IMAD.WIDE R14, R12, 0x4, R4"
    triangle = f"""top: {body}; {irregular}; LDG.E R11, desc[UR4][R14.64]; IADD3 R2, R2, 0x1, RZ
        ISETP.LE.AND P0, PT, R2, R3, PT; @P0 BRA >top; EXIT"""
    launch = estimate(triangle, 1, grid=(37, 1001, 1))
    assert launch.instructions == 8 * 1001 * (37 * (BEFORE + 1) + 15 * sum(range(38)))


def test_a_quotient_in_floats_is_followed_through_the_return_register():
    divided = """I2FP.F32.U32 R8, R3; FMUL R8, R8, 0.5; RPCMOV.32 Rpc.LO, R8; MOV R8, RZ; RPCMOV.32 R8, Rpc.LO
        F2I.U32.TRUNC.NTZ R8, R8; STS [RZ], R8; LDS R11, [RZ]
        top: FFMA R12, R12, R9, R10; IADD3 R2, R2, 0x1, RZ; ISETP.LE.AND P0, PT, R2, R11, PT
        @P0 BRA >top; EXIT"""
    launch = estimate(divided, 8, threads=32)
    assert [each.code for each in launch.assumptions] == ["control-words-derived"]
    assert launch.instructions == 8 * (BEFORE + 9) + 4 * 2 * (1 + 2 + 3 + 4)
