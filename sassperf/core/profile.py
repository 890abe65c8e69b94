"""What a launch does at each instruction, and the changes to it that can be timed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sassperf.core.steps import Access
from sassperf.isa.instruction import Instruction
from sassperf.options import MemoryLevel


class InstructionProfile(NamedTuple):
    """Counts are those of the whole grid. Shares are of all the cycles of all warps."""

    executions: float
    share: float
    """The warps' time at this instruction, waiting for it to issue."""
    stalls: Mapping[str, float]
    """That share, by Nsight Compute's reason."""
    caused: float
    """The share that warps wait for this instruction's result."""
    wavefronts: float
    """In shared memory."""
    ideal_wavefronts: float
    lines: float
    """The 128-byte lines of global or local memory that it asks L1 for."""
    sectors: float
    used_bytes: float
    """What its lanes use of those 32-byte sectors."""
    missed_sectors: float
    """Those that go to L2."""
    dram_bytes: float
    stride: int | None
    """The bytes between the addresses of neighbouring lanes, where it is regular."""
    known: bool
    """False where its addresses rest on a guess."""
    waited_for: int | None = None
    """The instruction that this one has most recently waited for."""


@dataclass(frozen=True, slots=True)
class Change:
    """A what-if. The warps take the same paths; only what their instructions cost is changed."""

    replaced: Mapping[int, Instruction | None] = field(default_factory=dict)
    """By address: another instruction or control word, or None to leave the instruction out."""
    accesses: Mapping[int, Access] = field(default_factory=dict)
    """By address: what an access costs instead. In a launch, addresses decide that for global memory."""
    conflict_free: frozenset[int] = frozenset()
    """The addresses of shared accesses that lose their bank conflicts."""
    coalesced: frozenset[int] = frozenset()
    """The addresses of global accesses whose lanes are laid side by side."""
    aligned: frozenset[int] = frozenset()
    """The addresses of global accesses that are moved to the start of a line."""
    kept: Mapping[int, float] = field(default_factory=dict)
    """By address: the share of an instruction's runs that remain."""
    dram_shares: Mapping[int, float] = field(default_factory=dict)
    """By address: the share of an access's traffic to DRAM that remains."""
    combined: int = 1
    """So many atomics on one word become one."""
    blocks_per_sm: int | None = None
    blocks: int | None = None
    """The launch has so many blocks, which behave as the grid's do."""
    memory: MemoryLevel | None = None
    """Where the loads of a loop hit."""
    without_retries: bool = False
    """Every compare-and-swap succeeds. This is the one change to the paths."""

    def __or__(self, other: "Change") -> "Change":
        """Where both name an instruction, this one stands."""
        return Change(
            {**other.replaced, **self.replaced},
            {**other.accesses, **self.accesses},
            self.conflict_free | other.conflict_free,
            self.coalesced | other.coalesced,
            self.aligned | other.aligned,
            {**other.kept, **self.kept},
            {**other.dram_shares, **self.dram_shares},
            max(self.combined, other.combined),
            self.blocks_per_sm or other.blocks_per_sm,
            self.blocks or other.blocks,
            self.memory or other.memory,
            self.without_retries or other.without_retries,
        )

    @property
    def addresses(self) -> tuple[int, ...]:
        return tuple(sorted({*self.replaced, *self.accesses, *self.conflict_free, *self.coalesced}))

    def __bool__(self) -> bool:
        return self != Change()
