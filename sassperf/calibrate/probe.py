"""A microbenchmark: one timed loop in PTX, its launch, and the figure that it determines."""

import re
from dataclasses import dataclass

from sassperf.options import MemoryLevel

SHARED_BYTES = 40960
WORDS = 140
"""Registers %x0 and up hold words, and %w0 and up pairs. Those that a loop names start as loaded zeros."""
PAIRS = 32

ANY_MATRIX = "MMA"


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    body: str
    warps: int
    setup: str = ""
    """Runs once before the clock starts."""
    ending: str = ""
    memory: MemoryLevel = "l1"
    instruction: str | None = None
    """The opcode and modifiers that the loop must consist of, or ANY_MATRIX."""
    figure: str | None = None
    """A field of that instruction's timing, else of the constants. Without one, the probe only checks."""
    coupled: bool = False
    """Its figure and another's lean on each other, so both are solved for a second time."""


_KERNEL = """
.visible .entry {name}(.param .u64 in, .param .u64 out, .param .u64 stride, .param .u32 wrap,
                       .param .u64 clocks, .param .u32 iterations) .maxntid {threads} .minnctapersm 1
{{
.reg .b32 %x<{words}>, %t<4>, %thread, %lane, %warp, %block, %wrap, %iteration, %iterations, %shared, %at;
.reg .b64 %w<{pairs}>, %a<2>, %in, %out, %clocks, %start, %end;
.reg .pred %p<2>;
.shared .align 1024 .b8 tile[{shared}];
mov.u32 %thread, %tid.x;
mov.u32 %block, %ctaid.x;
and.b32 %lane, %thread, 31;
shr.u32 %warp, %thread, 5;
mov.u32 %shared, tile;
ld.param.u64 %in, [in];
ld.param.u64 %out, [out];
ld.param.u64 %a0, [stride];
ld.param.u32 %wrap, [wrap];
ld.param.u32 %iterations, [iterations];
cvt.u64.u32 %a1, %block;
mad.lo.u64 %in, %a0, %a1, %in;
mad.lo.u64 %out, %a0, %a1, %out;
mad.wide.u32 %a0, %thread, 8, %in;
{loads}
{setup}
mov.u32 %iteration, 0;
bar.sync 0;
mov.u64 %start, %clock64;
LOOP:
.pragma "nounroll";
{body}
add.u32 %iteration, %iteration, 1;
setp.lt.s32 %p0, %iteration, %iterations;
@%p0 bra.uni LOOP;
{ending}
mad.wide.u32 %a0, %thread, 8, %out;
{stores}
mov.u64 %end, %clock64;
ld.param.u64 %clocks, [clocks];
mad.lo.u32 %t0, %block, 32, %warp;
mad.wide.u32 %clocks, %t0, 24, %clocks;
mov.u32 %t0, %smid;
cvt.u64.u32 %a0, %t0;
setp.eq.u32 %p0, %lane, 0;
@%p0 st.global.u64 [%clocks], %start;
@%p0 st.global.u64 [%clocks+8], %end;
@%p0 st.global.u64 [%clocks+16], %a0;
ret;
}}
"""


def kernel_text(probe: Probe) -> str:
    """Loading and storing every register that the loop names keeps ptxas from folding any of it away."""
    named = sorted(set(re.findall(r"%[xw]\d+", probe.body)))
    places = [(name, 32 if "x" in name else 64, 256 * index) for index, name in enumerate(named)]
    return _KERNEL.format(
        name=probe.name,
        threads=32 * probe.warps,
        words=WORDS,
        pairs=PAIRS,
        shared=SHARED_BYTES,
        loads="\n".join(f"ld.global.b{bits} {name}, [%a0+{at}];" for name, bits, at in places),
        setup=probe.setup,
        body=probe.body,
        ending=probe.ending,
        stores="\n".join(f"st.global.b{bits} [%a0+{at}], {name};" for name, bits, at in places),
    )


def vector(first: int, count: int, file: str = "x") -> str:
    return "{" + ", ".join(f"%{file}{first + index}" for index in range(count)) + "}"
