"""Gives a baseline's kernels as today's model sees them."""

import bz2
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.model_digest import model_digest
from sassperf.analysis.workers import ordered_map
from sassperf.compare.baseline.files import Baseline, Entry, companion_of, model_name, read_records
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.compare.summaries.kernels import Running, summarise_kernel
from sassperf.compare.summaries.stored_code import kernel_of
from sassperf.errors import InputError
from sassperf.estimates import MODEL_VERSION
from sassperf.isa.contents import Contents
from sassperf.options import Options


class CannotCompareError(InputError):
    """The figures are another model's, and the code to estimate again is not there."""


def current_kernels(
    baseline: Baseline, entries: Sequence[Entry], new: Sequence[KernelSummary], running: Running
) -> list[KernelSummary]:
    """Those of `entries`, in order. One that is in `new` with the same code is not estimated twice."""
    if baseline.kernels is not None:
        dict(read_records(baseline, ()))  # Damage should show now, not at the next upgrade.
        ids = {entry.id for entry in entries}
        return [kernel for kernel in baseline.kernels if kernel.id in ids]
    if baseline.code is None:
        raise _cannot_compare(baseline, "is not there")
    known = {kernel.identity: kernel for kernel in new}
    wanted: dict[str, list[Entry]] = defaultdict(list)
    for identity, entry in {entry.identity: entry for entry in entries}.items():
        if identity not in known:
            wanted[entry.code].append(entry)
    tasks = ((entry, record) for code, record in read_records(baseline, wanted) for entry in wanted.pop(code))
    with closing(
        ordered_map(
            partial(_estimate, baseline.path, baseline.options, baseline.contents), tasks, running.jobs
        )
    ) as done:
        for kernel in done:
            known[kernel.identity] = kernel
            if running.progress:
                running.progress()
    if missing := [entry.id for entry in entries if entry.identity not in known]:
        raise _cannot_compare(baseline, f"is another baseline's: it lacks {missing[0]}")
    return [
        replace(
            known[entry.identity], id=entry.id, origin=entry.origin, input=str(baseline.path), stored=True
        )
        for entry in entries
    ]


def with_code(baseline: Baseline, kernels: Iterable[KernelSummary]) -> list[KernelSummary]:
    """Ready to be written again."""
    kernels = list(kernels)
    wanted = {kernel.code for kernel in kernels}
    records = read_records(baseline, wanted) if wanted else ()
    packed = {code: bz2.compress(record) for code, record in records}
    return [replace(kernel, packed=packed.get(kernel.code, b"")) for kernel in kernels]


def _estimate(
    path: Path, options: Options, contents: Mapping[str, Contents], task: tuple[Entry, bytes]
) -> KernelSummary:
    entry, record = task
    try:
        launch = entry.launch.launch(contents) if entry.launch else None
        summary = summarise_kernel(KernelAnalysis(kernel_of(record, entry.name, str(path), launch), options))
    except Exception as error:  # Whatever the cause, the check cannot pass, and should say so plainly.
        raise InputError(str(path), f"cannot estimate the stored {entry.name} again: {error}") from None
    return replace(summary, code=entry.code, launch=entry.launch)


def _cannot_compare(baseline: Baseline, fault: str) -> CannotCompareError:
    today = model_name(MODEL_VERSION, model_digest(baseline.options))
    return CannotCompareError(
        str(baseline.path),
        f"cannot compare: its figures are from model {baseline.model}, this is model {today}, and "
        f"{companion_of(baseline.path).name}, which holds the old code, {fault}; "
        "restore that file, or run `sassperf check --update` on a build that you trust",
    )
