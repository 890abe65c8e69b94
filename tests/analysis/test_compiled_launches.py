"""What a launch means for code as nvcc builds it."""

import functools
import subprocess
from pathlib import Path

import pytest
from compiling import needs_toolkit
from running import loop_listing, run

import sassperf
from sassperf import Buffer, Launch, Options
from sassperf.analysis.parameter_types import typed
from sassperf.errors import UsageError
from sassperf.readers.inputs import read_inputs
from sassperf.readers.tools import find_tools

pytestmark = needs_toolkit

SPIN = """
#define SPIN(n) float x = *p; _Pragma("unroll 1") for (int i = 0; i < (n); i++) x = x * x + 1; *p = x;
#define KERNEL extern "C" __global__ void
"""
LAUNCH = Launch((6, 8, 10), (32, 2, 3), dynamic_shared=48, parameters=(Buffer(4),))
REGISTERS = {"ntid.x": 32, "ntid.y": 2, "ntid.z": 3, "nctaid.x": 6, "nctaid.y": 8, "nctaid.z": 10}
REGISTERS |= {"dynamic_smem_size": 48}
CLUSTER = (2, 4, 1)
CLUSTER_REGISTERS = {"cluster_nctaid.x": 2, "cluster_nctaid.y": 4, "cluster_nctaid.z": 1}
CLUSTER_REGISTERS |= {"nclusterid.x": 3, "nclusterid.y": 2, "nclusterid.z": 10, "cluster_nctarank": 8}
NUMBERS = """
template <class T, class U> struct Pair { T first; U second; };
__global__ void declared(Pair<int, float>* p, int n, float a, double b, bool c, unsigned long long m) {}
KERNEL used(float* p, int n, float a, double b, bool c, long long m) {
    SPIN(n)
    if (c) p[m] = x / a + (float)(b * x);
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build(source, arch="sm_90", *flags):
        folder = tmp_path_factory.mktemp("build")
        (folder / "k.cu").write_text(SPIN + source)
        command = [find_tools("nvcc")[0], f"-arch={arch}", *(flags or ["-cubin"]), "k.cu", "-o", "k"]
        subprocess.run(command, cwd=folder, check=True)
        return folder / "k"

    return build


def estimate(input, launch, **options):
    report = sassperf.estimate(input, Options(**options), launches=[launch])
    assert not report.errors
    return report.kernels


def listing_of(cubin, *flags):
    return subprocess.check_output([find_tools("nvdisasm")[0], "-hex", *flags, cubin])


@pytest.mark.parametrize("arch", ["sm_75", "sm_86", "sm_90", "sm_100", "sm_110", "sm_120"])
def test_the_drivers_words_are_where_the_compiler_reads_them(build, arch):
    has_clusters = int(arch[3:]) >= 90
    registers = REGISTERS | (CLUSTER_REGISTERS if has_clusters else {})
    kernels = (
        f'KERNEL k{number}(float* p) {{ int n; asm("mov.u32 %0, %%{name};" : "=r"(n)); SPIN(3 * n) }}'
        for number, name in enumerate(registers)
    )
    found = estimate(build("\n".join(kernels), arch), LAUNCH, cluster=CLUSTER if has_clusters else None)
    trips = {list(registers)[int(each.name[1:])]: each.loops[0].trips / 3 for each in found}
    assert trips == pytest.approx(registers)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_a_number_takes_the_parameters_type(build, arch):
    for kernel in read_inputs([build(NUMBERS, arch)]):
        found = typed(kernel, dict(enumerate([None, 1000.0, 2, 3, 1.0, 1e10])))
        assert repr(list(found.values())) == repr([None, 1000, 2.0, 3.0, 1, 10**10])
        with pytest.raises(UsageError, match=r"parameters\[1\]: the kernel takes an integer here, not 0.5"):
            typed(kernel, {1: 0.5})


def test_a_listing_without_sizes_gets_its_types_from_the_code(build):
    (kernel,) = (each for each in read_inputs([listing_of(build(NUMBERS), "-c")]) if each.name == "used")
    found = typed(kernel, {0x218: 1000.0, 0x21C: 2, 0x220: 2})
    assert repr(list(found.values())) == repr([1000, 2.0, bytes(7) + b"\x40"])


def test_a_float_for_a_loops_bound_is_that_integer(build):
    launch = Launch((1, 1, 1), (32, 1, 1), parameters=(Buffer(4), 1000.0, 2, 3, 1.0, 0))
    (kernel,) = estimate(build(NUMBERS), launch, kernel="used")
    assert kernel.loops[0].trips == pytest.approx(1000)


@pytest.mark.parametrize(
    ("barrier", "blocks"),
    [('"bar.sync 7, 32;"', 8), ('"bar.sync %0, 32;" :: "r"(n)', 4), ('"bar.sync 1, %0;" :: "r"(n)', 32)],
)
def test_named_barriers_limit_the_resident_blocks(build, barrier, blocks):
    cubin = build(f"KERNEL k(int n) {{ asm volatile({barrier}); }}")
    for input in (cubin, listing_of(cubin)):
        (kernel,) = estimate(input, Launch((9000, 1, 1), (32, 1, 1), parameters=(0 if blocks == 4 else 32,)))
        assert kernel.launch.blocks_per_sm == blocks
    assert run("occupancy", cubin, "--threads", 32, "--format", "json").document["blocks_per_sm"] == blocks


def test_a_stated_block_and_cluster_shape_the_launch(build):
    cubin = build(
        "KERNEL __block_size__((64, 1, 1), (2, 2, 1)) counts_clusters(float* p) { SPIN(gridDim.y) }"
        "KERNEL __cluster_dims__(2, 2, 1) counts_blocks(float* p) { SPIN(gridDim.y) }"
    )
    for input in (cubin, listing_of(cubin)):
        found = estimate(input, Launch((2, 6, 1), (1, 1, 1)))
        assert {each.name: (each.launch.grid, each.launch.cluster, each.block) for each in found} == {
            "counts_clusters": ((4, 12, 1), (2, 2, 1), (64, 1, 1)),
            "counts_blocks": ((2, 6, 1), (2, 2, 1), (1, 1, 1)),
        }


def test_callees_in_sections_of_their_own_are_followed(build):
    source = """
    __device__ __noinline__ void inner(float* p, int n) { SPIN(n) }
    __device__ __noinline__ void outer(float* p, int n) { inner(p, n); p[1] = 0; }
    KERNEL k(float* p, int n) { outer(p, n); }
    KERNEL other() {}
    """
    cubin = build(source, "sm_90", "-cubin", "-rdc=true")
    listing = listing_of(cubin)
    for input in (cubin, listing):
        (kernel,) = estimate(input, Launch((1, 1, 1), (32, 1, 1), parameters=(Buffer(8), 500)), kernel="^k")
        assert kernel.loops[0].trips == pytest.approx(500)
        assert "call-not-followed" not in [each.code for each in kernel.assumptions]
    kernel = next(each for each in read_inputs([listing]) if each.name == "k")
    product = next(each for each in kernel.instructions if each.operation.opcode == "FFMA")
    assert b"FFMA" in listing.splitlines()[product.line - 1]


def test_ptx_may_end_in_a_nul(build):
    ptx = build("KERNEL k() {}", "sm_90", "-ptx").read_bytes()
    assert [kernel.name for kernel in read_inputs([ptx + b"\0", ptx + b"\0\n"])] == ["k", "k"]


def test_an_unknown_architecture_costs_only_its_own_code(tmp_path):
    known, unknown = (loop_listing("FFMA R8, R4, R5, R8", arch=arch) for arch in ("sm_90", "sm_137"))
    (tmp_path / "both.sass").write_text(known + unknown)
    done = run("estimate", tmp_path / "both.sass", "--format", "json")
    assert (done.status, len(done.document["kernels"])) == (0, 1) and "sm_137" in done.err
    (tmp_path / "more.sass").write_text(known + unknown.replace("kernel", "only_there"))
    assert run("estimate", tmp_path / "more.sass").status == 2


@pytest.mark.parametrize("verb", ["estimate", "lint", "explain", "occupancy"])
def test_a_configured_launch_is_applied_or_warned_of(tmp_path, monkeypatch, verb):
    monkeypatch.chdir(tmp_path)
    Path("k.sass").write_text(loop_listing("FFMA R8, R4, R5, R8", name="_Z5scalePPfi"))
    entries = (f'[[kernel]]\nmatch = "{each}"\ngrid = 7\n' for each in ("scale(float**, int)", "scael"))
    Path("sassperf.toml").write_text("".join(entries))
    done = run(verb, "k.sass")
    assert "'scael' is not used" in done.err and "scale(" not in done.err
    assert run("estimate", "k.sass", "--format", "json").document["kernels"][0]["launch"]["grid"] == [7, 1, 1]


@pytest.mark.parametrize(
    ("header", "options", "arch"),
    [("own.h", {}, "sm_90a"), ("own.h", {"arch": "sm_90"}, "sm_90"), ("cuda/ptx", {}, "sm_90")],
)
def test_source_that_tests_for_a_gpus_own_features_gets_them(tmp_path, header, options, arch):
    (tmp_path / "own.h").write_text("#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#endif\n")
    (tmp_path / "k.cu").write_text(f'#include "{header}"\n__global__ void k() {{}}')
    assert sassperf.estimate(tmp_path / "k.cu", Options(gpu="h100-sxm", **options)).kernels[0].arch == arch


@pytest.mark.parametrize(("carveout", "blocks"), [(None, 10), (100, 10), (25, 3), (0, 1)])
def test_a_preferred_carveout_limits_the_resident_blocks(build, carveout, blocks):
    launch = Launch(
        (2000, 1, 1), (32, 1, 1), dynamic_shared=20 * 1024, parameters=(Buffer(4),), carveout=carveout
    )
    (found,) = estimate(build("KERNEL k(float* p) { SPIN(9) }"), launch, gpu="h100-sxm")
    assert found.launch.blocks_per_sm == blocks
