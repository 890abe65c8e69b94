"""`diff`, `baseline` and `check`, from inputs to results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from sassperf.analysis.batch import Batch, problem_of
from sassperf.compare.baseline.files import (
    Baseline,
    kept_contents,
    read_baseline,
    replaceable_baseline,
    write_baseline,
)
from sassperf.compare.baseline.options import Configured, options_for_check, store_options
from sassperf.compare.baseline.refreshing import CannotCompareError, current_kernels, with_code
from sassperf.compare.matching.alignment import Aligner
from sassperf.compare.matching.lending import with_launches
from sassperf.compare.results import Comparison, KernelChange
from sassperf.compare.settings import CheckSettings
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.compare.summaries.kernels import Running, summarise_inputs
from sassperf.compare.verdicts.kernels import judge, total_of
from sassperf.demangle import names_kernel
from sassperf.errors import InputError, UsageError
from sassperf.estimates import Problem
from sassperf.files import locked
from sassperf.options import Options
from sassperf.readers.inputs import Input

_IF_GONE = "if it is really gone, run `sassperf baseline`"


@dataclass(frozen=True, slots=True)
class Request:
    """What a check against a baseline is given besides its files."""

    flags: Mapping[str, Any]
    """The fields of Options that the caller sets. Its `kernel` narrows the check and the update."""
    configured: Configured
    settings: CheckSettings
    running: Running


def diff_inputs(
    old: Iterable[Input], new: Iterable[Input], options: Options, settings: CheckSettings, running: Running
) -> Comparison:
    before = summarise_inputs(old, options, running)
    after = summarise_inputs(new, options, running)
    errors = tuple(dict.fromkeys(before.errors + after.errors))
    aligner = Aligner(options)
    kernels = _judged(*with_launches(before.results, after.results, aligner), errors, settings, aligner)
    warnings = tuple(dict.fromkeys(before.warnings + after.warnings))
    return Comparison(kernels, errors, warnings, total=total_of(kernels))


def store_baseline(
    inputs: Iterable[Input],
    path: Path,
    options: Options,
    flags: Iterable[str],
    running: Running,
    first: bool = False,
) -> tuple[Batch[KernelSummary], list[str]]:
    """With notes. Writes nothing if there are errors, since a kernel that is left out is never checked.

    With `first`, it replaces no baseline that another run has stored meanwhile.
    """
    replaceable_baseline(path)
    batch = summarise_inputs(inputs, options, running)
    for kernel in batch.results:
        if kernel.unusable and kernel.whole and not kernel.uncertain:
            message = f"cannot compare {kernel.id}: {kernel.unusable}; mend its launch or leave it out"
            batch.errors.append(Problem(kernel.input, kernel.name, f"{kernel.input}: {message}"))
    if not batch.errors:
        with locked(path):
            former = replaceable_baseline(path)
            if first and former:
                raise InputError(str(path), "another run has just stored it; run this one again")
            return batch, kept_contents(path, write_baseline(path, options, flags, batch.results, former))
    return batch, []


def check_budgets(
    inputs: Iterable[Input], options: Options, settings: CheckSettings, running: Running
) -> Comparison:
    if not any(budget.has_limits for budget in settings.budgets):
        raise UsageError("there is nothing to check: give --baseline, or a budget such as --max-cycles")
    batch = summarise_inputs(inputs, options, running)
    errors, warnings = _problems(batch, settings, narrowed=options.kernel is not None)
    budgeted = [
        kernel
        for kernel in batch.results
        if any(each.has_limits for each in settings.budgets_for(kernel.name))
    ]
    if not budgeted and not errors:
        errors.append(Problem(batch.results[0].input, None, "no budget applies to any of the kernels"))
    kernels = judge([], budgeted, settings, Aligner(options), budgets=True)
    return Comparison(kernels, tuple(errors), warnings, compared=False)


def check_baseline(inputs: Iterable[Input], path: Path, request: Request, update: bool) -> Comparison:
    if update and not path.exists():
        return _first_baseline(inputs, path, request)
    baseline = read_baseline(path)
    options = options_for_check(baseline.options, baseline.flags, request.flags, request.configured, path)
    _check_compiler_flags(baseline, request.flags)
    narrowed = replace(options, kernel=request.flags.get("kernel") or options.kernel)
    batch = summarise_inputs(inputs, narrowed, request.running)
    if not update:
        return _checked(batch, baseline, options, request, update)
    # The lock is not held while the inputs are read, so another run may have updated other kernels.
    with locked(path):
        current = read_baseline(path)
        if (current.options, current.compiled_with) != (baseline.options, baseline.compiled_with):
            raise InputError(str(path), "another run has just changed its settings; run this one again")
        return _checked(batch, current, options, request, update)


def _checked(
    batch: Batch[KernelSummary], baseline: Baseline, options: Options, request: Request, update: bool
) -> Comparison:
    path, narrow = baseline.path, request.flags.get("kernel") or ""
    new = [kernel for kernel in batch.results if names_kernel(options.kernel or "", kernel.name)]
    entries = [entry for entry in baseline.entries if names_kernel(narrow, entry.name)]
    others = [entry for entry in baseline.entries if not names_kernel(narrow, entry.name)]
    errors, warnings = _problems(batch, request.settings, narrowed=bool(narrow or options.kernel))
    reconfigured = store_options(options, path.parent, {}) != store_options(baseline.options, path.parent, {})
    notes = ["The configuration's launches have changed, and each build has its own."] * reconfigured
    if reconfigured and update and others:
        raise UsageError(
            "the configuration's launches have changed, so update all kernels: leave out --kernel"
        )
    try:
        old = current_kernels(baseline, entries, () if reconfigured else new, request.running)
        if baseline.kernels is None:
            notes.append(f"The baseline is from model {baseline.model}, so its code was estimated again.")
    except CannotCompareError as error:
        if (
            not update
            or others
            or (any(each.launch for each in entries) and not any(each.launch for each in new))
        ):
            return Comparison((), (*errors, problem_of(error)), warnings)
        old = []
        notes.append(
            f"The baseline was from model {baseline.model} and lacked its code: nothing was compared."
        )
    if not entries and not (update and new) and not errors:
        errors.append(Problem(str(path), None, f"{path}: none of its kernels matches --kernel '{narrow}'"))
    stored_code = cache(lambda: {each.code: each.packed for each in with_code(baseline, old)})
    aligner = Aligner(options, lambda kernel: stored_code()[kernel.code], baseline.options)
    before, new = with_launches(old, new, aligner)
    kernels = _judged(before, new, errors, request.settings, aligner, budgets=True)
    if update and not errors:
        errors += _losses(kernels, old, new, bool(batch.warnings), path)
    if update and not errors:
        kept = with_code(baseline, current_kernels(baseline, others, (), request.running)) if others else []
        stored = sorted([*kept, *new], key=lambda kernel: kernel.id)
        notes += kept_contents(path, write_baseline(path, options, baseline.flags, stored, baseline))
    if update:
        notes.append(f"{path} is left as it was, because of the errors." if errors else f"Updated {path}.")
    updated = update and not errors
    return Comparison(
        kernels, tuple(errors), warnings, tuple(notes), updated=updated, total=total_of(kernels)
    )


def _losses(
    changes: Sequence[KernelChange],
    old: Sequence[KernelSummary],
    new: Sequence[KernelSummary],
    skipped: bool,
    path: Path,
) -> Iterator[Problem]:
    """What an update would lose or store wrongly. `skipped` says that part of an input was not read."""
    launched = {each.id for each in old if each.whole}
    sound = {each.id for each in old if not each.unusable} | {each.id for each in new if each.unusable}
    mended = {each.id for each in old} - sound
    plain = {each.id for each in new if not each.whole}
    heirs = [each.id for each in changes if each.verdict == "added" and each.id in plain]
    for change in changes:
        cause = None
        if change.verdict == "cannot compare" and change.id not in mended:
            cause = f"cannot compare {change.id}: {change.causes[0]}"
        elif change.verdict == "removed" and skipped:
            cause = f"{change.id} is missing, and part of the input was not read; {_IF_GONE}"
        elif change.verdict == "removed" and change.id in launched and heirs:
            cause = f"{change.id} is gone and {heirs[0]} has no launch; give it one or, {_IF_GONE}"
        if cause:
            yield Problem(str(path), change.name, f"{path}: {cause}")


def _first_baseline(inputs: Iterable[Input], path: Path, request: Request) -> Comparison:
    options = request.configured(**request.flags)
    batch, kept = store_baseline(inputs, path, options, request.flags, request.running, first=True)
    errors, warnings = _problems(batch, request.settings, narrowed=options.kernel is not None)
    kernels = _judged([], batch.results, errors, request.settings, Aligner(options), budgets=True)
    notes = () if batch.errors else (f"Stored {path}.", *kept)
    return Comparison(kernels, tuple(errors), warnings, notes, updated=not batch.errors)


def _check_compiler_flags(baseline: Baseline, given: Mapping[str, Any]) -> None:
    for name in baseline.compiled_with:
        if name not in given:
            flag = "--" + name.replace("_", "-")
            raise UsageError(
                f"{baseline.path} was made with {flag}, which a baseline does not store; give it"
            )


def _judged(
    old: Sequence[KernelSummary],
    new: Sequence[KernelSummary],
    errors: Sequence[Problem],
    settings: CheckSettings,
    aligner: Aligner,
    budgets: bool = False,
) -> tuple[KernelChange, ...]:
    """A kernel that could not be read is an error, and not added or removed as well."""
    if errors and not new:
        return ()
    unread = {problem.kernel for problem in errors}
    changes = judge(old, new, settings, aligner, budgets)
    return tuple(
        each for each in changes if each.verdict not in ("added", "removed") or each.name not in unread
    )


def _problems(
    batch: Batch[KernelSummary], settings: CheckSettings, narrowed: bool
) -> tuple[list[Problem], tuple[Problem, ...]]:
    """Errors and warnings. A budget whose kernel is gone is an error; an idle threshold only a warning."""
    errors, warnings = list(batch.errors), list(batch.warnings)
    for budget in () if narrowed or errors else settings.budgets:
        if not any(names_kernel(budget.match, kernel.name) for kernel in batch.results):
            what = "budget" if budget.has_limits else "threshold"
            problem = Problem(
                batch.results[0].input, None, f"no kernel matches the {what} for '{budget.match}'"
            )
            (errors if budget.has_limits else warnings).append(problem)
    return errors, tuple(warnings)
