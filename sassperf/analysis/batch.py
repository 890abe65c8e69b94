"""Runs one piece of work on every kernel of many inputs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Generic, NamedTuple, TypeVar

from sassperf.analysis.hardware import choose_gpu, wanted_archs
from sassperf.analysis.kernels import CUT_OFF, KernelAnalysis, NoSuchAddressError, tcgen05_shape
from sassperf.analysis.residency import choose_residency
from sassperf.analysis.results import Relabel, Results
from sassperf.analysis.workers import ordered_map
from sassperf.core.setup import Setup
from sassperf.demangle import names_kernel
from sassperf.errors import InputError, SassperfError, UsageError
from sassperf.estimates import Problem
from sassperf.isa.kernel import Resources
from sassperf.machine.catalog import architectures, load_gpu
from sassperf.machine.model import Gpu
from sassperf.machine.names import parse_arch
from sassperf.options import HARDWARE_FIELDS, Options
from sassperf.readers.architectures import preference
from sassperf.readers.inputs import Input, split_inputs
from sassperf.readers.options import ReadOptions
from sassperf.readers.piece import Origin, Piece
from sassperf.readers.problems import InputWarning, OtherArchError

FEW_KERNELS = 8
_LAUNCH_FIELDS = frozenset({"grid", "block", "cluster", "dynamic_shared", "parameters"})

Result = TypeVar("Result")
Work = Callable[[KernelAnalysis], Result]


@dataclass(slots=True)
class Batch(Generic[Result]):
    """In the order of the inputs."""

    results: list[Result] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


class NoCode(Problem):
    """An input, or a launch, has code only for other GPUs."""


class _ConfiguredGpuError(InputError):
    """The GPU or architecture that is configured for one kernel does not suit this code of it."""


class _UnknownArchError(InputError):
    """No table is for this code of a kernel."""


class _Task(NamedTuple):
    input: str
    name: str
    arch: str | None
    identity: bytes | None
    """Equal for kernels that must give equal results; None if no result is to be shared."""
    piece: Piece | None
    """None where an earlier task or the cache has the result."""
    origin: Origin | None
    warning: Problem | None = None


def read_options(options: Options, jobs: int = 1) -> ReadOptions:
    return ReadOptions(
        archs=_archs_to_read(options),
        named_arch=options.arch and str(parse_arch(options.arch)),
        kernel=options.kernel_pattern(),
        nvcc_flags=options.nvcc_flags,
        ptxas_flags=options.ptxas_flags,
        jobs=jobs,
    )


def _archs_to_read(options: Options) -> tuple[str, ...]:
    """Those for the run's GPU, and for any other that a kernel is configured with."""
    archs = wanted_archs(options)
    others = (arch for each in options.per_kernel for arch in wanted_archs(Options(**each.values)))
    return archs and tuple(dict.fromkeys((*archs, *others)))


def analyse_all(
    inputs: Iterable[Input],
    options: Options,
    work: Work[Result],
    jobs: int = 1,
    relabel: Relabel[Result] | None = None,
    progress: Callable[[], None] | None = None,
    work_for_few: Work[Result] | None = None,
    cached: bool = False,
) -> Batch[Result]:
    """Streams the inputs, and keeps only what `work` returns for each kernel.

    With several jobs, `work` and its result must pickle. With `relabel`, identical code is analysed once.
    `work_for_few` replaces `work` if there turn out to be at most FEW_KERNELS. With `cached`, results
    are kept between runs, so `work` must pickle, and must read nothing but the kernel and the options.
    A kernel that fails is among the errors; only bad options raise.
    """
    reading = read_options(options, jobs)
    _check_launch(options)
    batch: Batch[Result] = Batch()
    unsuited: list[InputError] = []
    done: list[tuple[_Task, Result]] = []
    with closing(split_inputs(inputs, reading)) as pieces:
        suited = _pieces_with_gpu(pieces, options, batch, unsuited)
        first = list(islice(suited, FEW_KERNELS + 1)) if work_for_few else []
        work = work_for_few if work_for_few and len(first) <= FEW_KERNELS else work
        known = Results(options, relabel, work if cached else None)
        tasks = (_task(piece, known) for piece in chain(first, suited))
        outcomes = ordered_map(partial(_perform, work, options), tasks, jobs, lambda task: task.piece is None)
        with closing(outcomes):
            for task, fresh in outcomes:
                if fresh is None:
                    result = known.recall(task.identity, task.input, task.name)
                else:
                    result = fresh
                    known.remember(task.identity, fresh, lasting=task.warning is None)
                if isinstance(result, InputError) and task.origin:
                    cause = str(result) if result.line else result.cause
                    result = task.origin.error(cause, task.name, type(result))
                if isinstance(result, NoSuchAddressError):
                    unsuited.append(result)
                elif isinstance(result, InputError):
                    batch.errors.append(problem_of(result))
                else:
                    done.append((task, result))
                if task.warning:
                    batch.warnings.append(task.warning)
                if progress:
                    progress()
    batch.results = _best_code(done, options)
    _report_unsuited(unsuited, [task for task, _ in done], batch)
    batch.errors = list(dict.fromkeys(batch.errors))
    if done and options.kernel is None:
        batch.warnings += _idle_launches(options, {task.name for task, _ in done}, batch.errors)
    return batch


