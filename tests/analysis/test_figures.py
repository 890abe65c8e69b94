import re

import pytest
from running import SAMPLES, loop_listing

import sassperf
from sassperf import Options


def hottest(source, details=False, **options):
    return sassperf.estimate(source, Options(**options), details=details).kernels[0].loops[0]


def test_tensor_work_is_counted_against_the_products_peak():
    loop = hottest(SAMPLES / "hgemm.sm_80.sass", warps=8)
    assert loop.macs_per_iteration == 128 * 128 * 32
    assert loop.mac_type == "tensor f16"
    assert loop.peak_share == pytest.approx(128 * 128 * 32 / loop.cycles_per_iteration / 1024, abs=1e-3)
    assert loop.tflops_upper_bound == pytest.approx(312 * loop.peak_share, rel=0.01)


def test_the_three_tensor_figures_differ():
    geforce = hottest(SAMPLES / "questions/three_mma.sm_86.sass", warps=16, gpu="rtx3090", kernel="f32")
    assert geforce.tensor_pipe_occupancy > 0.95
    assert geforce.ncu_tensor_active == pytest.approx(geforce.tensor_pipe_occupancy / 2, abs=0.01)
    hopper = hottest(SAMPLES / "hgemm.sm_90.sass", warps=8)
    assert hopper.peak_share == pytest.approx(hopper.tensor_pipe_occupancy * 2 / 3, abs=0.02)


def test_scalar_work_is_counted_against_the_scalar_peak():
    loop = hottest(SAMPLES / "scalar.sm_90.sass", warps=8, kernel="polynomials")
    assert (loop.macs_per_iteration, loop.mac_type) == (64 * 32 * 8, "scalar f32")
    assert loop.peak_share == pytest.approx(loop.macs_per_cycle / 128, abs=1e-3)


def test_a_move_through_the_half_pipe_is_no_arithmetic():
    loop = hottest(loop_listing("HFMA2.MMA R4, -RZ, RZ, 0, 0"), warps=4)
    assert (loop.macs_per_iteration, loop.mac_type, loop.peak_share) == (0, None, 0)


def test_clusters_lower_the_whole_gpu_figure_and_nothing_else():
    pairs, fours = (hottest(SAMPLES / "hgemm.sm_90.sass", warps=8, cluster=size) for size in (2, 4))
    assert fours.cycles_per_iteration == pairs.cycles_per_iteration
    assert fours.tflops_upper_bound == pytest.approx(pairs.tflops_upper_bound * 120 / 132, rel=1e-3)


def test_other_warp_counts_are_what_the_flag_would_give():
    source = SAMPLES / "hgemm.sm_80.sass"
    counts = hottest(source, details=True, warps=8).details.warp_counts
    assert len(counts) > 1
    for count in counts:
        assert count.cycles_per_iteration == hottest(source, warps=count.warps).cycles_per_iteration


def test_paths_that_differ_much_are_both_timed():
    skipped = ["MUFU.RCP R9, R9"] * 12
    text = loop_listing("ISETP.NE.AND P1, PT, R2, c[0x0][0x214], PT", "@P1 BRA 0xf0", *skipped)
    shortest, longest = hottest(text, details=True, warps=4).details.paths
    assert longest.instructions == shortest.instructions + 12
    assert longest.cycles_per_iteration > shortest.cycles_per_iteration + 50
    for taken, path in ((True, shortest), (False, longest)):
        assert (
            hottest(text, warps=4, branches={0x20: taken}).cycles_per_iteration == path.cycles_per_iteration
        )


def test_derived_control_words_are_labelled():
    listed = (SAMPLES / "hgemm.sm_80.sass").read_text()
    stripped = re.sub(r"/\* 0x\w+ \*/", "", listed)
    for text, derived in ((listed, False), (stripped, True)):
        assert (
            "control-words-derived" in [each.code for each in hottest(text, warps=8).assumptions]
        ) == derived


def test_set_up_loops_are_not_hot():
    loops = sassperf.estimate(SAMPLES / "tile.sm_90.sass").kernels[0].loops
    assert len(loops) > 1
    assert [(loop.start, loop.end) for loop in loops if loop.hot] == [(0x8C0, 0xBE0)]


def test_a_block_is_large_enough_for_the_codes_barriers():
    text = loop_listing("BAR.SYNC 0x1, 0x180")
    (kernel,) = sassperf.estimate(text, details=True).kernels
    assert (kernel.block, kernel.block_source, kernel.warps) == ((384, 1, 1), "code", 12)
    assert [count.warps for count in kernel.loops[0].details.warp_counts] == [12, 24, 48]


def test_where_loads_hit_is_stated_only_of_loops_that_load():
    def codes(*body, **options):
        return [guess.code for guess in hottest(loop_listing(*body), **options).assumptions]

    assert "loads-hit-l2" in codes("LDG.E R8, [R4.64]")
    assert "loads-from-dram" in codes("LDG.E R8, [R4.64]", memory="dram")
    assert "loads-hit-l2" not in codes("FADD R8, R8, R4")
