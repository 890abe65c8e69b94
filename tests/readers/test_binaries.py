"""These run NVIDIA's tools, and skip without them."""

import gzip
import re
import struct
import subprocess
from pathlib import Path

import lz4.block
import pytest
from compiling import needs_toolkit

from sassperf.readers.fatbins import extract_cubins
from sassperf.readers.inputs import read_inputs
from sassperf.readers.options import NamedBytes, ReadOptions
from sassperf.readers.problems import NoKernelsError
from sassperf.readers.tools import find_tools

HERE = Path(__file__).parent
TILE = HERE / "dialects/tile.cubin.gz"
OLD_CUBIN = HERE / "binaries/apps-ptxas12.cubin.gz"
SOURCE = """#include "scale.h"
struct Table { float values[2000]; };
extern "C" __global__ void __cluster_dims__(2, 2, 1) scaled(float* data, Table table, int n) {
  __shared__ float tile[100];
  tile[threadIdx.x] = data[n];
  __syncthreads();
  data[0] = scale(tile[n]) + table.values[n];
}
"""


def needs(*tools):
    return pytest.mark.skipif(not all(map(find_tools, tools)), reason=f"needs {' and '.join(tools)}")


def read(*inputs, **options):
    return list(read_inputs(inputs, ReadOptions(**options)))


def code(kernels):
    return [(kernel.name, kernel.arch, [i[:4] for i in kernel.instructions]) for kernel in kernels]


def fatbin(cubin, compressed):
    payload = lz4.block.compress(cubin, store_size=False) if compressed else cubin
    padded = payload.ljust(-(-len(payload) // 8) * 8, b"\0")
    sizes = (len(payload), len(cubin)) if compressed else (0, 0)
    flags = 0x2011 if compressed else 0x11
    entry = struct.pack("<HHIQI4xHHI8xQ8xQ", 2, 0x101, 64, len(padded), sizes[0], 7, 1, 90, flags, sizes[1])
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry + padded)) + entry + padded


@needs("nvdisasm")
@pytest.mark.parametrize(
    ("cubin", "listing"),
    [(TILE, "dialects/nvdisasm-hex-lines.txt"), (OLD_CUBIN, "binaries/apps-ptxas12.sass.gz")],
)
def test_a_cubin_gives_the_code_of_its_listing(cubin, listing):
    kernels = read(cubin)
    assert code(kernels) == code(read(HERE / listing))
    assert all(kernel.resources.registers and kernel.instructions[0].line is None for kernel in kernels)


@needs("nvdisasm", "cuobjdump")
def test_a_fatbin_from_cuda_12_1_is_read():
    kernels = read(
        fatbin(gzip.decompress(OLD_CUBIN.read_bytes()), compressed=True), kernel=re.compile("nbody")
    )
    assert code(kernels) == code(read(HERE / "binaries/apps-ptxas12.sass.gz", kernel=re.compile("nbody")))
    assert kernels[0].name == "app_nbody"


@pytest.mark.parametrize("compressed", [False, True])
def test_fatbins_are_walked_and_a_cut_one_is_refused(compressed, tmp_path):
    cubin, binary = gzip.decompress(TILE.read_bytes()), tmp_path / "library"
    binary.write_bytes(b"host code" + fatbin(cubin, compressed) * 2)
    paths = extract_cubins(binary, tmp_path, lambda arch: arch == "sm_90")
    assert [path.read_bytes()[: len(cubin)] for path in paths] == [cubin, cubin]
    binary.write_bytes(fatbin(cubin, compressed)[:-100])
    with pytest.raises(ValueError, match="cut off"):
        extract_cubins(binary, tmp_path, lambda arch: True)


@pytest.mark.parametrize("length", [20, 3000, -1])
def test_a_cut_cubin_is_named_as_such(length):
    (error,) = read(NamedBytes("cut.cubin", gzip.decompress(TILE.read_bytes())[:length]))
    assert str(error).startswith("cut.cubin: the cubin is cut short: it has ")


@needs("cuobjdump")
def test_a_host_program_has_no_kernels():
    assert [type(result) for result in read(find_tools("cuobjdump")[0])] == [NoKernelsError]


@needs("ptxas", "nvdisasm")
def test_ptx_is_compiled_for_the_chosen_architecture_and_points_to_its_lines():
    path = HERE / "dialects/tile.ptx"
    (kernel,) = read(path, archs=("sm_90",))
    assert kernel.arch == "sm_90"
    assert re.fullmatch(r"ptxas [\d.]+", kernel.compiler)
    lines = path.read_text().split("\n")
    places = {i.sources[0] for i in kernel.instructions if i.operation.opcode == "HMMA"}
    assert places
    assert all(file == str(path) and "wmma.mma" in lines[line - 1] for file, line in places)


@needs("ptxas")
def test_the_compilers_error_names_the_users_file_and_line():
    text = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() {\nfrob.f32 %f1;\n}\n"
    (error,) = read(NamedBytes("k.ptx", text.encode("utf-16")))
    assert (error.input, error.line) == ("k.ptx", 5)
    assert "frob" in error.cause


@needs_toolkit
@pytest.mark.parametrize("saved", [False, True])
def test_source_is_compiled_with_the_users_flags(saved, tmp_path):
    folder = tmp_path / ("it's $HOME, really" if saved else "plain")
    folder.mkdir()
    (folder / "scale.h").write_text("__device__ float scale(float x) { return x * FACTOR; }\n")
    path = folder / "k.cu"
    path.write_text(SOURCE if saved else "not what the editor holds")
    input = path if saved else NamedBytes(str(path), SOURCE.encode())
    (kernel,) = read(input, archs=("sm_90",), nvcc_flags=("-DFACTOR=7.5f",))
    assert re.fullmatch(r"nvcc [\d.]+", kernel.compiler)
    assert (kernel.resources.static_shared, kernel.resources.cluster) == (400, 4)
    assert [size for _, size in kernel.resources.parameters] == [8, 8000, 4]
    (product,) = (i for i in kernel.instructions if "7.5" in i.operation.text)
    assert product.sources[-1] == (str(path), 7)


@needs_toolkit
def test_an_object_holds_several_architectures(tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void store(int* p) { *p = 1; }\n")
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (80, 90)]
    subprocess.run([find_tools("nvcc")[0], "-c", *targets, "k.cu", "-o", "k.o"], cwd=tmp_path, check=True)
    assert [kernel.arch for kernel in read(tmp_path / "k.o", jobs=2)] == ["sm_80", "sm_90"]
    (error,) = read(tmp_path / "k.o", archs=("sm_75",))
    assert error.cause == "has no code for sm_75, only for sm_80, sm_90"
