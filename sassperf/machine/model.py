"""A GPU as the rest of sassperf sees it."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, NamedTuple

from sassperf.isa.instruction import Operation
from sassperf.isa.matrix import Matrix
from sassperf.machine.constants import Constants
from sassperf.machine.names import runs_on

Pipe = Literal[
    "alu",
    "fma",
    "fma_heavy",
    "fma_both",
    "fp16",
    "fp64",
    "special",
    "tensor",
    "uniform",
    "memory",
    "lookup",
    "control",
    "none",
]
"""`fma` is either of the heavy and the light FMA pipe, and `fma_both` takes the two at once. `memory` is the
queue to the load-store unit. `lookup` is the SM's one unit for constants, special registers and
reductions."""

OriginKind = Literal["measured", "fitted", "ptxas", "published", "inherited", "assumed"]
Validation = Literal["measured", "published", "inferred", "user"]

_FP8_DEPTH = 32
_VALIDATION_TEXTS: Mapping[Validation, str] = {
    "measured": "measured on hardware",
    "published": "built from publications, not measured",
    "inferred": "inferred from a related GPU and specifications, not measured",
    "user": "the user's own table",
}


@dataclass(frozen=True, slots=True)
class InstructionTiming:
    pipe: Pipe
    interval: int
    """Cycles for which one warp's instruction holds the pipe."""
    latency: int
    """Cycles from its issue until an instruction that reads its result may issue."""
    counted: int | None = None
    """Cycles that Nsight Compute counts the tensor pipe as active, where that is not `interval`."""
    writeback: int | None = None
    """For the tensor and FP64 pipes: cycles from its issue until it takes the result bus, if not as usual."""
    freeze: int = 0
    """Cycles for which it stops its whole scheduler."""
    coupled: bool = False
    """Stall counts alone time it here. Any scoreboard on it is for chips where its latency varies."""


REQUIRED_TIMING = frozenset(each.name for each in fields(InstructionTiming) if each.default is MISSING)


class Origin(NamedTuple):
    """Where a figure is from, and the table that states it."""

    kind: OriginKind
    source: str
    table: str


class Rule(NamedTuple):
    """Some fields of InstructionTiming, for the forms of an opcode that have all of these modifiers."""

    modifiers: tuple[str, ...]
    figures: Mapping[str, Any]
    origin: Origin


@dataclass(frozen=True, slots=True)
class Limits:
    """What one SM can hold. Sizes are in bytes."""

    warps: int
    blocks: int
    threads_per_block: int
    registers: int
    registers_per_thread: int
    register_unit: int
    """A warp's registers are allocated in multiples of this."""
    shared: int
    shared_reserved: int
    """What the driver adds to each block's shared memory."""
    shared_unit: int
    l1_and_shared: int
    """The storage that L1 and shared memory divide between them."""
    cluster: int
    """The most blocks in a cluster; 1 where there are no clusters."""
    tensor_memory: int = 0
    """Its columns; 0 where there is none."""
    barriers: int = 0
    """Named barriers, of which a block claims up to 16; 0 where they limit nothing."""


@dataclass(frozen=True, slots=True)
class Chip:
    sms: int
    clock_mhz: int
    """The boost clock."""
    cluster_groups: tuple[int, ...] = ()
    """The SMs in each group that a cluster must stay within; empty if unknown."""
    l2_bytes: int | None = None
    dram_gb_per_s: float | None = None
    """The data sheet's peak. What loads reach of it is `Constants.dram_bytes_per_cycle`."""
    tensor_clock_mhz: int | None = None
    """The clock while the tensor cores are at work, from which `tensor_clock_sag` starts. None holds it."""
    least_l2_clock_mhz: int | None = None
    """L2's clock follows the SM's down to this."""


@dataclass(frozen=True, slots=True)
class ScalarPeaks:
    """Multiply-adds per cycle per SM outside the tensor cores."""

    fp32: int
    fp64: int
    fp16: int
    dp4a: int


@dataclass(frozen=True, slots=True, eq=False)
class Gpu:
    """One product with its architecture's tables merged in."""

    name: str
    title: str
    arch: str
    validation: Validation
    evidence: str
    """What the model was checked against."""
    constants: Constants
    limits: Limits
    chip: Chip
    instructions: Mapping[str, tuple[Rule, ...]]
    """By opcode, weakest first: a table outranks those it extends, and in a table more modifiers win."""
    peaks: Mapping[str, int]
    """Dense multiply-adds per cycle per SM, by tensor input type or `input.accumulator`."""
    scalar_peaks: ScalarPeaks
    origins: Mapping[str, Origin]
    """By `section.key`, such as `constants.l2_latency`. Instructions have theirs in their rules."""
    stands_in_for: str | None = None
    """The newer, unknown architecture that the user chose this table for."""
    _timings: dict[tuple[str, tuple[str, ...]], InstructionTiming | None] = field(
        init=False, repr=False, default_factory=dict
    )

    @property
    def validation_text(self) -> str:
        """One phrase for reports, on how far this model can be trusted."""
        if self.stands_in_for:
            return f"standing in for {self.stands_in_for}, not validated"
        return _VALIDATION_TEXTS[self.validation]

    def can_run(self, arch: str) -> bool:
        """Whether code compiled for `arch` runs on this product."""
        return runs_on(arch, self.stands_in_for or self.arch)

    def rules_for(self, opcode: str, modifiers: tuple[str, ...]) -> list[Rule]:
        """The rules that match, weakest first. A modifier named twice must be there twice."""
        return [
            rule
            for rule in self.instructions.get(opcode, ())
            if all(modifiers.count(each) >= rule.modifiers.count(each) for each in rule.modifiers)
        ]

    def timing_of(self, operation: Operation) -> InstructionTiming | None:
        """None for an opcode that the tables do not know."""
        key = (operation.opcode, operation.modifiers)
        if key not in self._timings:
            figures = {name: value for rule in self.rules_for(*key) for name, value in rule.figures.items()}
            self._timings[key] = InstructionTiming(**figures) if figures.keys() >= REQUIRED_TIMING else None
        return self._timings[key]

    def peak_of(self, matrix: Matrix) -> int | None:
        """Multiply-adds per cycle per SM for this type, counted as `Matrix.macs` counts them."""
        kind = matrix.input_type
        if kind == "f6" or (kind == "f4" and matrix.k <= _FP8_DEPTH * (1 + matrix.sparse)):
            kind = "f8"  # Padded to bytes, they go through the FP8 units.
        # GeForce's half rate for FP32 accumulators spares the block-scaled forms.
        dense = None if matrix.block_scaled else self.peaks.get(f"{kind}.{matrix.accumulator_type}")
        dense = dense or self.peaks.get(kind)
        return dense * 2 if dense and matrix.sparse else dense
