import pytest
from running import SAMPLES

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.core.banks import SharedAccess
from sassperf.core.steps import Step
from sassperf.lint import repairs
from sassperf.lint.editing import remove
from sassperf.lint.layouts import Padding, cures_for
from sassperf.machine.catalog import load_gpu
from sassperf.options import Options
from sassperf.readers.listing import read_listing

H100 = load_gpu("h100-sxm")


def controls_without(opcode, *lines):
    code = [f"[{control}] /*{16 * n:04x}*/ {text} ;" for n, (control, text) in enumerate(lines)]
    (kernel,) = read_listing("\n".join(["code for sm_90", "Function : k", *code]))
    iteration = tuple(map(Step, kernel.instructions))
    change = remove(
        [iteration], H100, [each for each in kernel.instructions if each.operation.opcode == opcode]
    )
    return [new.control for each in kernel.instructions if (new := change.replaced.get(each.address, each))]


def test_a_removed_instruction_leaves_the_latency_that_it_covered():
    controls = controls_without(
        "STL",
        ("B------:R-:W-:-:S01", "FADD R4, R4, R5"),
        ("B------:R-:W-:-:S03", "STL [R1], R9"),
        ("B------:R-:W-:-:S04", "FADD R6, R4, R5"),
    )
    assert controls[0].stall == 4


def test_a_wait_passes_through_removed_instructions_to_the_first_use():
    controls = controls_without(
        "F2F",
        ("B------:R-:W2:-:S02", "LDG.E R4, desc[UR4][R2.64]"),
        ("B--2---:R-:W1:-:S01", "F2F.F64.F32 R6, R4"),
        ("B------:R-:W-:-:S01", "FADD R10, R10, R11"),
        ("B-1----:R-:W-:-:S01", "DMUL R8, R6, R6"),
        ("B------:R-:W-:-:S01", "FADD R12, R12, R11"),
    )
    assert [control.wait_mask for control in controls] == [0, 0, 0b100, 0]


def test_a_wait_for_a_removed_load_does_not_catch_another_on_its_scoreboard():
    controls = controls_without(
        "LDL",
        ("B------:R-:W0:-:S02", "LDL R4, [R1]"),
        ("B0-----:R-:W-:-:S01", "FADD R5, R4, R4"),
        ("B------:R-:W0:-:S02", "LDS R6, [R2]"),
        ("B0-----:R-:W-:-:S01", "FADD R7, R6, R6"),
    )
    assert [control.wait_mask for control in controls] == [0, 0, 1]


def test_a_repair_with_nothing_to_mend_changes_nothing():
    kernel = next(iter(read_listing((SAMPLES / "tile.sm_90.sass").read_text())))
    loop = KernelAnalysis(kernel, Options(warps=4)).hot_loops[0]
    assert not repairs.without_spills(loop.iterations, H100)
    assert not repairs.without_barriers(loop.iterations, H100)
    assert not repairs.with_l1_hits(loop.iterations)
    assert (
        loop.iteration.conflicts
        > 0
        == loop.what_if(repairs.without_bank_conflicts(loop.iterations)).conflicts
    )


@pytest.mark.parametrize(("size", "pitch"), [(4, 128), (4, 256), (8, 256), (16, 512)])
def test_a_column_read_is_cured_by_one_element_of_padding(size, pitch):
    column = SharedAccess("load", size, tuple(1024 + pitch * lane for lane in range(32)))
    row = SharedAccess("store", size, tuple(1024 + size * lane for lane in range(32)))
    (cure,) = cures_for({0x10: [row], 0x20: [column]})
    assert (cure.first, cure.padding) == (0x20, Padding(pitch, size))
    assert len({cure.swizzle.moved(offset) for offset in range(0, 32 * pitch, size)}) == 32 * pitch // size


def test_a_padding_must_keep_wider_accesses_to_the_array_aligned():
    column = SharedAccess("load", 4, tuple(128 * lane for lane in range(32)))
    vectors = SharedAccess("store", 16, tuple(16 * lane for lane in range(32)))
    assert cures_for({0x10: [vectors], 0x20: [column]}) == []
