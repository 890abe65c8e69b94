"""The sentences about a comparison that all its reports share."""

from collections import Counter
from typing import TYPE_CHECKING

from sassperf.estimates import WIDE_RANGE
from sassperf.words import plural, printable, short_name, shorten

if TYPE_CHECKING:
    from sassperf.compare.results import Comparison, KernelChange

_VERDICTS = (
    "cannot compare",
    "regressed",
    "suspect",
    "removed",
    "improved",
    "added",
    "not gated",
    "unchanged",
)
_NAME_WIDTH = 80


def outcome(kernel: "KernelChange", comparison: "Comparison") -> str:
    if kernel.violations and kernel.verdict not in ("regressed", "cannot compare"):
        return "over budget"
    return kernel.verdict if comparison.compared or kernel.verdict != "added" else "in budget"


def label(kernel: "KernelChange", width: int) -> str:
    """Its readable name, and whatever in its id tells it from its namesakes."""
    after_name = kernel.id.removeprefix(f"{kernel.name}@")
    tags = after_name[after_name.find("[") :] if "[" in after_name else ""
    tags = tags.removeprefix(f"[{kernel.name}]")  # A launch is often named after its kernel.
    return f"{short_name(kernel.name, width)} {printable(tags)}".rstrip()


def headline(kernel: "KernelChange", comparison: "Comparison", width: int) -> str:
    return f"{label(kernel, width)} ({kernel.arch}): {outcome_with_times(kernel, comparison)}"


def outcome_with_times(kernel: "KernelChange", comparison: "Comparison") -> str:
    by = (
        f" by {abs(kernel.change):.1%}"
        if kernel.change and kernel.verdict in ("regressed", "improved")
        else ""
    )
    said = kernel.verdict + by if by else outcome(kernel, comparison)
    if kernel.old_microseconds and kernel.new_microseconds:
        said += f", {kernel.old_microseconds:.1f} -> {kernel.new_microseconds:.1f} us"
    return said


def cycles(kernel: "KernelChange") -> str:
    if kernel.old_cycles is None or kernel.new_cycles is None:
        return ""
    low, high = kernel.new_cycles_range or (1, 1)
    return f"{kernel.old_cycles} -> {kernel.new_cycles}" + f" ({low} to {high})" * (high > WIDE_RANGE * low)


def remarks(comparison: "Comparison") -> list[str]:
    if (total := comparison.total) is None:
        return list(comparison.notes)
    times = f"{total.old_microseconds:.1f} -> {total.new_microseconds:.1f} us ({total.change:+.1%})"
    without = f", without {total.left_out} that cannot be compared or are not gated" * bool(total.left_out)
    failed = dict.fromkeys(short_name(each.kernel or each.input, _NAME_WIDTH) for each in comparison.errors)
    lacking = f" It leaves out what gave no figure: {shorten(', '.join(failed), 400)}." * bool(failed)
    return [f"All launches together: {times}{without}.{lacking}", *comparison.notes]


def explanation(kernel: "KernelChange") -> list[str]:
    """The causes of a change that is within the threshold are only in JSON."""
    renamed = [f"renamed from {short_name(kernel.old_name, _NAME_WIDTH)}"] if kernel.old_name else []
    warnings = [f"warning: {each}" for each in kernel.warnings]
    return [*kernel.violations, *warnings, *(kernel.causes if kernel.verdict != "unchanged" else renamed)]


def summary(comparison: "Comparison") -> str:
    verdicts = Counter[str](each.verdict for each in comparison.kernels)
    within = 0 if comparison.compared else verdicts.pop("added", 0)
    counts = [f"{verdicts[verdict]} {verdict}" for verdict in _VERDICTS if verdicts[verdict]]
    if over := sum(bool(each.violations) for each in comparison.kernels):
        counts.append(f"{over} over budget")
    elif within:
        counts.append(f"{plural(within, 'kernel')} in budget")
    if unsure := sum(bool(each.warnings) for each in comparison.kernels):
        counts.append(f"{unsure} with a warning")
    if comparison.errors:
        counts.append(plural(len(comparison.errors), "error"))
    return f"{'Passed' if comparison.passed else 'Failed'}: {', '.join(counts)}."


def plain_text(comparison: "Comparison") -> str:
    lines = []
    for kernel in comparison.kernels:
        if (reasons := explanation(kernel)) or kernel.failed:
            lines += [headline(kernel, comparison, _NAME_WIDTH), *(f"  - {each}" for each in reasons)]
    errors = (f"error: {problem.message}" for problem in comparison.errors)
    return "\n".join(map(printable, (*lines, *remarks(comparison), summary(comparison), *errors)))
