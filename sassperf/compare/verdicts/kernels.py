"""Judges each kernel of a build against its counterpart in another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from sassperf.compare.matching.alignment import Aligned, Aligner
from sassperf.compare.matching.kernels import match_kernels
from sassperf.compare.results import KernelChange, Total, Verdict
from sassperf.compare.settings import CheckSettings
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.compare.verdicts.budgets import violations_of
from sassperf.compare.verdicts.reasons import (
    basis_of,
    causes_of,
    deciding_part,
    loop_changes,
    other_cases,
    totals_of,
)
from sassperf.compare.verdicts.same_work import SameWork
from sassperf.compare.verdicts.stale_launches import signs_of_staleness
from sassperf.words import short_name

_NOT_LENT = "so the other build's launch may not suit it; give this build's own in a launch file"
_HOT_LOOPS_ALONE = "it cannot be run from entry to exit without a launch, so only its hot loops are compared"
_CHECK_IT = "so the launch may be out of date; if it is right, accept the change"


def judge(
    old: Sequence[KernelSummary],
    new: Sequence[KernelSummary],
    settings: CheckSettings,
    aligner: Aligner,
    budgets: bool = False,
) -> tuple[KernelChange, ...]:
    """The failures first, and the worst first among them."""
    matching = match_kernels(old, new)
    judged = [(after, _compare(aligner.align(before, after), settings)) for before, after in matching.pairs]
    judged += [(kernel, _unjudged(None, kernel)) for kernel in matching.new]
    changes = [
        replace(change, violations=violations_of(kernel, settings))
        if budgets and not (kernel.whole and kernel.unusable) and change.verdict != "not gated"
        else change
        for kernel, change in judged
    ]
    changes += [_unjudged(kernel, None) for kernel in matching.old]
    order = get_args(Verdict)
    return tuple(
        sorted(
            changes,
            key=lambda each: (not each.failed, order.index(each.verdict), -(each.change or 0), each.id),
        )
    )


def total_of(changes: Sequence[KernelChange]) -> Total | None:
    launches = [each for each in changes if each.old_count or each.new_count]
    summed = [each for each in launches if each.verdict not in ("cannot compare", "not gated")]
    old = sum((each.old_microseconds or 0) * (each.old_count or 0) for each in summed)
    new = sum((each.new_microseconds or 0) * (each.new_count or 0) for each in summed)
    if not old or len(launches) < 2 or len({each.gpu for each in launches}) > 1:
        return None
    return Total(round(old, 3), round(new, 3), round(new / old - 1, 4), len(launches) - len(summed))


def _change(
    old: KernelSummary | None, new: KernelSummary | None, verdict: Verdict, *causes: str
) -> KernelChange:
    kernel = new or old
    assert kernel
    renamed = old.name if old and old.name != kernel.name else None
    before, after = (
        each.whole if each and not each.unusable and verdict != "cannot compare" else None
        for each in (old, new)
    )
    # A baseline of version 2 has no counts.
    counted = old if old and not (old.launch and old.launch.count is None) else kernel
    return KernelChange(
        old.id if old and not renamed else kernel.id,
        kernel.name,
        kernel.input,
        kernel.arch,
        kernel.gpu,
        kernel.gpu_validation,
        verdict,
        old_name=renamed,
        causes=(*causes, *([f"renamed from {short_name(renamed, 80)}"] if renamed else ())),
        launch=kernel.launch.name if kernel.launch else None,
        old_microseconds=before.microseconds if before else None,
        new_microseconds=after.microseconds if after else None,
        old_count=counted.count if old and old.whole else None,
        new_count=new.count if new and new.whole else None,
        new_cycles_range=after.cycles_range if after else None,
    )


def _unjudged(old: KernelSummary | None, new: KernelSummary | None) -> KernelChange:
    if uncertain := (old and old.uncertain) or (new and new.uncertain):
        return _change(old, new, "not gated", uncertain)
    if new and new.whole and new.unusable:
        return _change(old, new, "cannot compare", new.unusable)
    return _change(old, new, "added" if new else "removed")


def _compare(versions: Aligned, settings: CheckSettings) -> KernelChange:
    old, new, remarks = versions
    if old.uncertain or new.uncertain:
        return _unjudged(old, new)
    unusable = new.unusable or (old.unusable and f"in the old build, {old.unusable}")
    # Without a launch, the hot loops can stand for a run that neither build could make.
    by_hot_loops = not old.whole and all(each.unusable and each.loops for each in (old, new))
    if unusable and (old.whole or not (by_hot_loops or old.code == new.code)):
        return _change(old, new, "cannot compare", unusable if old.whole else f"{unusable}; give its launch")
    work = SameWork(old, new)
    stale = None
    if old.whole and new.whole:
        stale = next(
            signs_of_staleness(old, new, old.whole, new.whole, work_is_known=not work.is_scaled), None
        )
    if stale and (old.lent or new.lent):
        return _change(old, new, "cannot compare", f"{stale}, {_NOT_LENT}")
    found, parts, threshold = _change(old, new, "unchanged"), work.parts(), settings.threshold_for(new.name)
    before, after = totals_of(parts)
    times = (found.new_count or 1) / (found.old_count or 1)
    change = _rounded(times * after / before - 1)
    notable = change if abs(change) > threshold else 0
    deciding = deciding_part(parts, notable)
    cases = ((case, _rounded(times * ratio - 1)) for case, ratio in other_cases(work, parts))
    lacking = (new.whole.narrowed_by or "its data") if new.whole else "the launch"
    reversals = (
        f"it would {'pass' if change > threshold else 'fail'} ({other:+.1%}) if {case}; "
        f"give {lacking} to be sure"
        for case, other in cases
        if (other > threshold) != (change > threshold)
    )
    guesses = (code for loop in (*new.hot, deciding.side.loop) for code in loop.assumptions)
    return replace(
        found,
        verdict="regressed"
        if notable > 0
        else "suspect"
        if stale
        else "improved"
        if notable
        else "unchanged",
        change=change,
        basis="launch" if new.whole else basis_of(deciding),
        threshold=threshold,
        causes=(
            *found.causes,
            *([f"{stale}, {_CHECK_IT}"] if stale else ()),
            *causes_of(work, parts, notable, threshold),
            *remarks,
        ),
        loops=tuple(loop_changes(parts, deciding)),
        old_cycles=round(before),
        new_cycles=round(after),
        warnings=(_HOT_LOOPS_ALONE,) if unusable and old.code != new.code else tuple(reversals)[:1],
        assumptions=new.assumptions if new.whole else tuple(sorted(set(guesses))),
    )


def _rounded(change: float) -> float:
    return round(change, 4) + 0.0
