"""Static performance analysis of NVIDIA GPU kernels. Only the names here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

# Python binds a subpackage's name when it first loads it, which must not happen after that is the function.
import_module("sassperf.explain")
import_module("sassperf.lint")

from sassperf.api import CompiledKernel, LoadedKernel, Source, estimate, explain, lint, load  # noqa: E402

if TYPE_CHECKING:
    from sassperf.assumptions import Assumption
    from sassperf.compare.api import check, diff
    from sassperf.compare.results import Comparison, KernelChange
    from sassperf.compare.settings import Budget
    from sassperf.errors import InputError, SassperfError, UsageError
    from sassperf.estimates import (
        KernelEstimate,
        LaunchEstimate,
        LoopEstimate,
        Problem,
        Report,
        StraightLineEstimate,
    )
    from sassperf.explain.model import ExplainedKernel, ExplainReport
    from sassperf.isa.launch import Buffer, Launch
    from sassperf.isa.tensor_maps import tensor_map
    from sassperf.lint.findings import Finding, LintReport
    from sassperf.lint.settings import LintSettings
    from sassperf.options import Options

__all__ = [
    "Assumption",
    "Budget",
    "Buffer",
    "Comparison",
    "CompiledKernel",
    "ExplainReport",
    "ExplainedKernel",
    "Finding",
    "InputError",
    "KernelChange",
    "KernelEstimate",
    "Launch",
    "LaunchEstimate",
    "LintReport",
    "LintSettings",
    "LoadedKernel",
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
    "explain",
    "lint",
    "load",
    "tensor_map",
]

# Every command imports this module, so these are searched in order, and only when a name is asked for.
_HOMES = "errors options estimates isa.launch isa.tensor_maps lint.findings lint.settings compare.results"
_HOMES += " compare.api explain.model"


def __getattr__(name: str) -> object:
    for home in _HOMES.split() if name in __all__ else ():
        if hasattr(module := import_module(f"sassperf.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'sassperf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
