"""PTX kernels that make ptxas show an instruction's latency and issue interval in its stall counts."""

from collections.abc import Iterator
from typing import NamedTuple

REPEATS = 12
CHAINS = 8


class Probe(NamedTuple):
    """`{d}` is the result, which the next instruction of a chain reads. `{a}` and `{b}` never change."""

    opcodes: str
    """The SASS opcodes that it may become."""
    ptx: str
    widths: tuple[int, int, int] = (1, 1, 1)
    """The registers in d, a and b."""
    bits: int = 32


def _mma(opcodes: str, shape: str, types: str, widths: tuple[int, int, int], kind: str = "") -> Probe:
    scales = ", %e, {{0, 0}}, %e, {{0, 0}}" if "block_scale" in kind else ""
    ptx = f"mma.sync.aligned.{shape}.row.col{kind}.{types} {{d}}, {{a}}, {{b}}, {{d}}{scales}"
    return Probe(opcodes, ptx, widths, 64 if "f64" in types else 32)


def _sparse(opcodes: str, shape: str, types: str, widths: tuple[int, int, int], kind: str = "") -> Probe:
    ptx = f"mma.sp::ordered_metadata.sync.aligned.{shape}.row.col{kind}.{types}"
    return Probe(opcodes, ptx + " {d}, {a}, {b}, {d}, %e, 0", widths)


_MXF8 = ".kind::mxf8f6f4.block_scale.scale_vec::1X"
_NVF4 = ".kind::mxf4nvf4.block_scale.scale_vec::4X"

PROBES = (
    Probe("FFMA", "fma.rn.f32 {d}, {d}, {a}, {b}"),
    Probe("FFMA2", "fma.rn.f32x2 {d}, {d}, {a}, {b}", bits=64),
    Probe("FADD", "add.rn.f32 {d}, {d}, {a}"),
    Probe("FMNMX", "max.f32 {d}, {d}, {a}; min.f32 {d}, {d}, {b}"),
    Probe("SHF", "shf.l.wrap.b32 {d}, {d}, {a}, {b}"),
    Probe("PRMT", "prmt.b32 {d}, {d}, {a}, {b}"),
    Probe("IMNMX VIMNMX", "max.s32 {d}, {d}, {a}; min.u32 {d}, {d}, {b}"),
    Probe("IMAD", "mad.lo.s32 {d}, {d}, {a}, {b}"),
    Probe("IMAD", "mul.hi.u32 {d}, {d}, {a}"),
    Probe("IDP", "dp4a.s32.s32 {d}, {d}, {a}, {d}"),
    Probe("HFMA2", "fma.rn.f16x2 {d}, {d}, {a}, {b}"),
    Probe("HFMA2", "fma.rn.bf16x2 {d}, {d}, {a}, {b}"),
    Probe("HMUL2", "mul.rn.f16x2 {d}, {d}, {a}"),
    Probe("HMNMX2", "max.f16x2 {d}, {d}, {a}; min.f16x2 {d}, {d}, {b}"),
    Probe("F2FP", "cvt.rn.f16x2.f32 {d}, {d}, {a}"),
    Probe("I2F I2FP", "cvt.rn.f32.s32 {d}, {d}"),
    Probe("MUFU", "ex2.approx.ftz.f32 {d}, {d}"),
    Probe("POPC", "popc.b32 {d}, {d}"),
    Probe("DFMA", "fma.rn.f64 {d}, {d}, {a}, {b}", bits=64),
    _mma("HMMA", "m8n8k4", "f32.f16.f16.f32", (8, 2, 2)),
    _mma("HMMA", "m8n8k4", "f16.f16.f16.f16", (4, 2, 2)),
    _mma("HMMA", "m16n8k8", "f16.f16.f16.f16", (2, 2, 1)),
    _mma("HMMA", "m16n8k8", "f32.f16.f16.f32", (4, 2, 1)),
    _mma("HMMA", "m16n8k16", "f16.f16.f16.f16", (2, 4, 2)),
    _mma("HMMA", "m16n8k16", "f32.f16.f16.f32", (4, 4, 2)),
    _mma("HMMA", "m16n8k16", "f32.bf16.bf16.f32", (4, 4, 2)),
    _mma("HMMA", "m16n8k4", "f32.tf32.tf32.f32", (4, 2, 1)),
    _mma("HMMA", "m16n8k8", "f32.tf32.tf32.f32", (4, 4, 2)),
    _sparse("HMMA", "m16n8k16", "f16.f16.f16.f16", (2, 2, 2)),
    _sparse("HMMA", "m16n8k16", "f32.f16.f16.f32", (4, 2, 2)),
    _sparse("HMMA", "m16n8k32", "f16.f16.f16.f16", (2, 4, 4)),
    _sparse("HMMA", "m16n8k32", "f32.f16.f16.f32", (4, 4, 4)),
    _sparse("HMMA", "m16n8k8", "f32.tf32.tf32.f32", (4, 2, 2)),
    _sparse("HMMA", "m16n8k16", "f32.tf32.tf32.f32", (4, 4, 4)),
    _mma("IMMA", "m8n8k16", "s32.s8.s8.s32", (2, 1, 1)),
    _mma("IMMA", "m16n8k16", "s32.s8.s8.s32", (4, 2, 1)),
    _mma("IMMA", "m16n8k32", "s32.s8.s8.s32", (4, 4, 2)),
    _mma("IMMA", "m8n8k32", "s32.s4.s4.s32", (2, 1, 1)),
    _mma("IMMA", "m16n8k32", "s32.s4.s4.s32", (4, 2, 1)),
    _mma("IMMA", "m16n8k64", "s32.s4.s4.s32", (4, 4, 2)),
    _sparse("IMMA", "m16n8k32", "s32.s8.s8.s32", (4, 2, 2)),
    _sparse("IMMA", "m16n8k64", "s32.s8.s8.s32", (4, 4, 4)),
    _sparse("IMMA", "m16n8k64", "s32.s4.s4.s32", (4, 2, 2)),
    _sparse("IMMA", "m16n8k128", "s32.s4.s4.s32", (4, 4, 4)),
    _mma("BMMA", "m8n8k128", "s32.b1.b1.s32.xor.popc", (2, 1, 1)),
    _mma("BMMA", "m16n8k128", "s32.b1.b1.s32.and.popc", (4, 2, 1)),
    _mma("BMMA", "m16n8k256", "s32.b1.b1.s32.and.popc", (4, 4, 2)),
    _mma("DMMA", "m8n8k4", "f64.f64.f64.f64", (2, 1, 1)),
    _mma("DMMA", "m16n8k4", "f64.f64.f64.f64", (4, 2, 1)),
    _mma("DMMA", "m16n8k8", "f64.f64.f64.f64", (4, 4, 2)),
    _mma("DMMA", "m16n8k16", "f64.f64.f64.f64", (4, 8, 4)),
    _mma("QMMA", "m16n8k16", "f16.e4m3.e4m3.f16", (2, 2, 1)),
    _mma("QMMA", "m16n8k16", "f32.e4m3.e4m3.f32", (4, 2, 1)),
    _mma("QMMA", "m16n8k32", "f16.e4m3.e4m3.f16", (2, 4, 2)),
    _mma("QMMA", "m16n8k32", "f32.e4m3.e4m3.f32", (4, 4, 2)),
    _sparse("QMMA", "m16n8k64", "f32.e4m3.e4m3.f32", (4, 4, 4)),
    _mma("QMMA", "m16n8k32", "f32.e2m1.e2m1.f32", (4, 4, 2), ".kind::f8f6f4"),
    _mma("QMMA", "m16n8k32", "f32.e4m3.e4m3.f32.ue8m0", (4, 4, 2), _MXF8),
    _mma("OMMA", "m16n8k64", "f32.e2m1.e2m1.f32.ue4m3", (4, 4, 2), _NVF4),
)


