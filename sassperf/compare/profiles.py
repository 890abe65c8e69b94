"""What a comparison knows of a kernel. The readable part of a baseline holds the same fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sassperf.isa.kernel import Block
from sassperf.machine.names import parse_arch

Role = Literal["hot", "cold", "remainder", "straight-line"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """What one warp does in one trip, counted so that a compiler's choices change it little."""

    tensor_macs: float = 0
    accumulators: int = 0
    """The registers that MMAs write."""
    scalar_macs: float = 0
    """A lone product or sum counts a half, so fusing them changes nothing."""
    space: str | None = None
    """`global`, or `shared` for a loop that leaves global memory alone."""
    loaded: float = 0
    """Bytes from addresses that move from trip to trip, so hoisting and spills change nothing."""
    stored: float = 0
    accesses: float = 0
    """The instructions that move those bytes."""
    step: int = 0
    """How far the counter that ends the loop moves; 0 if none was found."""
    operations: float = 0
    """Instructions other than moves, spills and loop control."""

    @property
    def macs(self) -> float:
        return self.tensor_macs or self.scalar_macs


@dataclass(frozen=True, slots=True, kw_only=True)
class LoopProfile:
    """A loop, or the whole of a kernel that has none. Counts are per warp and trip."""

    role: Role
    start: int
    end: int
    file: str | None = None
    line: int | None = None
    warps: int
    cycles: float
    bottleneck: str
    tensor_occupancy: float = 0
    conflicts: float = 0
    """Shared-memory wavefronts that bank conflicts add."""
    work: Work
    mnemonics: Mapping[str, float]
    """0 for one that is only on a path which is not taken."""
    stalls: Mapping[str, float] = field(default_factory=dict)
    traits: Mapping[str, float] = field(default_factory=dict)
    """The number of `spills` and wgmma `drains`, and the mean width of `global` and `shared` accesses."""
    findings: Mapping[str, float] = field(default_factory=dict)
    """Cycles by lint rule."""
    places: Mapping[str, str] = field(default_factory=dict)
    """For each trait and finding, the source line or the address where it first shows."""
    assumptions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.cycles <= 0 or self.warps <= 0:
            raise ValueError("a loop's cycles and warps must be above 0")

    @property
    def is_hot(self) -> bool:
        return self.role in ("hot", "straight-line")

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"{self.start:#x}"


@dataclass(frozen=True, slots=True, kw_only=True)
class KernelProfile:
    id: str = ""
    name: str
    arch: str
    code: str
    """A digest of its record in the companion file."""
    origin: str | None = None
    """The name of its file, where nothing else tells it from a kernel of the same name."""
    gpu: str
    gpu_validation: str
    launch: str = ""
    """Triton's settings."""
    tile: str = ""
    """The hottest loop's MMAs, or else its bytes, in a trip of one block."""
    shape: str
    """A digest of its mnemonics in order, which other registers, labels or constants leave alone."""
    instructions: int
    registers: int | None = None
    shared_bytes: int = 0
    block: Block
    block_source: Literal["flag", "required", "bound", "assumed"]
    warps: int
    limited_by: str | None = None
    """What limits the warps, where occupancy decides them."""
    sm_share: float = 1
    loops: tuple[LoopProfile, ...]
    """A hot one first."""
    input: str = ""
    """Never stored."""
    packed: bytes = b""
    """Its compressed record. Not part of the readable file."""

    def __post_init__(self) -> None:
        if not self.loops or min(self.sm_share, self.warps, *self.block) <= 0:
            raise ValueError("a kernel needs a loop, and a launch above 0")

    @property
    def key(self) -> tuple[str, str]:
        """sm_90a code may take the place of sm_90 code."""
        return self.name, parse_arch(self.arch).base
