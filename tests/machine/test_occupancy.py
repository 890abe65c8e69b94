import random
import shutil
import subprocess
from pathlib import Path

import pytest

from sassperf.analysis.occupancy import occupancy
from sassperf.analysis.tensor_memory import TensorMemory
from sassperf.errors import UsageError
from sassperf.machine.catalog import architectures, load_gpu
from sassperf.machine.names import parse_arch
from sassperf.readers.tools import find_tools

# From the CUDA Programming Guide, not from our tables: threads, and KB of shared memory per SM and per block.
DEVICES = {
    "sm_70": (2048, 96, 96),
    "sm_72": (2048, 96, 96),
    "sm_75": (1024, 64, 64),
    "sm_80": (2048, 164, 163),
    "sm_86": (1536, 100, 99),
    "sm_88": (1536, 100, 99),
    "sm_87": (1536, 164, 163),
    "sm_89": (1536, 100, 99),
    "sm_90": (2048, 228, 227),
    "sm_100": (2048, 228, 227),
    "sm_103": (2048, 228, 227),
    "sm_107": (1024, 328, 327),
    "sm_110": (1536, 228, 227),
    "sm_120": (1536, 100, 99),
    "sm_121": (1536, 100, 99),
}
LIMITER_BITS = {"warps": 1, "registers": 2, "shared": 4, "blocks": 8, "barriers": 16}
ONE_BLOCK = {"threads": 128, "registers": 32, "shared": 200_000}


@pytest.fixture(scope="module")
def calculator(tmp_path_factory):
    toolkits = [*(tool.parent.parent for tool in find_tools("nvcc")), *Path("/usr/local").glob("cuda*")]
    headers = [toolkit / "include" / "cuda_occupancy.h" for toolkit in toolkits]
    # Earlier headers do not know Thor.
    headers = [each for each in headers if each.exists() and "case 11:" in each.read_text()]
    if not headers or not shutil.which("c++"):
        pytest.skip("needs CUDA 13's cuda_occupancy.h and a C++ compiler")
    program = tmp_path_factory.mktemp("occupancy") / "reference"
    source = Path(__file__).with_name("occupancy_reference.cpp")
    subprocess.run(["c++", "-I", headers[0].parent, source, "-o", program], check=True)
    shutil.copy(headers[0], program.with_suffix(".h"))
    return program


def launch_shapes(shared_per_sm):
    """Random shapes, half of them within a few allocation units of where one more block fits."""
    rng = random.Random(0)
    for _ in range(5000):
        threads = rng.choice([rng.randint(1, 1024), 32 * rng.randint(1, 8)])
        edge = max(0, shared_per_sm // rng.randint(1, 32) - rng.choice([0, 1024]) + rng.randint(-300, 300))
        shared = rng.choice([0, rng.randint(0, shared_per_sm + 2048), edge, edge])
        barriers = rng.choice([1, rng.randint(0, 16)])
        yield threads, rng.choice([rng.randint(0, 255), rng.randint(16, 64)]), shared, barriers


@pytest.mark.parametrize("arch", architectures())
def test_agrees_with_the_toolkits_calculator(calculator, arch):
    if arch == "sm_107" and "328 * 1024" not in calculator.with_suffix(".h").read_text():
        pytest.skip("needs the cuda_occupancy.h of CUDA 13.5")
    threads, per_sm, per_block = DEVICES[arch]
    device = (*parse_arch(arch).version, threads, per_sm * 1024, per_block * 1024)
    shapes = list(launch_shapes(per_sm * 1024))
    questions = "\n".join(" ".join(map(str, (*device, *shape))) for shape in shapes)
    answers = subprocess.check_output([calculator], input=questions, text=True).splitlines()
    gpu = load_gpu(arch=arch)
    for shape, answer in zip(shapes, answers, strict=True):
        blocks, limiters = map(int, answer.split())
        ours = occupancy(gpu, *shape[:3], barriers=shape[3])
        if arch == "sm_103" and ours.limited_by == "barriers" and blocks > ours.blocks_per_sm:
            continue  # The header of CUDA 13.0 gives it twice the barriers that later ones do.
        assert ours.blocks_per_sm == blocks, shape
        assert LIMITER_BITS[ours.limited_by] & limiters, shape


@pytest.mark.parametrize(
    ("gpu", "launch", "expected"),
    [
        ("a100", (256, 32, 0), (8, 64, "warps")),
        ("a100", (256, 128, 0), (2, 16, "registers")),
        ("a100", (32, 16, 0), (32, 32, "blocks")),
        ("a100", (128, 32, 82 * 1024), (1, 4, "shared")),  # Two would fit but for the driver's kilobyte.
        ("t4", (128, 32, 32 * 1024), (2, 8, "shared")),
        ("h100", (288, 224, 0), (0, 0, "registers")),  # Three warps on one scheduler, which holds two.
    ],
)
def test_blocks_warps_and_limiter(gpu, launch, expected):
    found = occupancy(load_gpu(gpu), *launch)
    assert (found.blocks_per_sm, found.warps_per_sm, found.limited_by) == expected


@pytest.mark.parametrize(
    ("gpu", "cluster", "active", "share"),
    [
        ("h100-sxm", None, 132, 1),
        ("h100-sxm", 2, 66, 1),
        ("h100-sxm", 4, 30, 120 / 132),
        ("h100-sxm", 8, 15, 120 / 132),
        ("thor", 2, 10, 1),
        ("thor", 4, 4, 0.8),
        ("thor", 8, 1, 0.4),
        ("h100-pcie", 4, 28, 112 / 114),
    ],
)
def test_active_clusters(gpu, cluster, active, share):
    found = occupancy(load_gpu(gpu), **ONE_BLOCK, cluster=cluster)
    assert (found.active_clusters, found.sm_share) == (active, pytest.approx(share))


@pytest.mark.parametrize(
    ("gpu", "change", "message"),
    [
        ("h100", {"threads": 0}, "1 to 1024 threads"),
        ("h100", {"threads": 1025}, "1 to 1024 threads"),
        ("h100", {"registers": 256}, "0 to 255 registers"),
        ("h100", {"shared": -1}, "-1 bytes"),
        ("h100", {"cluster": 0}, "1 to 16 blocks"),
        ("a100", {"cluster": 2}, "no thread-block clusters"),
    ],
)
def test_impossible_launches_are_refused(gpu, change, message):
    with pytest.raises(UsageError, match=message):
        occupancy(load_gpu(gpu), **ONE_BLOCK | change)


@pytest.mark.parametrize(("gpu", "columns", "blocks"), [("b200", 256, 2), ("b200", 512, 1), ("thor", 128, 4)])
def test_tensor_memory_limits_blocks(gpu, columns, blocks):
    found = occupancy(load_gpu(gpu), 128, 32, 1024, tensor_memory=TensorMemory(columns))
    assert (found.blocks_per_sm, found.limited_by) == (blocks, "tensor_memory")
