"""The part of L1 that holds local memory. One word of every lane of a warp is one line."""

from typing import Final

from sassperf.timing.sm.op import Op
from sassperf.timing.sm.warp import Warp

_MOST_WARPS: Final = 1024


class L1Cache:
    def __init__(self, capacity: int, stray_share: float) -> None:
        self.capacity = capacity
        self.stray_share = stray_share
        self.strays_due = 0.0
        self.lines: dict[int, bool] = {}
        """Least recently used first."""
        self.spent: dict[int, bool] = {}
        """Lines that a load has marked as used for the last time. They are evicted first."""

    def access(self, warp: Warp, op: Op) -> bool:
        """Whether all its lines were there. Stores write through, but take a line all the same."""
        hit = True
        for word in range(op.local_word, op.local_word + op.lines):
            line = word * _MOST_WARPS + warp.number
            if not self.lines.pop(line, False) and not self.spent.pop(line, False):
                hit = False
                if len(self.lines) + len(self.spent) >= self.capacity:
                    self._evict()
            (self.spent if op.last_use else self.lines)[line] = True
        return hit

    def _evict(self) -> None:
        """Now and then a set has no spent line to give, although others have."""
        self.strays_due += self.stray_share
        victims = self.spent or self.lines
        if self.strays_due >= 1.0:
            self.strays_due -= 1.0
            victims = self.lines or self.spent
        del victims[next(iter(victims))]
