"""Static performance analysis of NVIDIA GPU kernels. Only the names here are public."""

from sassperf.api import CompiledKernel, Source, estimate
from sassperf.assumptions import Assumption
from sassperf.errors import InputError, SassperfError, UsageError
from sassperf.estimates import KernelEstimate, LoopEstimate, Problem, Report, StraightLineEstimate
from sassperf.options import Options

__all__ = [
    "Assumption",
    "CompiledKernel",
    "InputError",
    "KernelEstimate",
    "LoopEstimate",
    "Options",
    "Problem",
    "Report",
    "SassperfError",
    "Source",
    "StraightLineEstimate",
    "UsageError",
    "estimate",
]
