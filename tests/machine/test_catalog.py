import subprocess
import sys

import pytest

from sassperf.errors import UsageError
from sassperf.machine.catalog import load_gpu
from sassperf.machine.names import runs_on

DEFAULTS = {
    "sm_70": "v100",
    "sm_75": "t4",
    "sm_80": "a100",
    "sm_86": "rtx3090",
    "sm_87": "orin",
    "sm_89": "rtx4090",
    "sm_90": "h100-sxm",
    "sm_100": "b200",
    "sm_103": "b300",
    "sm_110": "thor",
    "sm_120": "rtx5090",
    "sm_121": "dgx-spark",
}


@pytest.mark.parametrize(("arch", "product"), DEFAULTS.items())
def test_each_architecture_has_its_default_product(arch, product):
    gpu = load_gpu(arch=arch)
    assert (gpu.name, gpu.arch) == (product, arch)


@pytest.mark.parametrize("arch", ["90", "sm90", "9.0", "SM_90", "sm_90a", "9.0a", "compute_90", " sm-90 "])
def test_architectures_as_people_type_them(arch):
    assert load_gpu(arch=arch).name == "h100-sxm"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("A100", "a100"),
        ("NVIDIA A100-SXM4-80GB", "a100"),
        ("RTX 4090", "rtx4090"),
        ("NVIDIA GeForce RTX 2080 Ti", "rtx2080ti"),
        ("4090", "rtx4090"),
        ("Tesla T4", "t4"),
        ("H100", "h100-sxm"),
        ("NVIDIA H100 80GB HBM3", "h100-sxm"),
        ("h100_pcie", "h100-pcie"),
        ("Jetson AGX Thor", "thor"),
        ("GB10", "dgx-spark"),
        ("sm_86", "rtx3090"),
    ],
)
def test_products_as_people_type_them(typed, name):
    assert load_gpu(typed).name == name


@pytest.mark.parametrize(
    ("code", "device", "runs"),
    [
        ("sm_80", "sm_86", True),
        ("sm_86", "sm_80", False),
        ("sm_80", "sm_90", False),
        ("sm_90a", "sm_90", True),
        ("sm_100a", "sm_103", False),
        ("sm_100f", "sm_103", True),
        ("sm_100", "sm_120", False),
        ("sm_101a", "sm_110", True),
    ],
)
def test_which_code_runs_where(code, device, runs):
    assert runs_on(code, device) == runs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "rtx4009"}, "did you mean rtx4090"),
        ({"name": ""}, "unknown GPU"),
        ({"name": "opcodes"}, "unknown GPU"),
        ({"arch": "ampere"}, "write it like sm_80"),
        ({"arch": "sm_61"}, "unknown architecture sm_61"),
        ({"arch": "sm_130"}, "name a table to stand in"),
        ({"name": "a100", "arch": "sm_90a"}, "a100 is sm_80 and cannot run sm_90a"),
        ({"name": "v100", "arch": "sm_61"}, "cannot run sm_61"),
        ({}, "--gpu"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(UsageError, match=message):
        load_gpu(**arguments)


@pytest.mark.parametrize("choice", [{"name": "b200"}, {"tables": "b200"}, {"tables": "sm_100"}])
def test_a_named_table_stands_in_for_a_newer_architecture(choice):
    gpu = load_gpu(arch="sm_130a", **choice)
    assert gpu.name == "b200"
    assert gpu.can_run("sm_130a")
    assert gpu.validation_text == "standing in for sm_130, not validated"


def test_only_the_needed_files_are_read():
    program = """
import sys
from sassperf.machine.catalog import load_gpu
sys.addaudithook(lambda event, arguments: event == "open" and print(arguments[0]))
load_gpu("h100-sxm")
"""
    opened = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert len([path for path in opened if path.endswith(".toml")]) == 2
