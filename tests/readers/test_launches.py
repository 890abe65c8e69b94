import gzip
import json
import math
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from running import loop_listing

from sassperf.errors import InputError
from sassperf.isa.kernel import Kernel
from sassperf.isa.launch import Buffer, Launch
from sassperf.readers import cubins
from sassperf.readers.inputs import read_inputs
from sassperf.readers.launch_format import LaunchEntry, launch_file_text, parse_launch_file, write_launch_file
from sassperf.readers.options import NamedBytes, ReadOptions
from sassperf.readers.tools import find_tools

HERE = Path(__file__).parent
LISTING = HERE / "dialects/nvdisasm.txt"
(TILE,) = read_inputs([LISTING])
POINTERS = [{"buffer": 4096}, {"bytes": "00100000007f0000"}]
GOOD = {
    "file": str(LISTING),
    "kernel": TILE.name,
    "grid": [8, 2],
    "block": [128],
    "parameters": [*POINTERS, 7],
}
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def document(*launches, **top):
    return json.dumps({"format": "sassperf-launches", "version": 1, "launches": launches, **top}, indent=1)


def read(text, name="launches.json", **options):
    data = text if isinstance(text, bytes) else text.encode()
    return list(read_inputs([NamedBytes(name, data)], ReadOptions(**options)))


def test_each_launch_is_a_kernel_in_the_files_order_and_they_share_their_code():
    second = GOOD | {
        "name": "b",
        "grid": 3,
        "cluster": [2],
        "dynamic_shared": 64,
        "count": 5,
        "parameters": None,
    }
    a, b = read(document(GOOD, second))
    arguments = (Buffer(4096), bytes.fromhex("00100000007f0000"), 7)
    assert a.launch == Launch((8, 2, 1), (128, 1, 1), parameters=arguments)
    assert b.launch == Launch((3, 1, 1), (128, 1, 1), (2, 1, 1), 64, None, "b", 5)
    assert a.instructions is b.instructions
    assert a.instructions == TILE.instructions


@pytest.mark.parametrize(
    "name", ["tile_product<64>", "void tile_product<64>", "void tile_product<64>(__half const*, float*, int)"]
)
def test_a_kernel_is_found_by_its_demangled_name(name):
    assert [kernel.name for kernel in read(document(GOOD | {"kernel": name}))] == [TILE.name]


def test_an_overloaded_name_asks_for_the_mangled_one(tmp_path):
    (tmp_path / "k.sass").write_text(loop_listing(name="_Z1ki") + loop_listing(name="_Z1kf"))
    launch = {"file": str(tmp_path / "k.sass"), "grid": 1, "block": 32}
    error, kernel = read(document(launch | {"kernel": "k"}, launch | {"kernel": "k(int)"}))
    assert error.cause == "launch 1: kernel: 'k' names 2 kernels; give one of _Z1kf, _Z1ki"
    assert kernel.name == "_Z1ki"


@pytest.mark.parametrize("file", ["code/tile.sass", "code\\tile.sass", "code"])
def test_a_file_is_relative_to_the_launch_file_which_a_folder_does_not_read(tmp_path, file):
    (tmp_path / "code").mkdir()
    shutil.copy(LISTING, tmp_path / "code/tile.sass")
    (tmp_path / "run.json").write_text(document(GOOD | {"file": file}))
    assert [kernel.launch.grid for kernel in read_inputs([tmp_path / "run.json"])] == [(8, 2, 1)]
    assert [kernel.launch for kernel in read_inputs([tmp_path])] == [None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"file": "gone.cubin"}, "file: gone.cubin: cannot be read: No such file"),
        ({"kernel": "tile"}, "has no kernel 'tile'"),
        ({"parameters": POINTERS}, "parameters: 2 are given, but the kernel takes 3 (of 8, 8, 4 bytes)"),
        (
            {"parameters": [*POINTERS, {"bytes": "00"}]},
            "parameters[2]: the kernel takes 4 bytes here, but 1 are",
        ),
        (
            {"parameters": [*POINTERS, {"buffer": 8}]},
            "parameters[2]: the kernel takes 4 bytes here, but a buffer",
        ),
        ({"parameters": [*POINTERS, 2**32]}, "which cannot hold 4294967296"),
        ({"parameters": [*POINTERS, 1e39]}, "which cannot hold 1e+39"),
        ({"parameters": [*POINTERS, "7"]}, "parameters[2]: expected a number, "),
        (
            {"parameters": [*POINTERS, {"bytes": "abc"}]},
            "parameters[2]: expected `bytes` as pairs of hex digits",
        ),
        ({"parameters": [{"buffer": 8, "offset": 4}, 0, 0]}, "parameters[0]: `offset` needs `allocation`"),
        (
            {"parameters": [{"bufer": 8}, 0, 0]},
            "parameters[0].bufer: no such key; here there are buffer, bytes",
        ),
        ({"grid": [0]}, "grid: expected one to three sizes from 1, such as [32, 32], not [0]"),
        ({"block": [1, 1, 1, 1]}, "block: expected one to three sizes"),
        ({"dynamic_shared": -1}, "dynamic_shared: expected a number of bytes, not -1"),
        ({"x` - at `$.grid[9]": 0}, "unknown field"),
        ({"shared": 0}, "shared: no such key; here there are name, file, kernel, grid, block"),
    ],
)
def test_a_wrong_launch_is_named_with_its_field_and_costs_no_other(change, message):
    before, error, after = read(document(GOOD, GOOD | {"name": "wrong"} | change, GOOD))
    assert str(error).startswith("launches.json: launch 'wrong': ")
    assert message in error.cause
    assert before == after != error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (document(GOOD, version=2, more=1), ": version: 2 needs a newer sassperf; this one reads version 1"),
        (document(GOOD, gpu="a100"), ": gpu: no such key; here there are format, version, launches"),
        (
            document(format="sassperf-baseline"),
            ": format: expected 'sassperf-launches', not 'sassperf-baseline'",
        ),
        (document(), ": holds no launches"),
        (document({"grid": 1}), ": launch 1: file: is missing"),
        (
            document(GOOD).replace('"version": 1,', '"version": 1'),
            ":4: is not valid JSON: expected ',' or '}'",
        ),
    ],
)
def test_a_wrong_file(text, message):
    assert [str(error) for error in read(text)] == ["launches.json" + message]


