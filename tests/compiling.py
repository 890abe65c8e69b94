"""For tests that build their kernels with the CUDA toolkit."""

import shutil
import subprocess

import pytest

from sassperf.readers.tools import find_tools

needs_toolkit = pytest.mark.skipif(
    not (shutil.which("g++") and all(map(find_tools, ("nvcc", "nvdisasm", "cuobjdump")))),
    reason="needs nvcc, a host compiler and the disassemblers",
)


def cubin_of(source, arch, folder):
    cubin = folder / f"{source.stem}.cubin"
    subprocess.run([find_tools("nvcc")[0], "-cubin", f"-arch={arch}", source, "-o", cubin], check=True)
    return cubin
