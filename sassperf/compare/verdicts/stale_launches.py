"""Tells whether a launch still gives the new build the job that it gave the old one."""

from collections.abc import Iterator

from sassperf.compare.matching.launches import template_of
from sassperf.compare.summaries.figures import KernelSummary, LaunchSummary
from sassperf.compare.verdicts.work_ratios import ratios_of
from sassperf.demangle import without_parameters

_MUCH_LESS = 0.8


def signs_of_staleness(
    old: KernelSummary, new: KernelSummary, before: LaunchSummary, after: LaunchSummary, work_is_known: bool
) -> Iterator[str]:
    lent = old.lent or new.lent
    if (lent or before.arguments == after.arguments) and _fields_moved(before, after, lent):
        yield "the code uses its parameters' bytes otherwise, as after fields or arguments have moved"
    if work_is_known:
        yield from _other_work(old, new, before, after, lent)
    if (
        lent
        and template_of(old) == template_of(new)
        and without_parameters(old.name) != without_parameters(new.name)
    ):
        yield "it is another instance of its template"
    if lent and not new.metadata and 0 < 2 * new.shared_bytes < old.shared_bytes:
        yield "it has under half the shared memory, as with a smaller tile"


def _other_work(
    old: KernelSummary, new: KernelSummary, before: LaunchSummary, after: LaunchSummary, lent: bool
) -> Iterator[str]:
    times = new.count / old.count if old.launch and old.launch.count else 1
    warps = new.launched_warps / old.launched_warps * times
    ratios = ratios_of(old.work, new.work)
    work = warps * (ratios.get("macs") or ratios.get("loaded" if old.main.work.loaded else "operations", 1))
    # A buffer's size bounds what is needed of it. Without sizes, less traffic alone may be better reuse.
    sized = "buffers" in before.totals and "buffers" in after.totals
    data = times * _data(new, after, sized) / _data(old, before, sized)
    iterations = times * _iterations(new) / _iterations(old) if _iterations(old) else 1
    if data < _MUCH_LESS and (sized or lent or work < _MUCH_LESS):
        yield f"it moves {data:.0%} of the data that it did"
    elif work < _MUCH_LESS and iterations < _MUCH_LESS and (lent or before.arguments == after.arguments):
        yield f"it does {work:.0%} of the work that it did, in {iterations:.0%} of the iterations"
    elif lent and all(
        warps * getattr(new.work, name) > getattr(old.work, name) / _MUCH_LESS > 0
        for name in ("loaded", "stored")
    ):
        yield f"it stores {warps * new.work.stored / old.work.stored:.1f} times as much as it did"


def _fields_moved(before: LaunchSummary, after: LaunchSummary, lent: bool) -> bool:
    """The same uses in other places, or a struct's word that only now decides an address or a path."""
    old, new = before.parameter_uses, after.parameter_uses
    if old != new and sorted(old.values()) == sorted(new.values()):
        return True
    return lent and any(use.startswith("field") and offset not in old for offset, use in new.items())


def _data(kernel: KernelSummary, launch: LaunchSummary, sized: bool) -> float:
    """About the distinct bytes that it reads and writes."""
    loaded, stored = (each * kernel.launched_warps for each in (kernel.work.loaded, kernel.work.stored))
    moved = (min(launch.totals.get("dram_read_bytes", 0), loaded) if launch.cold else loaded) + stored
    return max(min(moved, launch.totals["buffers"]) if sized else moved, 1)


def _iterations(kernel: KernelSummary) -> float:
    return max((loop.trips for loop in kernel.loops if loop.hot), default=0)
