"""A comparison as plain text, and the pieces that its other formats share."""

from collections import Counter
from collections.abc import Sequence

from sassperf.compare.results import Comparison, KernelChange
from sassperf.compare.summaries.stand_ins import STAND_IN
from sassperf.compare.verdicts.same_work import MOST_ITERATIONS
from sassperf.compare.wording import cycles, explanation, headline, label, outcome, remarks, summary
from sassperf.report.text import WIDTH, table, wrap
from sassperf.words import printable

HEADERS = ("verdict", "change", "basis", "cycles", "arch", "kernel")
MOST_UNREMARKABLE = 20
"""Beyond this many, kernels with nothing to say are only counted."""

_NAME_WIDTH = WIDTH // 2
_STAND_INS = (
    f"Without a launch, a parameter that bounds a loop is taken to be {STAND_IN}, "
    f"and no such loop counts for more than {MOST_ITERATIONS} iterations."
)


def comparison_table(comparison: Comparison) -> str:
    shown = listed(comparison)
    rows = [(*figures(kernel, comparison), label(kernel, _NAME_WIDTH)) for kernel in shown]
    parts = [table(rows, HEADERS, "lrlrll")] if rows else []
    for kernel in shown:
        if reasons := explanation(kernel):
            lines = [wrap(reason, "  - ") for reason in reasons]
            parts.append("\n".join([printable(headline(kernel, comparison, WIDTH - 30)), *lines]))
    footer = [*remarks(comparison), *caveats(comparison.kernels), summary(comparison)]
    return "\n\n".join([*parts, "\n".join(wrap(line, rest="  ") for line in footer)])


def listed(comparison: Comparison) -> list[KernelChange]:
    quiet = "unchanged" if comparison.compared else "added"
    remarkable = [
        each for each in comparison.kernels if each.failed or each.warnings or each.verdict != quiet
    ]
    few = len(comparison.kernels) - len(remarkable) <= MOST_UNREMARKABLE
    return list(comparison.kernels) if few else remarkable


def figures(kernel: KernelChange, comparison: Comparison) -> tuple[str, ...]:
    """Every column but the last."""
    change = "" if kernel.change is None else f"{kernel.change:+.1%}"
    verdict = outcome(kernel, comparison) + "?" * bool(kernel.warnings)
    return verdict, change, kernel.basis or "", cycles(kernel), kernel.arch


def caveats(kernels: Sequence[KernelChange]) -> list[str]:
    guesses = Counter(code for each in kernels for code in each.assumptions)
    lines = list(
        dict.fromkeys(f"{each.arch} on {each.gpu} (model: {each.gpu_validation_text})" for each in kernels)
    )
    if any(each.basis not in (None, "launch") for each in kernels):
        lines.append(_STAND_INS)
    if guesses:
        lines.append("Assumptions: " + ", ".join(f"{code} ({n})" for code, n in sorted(guesses.items())))
    return lines
