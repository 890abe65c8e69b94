"""The shape and types of a tensor-core instruction."""

from typing import Literal, NamedTuple

MatrixKind = Literal["warp", "warpgroup", "tcgen05"]


class Matrix(NamedTuple):
    """One instruction's product. `k` is the dense depth, also for sparse forms."""

    kind: MatrixKind
    m: int
    n: int
    k: int
    input_type: str
    """f16, bf16, tf32, f64, s8, s4, b1, f8, f6 or f4."""
    accumulator_type: str
    """f16, f32, f64 or s32."""
    macs: int
    """Multiply-adds done on this SM each time that one warp issues the instruction."""
    sparse: bool = False
    block_scaled: bool = False
    paired: bool = False
    """tcgen05 on two blocks."""
    shared_bytes: int = 0
    """Operand bytes read from this SM's shared memory each time that one warp issues the instruction."""
