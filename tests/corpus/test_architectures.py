"""One source moves the same bytes whichever architecture it is built for, and needs no further guess.

Each architecture gets one family of the corpus, and with WHOLE_CORPUS=1 all of them.
"""

import functools
import json
import os
import subprocess
from itertools import cycle, product

import pytest
from compiling import needs_toolkit

import sassperf
from corpus.cases import CORPUS
from corpus.launch_measure import write_launches
from sassperf.machine.catalog import architectures
from sassperf.machine.names import parse_arch
from sassperf.readers.tools import find_tools

pytestmark = needs_toolkit

# The other families use Hopper's own instructions. The last is slow.
FAMILIES = ("stencils", "layers", "gathers", "contention", "science")
ARCHS = [each for each in architectures() if parse_arch("sm_80") <= parse_arch(each) != parse_arch("sm_90")]
CASES = list(product(ARCHS, FAMILIES) if os.environ.get("WHOLE_CORPUS") else zip(ARCHS, cycle(FAMILIES[:4])))


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """A family goes to PTX once, since the front end takes most of a build's time."""
    folder = tmp_path_factory.mktemp("architectures")
    (folder / "wgmma.cuh").touch()
    # The compiler's wheels lack this header.
    (folder / "cuda_profiler_api.h").write_text("void cudaProfilerStart(), cudaProfilerStop();\n")

    def nvcc(*arguments):
        return subprocess.check_output([find_tools("nvcc")[0], *arguments], cwd=folder, text=True)

    def outcome(arch, family):
        if arch not in nvcc("--help"):
            pytest.skip(f"this nvcc has no {arch}")
        if not (folder / f"{family}.ptx").exists():
            nvcc("-std=c++20", "-arch=sm_80", "-ptx", "-I.", CORPUS / f"launches/kernels/{family}.cu")
        cubin = f"{family}.{arch}.cubin"
        nvcc(f"-arch={arch}", "-cubin", f"{family}.ptx", "-o", cubin)
        launches = json.loads((CORPUS / f"launches/{family}.json").read_bytes())["launches"]
        one_each = {launch["kernel"]: launch for launch in launches}.values()
        write_launches(folder / "launches.json", [each | {"file": cubin} for each in one_each])
        report = sassperf.estimate(folder / "launches.json")
        assert [each.message for each in report.errors] == []
        found = [each.launch for each in report.kernels]
        sizes = {each.name: each.traffic[0].bytes for each in found}
        return sizes, {(each.name, guess.code) for each in found for guess in each.assumptions}

    return functools.cache(outcome)


@pytest.mark.parametrize(("arch", "family"), CASES)
def test_launches_ask_l1_for_the_same_bytes_as_on_hopper(outcome, arch, family):
    (sizes, guesses), (expected, allowed) = outcome(arch, family), outcome("sm_90", family)
    # The bytes are scaled from the blocks of one SM, of which some lie at an edge.
    assert sizes == pytest.approx(expected, rel=0.05)
    # How soon an irregular loop is extrapolated depends on how many blocks an SM gets.
    assert {each for each in guesses if each[1] != "iterations-extrapolated"} <= allowed
