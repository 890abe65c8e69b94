"""wgmma, TMA and rings of stages. Figures in the assertions were measured on an H100."""

import pytest
from flow_listings import COUNT, kernel, looped

from corpus.cases import read_cases
from corpus.predictions import predict
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.core.roles import smallest_block
from sassperf.options import Options

MULTIPLY = "HGMMA.64x128x16.F32 R24, gdesc[UR12], R24"
WAIT = "WARPGROUP.DEPBAR.LE gsb0, {}"


def batch(count=4, product=MULTIPLY):
    return f"WARPGROUP.ARRIVE; {f'{product}; ' * (count - 1)}{product}, gsb0"


def estimates(code, warps=4, **options):
    return [loop.estimate for loop in KernelAnalysis(code, Options(warps=warps, **options)).loops]


def cycles(code, warps=4, **options):
    return estimates(code, warps, **options)[0].cycles_per_iteration


def codes(estimate):
    return {assumption.code for assumption in estimate.assumptions}


def ring(stages=4, pending=0, stage_bytes=0x6000, copy=None, release=True, peek=False):
    """The first warp fills stages, and the second warpgroup multiplies a 64x128x64 tile a stage."""
    initialise = "; ".join(
        f"SYNCS.EXCH.64 URZ, [URZ+{at:#x}], UR10; SYNCS.EXCH.64 URZ, [URZ+{at + 0x100:#x}], UR14"
        for at in range(0x400, 0x400 + 8 * stages, 8)
    )
    advance = f"""UIADD3 UR4, UR4, 0x1, URZ; UISETP.NE.AND UP0, UPT, UR4, {stages:#x}, UPT
        USEL UR4, UR4, URZ, UP0; @!UP0 LOP3.LUT R4, R4, 0x80000000, RZ, 0x3c, !PT; {COUNT}"""
    copy = copy or "@P1 SYNCS.ARRIVE.TRANS64 RZ, [UR9], R3; UTMALDG.2D [UR8], [UR16]"
    # With a group left pending, the stage that is handed back is the one before.
    arrive = (
        f"@P1 SYNCS.ARRIVE.TRANS64.A1T0 RZ, [{'UR6' if pending else 'UR9'}+0x100], RZ" if release else "NOP"
    )
    ahead = "ULEA UR7, UR4, UR5, 0x3; SYNCS.PHASECHK.TRANS64.TRYWAIT P3, [UR7], R4" if peek else "NOP"
    return kernel(
        f"""UMOV UR10, 0x1ffffe; UMOV UR11, URZ; UMOV UR14, 0x1ffff8; UMOV UR15, URZ; UMOV UR6, 0x800
        ISETP.GE.AND P0, PT, R0, 0x20, PT; @P0 BRA >ready; {initialise}
        ready: BAR.SYNC 0x0; UMOV UR4, URZ; UMOV UR5, 0x400; MOV R4, RZ; MOV R3, {stage_bytes:#x}
        ELECT P1, URZ, PT; IMAD.SHL.U32 R6, R0, 0x10, RZ; MOV R10, R6; MOV R11, RZ
        ISETP.GE.AND P2, PT, R0, 0x80, PT; @P2 BRA >multiply; @P0 EXIT; MOV R4, 0x80000000
        fill: ULEA UR9, UR4, UR5, 0x3
        empty: SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR9+0x100], R4; @!P0 BRA >empty
        {copy}; {advance}; @P6 BRA >fill; EXIT
        multiply: ULEA UR9, UR4, UR5, 0x3; full: SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR9], R4; @!P0 BRA >full
        {batch()}; {WAIT.format(hex(pending))}; {arrive}; UMOV UR6, UR9; {advance}; {ahead}
        @P6 BRA >multiply; EXIT"""
    )


def test_a_wide_multiply_pauses_a_running_wgmma():
    body = f"{batch(8)}; {WAIT.format('0x1')}; {{}} R8, R10, R11, R12"
    assert cycles(looped(body.format("IMAD"))) == pytest.approx(512, abs=2)
    assert cycles(looped(body.format("IMAD.WIDE"))) == pytest.approx(512 + 14, abs=2)


def test_loads_get_a_quarter_of_the_cycles_under_wgmma():
    from_registers = "HGMMA.64x128x16.F32 R24, R96, gdesc[UR12], R24"
    loads = "; ".join(f"LDS.128 R{100 + 4 * number}, [R4]" for number in range(16))
    code = looped(
        f"{batch(4, from_registers)}; {WAIT.format('0x1')}; {loads}", "IMAD.SHL.U32 R4, R0, 0x10, RZ"
    )
    # 64 of the loads' 256 wavefronts pass during the 256 cycles of wgmma.
    assert cycles(code) == pytest.approx(256 + 192, rel=0.05)


