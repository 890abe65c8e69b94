"""What must hold of the simulation whatever the loop, on random loops and on compiled ones."""

import re
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import pairwise
from math import isfinite

import pytest
from flow_listings import analysed, kernel, looped
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.cases import read_cases
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.isa.instruction import Control
from sassperf.machine.catalog import load_gpu
from sassperf.options import Options
from sassperf.readers.inputs import read_inputs
from sassperf.readers.options import ReadOptions

H100 = load_gpu("h100-sxm")
SLACK = 0.02
"""By how much a slope over a few iterations may fall below a bound, since queues fill and drain meanwhile."""
L2_SLACK = 0.06
"""A pure stream of loads from L2 is simulated 5% faster than its bound."""

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

# Lower case is one register, upper case the first of a quad; `^` is where a reuse flag may stand.
ARITHMETIC = [
    "FFMA {d}, {a}^, {b}^, {c}^",
    "FADD {d}, {a}^, {b}^",
    "IMAD {d}, {a}^, {b}^, {c}^",
    "LOP3.LUT {d}, {a}^, {b}^, {c}^, 0xc0, !PT",
    "HFMA2 {d}, {a}^, {b}^, {c}^",
    "IMAD.WIDE.U32 {D}, {a}, {b}, {C}",
    "DFMA {D}, {A}^, {B}^, {C}",
    "HMMA.16816.F32 {D}, {A}^, {B}^, {C}",
    "UIADD3 UR4, UR5, 0x1, URZ",
]
QUEUED = [
    "MUFU.EX2 {d}, {a}",
    "LDS {d}, [R2]",
    "LDS.128 {D}, [R3]",
    "STS [R3], {b}",
    "LDG.E {d}, [R4.64]",
    "STG.E [R4.64], {b}",
    "BAR.SYNC 0x0",
]
ADDRESSES = "SHF.L.U32 R2, R0, 0x2, RZ; SHF.L.U32 R3, R0, 0x5, RZ; MOV R4, R2; MOV R5, 0x7f00"
QUADS = range(8, 40, 4)


@st.composite
def statements(draw):
    form = draw(st.sampled_from(ARITHMETIC + QUEUED))
    names = {name: f"R{draw(st.integers(8, 15))}" for name in "abcd"}
    names |= {name: f"R{draw(st.sampled_from(QUADS))}" for name in "ABCD"}
    text = form.format(**names).replace("^", draw(st.sampled_from(["", ".reuse"])))
    scoreboard = draw(st.sampled_from([None, 0, 1])) if form in QUEUED and "{d}" in form.lower() else None
    stall = draw(st.sampled_from([1, 1, 1, 2, 4, 6]))
    control = Control(stall, draw(st.booleans()), scoreboard, None, draw(st.sampled_from([0, 0, 1, 2])))
    return text, control


bodies = st.lists(statements(), min_size=1, max_size=24)
warp_counts = st.sampled_from([1, 3, 4, 8, 13])
gpus = st.sampled_from(["sm_90", "sm_90", "sm_80", "sm_86"]).map(lambda arch: load_gpu(arch=arch))


def loop_of(body, warps, gpu=H100):
    """One block that runs these statements and branches back, with no regard for their dependencies."""
    texts = "; ".join([*(text for text, _ in body), "@P5 BRA >top"])
    code = kernel(f"{ADDRESSES}; top: {texts}", arch=gpu.arch)
    controls = [*(control for _, control in body), Control(5)]
    controls = [Control(6)] * (len(code.instructions) - len(controls)) + controls
    scheduled = (
        each._replace(control=control) for each, control in zip(code.instructions, controls, strict=True)
    )
    return analysed(replace(code, instructions=tuple(scheduled)), gpu=gpu.name, warps=warps).loops[0]


