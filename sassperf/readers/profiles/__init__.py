"""Nsight Compute's reports: each launch with its kernel, its GPU and what the profiler counted."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sassperf.errors import InputError
from sassperf.readers.piece import Origin, Piece
from sassperf.readers.problems import InputWarning, NoKernelsError
from sassperf.readers.profiles.container import Module, Result, read_report
from sassperf.readers.profiles.metrics import launch_of, launched_resources
from sassperf.readers.profiles.modules import Modules
from sassperf.readers.selection import Selection


def split_profile(chunks: Iterator[bytes], selection: Selection) -> Iterator[Piece | InputError]:
    """One piece or one error for each wanted launch, in the report's order, named "0", "1" and so on."""
    launches = ranges = 0
    with TemporaryDirectory(prefix="sassperf-") as scratch:
        modules = Modules(Path(scratch), selection)
        for record in read_report(chunks, selection.input):
            if isinstance(record, int):
                ranges += record
                continue
            if isinstance(record, Module):
                modules.add(record)
                continue
            if selection.wants_kernel(record.kernel):
                yield _launched(record, str(launches), modules, selection.input)
            launches += 1
    if not launches:
        raise NoKernelsError(selection.input, "holds no launches of single kernels; ranges are not estimated")
    if ranges:
        yield InputWarning(
            selection.input, f"its ranges ({ranges:,}) are left out: they hold no single kernel"
        )


def _launched(result: Result, name: str, modules: Modules, input: str) -> Piece | InputError:
    origin = Origin(input, f"launch {name!r}")
    code = modules.code(result.module, result.kernel)
    if isinstance(code, str):
        return origin.error(code, result.kernel)
    piece = replace(code.piece, resources=launched_resources(result, code.piece.resources))
    return piece.launched(launch_of(result, name, code.functions), origin)