def _report_unsuited(unsuited: list[InputError], done: list[_Task], batch: Batch[Result]) -> None:
    """Code that the options do not suit is an error unless other code answers for it."""
    inputs, kernels = {task.input for task in done}, {(task.input, task.name) for task in done}
    skipped: dict[Problem, None] = {}
    for error in unsuited:
        if isinstance(error, NoSuchAddressError):
            answered = bool(done)
        elif isinstance(error, _ConfiguredGpuError | _UnknownArchError):
            answered = (error.input, error.kernel) in kernels
        else:
            answered = error.input in inputs
        if not isinstance(error, _UnknownArchError):
            batch.errors += [] if answered else [problem_of(error)]
        elif answered:
            skipped[Problem(error.input, None, f"{error.input}: skipped some code: {error.cause}")] = None
        else:
            batch.errors.append(Problem(error.input, None, str(error)))
    batch.warnings += skipped


def _idle_launches(options: Options, names: set[str], errors: list[Problem]) -> Iterator[Problem]:
    names = names | {error.kernel for error in errors if error.kernel}
    for match, values in options.per_kernel:
        if not _LAUNCH_FIELDS.isdisjoint(values) and not any(names_kernel(match, name) for name in names):
            yield Problem("", None, f"the launch of [[kernel]] '{match}' is not used: no kernel matches it")


def problem_of(error: InputError) -> Problem:
    return (NoCode if isinstance(error, OtherArchError) else Problem)(error.input, error.kernel, str(error))


def _check_launch(options: Options) -> None:
    """Refuses at once what would fail for every kernel."""
    Setup(tcgen05=tcgen05_shape(options.tcgen05))
    if options.arch or options.gpu or options.tables:
        choose_residency(Resources(), choose_gpu(None, options), options)


def _pieces_with_gpu(
    pieces: Iterable[Piece | InputError], options: Options, batch: Batch[Result], unsuited: list[InputError]
) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, InputError):
            (batch.warnings if isinstance(piece, InputWarning) else batch.errors).append(problem_of(piece))
            continue
        own = options.for_kernel(piece.name)
        try:
            gpu = choose_gpu(piece.arch, own)
            if options.per_kernel:
                _check_wanted(piece.arch, own)
        except UsageError as error:
            # Beside code that a named GPU can run, a file may well have some that it cannot.
            if piece.origin:
                batch.errors.append(problem_of(piece.origin.error(str(error), piece.name, OtherArchError)))
            elif any(getattr(own, name) != getattr(options, name) for name in HARDWARE_FIELDS):
                unsuited.append(_ConfiguredGpuError(piece.input, str(error), kernel=piece.name))
            elif options.gpu or options.tables or (options.arch and options.per_kernel):
                unsuited.append(OtherArchError(piece.input, str(error)))
            elif piece.arch:
                unsuited.append(_UnknownArchError(piece.input, str(error), kernel=piece.name))
            else:
                batch.errors.append(problem_of(InputError(piece.input, str(error))))
        else:
            # An impossible launch ends the run here, not after a whole library has been read.
            refusal = _refusal(gpu, options)
            if refusal and all(_refusal(load_gpu(arch=arch), options) for arch in architectures()):
                raise refusal
            yield piece


def _refusal(gpu: Gpu, options: Options) -> UsageError | None:
    """Why no kernel at all can have this launch on this GPU."""
    try:
        choose_residency(Resources(), gpu, options)
    except UsageError as error:
        return error
    return None


def _check_wanted(arch: str | None, options: Options) -> None:
    if arch and options.arch and parse_arch(arch).base != parse_arch(options.arch).base:
        raise UsageError(f"has {arch} code, not {options.arch}")


def _task(piece: Piece, known: Results[Result]) -> _Task:
    identity = known.identify(piece)
    return _Task(
        piece.input, piece.name, piece.arch, identity, piece if known.claim(identity) else None, piece.origin
    )


def _perform(work: Work[Result], options: Options, task: _Task) -> tuple[_Task, Result | InputError | None]:
    if task.piece is None:
        return task, None
    piece, task = task.piece, task._replace(piece=None)
    try:
        kernel = piece.parse()
        if isinstance(kernel, InputError):
            return task, kernel
        if kernel.is_cut_off:
            warning = InputError(piece.input, CUT_OFF, kernel.instructions[-1].line, piece.name)
            task = task._replace(warning=problem_of(warning))
        return task, work(KernelAnalysis(kernel, options))
    except InputError as error:
        return task, error
    except SassperfError as error:
        # What does not suit a launch is the launch's fault, and not that of a line of the listing.
        return task, InputError(piece.input, str(error)) if piece.origin else piece.error(str(error))
    except Exception as error:  # A fault of ours in one kernel must not cost the user the others.
        return task, piece.error(f"internal error, please report it with this kernel: {error!r}")


def _best_code(done: list[tuple[_Task, Result]], options: Options) -> list[Result]:
    """Of a kernel that is compiled several times for one GPU, keeps the code that the driver would load."""
    usual = wanted_archs(options)
    ranked = []
    for task, result in done:
        own = options.for_kernel(task.name)
        archs = wanted_archs(own) if options.per_kernel else usual
        rank = preference(task.arch, archs, own.arch and str(parse_arch(own.arch))) if archs else ()
        ranked.append((task, rank, result))
    best: dict[tuple[str, str], tuple[int, ...]] = {}
    for task, rank, _ in ranked:
        best[task.input, task.name] = min(rank, best.get((task.input, task.name), rank))
    return [result for task, rank, result in ranked if rank == best[task.input, task.name]]
