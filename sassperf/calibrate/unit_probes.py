"""Loops that load the SM's shared units, the memory behind it, its barriers and its instruction fetch.

A figure is solved for with the earlier ones already set, so each probe follows those that it relies on.
"""

from collections.abc import Iterator

from sassperf.calibrate.probe import Probe, vector
from sassperf.timing.workload import MemoryLevel

ONE_SM, ALL_SMS = False, True


def _repeat(template: str, count: int, registers: int = 1, step: int = 0) -> str:
    """{x} cycles through some registers, {v} through as many quads, and {at} advances by `step` bytes."""
    lines = (
        template.format(x=f"%x{index % registers}", v=vector(4 * (index % registers), 4), at=index * step)
        for index in range(count)
    )
    return "\n".join(lines)


def _lanes_apart(distance: int) -> str:
    return f"mad.lo.u32 %at, %lane, {distance}, %shared;"


def _control_probes() -> Iterator[Probe]:
    for warps in (1, 16):
        yield Probe(f"short_loop_warps{warps}", _repeat("add.rn.f32 {x}, {x}, 0f3f000001;", 4, 4), warps)
    yield Probe("taken_branch", _repeat("add.rn.f32 {x}, {x}, 0f3f000001;", 24, 8), 1)
    for warps in (1, 4, 16):
        yield Probe(
            f"barrier_warps{warps}", _repeat("bar.sync 0; add.rn.f32 {x}, {x}, 0f3f000001;", 8), warps
        )
    for kilobytes in (16, 64, 192):
        yield Probe(f"code_{kilobytes}kb", _repeat("add.rn.f32 {x}, {x}, 0f3f000001;", 64 * kilobytes, 8), 4)


def _shared_probes() -> Iterator[Probe]:
    points_at_itself = _lanes_apart(4) + " st.shared.b32 [%at], %at; mov.b32 %x0, %at;"
    yield Probe("shared_latency", _repeat("ld.volatile.shared.b32 {x}, [{x}];", 16), 1, points_at_itself)
    for name, distance in (("shared_loads", 4), ("shared_conflicts", 32)):
        yield Probe(
            name, _repeat("ld.volatile.shared.b32 {x}, [%at+{at}];", 16, 16, 1024), 16, _lanes_apart(distance)
        )
    wide = {
        "shared_wide_loads": "ld.volatile.shared.v4.b32 {v}, [%at+{at}];",
        "shared_wide_stores": "st.volatile.shared.v4.b32 [%at+{at}], {v};",
    }
    for name, template in wide.items():
        yield Probe(name, _repeat(template, 8, 8, 512), 16, _lanes_apart(16))
    stores = _repeat("st.volatile.shared.b32 [%at+{at}], {x};", 16, 16, 128)
    yield Probe("shared_stores", stores, 16, _lanes_apart(4))
    shuffle = "shfl.sync.bfly.b32 {x}, {x}, 1, 31, -1;"
    yield Probe("shuffle_latency", _repeat(shuffle, 16), 1, instruction="SHFL", figure="latency")
    yield Probe("shuffles", _repeat(shuffle, 16, 8), 16)
    reduce = "xor.b32 {x}, {x}, %lane; redux.sync.add.u32 {x}, {x}, -1;"
    yield Probe("reduction_latency", _repeat(reduce, 8), 1)


def _stream(
    name: str, access: str, warps: int, memory: MemoryLevel, all_sms: bool, figure: str | None = None
) -> Probe:
    """Each warp takes the next piece of the block's buffer. Blocks start apart, so as not to move in step."""
    count, width = (1, 4) if access == "narrow" else (4, 16)
    piece = 32 * count * width
    setup = f"mad.lo.u32 %at, %block, {97 * warps}, %warp; mul.lo.u32 %at, %at, {piece};"
    setup += f" mad.lo.u32 %at, %lane, {width}, %at;"
    base = "%out" if access == "store" else "%in"
    lines = [f"and.b32 %t0, %at, %wrap; cvt.u64.u32 %a0, %t0; add.u64 %a0, %a0, {base};"]
    if access == "narrow":
        lines.append("ld.global.nc.b32 %t1, [%a0]; add.rn.f32 %x0, %x0, %t1;")
    elif access == "store":
        lines.append(_repeat("st.global.v4.b32 [%a0+{at}], {v};", count, 1, 512))
    else:
        lines.append(_repeat(f"ld.global.{access}.v4.b32 {{v}}, [%a0+{{at}}];", count, count, 512))
        lines += [f"lop3.b32 %x16, %x16, %x{index}, %x{index + 1}, 0x96;" for index in range(0, 4 * count, 2)]
    lines.append(f"add.u32 %at, %at, {piece * warps};")
    return Probe(name, "\n".join(lines), warps, setup, memory=memory, all_sms=all_sms, figure=figure)


def _global_probes() -> Iterator[Probe]:
    yield _stream("l1_latency", "narrow", 1, "l1", ONE_SM, "l1_latency")
    yield _stream("l1_loads", "nc", 32, "l1", ONE_SM)
    yield _stream("l2_latency", "narrow", 4, "l2", ONE_SM, "l2_latency")
    for suffix, reach in (("one_sm", ONE_SM), ("all_sms", ALL_SMS)):
        yield _stream(f"l2_loads_{suffix}", "nc", 32, "l2", reach)
        yield _stream(f"l2_uncached_loads_{suffix}", "cg", 32, "l2", reach)
        yield _stream(f"l2_stores_{suffix}", "store", 16, "l2", reach)
    yield _stream("dram_loads", "nc", 32, "dram", ALL_SMS, "dram_bytes_per_cycle")
    yield _stream("dram_latency", "narrow", 4, "dram", ALL_SMS, "dram_latency")
    yield _stream("dram_stores", "store", 16, "dram", ALL_SMS)


def unit_probes() -> list[Probe]:
    return [*_control_probes(), *_shared_probes(), *_global_probes()]
