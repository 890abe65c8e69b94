"""Reads a document, compiling it if need be, and analyses its kernels."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sassperf.analysis.batch import read_options
from sassperf.analysis.hardware import choose_gpu
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.configuration.files import find_configuration, load_configuration
from sassperf.configuration.settings import Configuration
from sassperf.errors import InputError, SassperfError, UsageError
from sassperf.explain.explaining import code_of, profile_loop, profile_straight_line
from sassperf.explain.launches import launch_instructions, launch_ledger
from sassperf.lint.linting import findings_of
from sassperf.lint.settings import LintSettings
from sassperf.lsp.compile_commands import Build, build_of
from sassperf.lsp.survey import Job, Remark, Survey
from sassperf.lsp.views import Analysed, AnalysedLaunch, AnalysedLoop, add_listing, add_source
from sassperf.machine.model import Gpu
from sassperf.machine.names import parse_arch, runs_on
from sassperf.options import Options
from sassperf.readers.inputs import split_inputs
from sassperf.readers.listing import split_listing
from sassperf.readers.options import NamedBytes
from sassperf.readers.piece import Piece
from sassperf.readers.problems import (
    InputWarning,
    MissingToolError,
    NoKernelsError,
    OldCodeError,
    StylesheetError,
    ToolError,
)
from sassperf.readers.text import CHUNK
from sassperf.words import printable_lines

# For code that names no architecture: the one whose model is validated on hardware.
DEFAULT_ARCH = "sm_90"
_CACHED_KERNELS = 512


def survey_of(job: Job) -> Survey:
    survey = Survey()
    problems: list[InputError] = []
    configuration = _configuration(job, problems)
    options = configuration.options(**job.settings.flags)
    build = _build(job, problems)
    survey.log += filter(None, [build.left_out])
    analysed = []
    with closing(_listed(job) if job.kind == "listing" else _compiled(job, options, build)) as pieces:
        for piece in pieces:
            if isinstance(piece, StylesheetError | NoKernelsError):
                return Survey()
            result = piece if isinstance(piece, InputError) else _analyse(piece, options, configuration.lint)
            if isinstance(result, InputError):
                problems.append(result)
            else:
                analysed.append(result)
    (add_listing if job.kind == "listing" else add_source)(survey, job, analysed)
    survey.view(job.name).remarks += dict.fromkeys(_remark(each, job, build) for each in problems)
    return survey


def _configuration(job: Job, problems: list[InputError]) -> Configuration:
    try:
        if job.settings.config:
            return load_configuration(job.settings.config)
        if job.folder and not job.settings.no_config:
            return find_configuration(job.folder)
    except InputError as error:
        problems.append(error)
    return Configuration()


def _build(job: Job, problems: list[InputError]) -> Build:
    try:
        if job.kind == "cuda" and job.folder:
            return build_of(Path(job.name), job.settings)
    except InputError as error:
        problems.append(error)
    return Build()


def _listed(job: Job) -> Generator[Piece | InputError, None, None]:
    text = job.text.removeprefix("\ufeff")
    try:
        yield from split_listing((text[at : at + CHUNK] for at in range(0, len(text), CHUNK)), job.name)
    except InputError as error:
        yield error


def _compiled(job: Job, options: Options, build: Build) -> Generator[Piece | InputError, None, None]:
    try:
        reading = read_options(options)
    except UsageError as error:
        yield InputError(job.name, str(error))
        return
    reading = replace(
        reading,
        archs=reading.archs[:1] if job.kind == "ptx" else (target_of(build.archs, reading.archs, options),),
        named_arch=reading.named_arch or next(iter(build.archs), None),
        nvcc_flags=(*build.flags, *reading.nvcc_flags),
        nvcc=build.compiler,
        working_directory=build.directory,
    )
    source = [NamedBytes(job.name, job.text.encode(errors="replace"))]
    for piece in split_inputs(source, reading):
        if isinstance(piece, OldCodeError):
            yield from split_inputs(source, replace(reading, archs=(DEFAULT_ARCH,)))
        else:
            yield piece


def target_of(built: tuple[str, ...], wanted: tuple[str, ...], options: Options) -> str:
    """One architecture, since each takes as long to compile: the build's code that the chosen GPU would run.

    With no GPU chosen, that is the default architecture if the build has it, and else its newest.
    """
    if not wanted:
        default = parse_arch(DEFAULT_ARCH).base
        return max(
            built, key=lambda each: (parse_arch(each).base == default, parse_arch(each)), default=default
        )
    chosen = parse_arch(wanted[0])
    if options.arch:
        suited = [each for each in built if parse_arch(each).base == chosen.base and not chosen.variant]
    else:
        suited = [each for each in built if runs_on(each, chosen.base)]
    return max(suited, key=parse_arch, default=wanted[0])


class _Key(NamedTuple):
    piece: Piece
    options: str
    gpu: Gpu
    lint: LintSettings


_cache: dict[_Key, Analysed] = {}


def _analyse(piece: Piece, options: Options, lint: LintSettings) -> Analysed | InputError:
    """An edit leaves a file's other kernels as they were, but for their lines, so their results are kept."""
    try:
        options = _suited(options.for_kernel(piece.name), piece.arch)
        unplaced = replace(piece, first_line=piece.first_line and 1)
        key = _Key(unplaced, repr(options), choose_gpu(piece.arch, options), lint)
        result = _cache.pop(key, None)
        if result is None:
            kernel = piece.parse()
            if isinstance(kernel, InputError):
                return kernel
            result = _analysed(KernelAnalysis(kernel, options), lint, piece.first_line or 1)
    except SassperfError as error:
        return piece.error(str(error))
    except Exception as error:  # A fault of ours in one kernel must not cost the user the others.
        return piece.error(f"internal error, please report it with this kernel: {error!r}")
    _cache[key] = result
    if len(_cache) > _CACHED_KERNELS:
        del _cache[next(iter(_cache))]
    return result._replace(moved=(piece.first_line or 1) - result.first_line)


