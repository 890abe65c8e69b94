from pathlib import Path

import pytest
from flow_listings import COUNT, analysed, codes, kernel, lanes_in_shared_memory, looped, steps, trace

from sassperf.core.banks import SharedAccess, ideal_wavefronts, wavefronts
from sassperf.core.setup import Setup, Tcgen05Shape
from sassperf.errors import UsageError
from sassperf.isa.kernel import Resources
from sassperf.readers.listing import read_listing

SAMPLES = Path(__file__).parents[2] / "samples"
TCGEN05 = "UTCHMMA gdesc[UR8], gdesc[UR6], tmem[UR5], tmem[UR10], idesc[UR11], UPT"


def access(result, opcode, **where):
    return steps(result, opcode, **where)[0].access


# Counted by Nsight Compute on an H100.
@pytest.mark.parametrize(
    ("instruction", "stride", "expected"),
    [
        ("LDS R4, [R2]", 0, 1),
        ("LDS R4, [R2]", 8, 2),
        ("LDS R4, [R2]", 12, 1),
        ("LDS.64 R4, [R2]", 0, 1),
        ("LDS.64 R4, [R2]", 8, 2),
        ("LDS.64 R4, [R2]", 64, 16),
        ("LDS.128 R4, [R2]", 48, 4),
        ("STS.128 [R2], R4", 16, 4),
        ("LDSM.16.M88 R4, [R2]", 48, 1),
        ("LDSM.16.M88.2 R4, [R2]", 64, 8),
        ("LDSM.16.M88.4 R4, [R2]", 128, 32),
        ("ATOMS.ADD R4, [R2], R5", 32, 8),
        ("SHFL.BFLY PT, R4, R5, 0x1, 0x1f", 0, 1),
        ("@!PT LDS RZ, [RZ]", 0, 1),
        ("S2R R4, SR_TID.X", 0, 1),
        ("HGMMA.64x128x16.F32 R24, gdesc[UR8], R24", 0, 12),
        ("HGMMA.64x128x16.F32 R24, R4, gdesc[UR8], R24", 0, 8),
    ],
)
def test_wavefronts(instruction, stride, expected):
    result = trace(looped(instruction, f"IMAD R2, R0, {stride:#x}, RZ"))
    (trip,) = result.warps[0]
    assert sum(step.access.wavefronts for step in trip if step.access) == expected
    assert not result.assumptions


