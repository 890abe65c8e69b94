"""A GPU as the rest of sassperf sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sassperf.machine.constants import Constants

Pipe = Literal[
    "alu", "fma", "fma_heavy", "fp16", "fp64", "special", "tensor", "uniform", "memory", "control", "none"
]
"""`fma` is either of the heavy and the light FMA pipe; `memory` is the queue to the SM's shared units."""


@dataclass(frozen=True, slots=True)
class InstructionTiming:
    pipe: Pipe
    interval: int
    """Cycles for which one warp's instruction holds the pipe."""
    latency: int
    """Cycles from its issue until an instruction that reads its result may issue."""
    counted: int | None = None
    """Cycles that Nsight Compute counts the tensor pipe as active, where that is not `interval`."""


@dataclass(frozen=True, slots=True, eq=False)
class Gpu:
    """One product with its architecture's tables merged in."""

    name: str
    arch: str
    constants: Constants
    instructions: Mapping[str, InstructionTiming]
    """By `OPCODE` or `OPCODE.MODIFIER...`; the pattern that matches most modifiers applies."""
    peaks: Mapping[str, int]
    """Dense multiply-adds per cycle per SM, by tensor input type or `input.accumulator`."""
