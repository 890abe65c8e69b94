"""An instruction as the simulator sees it: small integers, worked out once."""

from typing import Final

from sassperf.timing.sm.l2_link import Transfer

NEVER: Final = 1 << 40

# What the scheduler does with an instruction.
FIXED: Final = 0
"""Arithmetic, on a pipe of the scheduler's own with a fixed latency."""
SPECIAL: Final = 1
LOOKUP: Final = 2
"""Constant loads, special registers and warp reductions, which one unit of the SM serves."""
MEMORY: Final = 3
ASYNC_MMA: Final = 4
BARRIER_SYNC: Final = 5
BARRIER_ARRIVE: Final = 6
SCOREBOARD_WAIT: Final = 7
MMA_WAIT: Final = 8
MMA_COMMIT: Final = 9
MBARRIER_WAIT: Final = 10
BULK_COPY: Final = 11
MBARRIER_ARRIVE: Final = 12

# The pipes of one scheduler.
NO_PIPE: Final = 0
ALU: Final = 1
FMA_HEAVY: Final = 2
FMA_LIGHT: Final = 3
FP16: Final = 4
FP64: Final = 5
TENSOR: Final = 6
UNIFORM: Final = 7
BRANCH: Final = 8
PIPES: Final = 9

# What a memory instruction does once it has passed the banks.
SHARED: Final = 0
LOAD: Final = 1
STORE: Final = 2
ASYNC_COPY: Final = 3
COPY_COMMIT: Final = 4

# Why a warp does not issue, under Nsight Compute's names.
STALL_NAMES: Final = (
    "selected",
    "wait",
    "math_pipe_throttle",
    "short_scoreboard",
    "long_scoreboard",
    "mio_throttle",
    "lg_throttle",
    "barrier",
    "dispatch_stall",
    "no_instruction",
    "branch_resolving",
    "not_selected",
    "gmma",
)
SELECTED: Final = 0
WAIT: Final = 1
MATH_PIPE_THROTTLE: Final = 2
SHORT_SCOREBOARD: Final = 3
LONG_SCOREBOARD: Final = 4
MIO_THROTTLE: Final = 5
LG_THROTTLE: Final = 6
BARRIER: Final = 7
DISPATCH_STALL: Final = 8
NO_INSTRUCTION: Final = 9
BRANCH_RESOLVING: Final = 10
NOT_SELECTED: Final = 11
GMMA: Final = 12


class Read:
    """The registers that one operand takes from one bank."""

    def __init__(self, slot: int, bank: int, register: int, count: int, reuse: bool) -> None:
        self.slot = slot
        self.bank = bank
        self.register = register
        """The first of them, which names the operand in the reuse cache."""
        self.count = count
        self.reuse = reuse
        self.cycles = 0
        """A matrix operand is read at fixed cycles after the issue: one bit for each."""
        self.earliest = 0
        self.in_bank = 0
        """Both are the register file's scratch space while it books an instruction."""


class Op:
    def __init__(self, address: int) -> None:
        self.address = address
        self.kind = FIXED

        # The control word, and what a jump adds to it.
        self.stall = 1
        self.yields = False
        self.wait_mask = 0
        self.write_scoreboard = -1
        self.read_scoreboard = -1
        self.resolving = 0
        """The cycles of `stall` in which a branch is resolved."""
        self.refill = 0
        """The cycles of `stall` in which its target is fetched."""
        self.fetch = 0
        """Cycles that the instruction cache needs for the line that starts here."""

        self.pipe = NO_PIPE
        self.other_pipe = NO_PIPE
        self.needs_both = False
        """It takes both pipes, not whichever is free."""
        self.interval = 1
        self.latency = 1
        self.turnaround = 0
        """After a matrix instruction, the further cycles that other work waits for the tensor pipe."""
        self.counted = 0
        """Cycles for which Nsight Compute counts the tensor pipe as active."""

        self.reads: list[Read] = []
        self.results: list[int] = []
        """The registers that it writes, if later instructions can have them forwarded."""
        self.is_matrix = False
        self.passes_barrier = False
        self.needs_bus = 0
        """The cycles after its issue at which the result bus must be free: one bit for each."""
        self.holds_bus = 0
        """Likewise, the cycles for which it books that bus ahead."""
        self.freeze = 0
        """Cycles for which it stops its whole scheduler."""

        self.action = SHARED
        self.is_global = False
        self.loaded: list[int] = []
        """The registers that it brings from shared memory."""
        self.transfer = 0
        """Cycles to send its address and data to the load-store unit."""
        self.read_latency = 0
        self.wavefronts = 0
        self.lines = 0
        self.misses = False
        """A global load that goes past L1. Whether a local one does is simulated."""
        self.local_word = -1
        self.last_use = False
        self.link: Transfer | None = None
        """What it asks of the link to L2, if it gets that far."""
        self.is_filler = False

        self.barrier = -1
        """A named barrier, an mbarrier's address, or the scoreboard of a DEPBAR."""
        self.count = 0
        """The warps that a barrier waits for, or how many may stay pending in a wait."""
        self.takes_stage = False
        """An mbarrier wait for a stage that another loop fills."""
        self.stages_kept = -1
        """If it hands stages back to that loop, how many the warp still holds."""

        self.by_warpgroup = False
        self.commits = False
        """A wgmma that closes a group."""
        self.stream_period = 0
        """A running wgmma reads and writes its accumulators in a pattern that repeats after this."""
        self.stream = 0
        """The cycles in which it takes every bank's port and the result bus: one bit for each."""

    def scoreboard_reason(self) -> int:
        """What a wait for this instruction counts as."""
        return LONG_SCOREBOARD if self.is_global else SHORT_SCOREBOARD
