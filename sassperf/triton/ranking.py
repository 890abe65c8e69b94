"""Compiles each configuration, estimates its launch, and sorts them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from math import prod
from typing import Any, NamedTuple

from triton.compiler import CompilationError, make_backend
from triton.runtime.cache import triton_key

from sassperf.analysis.estimating import estimate_inputs
from sassperf.analysis.workers import available_cores
from sassperf.api import LoadedKernel, load
from sassperf.cfg.data_uses import data_uses
from sassperf.errors import SassperfError, UsageError
from sassperf.estimates import KernelEstimate, LaunchEstimate
from sassperf.isa.kernel import Kernel
from sassperf.isa.launch import Launch
from sassperf.machine.catalog import load_gpu
from sassperf.machine.model import Gpu
from sassperf.options import Options
from sassperf.progress import progress_counter
from sassperf.readers.inputs import Launched, split_inputs
from sassperf.readers.options import NamedBytes
from sassperf.readers.piece import Piece
from sassperf.triton.arguments import launch_of
from sassperf.triton.buffers import Array, memory_of, readable_tensors, with_arrays_wrapped
from sassperf.triton.calls import Call, Grid, bind, compile_for, target_of
from sassperf.triton.forks import Crash, forked_map
from sassperf.triton.joining import disassemble_together
from sassperf.words import plural

_TENSOR_MEMORY_COLUMNS = 512


class _Pair(NamedTuple):
    config: Any
    estimate: KernelEstimate
    """Its `launch` has the time, in `microseconds` and `cycles`, and the bottleneck."""


class Ranked(_Pair):
    """A pair of a configuration and its estimate, with the code and the launch behind it."""

    cubin: bytes
    launch: Launch
    options: Options

    @cached_property
    def kernel(self) -> LoadedKernel:
        """With its source lines, which ranking does not read."""
        return load(self.cubin, self.options)

    @property
    def timing(self) -> LaunchEstimate:
        assert self.estimate.launch
        return self.estimate.launch

    @property
    def label(self) -> str:
        settings = {**self.config.kwargs, "warps": self.config.num_warps, "stages": self.config.num_stages}
        settings |= {"ctas": self.config.num_ctas} if self.config.num_ctas > 1 else {}
        settings |= {"maxnreg": self.config.maxnreg} if self.config.maxnreg else {}
        return " ".join(f"{name}={value}" for name, value in settings.items())


class Rejected(NamedTuple):
    config: Any
    reason: str
    runs: bool = False
    """Whether the GPU could run it all the same: it compiles and fits, but has no estimate."""

    def __str__(self) -> str:
        return f"{self.config}: {self.reason}"


class RejectedWarning(UserWarning):
    """Some configurations are missing from a ranking."""


class GuessWarning(UserWarning):
    """The estimates rest on guesses that could put another configuration first."""


class Ranking(list[Ranked]):
    """Pairs of a configuration and its estimate, the fastest first."""

    rejected: tuple[Rejected, ...] = ()

    @property
    def undecided(self) -> str | None:
        """What to say if a guess decides which one is first."""
        return self.overturned(1)

    def overturned(self, top: int) -> str | None:
        """The same if it decides whether the fastest is among the first `top`."""
        at_worst = min((each.timing.microseconds_range[1] for each in self[:top]), default=0)
        close = [each for each in self[top:] if each.timing.microseconds_range[0] < at_worst]
        # A GPU that was never measured widens every range alike, which says nothing of the order.
        guessed = [
            each.timing
            for each in (*self[:top], *close)
            if each.timing.needs_contents
            or (each.timing.is_uncertain and each.estimate.gpu_validation == "measured")
        ]
        if not (close and guessed):
            return None
        low, high = guessed[0].microseconds_range
        remedy = (
            f"Give {guessed[0].narrowed_by}" if guessed[0].narrowed_by else "See the estimates' assumptions"
        )
        remedy += ", as arrays or tensors in place of Buffers" * guessed[0].needs_contents
        return (
            f"A guess decides the order: times such as {guessed[0].microseconds:.1f} us could be {low:.1f} to"
            f" {high:.1f} us, so {plural(len(close), 'later configuration')} could be the fastest. {remedy}."
        )

    def __str__(self) -> str:
        from sassperf.report.rankings import ranking_text

        return ranking_text(self)


class _Built(NamedTuple):
    cubin: NamedBytes
    launch: Launch
    tensors: Mapping[int, int]
    """The `id` of each pointer's tensor, which a fork keeps."""


class _Failure(NamedTuple):
    reason: str
    runs: bool = False


def rank(
    kernel: Any,
    configs: Iterable[Any],
    grid: Grid,
    /,
    *args: Any,
    gpu: str,
    caches: Any = "cold",
    indices: Any = "random",
    **kwargs: Any,
) -> Ranking:
    """Ranks `configs` for the call `kernel[grid](*args, **kwargs)` on the product `gpu`.

    A tensor may be on any device, or be a NumPy array or a Buffer. It is read where the kernel's paths or
    addresses depend on it. `caches` and `indices` are those of Options if they are strings, and else the
    kernel's arguments. Configurations that do not compile or fit are named in a RejectedWarning and kept in
    the result's `rejected`. Raises SassperfError if that leaves none.
    """
    named = {"caches": caches, "indices": indices}
    chosen: dict[str, Any] = {name: value for name, value in named.items() if isinstance(value, str)}
    kwargs |= {name: value for name, value in named.items() if name not in chosen}
    ranking = rank_configs(kernel, list(configs), grid, args, kwargs, Options(gpu=gpu, **chosen))
    reasons = "".join(f"\n  {each}" for each in ranking.rejected)
    if not ranking:
        raise SassperfError(f"no configuration can be ranked{':' if reasons else ': none is given'}{reasons}")
    if reasons:
        warnings.warn(f"left out of the ranking:{reasons}", RejectedWarning, stacklevel=2)
    if message := ranking.undecided:
        warnings.warn(message, GuessWarning, stacklevel=2)
    return ranking


