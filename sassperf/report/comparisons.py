"""A comparison as plain text, and the pieces that its other formats share."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from sassperf.compare.results import Comparison, KernelChange, Verdict
from sassperf.report.text import WIDTH, count, plural, printable, short_name, table, wrap

HEADERS = ("verdict", "change", "basis", "cycles a trip", "arch", "kernel")
MOST_UNREMARKABLE = 20
"""Beyond this many, kernels with nothing to say are only counted."""

_NAME_WIDTH = WIDTH // 2


def comparison_text(comparison: Comparison) -> str:
    """With its errors, which the command writes to standard error instead."""
    errors = [wrap(problem.message, "error: ") for problem in comparison.errors]
    return "\n".join([comparison_table(comparison), *errors])


def comparison_table(comparison: Comparison) -> str:
    shown = listed(comparison)
    rows = [(*figures(kernel, comparison), label(kernel, _NAME_WIDTH)) for kernel in shown]
    parts = [table(rows, HEADERS, "lrlrll")] if rows else []
    for kernel in shown:
        if reasons := explanation(kernel):
            lines = [wrap(reason, "  - ") for reason in reasons]
            parts.append("\n".join([printable(headline(kernel, comparison, WIDTH - 30)), *lines]))
    footer = [*comparison.notes, *caveats(comparison.kernels), summary(comparison)]
    return "\n\n".join([*parts, "\n".join(wrap(line, rest="  ") for line in footer)])


def listed(comparison: Comparison) -> list[KernelChange]:
    quiet = "unchanged" if comparison.compared else "added"
    remarkable = [each for each in comparison.kernels if each.failed or each.verdict != quiet]
    few = len(comparison.kernels) - len(remarkable) <= MOST_UNREMARKABLE
    return list(comparison.kernels) if few else remarkable


def figures(kernel: KernelChange, comparison: Comparison) -> tuple[str, ...]:
    """Every column but the last."""
    change = "" if kernel.change is None else f"{kernel.change:+.1%}"
    sides = (kernel.loops[0].old, kernel.loops[0].new) if kernel.loops else ()
    cycles = " -> ".join(count(side.cycles_per_iteration) for side in sides)
    return outcome(kernel, comparison), change, kernel.basis or "", cycles, kernel.arch


def outcome(kernel: KernelChange, comparison: Comparison) -> str:
    if kernel.violations and kernel.verdict != "regressed":
        return "over budget"
    return kernel.verdict if comparison.compared else "in budget"


def label(kernel: KernelChange, width: int) -> str:
    """Its readable name, and whatever in its id tells it from its namesakes."""
    after_name = kernel.id.removeprefix(f"{kernel.name}@")
    tags = after_name[after_name.find("[") :] if "[" in after_name else ""
    return f"{short_name(kernel.name, width)} {printable(tags)}".rstrip()


def headline(kernel: KernelChange, comparison: Comparison, width: int) -> str:
    by = f" by {abs(kernel.change):.1%}" if kernel.change and kernel.verdict != "unchanged" else ""
    said = kernel.verdict + by if by else outcome(kernel, comparison)
    return f"{label(kernel, width)} ({kernel.arch}): {said}"


def explanation(kernel: KernelChange) -> list[str]:
    """The causes of a change that is within the threshold are only in JSON."""
    return [*kernel.violations, *(kernel.causes if kernel.verdict != "unchanged" else _renamed(kernel))]


def caveats(kernels: Sequence[KernelChange]) -> list[str]:
    guesses = Counter(code for each in kernels if each.loops for code in each.loops[0].new.assumptions)
    lines = list(
        dict.fromkeys(f"{each.arch} on {each.gpu} (model: {each.gpu_validation_text})" for each in kernels)
    )
    if guesses:
        lines.append("Assumptions: " + ", ".join(f"{code} ({n})" for code, n in sorted(guesses.items())))
    return lines


def summary(comparison: Comparison) -> str:
    verdicts = Counter(each.verdict for each in comparison.kernels if comparison.compared)
    counts = [f"{verdicts[verdict]} {verdict}" for verdict in get_args(Verdict) if verdicts[verdict]]
    if over := sum(bool(each.violations) for each in comparison.kernels):
        counts.append(f"{over} over budget")
    elif comparison.kernels and not comparison.compared:
        counts.append(f"{plural(len(comparison.kernels), 'kernel')} in budget")
    if comparison.errors:
        counts.append(plural(len(comparison.errors), "error"))
    return f"{'Passed' if comparison.passed else 'Failed'}: {', '.join(counts)}."


def _renamed(kernel: KernelChange) -> list[str]:
    return [f"renamed from {short_name(kernel.old_name, 80)}"] if kernel.old_name else []