def kernel(name: str, probe: Probe, chains: int) -> list[str]:
    """The lines of a kernel that runs `chains` independent chains of the probe's instruction."""
    results = [[f"%d{chain}_{n}" for n in range(probe.widths[0])] for chain in range(chains)]
    a, b = ([f"%{side}{n}" for n in range(probe.widths[index])] for index, side in ((1, "a"), (2, "b")))
    stored = [register for result in results for register in result]
    return [
        f".visible .entry {name}(.param .u64 data) {{",
        f".reg .b{probe.bits} {', '.join([*stored, *a, *b])};",
        ".reg .b32 %e; .reg .b64 %base, %offset;",
        "ld.param.u64 %base, [data]; mov.u32 %e, %tid.x;",
        "mul.wide.u32 %offset, %e, 1024; add.u64 %base, %base, %offset;",
        *_each("ld.global.b{bits} {register}, [%base+{offset}];", [*stored, *a, *b], probe.bits),
        "bar.sync 0;",
        *(_instruction(probe, result, a, b) for _ in range(REPEATS) for result in results),
        "bar.sync 0;",
        *_each("st.global.b{bits} [%base+{offset}], {register};", stored, probe.bits),
        "ret; }",
    ]


def _each(template: str, registers: list[str], bits: int) -> Iterator[str]:
    for index, register in enumerate(registers):
        yield template.format(bits=bits, register=register, offset=8 * index)


def _instruction(probe: Probe, *operands: list[str]) -> str:
    vector = "{{{}}}" if probe.ptx.startswith("mma") else "{}"
    d, a, b = (vector.format(", ".join(registers)) for registers in operands)
    return probe.ptx.format(d=d, a=a, b=b) + ";"