def _suited(options: Options, arch: str | None) -> Options:
    """An open file gets figures even if it names no architecture, or one that the chosen GPU cannot run."""
    try:
        choose_gpu(arch, options)
    except UsageError:
        return replace(options, arch=arch or DEFAULT_ARCH, gpu=None, tables=None)
    return options


def _analysed(analysis: KernelAnalysis, lint: LintSettings, first_line: int) -> Analysed:
    if analysis.launched and (estimate := analysis.launched.estimate).unusable:
        alone = _analysed(analysis.without_launch(), lint, first_line)
        return alone._replace(launch=AnalysedLaunch(estimate, None, ()))
    profiles = {loop: profile_loop(loop)[0] for loop in analysis.hot_loops}
    loops = [AnalysedLoop(loop.estimate, profiles.get(loop)) for loop in analysis.loops]
    straight = None if loops else profile_straight_line(analysis)[0]
    launch = None
    if launched := analysis.launched:
        ledger = launch_ledger(launched, code_of(analysis))
        launch = AnalysedLaunch(launched.estimate, ledger, launch_instructions(launched, ledger))
    findings = findings_of(analysis, lint)
    return Analysed(analysis.kernel, analysis.gpu, launch, tuple(loops), straight, findings, first_line)


def _remark(error: InputError, job: Job, build: Build) -> Remark:
    if error.input != job.name:
        return Remark(1, "warning", "configuration", printable_lines(str(error)))
    message = printable_lines(error.cause)
    if isinstance(error, MissingToolError | InputWarning):
        return Remark(error.line or 1, "note", "skipped", message)
    if isinstance(error, ToolError):
        return Remark(
            error.line or 1, "error", "compiler", "\n".join(filter(None, (message, build.left_out)))
        )
    return Remark(error.line or 1, "error", "input", message)
