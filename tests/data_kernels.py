"""Compiles core/data.cu, and launches its kernels."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from compiling import cubin_of

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.isa.launch import Buffer, Launch
from sassperf.machine.catalog import load_gpu
from sassperf.options import Options
from sassperf.readers.inputs import read_inputs
from sassperf.readers.tools import find_tools

needs_nvcc = pytest.mark.skipif(not (find_tools("nvcc") and find_tools("nvdisasm")), reason="needs nvcc")

GPU = load_gpu("h100-sxm")
MB = 1 << 20
THREADS = 256
WAVE = 8 * GPU.chip.sms


@cache
def kernels(arch):
    with tempfile.TemporaryDirectory() as folder:
        cubin = cubin_of(Path(__file__).parent / "core/data.cu", arch, Path(folder))
        return {code.name: code for code in read_inputs([cubin])}


def launch(name, grid, *parameters, arch="sm_90", **fields):
    grid = (grid, 1, 1) if isinstance(grid, int) else grid
    code = replace(kernels(arch)[name], launch=Launch(grid, (THREADS, 1, 1), parameters=parameters, **fields))
    return KernelAnalysis(code, Options()).launched


def total(analysis, opcode, field):
    own = (each for each in analysis.owner.kernel.instructions if each.operation.opcode == opcode)
    return sum(
        getattr(analysis.profile[each.address], field) for each in own if each.address in analysis.profile
    )


def codes(analysis):
    return {each.code for each in analysis.estimate.assumptions}


def words(values):
    return Buffer(np.asarray(values, np.int32))
