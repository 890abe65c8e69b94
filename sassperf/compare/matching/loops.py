"""Pairs the loops of two kernels by what they do, whatever their length, registers and spills."""

from collections.abc import Mapping, Sequence
from math import log, sqrt

from sassperf.compare.matching.pairing import Matching, best_first
from sassperf.compare.summaries.figures import LoopSummary
from sassperf.compare.summaries.work import is_overhead
from sassperf.isa.properties import opcodes

_RELATED = 0.6
_GROUP_OF = {
    opcode: group for group in ("integer", "f32", "f64", "f16") for opcode in opcodes(f"any_{group}")
}
# Address arithmetic comes and goes with unrolling.
_INTEGER_WEIGHT = 0.05

Mix = Mapping[str, float]
"""The square root of each group of opcodes' share."""


def match_loops(old: Sequence[LoopSummary], new: Sequence[LoopSummary]) -> Matching[LoopSummary]:
    """Their total work, source line, nesting and order only settle ties."""
    sides = [sorted(side, key=lambda loop: loop.start) for side in (old, new)]
    places = {id(loop): place for side in sides for place, loop in enumerate(side)}
    mixes = {id(loop): mix_of(loop) for side in sides for loop in side}

    def score(before: LoopSummary, after: LoopSummary) -> float | None:
        alike = similarity(mixes[id(before)], mixes[id(after)])
        if alike < _RELATED:
            return None
        totals = [max(each.work.operations * each.iterations, 1) for each in (before, after)]
        hints = (before.line is not None and before.line == after.line) + (before.hot and after.hot)
        hints += (before.length == after.length) + ((before.parent is None) == (after.parent is None))
        order = abs(places[id(before)] - places[id(after)])
        return alike + 0.03 * hints - 0.02 * abs(log(totals[1] / totals[0])) - 0.005 * order

    matching = Matching([], list(old), list(new)).adding(best_first(sides[0], sides[1], score))
    # A main loop may be rewritten beyond recognition, and still do the kernel's work.
    return matching.within(
        lambda loop: loop.length if loop.hot or loop.length != "known" else None,
        lambda before, after: [(before[0], after[0])],
    )


def mix_of(loop: LoopSummary) -> Mix:
    counts = {"integer": _INTEGER_WEIGHT}
    for mnemonic, count in loop.mnemonics.items():
        if not is_overhead(mnemonic):
            opcode = mnemonic.partition(".")[0]
            group = _GROUP_OF.get(opcode, opcode)
            counts[group] = counts.get(group, 0) + count * (_INTEGER_WEIGHT if group == "integer" else 1)
    total = sum(counts.values())
    return {group: sqrt(count / total) for group, count in counts.items()}


def similarity(first: Mix, second: Mix) -> float:
    """1 for the same proportions, 0 for nothing in common."""
    return sum([root * second.get(group, 0) for group, root in first.items()])