def unrolled(body):
    return body * (48 // len(body))


def beaten(loop):
    cycles, bounds = loop.timing.cycles, loop.timing.bounds
    least = {
        name: bound * (1 - (L2_SLACK if name == "global-memory" else SLACK)) for name, bound in bounds.items()
    }
    return {name: bounds[name] / cycles for name in bounds if cycles < least[name]}


@seeded
@given(bodies, st.sampled_from([1, 3, 4, 8, 12]), gpus)
def test_the_simulation_beats_no_bound(body, warps, gpu):
    """Unrolled, because in a loop of a few instructions the memory queues are still filling at the end."""
    assert not beaten(loop_of(unrolled(body), warps, gpu))


def test_the_simulation_beats_no_bound_where_schedulers_have_unequal_shares():
    assert not beaten(loop_of([("MUFU.EX2 R8, R9", Control())] * 8, 5))


@seeded
@given(bodies, warp_counts, gpus, st.permutations(range(8, 248, 4)))
def test_renaming_registers_within_their_banks_changes_nothing(body, warps, gpu, quads):
    """Whole quads move, so that pairs and fragments stay together."""

    def rename(match):
        quad, offset = divmod(int(match[1]), 4)
        return f"R{quads[quad] + offset}" if quad > 1 else match[0]

    renamed = [(re.sub(r"\bR(\d+)", rename, text), *rest) for text, *rest in body]
    assert loop_of(renamed, warps, gpu).timing == loop_of(body, warps, gpu).timing


def test_renaming_across_banks_does_change_the_time():
    spread, crowded = ([(f"FFMA R8, R10, R{b}, R14", Control())] * 32 for b in (13, 12))
    assert loop_of(crowded, 4, H100).timing.cycles > 1.3 * loop_of(spread, 4, H100).timing.cycles


@settings(seeded, max_examples=15)
@given(bodies, bodies, warp_counts)
def test_a_result_does_not_depend_on_what_ran_before(body, other, warps):
    first = loop_of(body, warps, H100).recorded()[0]
    assert loop_of(other, warps).timing
    assert loop_of(body, warps, H100).recorded()[0] == first


@seeded
@given(bodies, warp_counts, gpus)
def test_every_cycle_of_a_warp_is_an_issue_or_a_stall(body, warps, gpu):
    by_warp = defaultdict(list)
    for issue in loop_of(body, warps, gpu).recorded()[0]:
        by_warp[issue.warp].append(issue)
    assert by_warp
    for issues in by_warp.values():
        for before, issue in pairwise(issues):
            assert sum(issue.stalls.values()) + 1 == issue.cycle - before.cycle


@cache
def compiled(family):
    """Three loops of a family, chosen by a hash so that nobody picks them."""
    cases = [case for case in read_cases("measured") if case.family == family]
    loops = []
    for case in sorted(cases, key=lambda case: zlib.crc32(str(case).encode()))[:3]:
        (kernel,) = read_inputs([case.path(".sass")], ReadOptions(kernel=re.compile(f"^{case.kernel}$")))
        options = Options(gpu=case.gpu, warps=case.warps, memory=case.memory, loop=case.start)
        loops += KernelAnalysis(kernel, options).loops
    return loops


FAMILIES = ["apps", "gemm_mma", "gemm_simt", "memory", "mixed", "mma", "pipes", "streaming", "wgmma"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_compiled_loop_beats_no_bound(family):
    for loop in compiled(family):
        assert not beaten(loop)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_compiled_loop_is_no_faster_than_its_recurrence(family):
    for loop in compiled(family):
        assert loop.timing.cycles >= (1 - SLACK) * loop.recurrence.cycles


@pytest.mark.parametrize("family", FAMILIES)
def test_stalls_and_issues_add_up_to_an_iteration(family):
    """Stalls are a mean and the cycles a slope, so the two differ a little."""
    for loop in compiled(family):
        rate = loop.timing
        assert sum(rate.stalls.values()) + loop.estimate.instructions == pytest.approx(rate.cycles, rel=0.03)


ODD = [
    "BAR.SYNC 0x1, 0x400",
    "BAR.ARV 0x1, 0x100",
    "BAR.SYNC 0x1, 0x40; BAR.SYNC 0x2, 0x60",
    "ISETP.GE.AND P0, PT, R0, 0x20, PT; @P0 BAR.SYNC 0x0",
    "full: SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR9], R4; @!P0 BRA >full; STS [R0], R8",
    "WARPGROUP.DEPBAR.LE gsb0, 0x0",
    "HGMMA.64x256x16.F32 R200, gdesc[UR12], R200",
    "DEPBAR.LE SB0, 0x0",
    "FROBNICATE.X R4, R5, R6",
    "HMMA.16816.F32 R254, R254, R254, R254",
    "DFMA R254, R254, R254, R254; LDS.128 R254, [R254]; STG.E.128 [R254.64], R254",
]


@pytest.mark.parametrize("warps", [1, 5, 64])
@pytest.mark.parametrize("body", ODD)
def test_an_odd_loop_ends(body, warps):
    loop = analysed(looped(body), warps=warps).loops[0]
    assert isfinite(loop.timing.cycles)
    assert loop.recorded()[0]


@pytest.mark.parametrize("warps", [1, 31, 64])
def test_a_loop_of_two_instructions_takes_its_branches(warps):
    constants = H100.constants
    least = max(constants.taken_branch, constants.taken_branch_interval * (warps // constants.schedulers))
    assert least <= loop_of([("NOP", Control())], warps).timing.cycles / (1 - SLACK) <= 2 * least


def test_a_scoreboard_that_nothing_sets_holds_nobody_up():
    free = ("FADD R8, R9, R10", Control())
    waiting = (free[0], free[1]._replace(wait_mask=0b111111))
    assert loop_of([waiting], 4).timing == loop_of([free], 4).timing


def test_loaded_registers_take_cycles_from_the_special_unit():
    def cycles(loads):
        body = [f"MUFU.EX2 R{40 + n}, R{40 + n}" for n in range(8)]
        body += [f"LDS.128 R{16 + 4 * n}, [RZ]" for n in range(loads)]
        return (
            KernelAnalysis(looped("; ".join(body)), Options(warps=16)).loops[0].estimate.cycles_per_iteration
        )

    assert cycles(0) == pytest.approx(4 * 8 * 8, rel=0.02)
    assert cycles(2) == pytest.approx(4 * (8 * 8 + 2 * 4), rel=0.02)
