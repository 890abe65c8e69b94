"""Static performance analysis of NVIDIA GPU kernels. Only the names here are public."""

from sassperf.api import CompiledKernel, Source, estimate
from sassperf.assumptions import Assumption
from sassperf.compare.api import check, diff
from sassperf.compare.results import Comparison, KernelChange
from sassperf.compare.settings import Budget
from sassperf.errors import InputError, SassperfError, UsageError
from sassperf.estimates import KernelEstimate, LoopEstimate, Problem, Report, StraightLineEstimate
from sassperf.options import Options

__all__ = [
    "Assumption",
    "Budget",
    "Comparison",
    "CompiledKernel",
    "InputError",
    "KernelChange",
    "KernelEstimate",
    "LoopEstimate",
    "Options",
    "Problem",
    "Report",
    "SassperfError",
    "Source",
    "StraightLineEstimate",
    "UsageError",
    "check",
    "diff",
    "estimate",
]
