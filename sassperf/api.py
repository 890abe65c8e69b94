"""`sassperf estimate`, `lint` and `explain` as functions, and a kernel that is read only once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from sassperf.errors import InputError, SassperfError, UsageError
from sassperf.estimates import KernelEstimate, Report
from sassperf.isa.launch import Launch
from sassperf.options import Options
from sassperf.progress import progress_counter

if TYPE_CHECKING:
    from sassperf.explain.model import ExplainReport
    from sassperf.lint.findings import LintReport
    from sassperf.lint.settings import LintSettings
    from sassperf.readers.inputs import Code, Input
    from sassperf.readers.piece import Piece


@runtime_checkable
class CompiledKernel(Protocol):
    """What `triton.compile`, a kernel's `warmup` or its launch returns."""

    @property
    def asm(self) -> Mapping[str, Any]: ...

    @property
    def metadata(self) -> Any: ...


@dataclass(frozen=True, slots=True)
class LoadedKernel:
    """What `load` returns. Its methods use the options that it was loaded with."""

    name: str
    options: Options
    pieces: "tuple[Piece, ...]" = field(repr=False)

    def estimate(self, launch: Launch | None = None) -> KernelEstimate:
        return estimate(self, self.options, launches=launch).kernels[0]

    def lint(self, launch: Launch | None = None, settings: "LintSettings | None" = None) -> "LintReport":
        return lint(self, self.options, settings, launches=launch)

    def explain(self, launch: Launch | None = None) -> "ExplainReport":
        return explain(self, self.options, launches=launch)


Source = str | os.PathLike[str] | bytes | CompiledKernel | LoadedKernel
"""A path, a file's content, or a kernel. A string with a line break in it is text, not a path."""
_LISTED = 8


def estimate(
    sources: Source | Iterable[Source],
    options: Options | None = None,
    *,
    launches: Launch | Iterable[Launch] | None = None,
    details: bool = False,
    jobs: int = 1,
) -> Report:
    """Estimates every loop of every kernel in `sources`, and every launch of a launch file among them.

    With `launches`, each kernel is estimated once for each of them; `Options.kernel` picks the kernels.
    `details` adds other warp counts, the shortest and longest path and the recurrence to the hot loops.
    Raises SassperfError if the options are bad or nothing could be estimated. Where only some kernels
    fail, the report has the others, and lists those in `errors`.
    """
    from sassperf.analysis.estimating import estimate_inputs

    with progress_counter() as progress:
        report = estimate_inputs(as_inputs(sources, launches), options or Options(), details, jobs, progress)
    if report.errors and not report.kernels:
        raise SassperfError("\n".join(problem.message for problem in report.errors))
    return report


def lint(
    sources: Source | Iterable[Source],
    options: Options | None = None,
    settings: "LintSettings | None" = None,
    *,
    launches: Launch | Iterable[Launch] | None = None,
    jobs: int = 1,
) -> "LintReport":
    """Finds the faults of every hot loop in `sources`. Raises SassperfError where `estimate` would."""
    from sassperf.lint.linting import lint_inputs
    from sassperf.lint.settings import LintSettings

    inputs = as_inputs(sources, launches)
    with progress_counter() as progress:
        report = lint_inputs(inputs, options or Options(), settings or LintSettings(), jobs, progress)
    if report.errors and not report.kernels_checked:
        raise SassperfError("\n".join(problem.message for problem in report.errors))
    return report


def explain(
    sources: Source | Iterable[Source],
    options: Options | None = None,
    settings: "LintSettings | None" = None,
    *,
    launches: Launch | Iterable[Launch] | None = None,
    jobs: int = 1,
) -> "ExplainReport":
    """Charges the time to instructions and source lines. Raises SassperfError where `estimate` would."""
    from sassperf.explain.explaining import explain_inputs

    inputs = as_inputs(sources, launches)
    with progress_counter() as progress:
        report = explain_inputs(inputs, options or Options(), settings, jobs, progress)
    if report.errors and not report.kernels:
        raise SassperfError("\n".join(problem.message for problem in report.errors))
    return report


def load(source: Source, options: Options | None = None) -> LoadedKernel:
    """Compiles and disassembles one kernel, once. Where `source` has several, `Options.kernel` picks it."""
    from sassperf.analysis.batch import read_options
    from sassperf.readers.inputs import split_inputs
    from sassperf.words import short_name

    options = options or Options()
    read = list(split_inputs(as_inputs(source), read_options(options)))
    pieces = {each.arch: each for each in read if not isinstance(each, InputError)}
    names = list(dict.fromkeys(each.name for each in read if not isinstance(each, InputError)))
    if not names:
        raise SassperfError("\n".join(map(str, read)))
    if len(names) > 1:
        listed = ", ".join(short_name(each, 60) for each in names[:_LISTED]) + ", ..." * (
            len(names) > _LISTED
        )
        raise UsageError(f"there are {len(names)} kernels, so pick one with Options(kernel=...): {listed}")
    return LoadedKernel(names[0], options, tuple(pieces.values()))


def as_inputs(
    sources: Source | Iterable[Source], launches: Launch | Iterable[Launch] | None = None
) -> "list[Input]":
    from sassperf.readers.inputs import Launched

    if isinstance(sources, LoadedKernel | CompiledKernel | str | bytes | os.PathLike):
        sources = [sources]
    codes = [code for source in sources for code in _codes(source)]
    if launches is None:
        return [*codes]
    from sassperf.readers.launch_format import checked_launch

    listed = [launches] if isinstance(launches, Launch) else launches
    checked = tuple(checked_launch(launch, number) for number, launch in enumerate(listed, 1))
    return [Launched(code, checked) for code in codes]


def _codes(source: Source) -> "Sequence[Code]":
    from sassperf.readers.options import NamedBytes

    if isinstance(source, LoadedKernel):
        return source.pieces
    if isinstance(source, str) and "\n" in source:
        return [NamedBytes("<text>", source.encode(errors="replace"))]
    if not isinstance(source, CompiledKernel):
        return [source]
    # Triton 3 keeps its metadata in a named tuple, and Triton 2 in a dictionary.
    launch = source.metadata if isinstance(source.metadata, Mapping) else source.metadata._asdict()
    name = f"<triton {launch.get('name', 'kernel')}>"
    if "cubin" not in source.asm:
        raise SassperfError(f"{name}: has no cubin, so it was not compiled for an NVIDIA GPU")
    return [NamedBytes(name, source.asm["cubin"], launch)]