def test_only_a_warpgroups_first_warp_waits_for_the_queue():
    (loop,) = estimates(looped(f"{batch()}; {WAIT.format('0x1')}"), warps=8)
    assert 0.1 < loop.stalls["mio_throttle"] / loop.cycles_per_iteration <= 0.25


def test_a_stage_is_handed_back_once_its_products_are_waited_for():
    deep, two, one = (
        cycles(ring(stages, pending, 0x4000), 8) for stages, pending in [(6, 1), (2, 1), (1, 0)]
    )
    assert deep == pytest.approx(256, rel=0.02)
    # With one group left pending, two stages hide none of a copy's latency. One stage adds the products.
    assert two > 500
    assert one - two == pytest.approx(256, rel=0.25)
    assert cycles(ring(2, 0, 0x4000), 8) == pytest.approx(one / 2, rel=0.1)


def test_consumers_that_wait_for_their_turn_count_in_the_iteration():
    name = "pingpong_m64_n128_consumers2_stages4_pending1"
    (found,) = predict(
        each for each in read_cases("extended") if (each.family, each.kernel) == ("specialised", name)
    )
    assert "consumers-take-turns" in codes(found.loop)
    assert (found.loop.warps, found.cycles) == (8, pytest.approx(found.case.cycles, rel=0.05))


def test_a_producer_and_its_consumers_are_both_hot_and_keep_one_pace():
    consumers, producer = KernelAnalysis(ring(6, 1, 0xC000), Options(warps=8)).hot_loops
    assert (consumers.estimate.warps, producer.estimate.warps) == (4, 1)
    assert consumers.estimate.bottleneck == "global-memory"
    for loop in (consumers, producer):
        assert loop.timing.cycles == pytest.approx(0xC000 / loop.gpu.constants.l2_bytes_per_cycle, rel=0.03)
        assert codes(loop.estimate).isdisjoint({"deadlock-broken", "stages-assumed"})


def test_a_peek_at_the_next_stage_takes_no_second_one():
    assert cycles(ring(6, peek=True), 8, memory="dram") == pytest.approx(
        cycles(ring(6), 8, memory="dram"), rel=0.03
    )


def test_a_slow_producer_sets_the_consumers_pace():
    copy = (
        "LDG.E.128 R12, desc[UR6][R10.64]; STS.128 [R6], R12; " * 4
        + "@P1 SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR9], RZ"
    )
    consumers, producer = estimates(ring(copy=copy), 8)
    assert consumers.cycles_per_iteration == pytest.approx(producer.cycles_per_iteration, rel=0.02)
    assert consumers.cycles_per_iteration > 1000


@pytest.mark.parametrize("broken", [ring(release=False), ring(1, 1)])
def test_a_ring_that_stops_has_a_figure_that_says_so(broken):
    consumers = estimates(broken, 8)[0]
    assert "deadlock-broken" in codes(consumers)
    assert 256 <= consumers.cycles_per_iteration < 1500


def test_a_bulk_store_sends_what_was_staged():
    stores = "; ".join(f"STS.128 [R4+{0x800 * number:#x}], R8" for number in range(8))
    body = f"{stores}; BAR.SYNC 0x0; ISETP.EQ.AND P0, PT, R0, RZ, PT; @P0 UTMASTG.2D [UR8], [UR16]"
    (loop,) = estimates(looped(body, "IMAD.SHL.U32 R4, R0, 0x10, RZ"))
    assert loop.cycles_per_iteration == pytest.approx(16384 / 32, rel=0.02)
    assert "bulk-store-size" in codes(loop)


def test_register_budgets_outrank_a_split_barriers_count():
    code = kernel(
        f"""ISETP.GE.AND P0, PT, R0, 0x80, PT; @P0 BRA >consumer; USETMAXREG.DEALLOC.CTAPOOL 0x28; EXIT
        consumer: USETMAXREG.TRY_ALLOC.CTAPOOL UP1, 0xe8
        top: BAR.ARV 0x9, 0x200; {batch()}; BAR.SYNC 0x9, 0x200; {COUNT}; @P6 BRA >top; EXIT"""
    )
    assert smallest_block(code) == 384


@pytest.mark.parametrize(
    "name",
    [
        "dense_fp16_128x256x64_warps8_stages3",  # IMAD.WIDE under wgmma.
        "dense_i8_128x256x128_warps8_stages3",  # cp.async waits for the link.
        "dense_fp8e4nv_64x256x64_warps4_stages4",  # Its operands leave the registers at half the rate.
        "tma_fp16_128x128x64_warps4_stages2",  # A bulk copy's latency.
    ],
)
def test_triton_pipelines(name):
    (prediction,) = predict(case for case in read_cases("extended") if case.file == f"triton_matmul_{name}")
    assert prediction.cycles == pytest.approx(prediction.case.cycles, rel=0.1)
