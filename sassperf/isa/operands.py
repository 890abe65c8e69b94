"""Registers and the operand forms of SASS."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

RegisterFile = Literal["R", "UR", "P", "UP", "B", "SB"]

ZERO = -1
"""The number of RZ, URZ, PT and UPT, which read as a constant and discard what is written."""


class Register(NamedTuple):
    """One 32-bit register, predicate, convergence barrier (B) or scoreboard (SB)."""

    file: RegisterFile
    number: int

    def __str__(self) -> str:
        if self.number != ZERO:
            return f"{self.file}{self.number}"
        return self.file + ("T" if self.file.endswith("P") else "Z")


@dataclass(frozen=True, slots=True)
class RegisterOperand:
    """`R4`, `-|R4|.reuse`, `~UR5`, `!P0`, `R4.H0_H0`. `inverted` stands for both `~` and `!`."""

    register: Register
    negated: bool = False
    absolute: bool = False
    inverted: bool = False
    reuse: bool = False
    suffixes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Immediate:
    """`0x1f` and `-0x4` are ints; `0.5`, `1`, `+INF` and `-QNAN` are floats: SASS writes ints in hex."""

    value: int | float


@dataclass(frozen=True, slots=True)
class Constant:
    """`c[0x0][0x210]`, `-c[0x3][R2+0x8]`; `bank` is a register in `cx[UR4][0x0]`."""

    bank: int | Register
    offset: int
    index: Register | None = None
    negated: bool = False
    absolute: bool = False
    inverted: bool = False
    suffixes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Address:
    """`[R8.X4+UR5+0x10]`, `desc[UR4][R2.64+0x80]`. `suffixes` are the base's, such as `64` or `U32`."""

    base: Register | None = None
    uniform: Register | None = None
    offset: int = 0
    scale: int = 1
    suffixes: tuple[str, ...] = ()
    descriptor: Register | None = None


@dataclass(frozen=True, slots=True)
class Descriptor:
    """`gdesc[UR8].tnspB`, `tmem[UR5+0x20]`, `idesc[UR11]`, and `desc[UR4]` where it stands alone."""

    kind: str
    register: Register | None
    offset: int = 0
    suffixes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Name:
    """A bare word: `SR_TID.X`, `SRZ`, `PR`, `gsb0`, `2D`."""

    text: str


@dataclass(frozen=True, slots=True)
class Symbol:
    """A label, or an expression that the linker fills in, such as `32@lo(table)`."""

    text: str


@dataclass(frozen=True, slots=True)
class ScoreboardSet:
    """The `{3,2,1}` of a DEPBAR."""

    scoreboards: tuple[int, ...]


Operand = RegisterOperand | Immediate | Constant | Address | Descriptor | Name | Symbol | ScoreboardSet


def is_predicate(operand: Operand) -> bool:
    return isinstance(operand, RegisterOperand) and operand.register.file in ("P", "UP")
