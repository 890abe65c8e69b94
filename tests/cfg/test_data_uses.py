"""Which buffers steer a kernel, and which bytes of its parameters it reads."""

import struct
from dataclasses import replace
from pathlib import Path

import pytest
from building import kernel as listing

from sassperf import Buffer, Launch
from sassperf.cfg.data_uses import data_uses, with_needed_contents
from sassperf.cfg.origins import Origins
from sassperf.isa.kernel import Resources
from sassperf.isa.launch import Structure
from sassperf.readers.inputs import read_inputs
from sassperf.readers.options import ReadOptions
from sassperf.readers.tools import find_tools
from sassperf.record.parameter_reads import ParameterReads


@pytest.fixture(scope="module", params=["sm_80", "sm_90", "sm_120"])
def kernels(request):
    if not find_tools("nvcc"):
        pytest.skip("needs nvcc")
    found = read_inputs([Path(__file__).with_name("uses.cu")], ReadOptions(archs=(request.param,)))
    return {each.name: each for each in found}


@pytest.mark.parametrize(
    ("name", "steering", "written"),
    [
        ("sparse", {0, 1}, {4}),
        ("maths", set(), {2}),
        ("filter", {0}, {2}),
        ("staged", {0}, {3}),
        ("paged", {0}, {3}),
    ],
)
def test_only_what_decides_paths_or_addresses_steers(kernels, name, steering, written):
    uses = data_uses(kernels[name])
    assert {index for index, _ in uses.steering.places} == steering
    assert {index for each in uses.stores for index, _ in each.places} == written


def test_a_tensor_map_in_global_memory_steers(kernels):
    kernel = kernels["mapped"]
    assert set(data_uses(kernel).steering.places) == (set() if kernel.arch == "sm_80" else {(0, 0)})


def test_pointers_in_a_struct_and_variables_keep_the_contents_that_steer(kernels):
    full, empty = Buffer(b"data"), Buffer(4)
    given = Structure(24, ((0, full), (8, full), (16, full)))
    variables = dict.fromkeys(("order", "scales", "limit"), full.contents)
    launch = Launch((1, 1, 1), (32, 1, 1), parameters=(given,), variables=variables)
    kept = with_needed_contents(kernels["gather"], launch)
    assert kept.parameters == (Structure(24, ((0, empty), (8, full), (16, empty))),)
    assert set(kept.variables) == {"order", "limit"}


def read(kernel, *parameters, blocks=1):
    return ParameterReads(Origins(kernel)).of_launch(parameters, (blocks, 1, 1), (32, 1, 1))[0]


def sizes(count):
    return {16 + 8 * item + byte for item in range(count) for byte in range(4)}


def test_padding_and_what_a_launch_cannot_reach_of_an_array_are_not_read(kernels):
    padded, count, out = struct.pack("<?3xi80x", True, 3), set(range(4, 8)), set(range(80, 88))
    assert read(kernels["by_block"], padded, blocks=2) - count == {0} | sizes(2) | out
    assert sizes(3) | count | out <= read(kernels["by_count"], padded) <= sizes(4) | count | out


def test_what_is_read_through_a_pointer_to_the_parameters_counts(kernels):
    assert read(kernels["by_pointer"], bytes(88), bytes(8)) >= {0} | sizes(8) | set(range(80, 88))


def test_a_tensor_map_and_one_byte_of_a_word():
    code = [
        "ULDC.64 UR6, c[0x0][0x198]",
        "UIADD3 UR4, UP0, UR6, 0x40, URZ",
        "UIADD3.X UR5, URZ, UR7, URZ, UP0, !UPT",
        "UTMALDG.2D [UR8], [UR4]",
        "LDC R6, c[0x0][0x210]",
        "PRMT R7, R6, 0x7771, RZ",
        "DADD R10, R10, c[0x0][0x218]",
    ]
    (kernel,) = read_inputs([listing(code).encode()])
    kernel = replace(kernel, resources=Resources(parameters=((0x210, 256),)))
    assert read(kernel, bytes(256)) == {1, *range(8, 16), *range(64, 128)}


def test_a_parameter_that_a_guarded_move_may_replace_is_read():
    code = [
        "ULDC UR6, c[0x0][0x210]",
        "@!P1 R2UR UR6, R8",
        "ISETP.NE.AND P0, PT, RZ, UR6, PT",
        "@P0 EXIT",
        "EXIT",
    ]
    (kernel,) = read_inputs([listing(code).encode()])
    assert read(replace(kernel, resources=Resources(parameters=((0x210, 16),))), bytes(16)) == set(range(4))


def test_what_goes_into_a_tensor_map_that_the_kernel_makes_steers():
    publish = ["LDS R12, [UR8]", "ATOMG.E.EXCH.STRONG.GPU PT, RZ, [R14], R12"]
    code = [*LOAD, "STS [UR8], R10", *publish, "UTMALDG.2D [UR12], [UR6]", "EXIT"]
    (kernel,) = read_inputs([listing(code).encode()])
    kernel = replace(kernel, resources=Resources(parameters=((0x210, 8), (0x218, 8))))
    assert (0, 0) in data_uses(kernel).steering.places


LOAD = ["LDC.64 R6, c[0x0][0x210]", "LDC.64 R8, c[0x0][0x218]", "LDG.E R10, desc[UR4][R6.64]"]
STORE = "STG.E desc[UR4][R8.64], R0"


@pytest.mark.parametrize(
    ("code", "steers"),
    [
        (["FSETP.GT.AND P0, PT, R10, 0.5, PT", f"@P0 {STORE}"], True),
        (["FSETP.GTU.AND P0, PT, |R10|, +INF, PT", f"@P0 {STORE}"], False),
        (["FSETP.GT.AND P0, PT, R10, 0.5, PT", "@P0 STS [R4], R10"], False),
        (["SHFL.DOWN P0, R11, R10, 0x1, 0x1f", f"@P0 {STORE}"], False),
        (
            [
                "PRMT R11, RZ, 0x7610, R10",
                "PRMT R11, R11, 0x9910, RZ",
                "ISETP.NE.AND P0, PT, R11, RZ, PT",
                f"@P0 {STORE}",
            ],
            False,
        ),
        (["PRMT R11, R10, 0x9910, RZ", "ISETP.NE.AND P0, PT, R11, RZ, PT", f"@P0 {STORE}"], True),
        (["@P1 MOV R10, R8", "@P1 STG.E desc[UR4][R10.64], R0"], False),
        (["@P1 MOV R10, R8", "STG.E desc[UR4][R10.64], R0"], True),
        (["@P1 LDG.E R12, desc[UR4][R6.64]", "@P2 MOV R12, R8", "@P3 STG.E desc[UR4][R12.64], R0"], False),
    ],
)
def test_data_that_only_shares_a_register_or_an_instruction_with_an_address_does_not_steer(code, steers):
    (kernel,) = read_inputs([listing(LOAD + code).encode()])
    kernel = replace(kernel, resources=Resources(parameters=((0x210, 8), (0x218, 8))))
    assert ((0, 0) in data_uses(kernel).steering.places) == steers
