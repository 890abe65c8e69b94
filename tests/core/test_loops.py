from pathlib import Path

import pytest
from flow_listings import COUNT, analysed, codes, kernel, looped, steps, trace
from hypothesis import given, settings
from hypothesis import strategies as st

from sassperf.analysis.details import details_of
from sassperf.analysis.estimating import estimate_kernel
from sassperf.cfg.loops import find_loops
from sassperf.readers.listing import read_listing

SAMPLES = Path(__file__).parents[2] / "samples"
WORK = "FFMA R8, R9, R10, R8"
MMA = "HMMA.16816.F32 R8, R12, R16, R8"
DATA = "LEA R2, R0, RZ, 0x2; LDS R3, [R2]; ISETP.GT.AND P0, PT, R3, 0x7, PT"
TRY = "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R4"


def spans(code):
    return [(loop.start, loop.end) for loop in find_loops(code)]


def test_the_sample_main_loop_comes_before_its_set_up_loop():
    (code,) = read_listing((SAMPLES / "tile.sm_90.sass").read_text())
    first, *others = find_loops(code)
    assert any(each.operation.opcode == "HMMA" for each in first.instructions)
    assert others


@pytest.mark.parametrize(
    "text",
    [
        "",
        "EXIT; end: BRA >end; NOP",
        f"wait: {TRY}; @!P0 BRA >wait; EXIT",
        f"wait: {TRY}; SEL R2, RZ, 0x1, !P0; ISETP.NE.AND P1, PT, R2, RZ, PT; @!P1 BRA >wait; EXIT",
        "again: USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xe8; BRA.U !UP0, >again; EXIT",
        "lane: @P1 ELECT P2, URZ, PT; UTMALDG.2D [UR8], [UR16]; @P1 BRA.U.ANY >lane; EXIT",
        "BRA.DIV UR4, >slow; back: NOP; EXIT; slow: WARPSYNC.ALL; BRA >back",
    ],
)
def test_waits_and_closing_branches_are_not_loops(text):
    code = kernel(text, start="")
    assert find_loops(code) == ()
    assert estimate_kernel(analysed(code)).straight_line.addresses[:1] == (0,) * bool(code.instructions)


def test_a_failed_try_is_a_wait_outside_the_loop():
    code = kernel(
        f"""top: {TRY}; @!P0 BRA >slow; on: {WORK}; {COUNT}; @P6 BRA >top; EXIT
        slow: {TRY}; @!P0 BRA >slow; BRA >on"""
    )
    assert spans(code) == [(0x40, 0x90)]
    assert len(steps(trace(code), "SYNCS")) == 1


def test_several_back_edges_and_exits_make_one_loop():
    code = kernel(f"top: {DATA}; @P0 BRA >top; {WORK}; @P1 BRA >out; {COUNT}; @P6 BRA >top; out: EXIT")
    assert spans(code) == [(0x40, 0xC0)]
    assert len(steps(trace(code), "FFMA")) == 1


def test_a_loop_entered_in_its_middle():
    code = kernel(f"BRA >test; top: {WORK}; test: {COUNT}; @P6 BRA >top; EXIT")
    (loop,) = find_loops(code)
    assert (loop.start, loop.header, loop.end) == (0x50, 0x60, 0x80)
    assert [step.taken for step in trace(code).warps[0][0]] == [False, False, True, False]


def test_a_loop_with_two_entries():
    code = kernel(f"{DATA}; @P0 BRA >middle; top: {WORK}; middle: {WORK}; {COUNT}; @P6 BRA >top; EXIT")
    assert spans(code) == [(0x80, 0xC0)]
    assert len(steps(trace(code), "FFMA")) == 2


def test_a_predicated_call_that_never_returns_is_the_exit():
    code = kernel(f"top: {WORK}; {COUNT}; @!P6 CALL.REL.NOINC >out; BRA >top; out: EXIT")
    assert spans(code) == [(0x40, 0x80)]
    assert [step.taken for step in trace(code).warps[0][0]] == [False] * 4 + [True]


def test_ranking():
    code = kernel(
        f"""fill: LDG.E R4, desc[UR4][R2.64]; STS [R2], R4; {"NOP;" * 20} @P0 BRA >fill
        tile: {MMA}; {MMA}
        main: {MMA}; {MMA}; @P1 BRA >main
        rest: {MMA}; @P2 BRA >rest
        {f"{WORK};" * 100} @P3 BRA >tile; EXIT""",
        start="",
    )
    assert [(loop.start, loop.depth, loop.parent) for loop in find_loops(code)] == [
        (0x190, 1, 0x170),
        (0x1C0, 1, 0x170),
        (0x170, 0, None),
        (0, 0, None),
    ]


def test_a_warm_callee_belongs_to_the_trip():
    code = kernel(
        f"top: CALL.REL.NOINC >f; {COUNT}; @P6 BRA >top; EXIT; f: {WORK}; {WORK}; RET.REL.NODEC R2 0x0"
    )
    result = trace(code)
    assert len(steps(result, "FFMA")) == 2
    assert steps(result, "CALL")[0].taken
    assert steps(result, "RET")[0].taken


