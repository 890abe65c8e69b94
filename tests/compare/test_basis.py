import pytest
from building import ffmas, judged, kernel, loop

LOAD = ["IMAD.WIDE R6, R2, 0x1000, R4", "LDG.E R8, desc[UR4][R6.64]"]
STORE = ["STG.E desc[UR4][R6.64+0x800], R10"]
FIXED_LOAD = ["LDS R9, [R4]"]
XOR = ["LOP3.LUT R10, R10, R8, RZ, 0x3c, !PT"]
MMA = ["HMMA.16816.F32 R16, R20, R24, R16"]
SPILL = ["STL [R1], R10", "LDL R10, [R1]"]


def copy(width):
    return [LOAD[0], f"LDG.E{width} R8, desc[UR4][R6.64]", f"STG.E{width} desc[UR4][R6.64+0x800], R8"]


SAME_WORK = {
    "not fused": (loop(*ffmas(4)), loop(*["FMUL R13, R10, R11", "FADD R10, R13, R12"] * 4), "macs"),
    "a load not hoisted": (loop(*LOAD, *XOR), loop(*LOAD, *FIXED_LOAD * 3, *XOR), "bytes"),
    "loads and arithmetic not hoisted": (
        loop(*LOAD, *ffmas(2)),
        loop(*LOAD, *FIXED_LOAD * 2, *ffmas(6)),
        "bytes",
    ),
    "spills": (loop(*LOAD, *ffmas(2)), loop(*LOAD, *SPILL * 9, *ffmas(2)), "macs"),
    "more arithmetic on each element": (loop(*LOAD, *ffmas(2)), loop(*LOAD, *ffmas(8)), "bytes"),
    "more arithmetic on registers": (loop(*ffmas(2)), loop(*ffmas(8)), "iteration"),
    "more MMAs on the same data": (loop(*LOAD, *MMA), loop(*LOAD, *MMA * 3), "bytes"),
}
MORE_WORK = {
    "unrolled": (loop(*LOAD, *ffmas(1)), loop(*(LOAD + ffmas(1)) * 4, step=4), "macs"),
    "unrolled, with only integers": (loop(*XOR * 3), loop(*XOR * 12, step=4), "step"),
    "vectorised": (loop(*copy("")), loop(*copy(".128")), "bytes"),
    "a larger tile": (loop(*LOAD * 2, *ffmas(4), *STORE), loop(*LOAD * 4, *ffmas(16), *STORE * 4), "macs"),
    "more MMAs": (loop(*MMA), loop(*MMA * 4), "macs"),
}


@pytest.mark.parametrize("case", SAME_WORK)
def test_an_iteration_does_the_same_work(case):
    old, new, basis = SAME_WORK[case]
    for change in judged(kernel(old), kernel(new)), judged(kernel(new), kernel(old)):
        assert (change.basis, change.loops[0].work_ratio) == (basis, 1)


@pytest.mark.parametrize("case", MORE_WORK)
def test_an_iteration_does_four_times_the_work(case):
    old, new, basis = MORE_WORK[case]
    forth, back = judged(kernel(old), kernel(new)), judged(kernel(new), kernel(old))
    assert (forth.basis, forth.loops[0].work_ratio, back.loops[0].work_ratio) == (basis, 4, 0.25)
    before, after = forth.loops[0].old.cycles_per_iteration, forth.loops[0].new.cycles_per_iteration
    assert forth.loops[0].change == pytest.approx(after / 4 / before - 1, abs=1e-3)
    assert forth.change == pytest.approx(forth.loops[0].change, abs=0.02)


def test_a_stride_known_only_at_run_time_still_shows_unrolling():
    def strided(times):
        body = [*XOR * 3, "IADD3 R2, R2, c[0x0][0x218], RZ"] * times
        return kernel([*body, "ISETP.LT.AND P0, PT, R2, c[0x0][0x210], PT", "@P0 BRA START"])

    change = judged(strided(4), strided(1))
    assert (change.verdict, change.basis, change.loops[0].work_ratio) == ("regressed", "step", 0.25)


def test_added_work_is_a_regression_and_is_named():
    change = judged(kernel(loop(*LOAD, *ffmas(20))), kernel(loop(*LOAD, *ffmas(60))))
    assert change.verdict == "regressed"
    assert "changed work in each iteration at 0x40: multiply-adds 640 -> 1920" in change.causes


def test_narrower_accesses_are_named():
    narrow = [LOAD[0], *(f"LDG.E R{8 + n}, desc[UR4][R6.64+{4 * n:#x}]" for n in range(4))]
    change = judged(kernel(loop(LOAD[0], "LDG.E.128 R8, desc[UR4][R6.64]")), kernel(loop(*narrow)))
    assert change.loops[0].work_ratio == 1
    assert "narrower global accesses: 16 -> 4 bytes a lane, at 0x50" in change.causes


def test_a_wgmma_drain_is_named():
    product = ["WARPGROUP.ARRIVE", "HGMMA.64x64x16.F32 R24, gdesc[UR4], R24, gsb0"]
    old, new = (kernel(loop(*product, f"WARPGROUP.DEPBAR.LE gsb0, {n:#x}"), arch="sm_90a") for n in (1, 0))
    assert "wgmma drains: 0 -> 1 an iteration, at 0x60" in judged(old, new).causes


def test_code_without_a_loop_is_compared_whole():
    change = judged(kernel(ffmas(10)), kernel(ffmas(30)))
    assert (change.verdict, change.basis) == ("regressed", "iteration")
    unrolled = judged(kernel(loop(*ffmas(1))), kernel(ffmas(64)))
    assert unrolled.verdict == "improved"
    assert unrolled.causes[0].startswith("the loop at 0x40 is gone: 64 iterations")
    assert judged(kernel(ffmas(64)), kernel(loop(*ffmas(1)))).change == pytest.approx(
        1 / (1 + unrolled.change) - 1, rel=0.01
    )
