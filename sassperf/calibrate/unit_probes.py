"""Loops that load the SM's shared units, the memory behind it, its barriers and its instruction fetch.

A figure is solved for with the earlier ones already set, so each probe follows those that it relies on.
"""

from collections.abc import Iterator

from sassperf.calibrate.probe import Probe, vector
from sassperf.options import MemoryLevel

_ADD = "add.rn.f32 {x}, {x}, 0f3f000001;"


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
    yield Probe("taken_branch", _repeat(_ADD, 24, 8), 1, figure="taken_branch")
    yield Probe("taken_branches", _ADD.format(x="%x0"), 32)
    barriers = _repeat("bar.sync 0; " + _ADD, 8)
    yield Probe("barrier_warps4", barriers, 4, figure="barrier_latency", coupled=True)
    yield Probe("barrier_warps32", barriers, 32, figure="barrier_interval", coupled=True)
    yield Probe("barrier_warps8", barriers, 8)
    for kilobytes, figure in ((16, None), (64, "l1_instruction_miss"), (192, "l2_instruction_miss")):
        yield Probe(f"code_{kilobytes}kb", _repeat(_ADD, 64 * kilobytes, 8), 1, figure=figure)


def _shared_probes() -> Iterator[Probe]:
    points_at_itself = _lanes_apart(4) + " st.shared.b32 [%at], %at; mov.b32 %x0, %at;"
    chase = _repeat("ld.volatile.shared.b32 {x}, [{x}];", 16)
    yield Probe("shared_latency", chase, 1, points_at_itself, figure="shared_latency")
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
    yield Probe("shuffle_latency", _repeat(shuffle, 16), 1)
    yield Probe("shuffles", _repeat(shuffle, 16, 8), 16)
    reduce = "xor.b32 {x}, {x}, %lane; redux.sync.add.u32 {x}, {x}, -1;"
    yield Probe("reduction_latency", _repeat(reduce, 4), 1, instruction="REDUX", figure="latency")


def _stream(name: str, access: str, warps: int, memory: MemoryLevel, figure: str | None = None) -> Probe:
    """Each warp takes the next piece of the block's buffer. Blocks start apart, so as not to move in step."""
    count, width = {"narrow": (1, 4), "async": (1, 16)}.get(access, (4, 16))
    piece = 32 * count * width
    setup = f"mad.lo.u32 %at, %block, {97 * warps}, %warp; mul.lo.u32 %at, %at, {piece};"
    setup += f" mad.wide.u32 %a1, %lane, {width}, {'%out' if access == 'store' else '%in'};"
    lines = ["and.b32 %t0, %at, %wrap; cvt.u64.u32 %a0, %t0; add.u64 %a0, %a0, %a1;"]
    if access == "narrow":
        lines.append("ld.global.nc.b32 %t1, [%a0]; add.rn.f32 %x0, %x0, %t1;")
    elif access == "async":
        lines.append("mad.lo.u32 %t1, %thread, 16, %shared; cp.async.cg.shared.global [%t1], [%a0], 16;")
        lines.append("cp.async.commit_group; cp.async.wait_group 0;")
    elif access == "store":
        lines.append(_repeat("st.global.v4.b32 [%a0+{at}], {v};", count, 1, 512))
    else:
        lines.append(_repeat(f"ld.global.{access}.v4.b32 {{v}}, [%a0+{{at}}];", count, count, 512))
        lines += [f"lop3.b32 %x16, %x16, %x{index}, %x{index + 1}, 0x96;" for index in range(0, 4 * count, 2)]
    lines.append(f"add.u32 %at, %at, {piece * warps};")
    return Probe(name, "\n".join(lines), warps, setup, memory=memory, figure=figure)


def _global_probes() -> Iterator[Probe]:
    yield _stream("l1_latency", "narrow", 1, "l1", "l1_latency")
    yield _stream("l1_loads", "nc", 32, "l1")
    yield _stream("l2_latency", "narrow", 4, "l2", "l2_latency")
    yield _stream("l2_wide_latency", "nc", 1, "l2")
    yield _stream("l2_loads", "nc", 32, "l2")
    yield _stream("l2_uncached_loads", "cg", 32, "l2", "l2_bytes_per_cycle")
    yield _stream("l2_stores", "store", 16, "l2", "store_bytes_per_cycle")
    yield _stream("l2_async_copy_latency", "async", 1, "l2", "async_copy_latency")
    # The H100 gives each SM 32 to 50 bytes a cycle, by the pattern of accesses: no one loop can set that.
    yield _stream("l2_loads_all_sms", "nc", 32, "l2-all")
    yield _stream("l2_stores_all_sms", "store", 16, "l2-all", "store_share_bytes_per_cycle")
    yield _stream("dram_loads", "nc", 32, "dram", "dram_bytes_per_cycle")
    yield _stream("dram_latency", "narrow", 4, "dram", "dram_latency")
    yield _stream("dram_stores", "store", 16, "dram")


def unit_probes() -> list[Probe]:
    return [*_control_probes(), *_shared_probes(), *_global_probes()]
