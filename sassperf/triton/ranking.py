"""Compiles each configuration, estimates its launch, and sorts them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

from triton.compiler import CompilationError, make_backend
from triton.runtime.cache import triton_key

from sassperf.analysis.estimating import estimate_inputs
from sassperf.analysis.workers import available_cores
from sassperf.errors import SassperfError, UsageError
from sassperf.estimates import KernelEstimate
from sassperf.isa.launch import Launch
from sassperf.machine.catalog import load_gpu
from sassperf.machine.model import Gpu
from sassperf.options import Options
from sassperf.readers.inputs import Launched
from sassperf.readers.options import NamedBytes
from sassperf.readers.piece import Piece
from sassperf.triton.arguments import launch_of
from sassperf.triton.calls import Call, Grid, bind, compile_for, target_of
from sassperf.triton.forks import Crash, forked_map
from sassperf.triton.joining import disassemble_together

_TENSOR_MEMORY_COLUMNS = 512


class Ranked(NamedTuple):
    config: Any
    estimate: KernelEstimate
    """Its `launch` has the time, in `microseconds` and `cycles`, and the bottleneck."""


class Rejected(NamedTuple):
    config: Any
    reason: str
    runs: bool = False
    """Whether the GPU could run it all the same: it compiles and fits, but has no estimate."""

    def __str__(self) -> str:
        return f"{self.config}: {self.reason}"


class RejectedWarning(UserWarning):
    """Some configurations are missing from a ranking."""


class Ranking(list[Ranked]):
    """Pairs of a configuration and its estimate, the fastest first."""

    rejected: tuple[Rejected, ...] = ()


class _Built(NamedTuple):
    cubin: NamedBytes
    launch: Launch


class _Failure(NamedTuple):
    reason: str
    runs: bool = False


def rank(kernel: Any, configs: Iterable[Any], grid: Grid, /, *args: Any, gpu: str, **kwargs: Any) -> Ranking:
    """Ranks `configs` for the call `kernel[grid](*args, **kwargs)` on the product `gpu`.

    A tensor may be on any device, or be a Buffer. Configurations that do not compile or fit are named in a
    RejectedWarning and kept in the result's `rejected`. Raises SassperfError if that leaves none.
    """
    ranking = rank_configs(kernel, list(configs), grid, args, kwargs, gpu)
    reasons = "".join(f"\n  {each}" for each in ranking.rejected)
    if not ranking:
        raise SassperfError(f"no configuration can be ranked{':' if reasons else ': none is given'}{reasons}")
    if reasons:
        warnings.warn(f"left out of the ranking:{reasons}", RejectedWarning, stacklevel=2)
    return ranking


def rank_configs(
    kernel: Any, configs: Sequence[Any], grid: Grid, args: Sequence[Any], kwargs: Mapping[str, Any], gpu: str
) -> Ranking:
    product = load_gpu(gpu)
    calls = [bind(kernel, config, grid, args, kwargs) for config in configs]
    # Triton hashes its own files and asks ptxas for its version. Done here, every worker inherits that.
    triton_key()
    backend = make_backend(target_of(product.arch))
    backend.hash()
    backend.parse_options({})

    outcomes: list[_Built | KernelEstimate | _Failure] = [
        _Failure("crashes Triton's compiler") if isinstance(each, Crash) else each
        for each in forked_map(partial(_build, product), calls, available_cores())
    ]
    built = {place: each for place, each in enumerate(outcomes) if isinstance(each, _Built)}
    for place, estimate in zip(built, _estimates(list(built.values()), gpu), strict=True):
        outcomes[place] = (
            _Failure("crashes the estimate", runs=True) if isinstance(estimate, Crash) else estimate
        )

    pairs = list(zip(configs, outcomes, strict=True))
    ranked = (Ranked(config, each) for config, each in pairs if isinstance(each, KernelEstimate))
    ranking = Ranking(sorted(ranked, key=_time))
    ranking.rejected = tuple(Rejected(config, *each) for config, each in pairs if isinstance(each, _Failure))
    return ranking


def _time(ranked: Ranked) -> tuple[float, int]:
    launch = ranked.estimate.launch
    assert launch
    return launch.microseconds, launch.cycles


def _build(product: Gpu, call: Call) -> _Built | _Failure:
    """Runs in a worker, which is why it may replace Triton's driver."""
    compile_for(product.arch)
    try:
        compiled = call.compile()
    except Exception as error:  # Triton's passes raise all kinds.
        return _Failure(f"does not compile: {_cause(error)}")
    name = compiled.metadata.name
    try:
        launch = launch_of(compiled, call.grid, call.arguments, name)
    except UsageError as error:
        return _Failure(str(error), runs=True)
    if misfit := _misfit(compiled.metadata, launch, product):
        return _Failure(f"does not fit {product.name}: {misfit}")
    if 0 in launch.grid:
        return _Failure("its grid is empty", runs=True)
    return _Built(NamedBytes(f"<triton {name}>", compiled.asm["cubin"]), launch)


def _estimates(built: Sequence[_Built], gpu: str) -> list[KernelEstimate | _Failure | Crash]:
    jobs = available_cores()
    cubins = [each.cubin for each in built]
    shares = [cubins[start::jobs] for start in range(min(jobs, len(cubins)))]
    codes: list[Piece | NamedBytes] = list(cubins)
    for start, pieces in enumerate(forked_map(disassemble_together, shares, jobs)):
        if not isinstance(pieces, Crash):
            codes[start::jobs] = pieces
    inputs = [Launched(code, (each.launch,)) for code, each in zip(codes, built, strict=True)]
    return forked_map(partial(_estimate, gpu), inputs, jobs)


def _estimate(gpu: str, input: Launched) -> KernelEstimate | _Failure:
    try:
        report = estimate_inputs([input], Options(gpu=gpu))
    except SassperfError as error:
        return _Failure(str(error), runs=True)
    if not report.kernels:
        return _Failure("; ".join(problem.message for problem in report.errors), runs=True)
    launch = report.kernels[0].launch
    if launch and launch.unusable:  # Its time may be far too low, and would rank it first.
        return _Failure(f"has no usable estimate: {launch.unusable}", runs=True)
    return report.kernels[0]


def _cause(error: BaseException) -> str:
    """Without the excerpt of the source that Triton puts first."""
    while isinstance(error, CompilationError) and not error.error_message and error.__cause__:
        error = error.__cause__
    message = error.error_message if isinstance(error, CompilationError) else str(error).strip()
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _misfit(metadata: Any, launch: Launch, product: Gpu) -> str | None:
    limits = product.limits
    for what, needed, limit in (
        ("bytes of shared memory", launch.dynamic_shared, limits.shared - limits.shared_reserved),
        ("threads in a block", prod(launch.block), limits.threads_per_block),
        ("blocks in a cluster", prod(launch.cluster), limits.cluster),
        ("columns of tensor memory", getattr(metadata, "tmem_size", None) or 0, _TENSOR_MEMORY_COLUMNS),
    ):
        if needed > limit:
            return f"needs {needed:,} {what}, and the limit is {limit:,}"
    return None