def rank_configs(
    kernel: Any,
    configs: Sequence[Any],
    grid: Grid,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    options: Options,
) -> Ranking:
    product = load_gpu(options.gpu)
    arrays: dict[int, Array] = {}
    args = [with_arrays_wrapped(each, arrays) for each in args]
    kwargs = {name: with_arrays_wrapped(each, arrays) for name, each in kwargs.items()}
    calls = [bind(kernel, config, grid, args, kwargs) for config in configs]
    # Triton hashes its own files and asks ptxas for its version. Done here, every worker inherits that.
    triton_key()
    backend = make_backend(target_of(product.arch))
    backend.hash()
    backend.parse_options({})

    with progress_counter(f"of {len(calls)} compiled") as progress:
        compiled = forked_map(partial(_build, product), calls, available_cores(), progress)
    built = {place: each for place, each in enumerate(compiled) if isinstance(each, _Built)}
    tensors = {id(each): each for call in calls for each in readable_tensors(tuple(call.arguments.values()))}
    inputs = dict(zip(built, _inputs(list(built.values()), tensors), strict=True))
    with progress_counter(f"of {len(inputs)} estimated") as progress:
        timed = forked_map(partial(_estimate, options), list(inputs.values()), available_cores(), progress)
    estimates = dict(zip(built, timed, strict=True))

    ranking = Ranking()
    for place, config in enumerate(configs):
        outcome = estimates.get(place) or compiled[place]
        if isinstance(outcome, KernelEstimate):
            ranked = Ranked(config, outcome)
            ranked.cubin, ranked.launch = built[place].cubin.data, inputs[place].launches[0]
            ranked.options = options
            ranking.append(ranked)
        elif isinstance(outcome, _Failure):
            ranking.rejected += (Rejected(config, *outcome),)
        else:
            what = "the estimate" if place in built else "Triton's compiler"
            ranking.rejected += (Rejected(config, f"crashes {what}", runs=place in built),)
    ranking.sort(key=lambda each: (each.timing.microseconds, each.timing.cycles))
    return ranking


def _build(product: Gpu, call: Call) -> _Built | _Failure:
    """Runs in a worker, which is why it may replace Triton's driver."""
    compile_for(product.arch)
    try:
        compiled = call.compile()
    except Exception as error:  # Triton's passes raise all kinds.
        return _Failure(f"does not compile: {_cause(error)}")
    name = compiled.metadata.name
    try:
        launch, tensors = launch_of(compiled, call.grid, call.arguments, name)
    except UsageError as error:
        return _Failure(str(error), runs=True)
    if misfit := _misfit(compiled.metadata, launch, product):
        return _Failure(f"does not fit {product.name}: {misfit}")
    if 0 in launch.grid:
        return _Failure("its grid is empty", runs=True)
    return _Built(NamedBytes(f"<triton {name}>", compiled.asm["cubin"]), launch, tensors)


def _inputs(built: Sequence[_Built], tensors: Mapping[int, Any]) -> list[Launched]:
    """Tensors are read here, since a forked process must not call CUDA."""
    jobs = available_cores()
    cubins = [each.cubin for each in built]
    shares = [cubins[start::jobs] for start in range(min(jobs, len(cubins)))]
    read: list[tuple[Piece | NamedBytes, set[int]]] = [(each, set()) for each in cubins]
    for start, share in enumerate(forked_map(partial(_read, bool(tensors)), shares, jobs)):
        if not isinstance(share, Crash):
            read[start::jobs] = share
    memory = cache(lambda number: memory_of(tensors[number]))
    inputs = []
    for (code, steering), (_, launch, pointers) in zip(read, built, strict=True):
        parameters = tuple(
            memory(pointers[index]) if index in steering and pointers.get(index) in tensors else each
            for index, each in enumerate(launch.parameters or ())
        )
        inputs.append(Launched(code, (replace(launch, parameters=parameters),)))
    return inputs


def _read(has_contents: bool, cubins: Sequence[NamedBytes]) -> list[tuple[Piece | NamedBytes, set[int]]]:
    """Each cubin's code, and the parameters whose contents decide its paths or addresses."""
    read: list[tuple[Piece | NamedBytes, set[int]]] = []
    for code in disassemble_together(cubins):
        piece = next(split_inputs([code]), None)
        kernel = piece.parse() if has_contents and isinstance(piece, Piece) else None
        places = data_uses(kernel).steering.places if isinstance(kernel, Kernel) else ()
        read.append((piece if isinstance(piece, Piece) else code, {index for index, _ in places}))
    return read


def _estimate(options: Options, input: Launched) -> KernelEstimate | _Failure:
    try:
        report = estimate_inputs([input], options)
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
