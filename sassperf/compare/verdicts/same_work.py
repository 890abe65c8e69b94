"""Sets the parts of two builds side by side, and scales their time to the same work.

A launch or the stand-ins make most runs do the same work. What is left is a warp's share of the grid, and
the loops whose length only data decides.
"""

from collections.abc import Iterator
from math import isclose
from typing import NamedTuple, get_args

from sassperf.compare.matching.loops import match_loops, mix_of, similarity
from sassperf.compare.summaries.figures import KernelSummary, Length, LoopSummary
from sassperf.compare.verdicts.work_ratios import CLEARLY, EQUAL, tile_ratio, work_ratio
from sassperf.isa.properties import opcodes

MOST_ITERATIONS = 512
"""What a loop or a nest counts for at most, so that a stand-in does not drown the rest of the code."""
_MOST_TO_FILL = 8
_ALIKE = 0.9

_Pair = tuple[LoopSummary, LoopSummary]


class Side(NamedTuple):
    """One build's version of a part."""

    loop: LoopSummary
    iterations: float
    cycles: float


class Part(NamedTuple):
    """A loop, which one of the builds may lack, or the code outside loops."""

    old: Side | None
    new: Side | None
    ratio: float = 1
    """The work of a new iteration over that of an old one."""

    @property
    def before(self) -> float:
        return self.old.cycles if self.old else 0

    @property
    def after(self) -> float:
        return self.new.cycles if self.new else 0

    @property
    def side(self) -> Side:
        side = self.new or self.old
        assert side
        return side


