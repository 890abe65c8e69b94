import json
import re

import pytest
from building import ONE_WARP, ffmas, judged, kernel, loop, measured
from running import SAMPLES

import sassperf
from sassperf.readers.tools import find_tools

DOUBLES = ["DFMA R20, R20, R22, R24"] * 20
SPILLS = ["STL [R1], R10", "LDL R10, [R1]"] * 20
FILL = ["LDG.E R8, desc[UR4][R4.64]", "STS [R4], R8"]
AGAIN = ["MOV R2, RZ"]
needs_nvdisasm = pytest.mark.skipif(not find_tools("nvdisasm"), reason="needs nvdisasm")


def verdicts(old, new, options=ONE_WARP):
    return {each.id: each.verdict for each in sassperf.diff(old, new, options).kernels}


def test_loops_are_matched_when_their_ranks_and_places_change():
    old = kernel(loop(*DOUBLES), AGAIN, loop(*ffmas(8)))
    new = kernel(loop(*ffmas(8), *SPILLS), AGAIN, loop(*DOUBLES))
    change = judged(old, new)
    assert change.verdict == "regressed"
    assert [(each.old.start, each.new.start) for each in change.loops] == [(0x1C0, 0x40), (0x40, 0x380)]
    assert change.loops[1].change == pytest.approx(0, abs=0.03)


def test_a_slower_set_up_loop_only_warns():
    main = loop(*ffmas(40))
    change = judged(kernel(loop(*FILL), AGAIN, main), kernel(loop(*FILL * 8), AGAIN, main))
    assert (change.verdict, len(change.warnings)) == ("unchanged", 1)


def test_a_second_pass_counts():
    change = judged(kernel(loop(*ffmas(20))), kernel(loop(*ffmas(20)), AGAIN, loop(*DOUBLES)))
    assert change.verdict == "regressed"
    assert change.causes[0].startswith("a new loop at 0x1c0")


def test_other_registers_and_addresses_are_noise():
    text = (SAMPLES / "scalar.sm_90.sass").read_text()
    renamed = re.sub(r"\bR(\d+)\b", lambda match: f"R{int(match[1]) + 8 * (match[1] != '1')}", text)
    assert renamed != text
    assert {each.change for each in sassperf.diff(text, renamed).kernels} == {0}
    assert judged(kernel(loop(*ffmas(9))), kernel(["NOP"] * 8, loop(*ffmas(9)))).loops[0].change == 0


@pytest.mark.parametrize(
    ("names", "body", "verdict"),
    [
        (("before", "after"), ffmas(16), "unchanged"),
        (("before", "after"), ffmas(16) + SPILLS, "regressed"),
        (("_Z4stepPf", "_Z4stepPfi"), ffmas(50), "regressed"),
    ],
)
def test_a_plain_rename_is_followed(names, body, verdict):
    change = judged(kernel(loop(*ffmas(16)), name=names[0]), kernel(loop(*body), name=names[1]))
    assert (change.old_name, change.name, change.verdict) == (*names, verdict)


def test_another_kernel_is_no_rename():
    old, new = kernel(loop(*ffmas(20)), name="a"), kernel(loop(*DOUBLES), name="b")
    assert verdicts(old, new) == {"a@sm_90": "removed", "b@sm_90": "added"}


def test_a_removed_kernel_is_not_hidden_by_a_twin_that_stays():
    a, b = (kernel(loop(*ffmas(20)), name=name) for name in "ab")
    assert verdicts([a, b], b) == {"a@sm_90": "removed", "b@sm_90": "unchanged"}


def test_architectures_are_kept_apart():
    old = [kernel(loop(*ffmas(9)), arch=arch) for arch in ("sm_80", "sm_90")]
    new = kernel(loop(*ffmas(9)), arch="sm_90a")
    assert verdicts(old, new) == {"kernel@sm_80": "removed", "kernel@sm_90": "unchanged"}


def test_namesakes_are_matched_by_their_files(tmp_path):
    for build, sizes in (("old", (10, 40)), ("new", (40, 10))):
        (tmp_path / build).mkdir()
        for file, size in zip(("a.sass", "b.sass"), sizes, strict=True):
            (tmp_path / build / file).write_text(kernel(loop(*ffmas(size))))
    found = verdicts(tmp_path / "old", tmp_path / "new")
    assert found == {"kernel@sm_90[a.sass]": "regressed", "kernel@sm_90[b.sass]": "improved"}


def triton_cache(folder, configurations, suffix=".sass"):
    """Its folders are named by hashes, which every rebuild changes."""
    for number, (tile, stages, shared) in enumerate(configurations):
        file = f"triton_matmul_float16_{tile}_stages{stages}{suffix}"
        code = measured(file, folder / f"{folder.name}{number}", f"matmul{suffix}")
        code.with_suffix(".json").write_text(json.dumps({"num_warps": 4, "num_stages": 4, "shared": shared}))
    return folder


def test_triton_configurations_keep_their_ids(tmp_path):
    small, medium = ("32x64x64", 4, 36864), ("64x64x64", 4, 65536)
    both, swapped = (
        triton_cache(tmp_path / "a", [small, medium]),
        triton_cache(tmp_path / "b", [medium, small]),
    )
    one = triton_cache(tmp_path / "c", [medium])
    same = verdicts(both, swapped, None)
    assert list(same.values()) == ["unchanged"] * 2
    assert same.keys() == verdicts(both, one, None).keys()
    (kept,) = verdicts(one, one, None)
    assert verdicts(both, one, None) == dict.fromkeys(same, "removed") | {kept: "unchanged"}


@needs_nvdisasm
def test_occupancy_counts_unless_the_warps_are_fixed(tmp_path):
    old, new = (
        triton_cache(tmp_path / str(size), [("32x64x64", 4, size)], ".cubin") for size in (36864, 200000)
    )
    change = judged(old, new, None)
    assert change.verdict == "regressed"
    assert re.fullmatch(r"occupancy: \d+ -> 4 warps per SM, limited by shared", change.causes[0])
    assert judged(old, new, sassperf.Options(warps=4)).verdict == "unchanged"


def nested(unroll):
    """Eight elements in an inner loop, and a long rest. With `unroll` 8 there is no inner loop."""
    inner = [
        *ffmas(unroll),
        f"IADD3 R3, R3, {unroll:#x}, RZ",
        "ISETP.NE.AND P1, PT, R3, 0x8, PT",
        "@P1 BRA 0x50",
    ]
    return kernel(loop("MOV R3, RZ", *(ffmas(8) if unroll == 8 else inner), *DOUBLES[:4]))


def test_an_inner_loop_that_was_unrolled_is_judged_by_the_outer_one():
    change = judged(nested(8), nested(1))
    assert change.verdict == "regressed"
    assert [(each.old.start, each.new.start, each.work_ratio) for each in change.loops] == [(0x40, 0x40, 1)]


def test_the_remainder_of_a_very_short_loop_is_not_its_counterpart():
    square = ["IMAD R10, R10, R10, R11"]
    remainder = [*square, "IADD3 R3, R3, -0x1, RZ", "ISETP.NE.AND P0, PT, R3, RZ, PT", "@P0 BRA START"]
    if_any = ["LOP3.LUT P1, R3, R2, 0x3, RZ, 0xc0, !PT", "@!P1 EXIT"]
    unrolled = kernel(loop(*square * 4, step=4), if_any, remainder)
    change = judged(unrolled, kernel(loop(*square)))
    assert (change.verdict, [each.work_ratio for each in change.loops]) == ("regressed", [0.25])
