"""Holds a kernel's hot loops against its budgets."""

from collections.abc import Iterator, Sequence

from sassperf.compare.settings import Budget, CheckSettings
from sassperf.compare.summaries.figures import KernelSummary, LoopSummary
from sassperf.words import count, percent


def violations_of(kernel: KernelSummary, settings: CheckSettings) -> tuple[str, ...]:
    budgets = settings.budgets_for(kernel.name)
    hot = kernel.hot
    lists = (each for budget in budgets for each in _broken_lists(hot, budget))
    return tuple(
        dict.fromkeys((*_broken_numbers(hot, budgets), *lists, *_refused_of_launch(kernel, budgets)))
    )


def _broken_numbers(hot: Sequence[LoopSummary], budgets: Sequence[Budget]) -> Iterator[str]:
    most = [each.max_cycles for each in budgets if each.max_cycles is not None]
    slowest = max(hot, key=lambda loop: loop.cycles)
    if most and slowest.cycles > most[-1]:
        yield f"{count(slowest.cycles)} cycles at {slowest.place}, over the budget of {count(most[-1])}"
    least = [each.min_tensor_occupancy for each in budgets if each.min_tensor_occupancy is not None]
    busiest = max(hot, key=lambda loop: loop.tensor_occupancy)
    if least and busiest.tensor_occupancy < least[-1]:
        occupancy = percent(busiest.tensor_occupancy)
        yield f"tensor occupancy of {occupancy} at {busiest.place}, under the budget of {percent(least[-1])}"


def _broken_lists(hot: Sequence[LoopSummary], budget: Budget) -> Iterator[str]:
    for wanted in budget.require:
        if not any(_uses(loop, wanted) for loop in hot):
            yield f"no hot loop has the required {wanted}"
    for loop in hot:
        for unwanted in budget.forbid:
            if uses := _uses(loop, unwanted):
                often = f"{sum(uses):.3g} an iteration" if any(uses) else "off its usual path"
                yield f"the hot loop at {loop.place} has the forbidden {unwanted}, {often}"
        for code in loop.assumptions:
            if code in budget.refuse or "any" in budget.refuse:
                yield f"the hot loop at {loop.place} rests on the refused assumption {code}"


def _refused_of_launch(kernel: KernelSummary, budgets: Sequence[Budget]) -> Iterator[str]:
    refused = {code for budget in budgets for code in budget.refuse}
    named = {code for loop in kernel.hot for code in loop.assumptions}
    for code in kernel.assumptions if kernel.whole else ():
        if code not in named and not refused.isdisjoint((code, "any")):
            yield f"the launch rests on the refused assumption {code}"


def _uses(loop: LoopSummary, wanted: str) -> list[float]:
    opcode, *modifiers = wanted.upper().split(".")
    forms = ((mnemonic.upper().split("."), times) for mnemonic, times in loop.mnemonics.items())
    return [times for parts, times in forms if parts[0] == opcode and set(modifiers) <= set(parts[1:])]