class SameWork:
    """Without a launch, the time is that of one SM for the work of the old build's resident warps."""

    def __init__(self, old: KernelSummary, new: KernelSummary) -> None:
        self.kernels = old, new
        matching = match_loops(old.loops, new.loops)
        self._pairs, self._lone = matching.pairs, (matching.old, matching.new)
        self._partners = {id(each): pair[1 - n] for pair in self._pairs for n, each in enumerate(pair)}
        self._around = {id(loop): kernel.around(loop) for kernel in self.kernels for loop in kernel.loops}
        guessed = {id(each) for pair in self._pairs if _is_guessed(pair) for each in pair}
        self.guessed = [
            (a, b)
            for a, b in self._pairs
            if id(a) in guessed and guessed.isdisjoint(map(id, self._around[id(a)] + self._around[id(b)]))
        ]
        """The outermost loops whose iterations do not follow from the same facts in both builds."""
        before, after = self._results(0), self._results(1)
        self.tile = old.launched_warps / new.launched_warps
        """The work of a new warp's whole run over that of an old one's."""
        if not old.whole and ((before and after) or not self.guessed):
            self.tile = tile_ratio(old.work, new.work, after / before if before and after else None)
        self._scales = dict(self._equalising())
        self._weights = {} if old.whole else self._capping()

    @property
    def is_scaled(self) -> bool:
        """Whether guessed iterations make the two runs do unequal work."""
        return any(not isclose(scale, 1, rel_tol=EQUAL) for scale in self._scales.values())

    def parts(self) -> list[Part]:
        """The code outside loops first."""
        old, new = self.kernels
        runs = 1 if old.whole else old.warps / new.warps / self.tile * old.sm_share / new.sm_share
        inside = dict.fromkeys(self._around, 0.0)
        lone = {id(loop) for loops in self._lone for loop in loops}

        def side(loop: LoopSummary, runs: float = 1) -> Side:
            scale = self._inherited(self._scales, loop) * self._inherited(self._weights, loop)
            iterations, cycles = (loop.iterations, loop.own_cycles) if loop.iterations else (1, loop.cycles)
            return Side(loop, iterations * scale, (cycles * scale + inside.get(id(loop), 0)) * runs)

        # An inner loop that the other build has unrolled is judged with the loop around it.
        for loop in (each for loops in self._lone for each in loops if each.length == "known"):
            if holder := next((each for each in self._around[id(loop)] if id(each) in self._partners), None):
                inside[id(holder)] += side(loop).cycles
                lone.remove(id(loop))
        return [
            Part(side(old.outside), side(new.outside, runs), 1 if old.whole else self.tile),
            *(Part(side(a), side(b, runs), _iteration_ratio((a, b), self.tile)) for a, b in self._pairs),
            *(Part(side(loop), None) for loop in self._lone[0] if id(loop) in lone),
            *(Part(None, side(loop, runs)) for loop in self._lone[1] if id(loop) in lone),
        ]

    def holds(self, outer: Part, inner: Part) -> bool:
        """A part holds itself too."""
        around = self._around.get(id(inner.side.loop), ())
        return outer is inner or any(
            side and side.loop is each for side in (outer.old, outer.new) for each in around
        )

    def _inherited(self, factors: dict[int, float], loop: LoopSummary) -> float:
        nest = (loop, *self._around.get(id(loop), ()))
        return next((factors[id(each)] for each in nest if id(each) in factors), 1)

    def _equalising(self) -> Iterator[tuple[int, float]]:
        """By a loop's identity, the factor for its iterations and for those of the loops inside it."""
        for old, new in self.guessed:
            for_each_old = self.tile / work_ratio(old.work, new.work)
            ranks = [(not loop.iterations, get_args(Length).index(loop.length)) for loop in (old, new)]
            # The build that knows more decides. A hot loop that both runs pass by is another way through.
            iterations = new.iterations / for_each_old if ranks[1] < ranks[0] else old.iterations
            yield id(old), (iterations or MOST_ITERATIONS) / (old.iterations or 1)
            yield id(new), (iterations or MOST_ITERATIONS) * for_each_old / (new.iterations or 1)
        for side, loops in enumerate(self._lone):
            for loop in loops:
                if not loop.iterations or (loop.length == "guessed" and self._is_remainder(loop, side)):
                    yield id(loop), 0
                elif loop.length != "known" and (copies := self._copies(loop, side)):
                    yield id(loop), min(copies / loop.iterations, 1)

    def _capping(self) -> dict[int, float]:
        """Likewise, and the same in both builds. A loop that one lacks may do part of the main one's job."""

        def weight(loop: LoopSummary, side: int) -> float:
            nest = (each for each in self.kernels[side].loops if loop in (each, *self._around[id(each)]))
            unknown = (each for each in nest if each.length != "known")
            most = max((each.iterations * self._inherited(self._scales, each) for each in unknown), default=0)
            return min((_MOST_TO_FILL if _only_fills(loop) else MOST_ITERATIONS) / (most or 1), 1)

        weights: dict[int, float] = {}
        for old, new in sorted(self._pairs, key=lambda pair: -pair[0].cycles * pair[0].iterations):
            outer = [(old, *self._around[id(old)])[-1], (new, *self._around[id(new)])[-1]]
            shared = weights.get(id(outer[0])) or weights.get(id(outer[1])) or weight(outer[0], 0)
            weights |= {id(each): weights.get(id(each), shared) for each in outer}
        main = next(iter(weights.values()), 1)
        for side, loops in enumerate(self._lone):
            for loop in (each for each in loops if each.parent is None and id(each) not in weights):
                further = loop.length == "stand-in" and main < 1 and not _only_fills(loop)
                weights[id(loop)] = main if further and id(loop) not in self._scales else weight(loop, side)
        return weights

    def _is_remainder(self, loop: LoopSummary, side: int) -> bool:
        """It takes the few elements that an unrolled loop beside it leaves over."""
        return any(
            (main.parent, main.file, main.line) == (loop.parent, loop.file, loop.line)
            and main.work.operations > CLEARLY * loop.work.operations
            and similarity(mix_of(main), mix_of(loop)) >= _ALIKE
            for main in (pair[side] for pair in self.guessed)
        )

    def _copies(self, loop: LoopSummary, side: int) -> float:
        """How many of its iterations the other build does with no loop around them."""
        measure = "macs" if loop.work.macs else "loaded" if loop.work.loaded else "operations"
        ours, theirs, own = self.kernels[side].outside, self.kernels[1 - side].outside, 0.0
        each: float = getattr(loop.work, measure) or 1
        if around := self._around[id(loop)]:
            if id(around[0]) not in self._partners:
                return 0
            ours, theirs, own = around[0], self._partners[id(around[0])], loop.iterations
        more: float = getattr(theirs.work, measure) - getattr(ours.work, measure)
        copies = own + more * ours.iterations / each
        # Operations come and go with any change, so it takes more of them to stand for a loop.
        return copies if copies >= ours.iterations * (2 if measure == "operations" else 1 - EQUAL) else 0

    def _results(self, side: int) -> float:
        """The bytes that a warp writes, but for those in loops that the builds do not run alike."""
        lone = (each for each in self._lone[side] if each.length != "known" and each.parent is None)
        unlike = (*(pair[side] for pair in self.guessed), *lone)
        written = self.kernels[side].work.written
        left = written - sum(each.work.written * each.iterations for each in unlike)
        return left if left > EQUAL * written else 0


def _only_fills(loop: LoopSummary) -> bool:
    """Nothing reads what it writes until it ends, so the size of shared memory bounds it."""
    used = {mnemonic.partition(".")[0] for mnemonic, times in loop.mnemonics.items() if times}
    writing = used & opcodes("store", "async_copy")
    reading = used & opcodes("shared", "barrier") - writing
    return bool(writing) and not (
        reading or loop.work.written or loop.work.tensor_macs or writing & opcodes("local")
    )


def _is_guessed(pair: _Pair) -> bool:
    lengths = {loop.length for loop in pair}
    return "guessed" in lengths or (len(lengths) > 1 and not _do_as_much(pair, 1))


def _do_as_much(pair: _Pair, tile: float) -> bool:
    old, new = (loop.iterations * loop.work.operations for loop in pair)
    return isclose(old * tile, new, rel_tol=1 - 1 / CLEARLY)


def _iteration_ratio(pair: _Pair, tile: float) -> float:
    old, new = pair
    ratio = work_ratio(old.work, new.work)
    if old.length == new.length == "stand-in" or (not _is_guessed(pair) and _do_as_much(pair, tile)):
        ratio = old.iterations * tile / new.iterations
    return 1 if isclose(ratio, 1, rel_tol=EQUAL) else ratio