@pytest.mark.parametrize(
    ("kind", "size", "addresses", "expected", "ideal"),
    [
        ("load", 16, [16 * (lane // 16) for lane in range(32)], 2, 2),
        ("load", 16, [16 * (lane % 2) for lane in range(32)], 2, 2),
        ("load", 16, [16 * (lane % 16) for lane in range(32)], 4, 4),
        ("load", 16, [256 * lane if lane < 8 else None for lane in range(32)], 8, 1),
        ("load", 1, list(range(32)), 1, 1),
        ("atomic", 4, [0] * 32, 32, 1),
    ],
)
def test_broadcasts_and_inactive_lanes(kind, size, addresses, expected, ideal):
    lanes = SharedAccess(kind, size, tuple(addresses))
    assert (wavefronts(lanes), ideal_wavefronts(lanes)) == (expected, ideal)


def test_the_unpadded_tile():
    (code,) = read_listing((SAMPLES / "tile.sm_90.sass").read_text())
    result = trace(code, threads=128)
    assert len(set(result.warps)) == 1
    (trip,) = result.warps[0]
    assert sum(step.access.wavefronts for step in trip if step.access) == 384
    assert sum(step.access.ideal_wavefronts for step in trip if step.access) == 48
    assert not result.assumptions
    lanes = lanes_in_shared_memory(code)
    assert sum(wavefronts(accesses[0]) for accesses in lanes.values()) == 384


def test_a_fragment_cannot_know_its_conflicts():
    result = trace(looped("LDSM.16.M88.4 R4, [R2+UR4]", start="", fragment=True))
    assert (access(result, "LDSM").wavefronts, access(result, "LDSM").known) == (4, False)
    assert "cannot be known" in result.assumptions[0].message


def test_an_unknown_base_keeps_the_conflicts():
    before = "S2UR UR4, SR_CgaCtaId; ULEA UR4, UR4, UR5, 0x18; IMAD R2, R0, 0x10, c[0x0][0x210]"
    result = trace(looped("LDS R4, [R2+UR4]", before))
    assert (access(result, "LDS").wavefronts, result.assumptions) == (4, ())


@pytest.mark.parametrize(
    ("parameters", "sectors", "guess"),
    [({}, 32, "unknown-stride"), ({0x218: 2}, 8, "aligned-base"), ({1: 1}, 4, "aligned-base")],
)
def test_a_stride_from_a_parameter(parameters, sectors, guess):
    before = "IMAD R2, R0, c[0x0][0x218], RZ; MOV R3, 0x4; IMAD.WIDE R2, R2, R3, c[0x0][0x210]"
    resources = Resources(parameters=((0x210, 8), (0x218, 4)))
    result = trace(looped("LDG.E R4, desc[UR4][R2.64]", before, resources=resources), parameters=parameters)
    assert (access(result, "LDG").sectors, codes(result)) == (sectors, {guess})
    assert ("0x218" in result.assumptions[0].message) == (not parameters)


def test_a_parameter_index_needs_the_layout():
    with pytest.raises(UsageError, match="0x210"):
        trace(looped("NOP"), parameters={1: 4})


def test_an_unknown_shared_stride_is_taken_as_free_of_conflicts():
    result = trace(looped("LDS R4, [R2]", "IMAD R2, R0, c[0x0][0x210], RZ"))
    assert (access(result, "LDS").wavefronts, codes(result)) == (1, {"unknown-shared-stride"})


@pytest.mark.parametrize(("mask", "least", "most"), [(0x7C, 1, 1), (0xFFC, 3, 4)])
def test_a_table_indexed_by_data(mask, least, most):
    body = f"LDG.E R3, desc[UR4][R6.64]; LOP3.LUT R3, R3, {mask:#x}, RZ, 0xc0, !PT; LDS R4, [R3]"
    result = trace(looped(body, "IMAD.WIDE R6, R0, 0x4, RZ"), threads=256)
    assert least <= access(result, "LDS").wavefronts <= most
    assert codes(result) == {"data-dependent-address"}


@pytest.mark.parametrize(
    "before",
    [
        "IMAD R2, R0, 0x20, RZ; STL [R1+0x8], R2; MOV R2, RZ; LDL.LU R2, [R1+0x8]",
        "IMAD R2, R0, 0x20, RZ; IMAD R3, R0, 0x4, RZ; STS [R3], R2; MOV R2, RZ; LDS R2, [R3]",
        "MOV R2, RZ; in: IMAD R2, R0, 0x4, R2; IADD3 R3, R3, 0x1, RZ;"
        "ISETP.LT.AND P0, PT, R3, 0x8, PT; @P0 BRA >in",
    ],
    ids=["spilled", "kept in shared memory", "from an earlier loop"],
)
def test_an_address_is_followed(before):
    result = trace(looped(f"LDS R4, [R2]; {'NOP;' * 8}", f"MOV R3, RZ; {before}"))
    assert (access(result, "LDS").wavefronts, result.assumptions) == (8, ())


def test_a_copy_has_both_sides_and_its_prefetch_guard_is_on():
    before = "IMAD R2, R0, 0x20, RZ; IMAD.WIDE R6, R0, 0x10, RZ"
    body = "ISETP.LT.AND P0, PT, R250, UR60, PT; LDGSTS.E.BYPASS.128 [R2], desc[UR4][R6.64], P0"
    result = trace(looped(body, before))
    copy = access(result, "LDGSTS")
    assert (copy.space, copy.wavefronts, copy.ideal_wavefronts, copy.sectors, copy.lines) == (
        "global",
        8,
        4,
        16,
        4,
    )
    assert codes(result) == {"guard-assumed"}


def test_a_store_stays_in_bounds_in_a_long_loop():
    body = "IADD3 R3, R3, 0x2ff0, RZ; ISETP.LT.AND P0, PT, R3, R250, PT; @P0 STG.E desc[UR4][R6.64], R4"
    result = trace(looped(body, "IADD3 R3, R0, -0x2ff0, RZ; IMAD.WIDE R6, R0, 0x4, RZ"))
    assert [steps(result, "STG", trip=n)[0].lanes for n in range(len(result.warps[0]))] == [32]


def test_local_constant_and_generic_accesses():
    before = "LOP3.LUT R2, R0, 0xc, RZ, 0xc0, !PT; IMAD R6, R0, 0x8, RZ; S2R R7, SR_SWINHI"
    result = trace(looped("LDL.64 R8, [R1+0x8]; LDC R4, c[0x3][R2]; LD.E R5, desc[UR4][R6.64]", before))
    assert (access(result, "LDL").sectors, access(result, "LDL").lines) == (8, 2)
    assert access(result, "LDC").sectors == 4
    assert (access(result, "LD").space, access(result, "LD").wavefronts) == ("shared", 2)


def test_the_shape_of_the_block():
    code = looped("LDS R4, [R2]", "S2R R3, SR_TID.Y; IMAD R2, R3, 0x80, RZ; LEA R2, R0, R2, 0x2")
    assert access(trace(code, (8, 8, 1)), "LDS").wavefronts == 4
    assert "block-shape" in codes(analysed(code).loops[0].estimate)


def test_a_last_warp_that_is_not_full():
    result = trace(looped("LDS R4, [R2]", "IMAD R2, R0, 0x80, RZ"), threads=40)
    assert [access(result, "LDS", warp=warp).wavefronts for warp in range(2)] == [32, 8]


def test_a_short_loop_gives_all_its_trips():
    code = kernel(
        """MOV R3, 0x4; top: IMAD R2, R0, R3, RZ; LDS R4, [R2]; SHF.L.U32 R3, R3, 0x1, RZ
        ISETP.LE.AND P0, PT, R3, 0x10, PT; @P0 BRA >top; EXIT"""
    )
    assert [access(trace(code), "LDS", trip=n).wavefronts for n in range(3)] == [1, 2, 4]


@pytest.mark.parametrize(
    ("before", "given", "shape", "guesses"),
    [
        ("UMOV UR11, 0x8100490", None, (128, 64, "bf16"), set()),
        ("UMOV UR11, 0x8100490", Tcgen05Shape(64, 8), (128, 64, "bf16"), set()),
        ("ULDC UR11, c[0x0][0x380]", None, (128, 256, "f16"), {"tcgen05-shape"}),
        ("ULDC UR11, c[0x0][0x380]", Tcgen05Shape(64, 32, "tf32"), (64, 32, "tf32"), set()),
    ],
)
def test_tcgen05_descriptors(before, given, shape, guesses):
    result = trace(
        kernel(f"{before}; top: {TCGEN05}; {COUNT}; @P6 BRA >top; EXIT", arch="sm_100a"), tcgen05=given
    )
    matrix = steps(result, "UTCHMMA")[0].matrix
    assert ((matrix.m, matrix.n, matrix.input_type), codes(result)) == (shape, guesses)


@pytest.mark.parametrize("shape", [Tcgen05Shape(100, 8), Tcgen05Shape(64, 12), Tcgen05Shape(64, 8, "f64")])
def test_a_shape_that_tcgen05_lacks(shape):
    with pytest.raises(UsageError):
        Setup(tcgen05=shape)


def _masked(logic, **launch):
    before = f"LDC R5, c[0x0][0x218]; {logic}; LEA R2, R2, RZ, 0x2"
    return trace(looped("LDG.E R4, desc[UR4][R2.64]", before), **launch)


@pytest.mark.parametrize("operands", ["R0, R5", "R5, R0", "R0, c[0x0][0x218]"])
def test_an_unknown_mask_keeps_the_lanes_apart_and_says_so(operands):
    result = _masked(f"LOP3.LUT R2, {operands}, RZ, 0xc0, !PT")
    assert (access(result, "LDG").sectors, access(result, "LDG").known) == (4, False)
    assert codes(result) == {"unknown-mask"}


def test_a_given_mask_is_applied():
    result = _masked("LOP3.LUT R2, R0, R5, RZ, 0xc0, !PT", parameters={0x218: 7})
    assert (access(result, "LDG").sectors, access(result, "LDG").known) == (1, True)


@pytest.mark.parametrize("table", [0xFC, 0x3C])
def test_or_and_xor_with_an_unknown_value_are_no_masks(table):
    assert codes(_masked(f"LOP3.LUT R2, R0, R5, RZ, {table:#x}, !PT")) == {"aligned-base"}


def test_a_stride_that_is_looked_up_by_a_broadcast_index_is_no_random_data():
    before = """LEA R2, R0, RZ, 0x2; LDS R8, [R2]; SHFL.IDX PT, R6, R8, 0x1f, 0x1f
        LDG.E R5, desc[UR4][R6.64]; IMAD R2, R5, 0x4, R2"""
    result = trace(looped("LDG.E R4, desc[UR4][R2.64]", before))
    assert (access(result, "LDG").sectors, codes(result)) == (4, {"aligned-base"})