def test_a_launch_file_cannot_be_its_own_code(tmp_path):
    (tmp_path / "a.json").write_text(document(GOOD | {"file": "a.json"}))
    (error,) = read_inputs([tmp_path / "a.json"])
    assert error.cause.endswith("is a launch file, not the kernel's code")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_as_windows_saves_it_is_the_same(encoding):
    text = document(GOOD | {"name": "größe"}).replace("\\u00f6", "ö")
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text)


def test_buffers_of_one_allocation_keep_their_distance():
    views = [{"buffer": 4096, "allocation": 1, "offset": offset} for offset in (0, 260)]
    (kernel,) = read(document(GOOD | {"parameters": [*views, None]}))
    assert kernel.launch.parameters[:2] == (
        Buffer(4096, allocation=1),
        Buffer(4096, allocation=1, offset=260),
    )


@pytest.mark.parametrize(
    ("options", "arch"),
    [
        ({}, "sm_90a"),
        ({"archs": ("sm_86", "sm_80")}, "sm_80"),
        ({"archs": ("sm_90",), "named_arch": "sm_90"}, "sm_90"),
    ],
)
def test_a_launch_takes_one_architectures_code(tmp_path, options, arch):
    (tmp_path / "k.sass").write_text(
        "".join(loop_listing(arch=each) for each in ("sm_80", "sm_90a", "sm_90"))
    )
    launch = {"file": str(tmp_path / "k.sass"), "kernel": "kernel", "grid": 1, "block": 32}
    assert [kernel.arch for kernel in read(document(launch), **options)] == [arch]


def test_kernels_are_picked_before_their_files_are_read():
    other = GOOD | {"file": "gone.cubin", "kernel": "other"}
    assert [kernel.name for kernel in read(document(other, GOOD), kernel=re.compile("tile"))] == [TILE.name]


@pytest.mark.skipif(not find_tools("nvdisasm"), reason="needs nvdisasm")
def test_a_cubin_is_disassembled_once_for_the_kernels_wanted(tmp_path, monkeypatch):
    commands, real = [], cubins.ToolRun
    monkeypatch.setattr(
        cubins, "ToolRun", lambda command, *rest: commands.append(command) or real(command, *rest)
    )
    (tmp_path / "apps.cubin").write_bytes(
        gzip.decompress((HERE / "binaries/apps-ptxas12.cubin.gz").read_bytes())
    )
    entry = LaunchEntry(file="apps.cubin", kernel="app_nbody", grid=1, block=32)
    write_launch_file(tmp_path / "run.json", [entry, LaunchEntry(**GOOD | {"parameters": None}), entry])
    assert [each.name for each in read_inputs([tmp_path / "run.json"])] == [
        "app_nbody",
        TILE.name,
        "app_nbody",
    ]
    (command,) = commands
    assert command[command.index("--cuda-function-index") + 1].isdigit()


sizes = st.tuples(*[st.integers(1, 2**31 - 1)] * 3)
arguments = st.one_of(
    st.none(),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(allow_nan=False),
    st.binary(min_size=1),
    st.builds(Buffer, st.integers(0, 2**40)),
)
launches = st.builds(
    Launch,
    sizes,
    sizes,
    sizes,
    st.integers(0, 2**20),
    st.none() | st.lists(arguments, max_size=4).map(tuple),
    st.none() | st.text(min_size=1),
    st.integers(1, 10**9),
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["buffer", "bytes", "offset", "`[0]"]), inner, max_size=2)
    ),
    max_leaves=6,
)


@seeded
@given(launches)
def test_a_launch_that_is_written_is_read_back(launch):
    ((_, entry),) = parse_launch_file(launch_file_text([LaunchEntry.of("k.cubin", "k", launch)]), "file")
    assert repr(entry.launch()) == repr(launch)


def test_floats_that_json_lacks_are_written_as_words():
    launch = Launch((1, 1, 1), (1, 1, 1), parameters=(-math.inf, math.nan))
    assert json.loads(launch_file_text([LaunchEntry.of("k.cubin", "k", launch)]))["launches"][0][
        "parameters"
    ] == ["-inf", "nan"]


@seeded
@given(st.sampled_from([key for key in LaunchEntry.__struct_fields__ if key != "file"]), values)
def test_any_value_gives_a_kernel_or_a_message(key, value):
    (result,) = read(document(GOOD | {key: value}))
    assert isinstance(result, Kernel) or re.search(rf"launch 1: {key}|not valid JSON", result.cause)


@seeded
@given(st.integers(0, 300), st.integers(0, 8), st.text('{}[]",:\\0e-\n', max_size=3))
def test_damaged_text_gives_kernels_or_messages(start, length, noise):
    text = json.dumps(json.loads(document(GOOD | {"file": "gone"}, GOOD | {"file": "gone"})))
    results = read(text[:start] + noise + text[start + length :])
    assert results
    assert all(isinstance(each, InputError) and each.input == "launches.json" for each in results)
