"""What the user knows of a launch that the code does not say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sassperf.errors import UsageError
from sassperf.isa.kernel import Block
from sassperf.isa.launch import Argument, Counts

# The input types' codes in a tcgen05 instruction descriptor, from the PTX ISA manual.
_TYPE_CODES = {"f16": 0, "bf16": 1, "tf32": 2, "s8": 1, "f8": 0, "f6": 3, "f4": 5}
_F32_ACCUMULATOR = 1 << 4


class Tcgen05Shape(NamedTuple):
    m: int
    n: int
    input_type: str | None = None
    """f16, bf16, tf32, s8, f8, f6 or f4; None is the opcode's usual type."""

    def descriptors(self) -> tuple[int, ...]:
        """Instruction descriptors of this shape, the best first: not every opcode takes every type."""
        shape = self.m // 16 << 24 | self.n // 8 << 17 | _F32_ACCUMULATOR
        codes = (0, 1) if self.input_type is None else (_TYPE_CODES[self.input_type], 0, 1)
        return tuple(shape | code << 7 | code << 10 for code in codes)


@dataclass(frozen=True, slots=True)
class Setup:
    block: Block = (128, 1, 1)
    parameters: Mapping[int, Argument] = field(default_factory=dict)
    """Values by offset in constant bank 0; a key below the first parameter's offset is an index."""
    branches: Mapping[int, bool] = field(default_factory=dict)
    """Whether the branch at an address is taken."""
    tcgen05: Tcgen05Shape | None = None
    """For a tcgen05 MMA whose descriptor cannot be recovered."""
    shape_known: bool = False
    """The block's shape was given or required, and is not just its size laid along x."""
    grid: Block | None = None
    cluster: Block = (1, 1, 1)
    dynamic_shared: int | None = None
    resident_clusters: int = 1
    """Those that the GPU holds at once."""
    ordered_indices: bool = False
    hot_share: float = 0
    """Of the loaded indices, those that all pick one element."""
    long_segment_share: float = 0
    """Of all segments' elements, those that one of them has more than the others."""
    path: Literal["usual", "shortest", "longest"] = "usual"
    """The way through branches that are not known."""
    default_iterations: int = 1
    """The iterations of a loop of unknown length, where a whole block is run."""
    counts: Counts | None = None

    def __post_init__(self) -> None:
        if self.tcgen05 is None:
            return
        m, n, input_type = self.tcgen05
        if m not in (32, 64, 128, 256) or n not in range(8, 257, 8):
            raise UsageError(f"tcgen05 has no shape {m}x{n}: M is 32, 64, 128 or 256, and N 8, 16, ... 256")
        if input_type is not None and input_type not in _TYPE_CODES:
            raise UsageError(f"tcgen05 has no type '{input_type}'; it has {', '.join(_TYPE_CODES)}")
