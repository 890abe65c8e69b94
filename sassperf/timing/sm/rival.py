"""What a running asynchronous MMA leaves of the memory path to the other instructions."""

from typing import Final

_LEAST_SHARE: Final = 1 / 16
_SHARE_UNDER_WGMMA: Final = 1 / 4
"""The accumulators' traffic lets a loaded register into the register file no more often."""


class Rival:
    def __init__(self) -> None:
        self.until = 0
        self.uses_registers = False
        self.share = 1.0
        self.credit = 0.0

    def start(self, until: int, bank_load: float, uses_registers: bool) -> None:
        self.until = until
        self.uses_registers = uses_registers
        self.share = max(_LEAST_SHARE, min(1.0 - bank_load, _SHARE_UNDER_WGMMA if uses_registers else 1.0))

    def slowdown(self, now: int) -> int:
        """Operands leave the register file at half the rate."""
        return 2 if self.uses_registers and now < self.until else 1

    def leaves_banks(self, now: int) -> bool:
        """Whether this cycle is the others'. Asked once a cycle, while any of them waits."""
        if now >= self.until:
            return True
        self.credit += self.share
        if self.credit < 1.0:
            return False
        self.credit -= 1.0
        return True
