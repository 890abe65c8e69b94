"""One source moves the same bytes whichever architecture it is built for, and needs no further guess."""

import functools
import json
import shutil
import subprocess

import pytest

import sassperf
from corpus.cases import CORPUS
from corpus.launch_measure import write_launches
from sassperf.machine.catalog import architectures
from sassperf.machine.names import parse_arch
from sassperf.readers.tools import find_tools

pytestmark = pytest.mark.skipif(
    not (shutil.which("g++") and all(map(find_tools, ("nvcc", "nvdisasm", "cuobjdump")))), reason="needs nvcc"
)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """The stencils go to PTX once, since the front end takes most of a build's time."""
    folder, nvcc = tmp_path_factory.mktemp("architectures"), find_tools("nvcc")[0]
    (folder / "wgmma.cuh").touch()
    source = CORPUS / "launches/kernels/stencils.cu"
    subprocess.run(
        [nvcc, "-std=c++17", "-arch=sm_80", "-ptx", "-I.", source, "-o", "k.ptx"], cwd=folder, check=True
    )
    launches = json.loads((CORPUS / "launches/stencils.json").read_bytes())["launches"]
    one_each = {launch["kernel"]: launch for launch in launches}.values()

    def outcome(arch):
        subprocess.run(
            [nvcc, f"-arch={arch}", "-cubin", "k.ptx", "-o", f"{arch}.cubin"], cwd=folder, check=True
        )
        write_launches(folder / f"{arch}.json", [each | {"file": f"{arch}.cubin"} for each in one_each])
        report = sassperf.estimate(folder / f"{arch}.json")
        assert len(report.kernels) == len(one_each)
        found = [each.launch for each in report.kernels]
        sizes = {each.name: each.traffic[0].bytes for each in found}
        return sizes, {(each.name, guess.code) for each in found for guess in each.assumptions}

    return functools.cache(outcome)


@pytest.mark.parametrize(
    "arch",
    [each for each in architectures() if parse_arch("sm_80") <= parse_arch(each) != parse_arch("sm_90")],
)
def test_launches_ask_l1_for_the_same_bytes_as_on_hopper(outcome, arch):
    (sizes, guesses), (expected, allowed) = outcome(arch), outcome("sm_90")
    # The bytes are scaled from the blocks of one SM, of which some lie at an edge.
    assert sizes == pytest.approx(expected, rel=0.05)
    assert guesses <= allowed