def test_a_loop_in_a_callee_sees_its_arguments():
    code = kernel(
        f"""IMAD.SHL.U32 R4, R0, 0x10, RZ; CALL.REL.NOINC >f; EXIT
        f: NOP; top: LDS R5, [R4]; {COUNT}; @P6 BRA >top; RET.REL.NODEC R2 0x0"""
    )
    assert steps(trace(code), "LDS")[0].access.wavefronts == 4


def test_recursion_ends():
    code = kernel(
        f"top: CALL.REL.NOINC >f; {COUNT}; @P6 BRA >top; EXIT; f: CALL.REL.NOINC >f; RET.REL.NODEC R2 0x0"
    )
    assert "call-not-followed" in codes(trace(code))


def test_the_slow_path_of_division_is_cold_but_is_the_longest():
    code = kernel(
        f"""top: MUFU.RCP R3, R4; FCHK P0, R5, R4; @!P0 BRA >done; CALL.REL.NOINC >slow
        done: {COUNT}; @P6 BRA >top; EXIT
        slow: MUFU.RCP R3, R4; {f"{WORK};" * 9} RET.REL.NODEC R2 0x0"""
    )
    assert not steps(trace(code), "CALL")
    assert codes(trace(code)) == {"slow-path-cold"}
    assert [len(steps(trace(code, path=path), "FFMA")) for path in ("shortest", "longest")] == [0, 9]
    assert [each.path for each in details_of(analysed(code).loops[0]).paths] == ["shortest", "longest"]


def test_a_loop_with_one_path_has_no_extremes():
    code = looped(WORK)
    assert not details_of(analysed(code).loops[0]).paths


def test_a_test_for_a_huge_float_fails():
    result = trace(looped(f"FSETP.GE.AND P0, PT, |R4|, 105615, PT; @!P0 BRA >on; {WORK}; on: NOP"))
    assert not steps(result, "FFMA")


def test_a_switch_takes_its_middle_case():
    cases = "".join(f"{f'{WORK};' * n} BRA >on;" for n in (1, 5, 3))
    code = looped(f"BRX R2 -0x50; {cases} on: NOP")
    assert len(steps(trace(code), "FFMA")) == 3
    assert codes(trace(code)) == {"switch-case"}


def test_data_sends_a_warp_down_both_sides():
    code = looped(f"{DATA}; @P0 BRA >other; {f'{WORK};' * 3} BRA >on; other: {f'{WORK};' * 4} on: NOP")
    assert [step.lanes for step in steps(trace(code), "FFMA")] == [16] * 7
    assert "branch-divergent" in codes(trace(code))


@pytest.mark.parametrize("taken", [False, True])
def test_the_user_gives_a_direction(taken):
    result = trace(looped(f"{DATA}; @P0 BRA >on; {WORK}; on: NOP"), branches={0x80: taken})
    assert len(steps(result, "FFMA")) == (not taken)
    assert not result.assumptions


def test_warps_and_lanes_follow_their_indices():
    result = trace(looped(f"ISETP.GE.AND P0, PT, R0, 0x28, PT; @P0 BRA >on; {WORK}; on: NOP"), threads=128)
    assert [[step.lanes for step in steps(result, "FFMA", warp)] for warp in range(4)] == [[32], [8], [], []]
    assert [steps(result, "BRA", warp)[0].taken for warp in range(4)] == [False, False, True, True]
    assert result.warps[2] == result.warps[3]


def test_work_done_every_eighth_trip():
    result = trace(
        looped(f"MOV R2, UR60; LOP3.LUT P0, RZ, R2, 0x7, RZ, 0xc0, !PT; @P0 BRA >on; {WORK}; on: NOP")
    )
    assert [len(steps(result, "FFMA", trip=n)) for n in range(len(result.warps[0]))] == [1] + [0] * 7


@pytest.mark.parametrize(
    ("limit", "parameters", "trips", "guesses"),
    [
        ("0x5", {}, 5, set()),
        ("c[0x0][0x210]", {0x210: 7}, 7, set()),
        ("c[0x0][0x210]", {}, 1, {"inner-loop-trips"}),
        ("0x1000", {}, 64, {"inner-loop-cut"}),
    ],
)
def test_inner_loops_in_the_outer_trip(limit, parameters, trips, guesses):
    code = looped(
        f"MOV R2, RZ; in: {WORK}; IADD3 R2, R2, 0x1, RZ; ISETP.LT.AND P0, PT, R2, {limit}, PT; @P0 BRA >in"
    )
    outer = next(loop for loop in find_loops(code) if not loop.depth)
    result = trace(code, loop=outer, parameters=parameters)
    assert (len(steps(result, "FFMA")), codes(result)) == (trips, guesses)


