"""Ordinary builds, from which no kernel may be lost. They need nvcc."""

import struct
import subprocess
import sys

import pytest
from compiling import needs_toolkit
from running import IMPORT_PATH

from sassperf.errors import InputError
from sassperf.isa.operands import Constant
from sassperf.readers.inputs import read_inputs
from sassperf.readers.options import ReadOptions
from sassperf.readers.tools import find_tools

pytestmark = needs_toolkit

TABLES = """
__constant__ float weights[3] = {1, 2, 3};
__device__ int calls;
__device__ __noinline__ float twice(float x) { return 2 * x + 1; }
#define CASE(n) case n: x = __sinf(x * (n + 1.5f)) + n; y = y * x + (n + 0.25f); break;
#define FOUR(n) CASE(n) CASE(n + 1) CASE(n + 2) CASE(n + 3)
extern "C" __global__ void tables(const int* program, float* data, int n) {
  float x = data[threadIdx.x], y = weights[2];
#pragma unroll 1
  for (int i = 0; i < n; ++i) switch (program[i]) { FOUR(0) FOUR(4) FOUR(8) FOUR(12) }
  data[threadIdx.x] = twice(x) + y + calls;
}
"""


def run(tool, *arguments, folder):
    command = [find_tools(tool)[0], *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def read(input, **options):
    return list(read_inputs([input], ReadOptions(**options)))


@pytest.fixture(scope="module", params=["-rdc=false", "-rdc=true"])
def cubin(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("données")
    (folder / "таблицы.cu").write_text(TABLES)
    run(
        "nvcc",
        "-cubin",
        "-arch=sm_90",
        "-lineinfo",
        request.param,
        "таблицы.cu",
        "-o",
        "k.cubin",
        folder=folder,
    )
    return folder / "k.cubin"


def test_a_cubin_gives_its_constants_jump_tables_and_true_file_name(cubin):
    (kernel,) = read(cubin)
    banks = dict(kernel.constants)
    assert banks[3] == struct.pack("<3f", 1, 2, 3)
    assert Constant(3, 8) in [each for i in kernel.instructions for each in i.operation.operands]
    jumps = {
        i.address: i.operation.operands[-1].value for i in kernel.instructions if i.operation.opcode == "BRX"
    }
    assert jumps
    assert jumps == {address: -address - 16 for address, _ in kernel.jump_targets}
    table = struct.unpack(f"<{len(banks[2]) // 4}I", banks[2])
    assert {target for _, targets in kernel.jump_targets for target in targets} == set(table)
    assert kernel.instructions[0].sources[-1].file == str(cubin.with_name("таблицы.cu"))


@pytest.mark.parametrize("tool", [("nvdisasm",), ("cuobjdump", "-sass")])
def test_a_listing_gives_its_kernel_and_no_device_function(cubin, tool):
    assert [kernel.name for kernel in read(run(*tool, cubin, folder=cubin.parent))] == ["tables"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Three objects from sources of one name. One is compressed, and one has only PTX."""
    folder = tmp_path_factory.mktemp("archive")
    builds = {
        "plain": ["-arch=sm_90"],
        "packed": ["-arch=sm_90", "-Xfatbin=-compress-all"],
        "late": ["-arch=compute_80"],
    }
    for name, flags in builds.items():
        (folder / "util.cu").write_text(f'extern "C" __global__ void {name}(int* p) {{ *p = 1; }}')
        run("nvcc", "-c", "-lineinfo", *flags, "util.cu", "-o", f"{name}.o", folder=folder)
    run("nvcc", "-lib", *(f"{name}.o" for name in builds), "-o", "libutil.a", folder=folder)
    return folder / "libutil.a"


def test_every_kernel_of_a_library_is_read_or_named(archive):
    plain, packed, late = read(archive, archs=("sm_90",), jobs=2)
    assert (plain.name, packed.name, late.kernel) == ("plain", "packed", "late")
    assert type(late) is InputError
    assert "only as PTX" in late.cause


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize("kilobytes", [2, 16])
def test_a_lack_of_room_for_temporary_files_is_an_error(cubin, kilobytes):
    """With the signal ignored, a write past the limit fails as it does on a full disk."""
    script = f'trap "" XFSZ; ulimit -f {kilobytes}; exec "$@"'
    command = ["sh", "-c", script, "sh", sys.executable, "-B", "-m", "sassperf", "estimate", cubin]
    done = subprocess.run(command, cwd=IMPORT_PATH, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "nvdisasm could not write to " in done.stderr
