import pytest
from flow_listings import COUNT, codes, kernel, looped, trace

from sassperf.core.roles import smallest_block


def specialised(stages=3, producer="NOP", consumer="NOP"):
    """Warp 0 copies, warp 1 schedules, and the warpgroups after the first multiply."""
    advance = f"""ULEA UR9, UR4, UR5, 0x3; UIADD3 UR4, UR4, 0x1, URZ
        UISETP.NE.AND UP0, UPT, UR4, {stages:#x}, UPT; USEL UR4, UR4, URZ, UP0"""
    return kernel(
        f"""UMOV UR4, URZ; UMOV UR5, 0x400; SHF.R.U32.HI R2, RZ, 0x5, R0; SHFL.IDX PT, R2, R2, RZ, 0x1f
        ISETP.GE.AND P0, PT, R2, 0x4, PT; @P0 BRA >consumer
        {producer}; ISETP.EQ.AND P0, PT, R2, 0x1, PT; @P0 BRA >schedule
        ISETP.NE.AND P0, PT, R2, RZ, PT; @P0 EXIT; ELECT P0, URZ, PT; @!P0 EXIT; MOV R3, 0x8000
        copy: {advance}; SYNCS.ARRIVE.TRANS64 RZ, [UR9], R3
        UTMALDG.2D [UR8], [UR16]; UTMALDG.2D [UR8], [UR18]; {COUNT}; @P6 BRA >copy; EXIT
        schedule: {COUNT}; @P6 BRA >schedule; EXIT
        consumer: {consumer}
        multiply: {advance}; wait: SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR9], R4; @!P0 BRA >wait
        HGMMA.64x128x16.F32 R24, gdesc[UR12], R24; {COUNT}; @P6 BRA >multiply; EXIT"""
    )


def test_a_wait_on_an_mbarrier_that_nothing_sets_up_is_named():
    assert "stages-assumed" in codes(trace(specialised(), threads=384))


def test_a_block_too_small_for_the_loop():
    assert "loop-not-reached" in codes(trace(specialised(), threads=128))


@pytest.mark.parametrize(
    ("code", "threads"),
    [
        (looped("BAR.SYNC 0x0"), None),
        (looped("BAR.SYNC 0x1, 0x100"), 256),
        (specialised(), 256),
        (specialised(3, "USETMAXREG.DEALLOC.CTAPOOL 0x28", "USETMAXREG.TRY_ALLOC.CTAPOOL UP1, 0xe8"), 384),
    ],
)
def test_the_smallest_block(code, threads):
    assert smallest_block(code) == threads


def test_a_named_barrier_waits_for_as_many_threads_as_it_says():
    def waits_for_ever(count):
        code = looped(f"BAR.SYNC R2, {count:#x}", "LEA.HI R2, R0, 0x8, RZ, 0x19")
        return "deadlock-broken" in codes(trace(code, threads=256))

    # Each half of the block has a barrier of its own.
    assert [waits_for_ever(count) for count in (128, 256)] == [False, True]