def test_straight_line_code_passes_its_bounds_check():
    code = kernel(f"ISETP.GE.AND P0, PT, R0, R250, PT; @P0 EXIT; {WORK}; EXIT; end: BRA >end")
    (trip,) = trace(code).warps[0]
    assert [step.instruction.operation.opcode for step in trip[-3:]] == ["EXIT", "FFMA", "EXIT"]


STATEMENTS = (
    *(
        f"{guard} {jump} >TARGET"
        for guard in ("", "@P0", "@!P1")
        for jump in ("BRA", "BRA", "CALL.REL.NOINC")
    ),
    *(
        "@P0 EXIT",
        "EXIT",
        "RET.REL.NODEC R2 0x0",
        "@P1 RET.REL.NODEC R2 0x0",
        "BRX R2 -0x10",
        "@P0 BRX R2 -0x10",
    ),
    *(
        "ISETP.LT.AND P0, PT, R0, 0x28, PT",
        "ISETP.GT.AND P1, PT, R2, R250, PT",
        "FSETP.GT.AND P0, PT, R4, R5, PT",
    ),
    *(
        "IADD3 R2, R2, R0, RZ",
        "@P1 LDS R2, [R2]",
        "@P0 STS [R0], R2",
        "LDG.E R2, [R2.64], P0",
        "BAR.SYNC R2, R2",
    ),
    *(TRY, MMA, "BPT.TRAP 0x1", "BRA 0x9990", "@P0 SHFL.IDX PT, R2, R2, R0, 0x1f", "@P0 R2UR UR4, R2"),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(STATEMENTS), st.integers(0, 15)), min_size=1, max_size=16),
    st.booleans(),
)
def test_any_control_flow_has_figures(lines, whole):
    text = ";".join(
        f"l{n}: {each.replace('TARGET', f'l{to % len(lines)}')}" for n, (each, to) in enumerate(lines)
    )
    code = kernel(text) if whole else kernel(text, start="")
    analysis = analysed(code, block=(64, 1, 1))
    assert analysis.typical.cycles > 0
    for loop in analysis.loops:
        assert loop.estimate.cycles_per_iteration > 0
        assert all(each.cycles_per_iteration > 0 for each in details_of(loop).paths)
        assert {each[0].instruction.address for each in loop.iterations} == {loop.loop.header}


@pytest.mark.parametrize("sample", ["tile.sm_90.sass", "scalar.sm_80.sass", "hgemm.sm_90.sass"])
def test_a_figure_does_not_depend_on_those_before_it(sample):
    for code in read_listing((SAMPLES / sample).read_text()):
        for loop in analysed(code).loops:
            assert loop.timing == analysed(code, loop=loop.loop.start).loops[0].timing


def _outer_loop_comes_first(test, **launch):
    inner = f"inner: {WORK}; {WORK}; {WORK}; @P5 BRA >inner"
    code = looped(f"{DATA}; {test}; {inner}; on: {WORK}")
    first, _ = analysed(code, **launch).loops
    return first.loop.depth == 0


def test_a_loop_for_special_operands_does_not_come_first():
    assert _outer_loop_comes_first("FSETP.GE.AND P1, PT, |R3|, 105615, PT; @!P1 BRA >on")
    assert not _outer_loop_comes_first("FSETP.GE.AND P1, PT, |R3|, 105615, PT; @P1 BRA >on")


def test_a_loop_that_no_thread_reaches_does_not_come_first():
    test = "ISETP.GE.AND P1, PT, R0, 0x40, PT; @!P1 BRA >on"
    assert _outer_loop_comes_first(test, block=(64, 1, 1))
    assert not _outer_loop_comes_first(test, block=(128, 1, 1))


def test_a_loop_that_only_the_first_outer_trip_skips_comes_first():
    assert not _outer_loop_comes_first("ISETP.GT.AND P1, PT, RZ, UR60, PT; @!P1 BRA >on")


@pytest.mark.parametrize("opcode", ["FFMA", "FFMA2"])
def test_a_loop_that_computes_as_well_as_stores_outranks_a_shorter_one(opcode):
    main = f"main: STS [R0], R8; {f'{opcode} R8, R10, R12, R8; ' * 3} @P5 BRA >main"
    code = kernel(f"{main}; sum: FADD R8, R8, R9; @P4 BRA >sum; EXIT")
    assert spans(code)[0][0] == 0x40


def test_each_branch_on_data_makes_a_loop_less_likely():
    assert not _outer_loop_comes_first("@P0 BRA >on")
    assert _outer_loop_comes_first("@P0 BRA >on; " * 3)


def test_alternatives_in_an_outer_loop_do_not_add_up_to_outrank_the_inner_one():
    side = f"{WORK}; " * 20
    inner = f"inner: {WORK}; {WORK}; {WORK}; @P5 BRA >inner"
    code = looped(f"{inner}; @P4 BRA >other; {side} BRA >on; other: {side} on: NOP")
    assert find_loops(code)[0].depth == 1
