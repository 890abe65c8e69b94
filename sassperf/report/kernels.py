"""The detailed table of one kernel."""

from collections.abc import Sequence

from sassperf.estimates import KernelEstimate, StraightLineEstimate
from sassperf.report.loops import assumption_list, brief_loop, full_loop
from sassperf.report.text import WIDTH, plural, short_name, shorten, table, wrap

_WARPS_SOURCES = {"flag": "--warps", "occupancy": "full occupancy", "one-block": "one block"}
_NAME_WIDTH = 3 * WIDTH


def kernel_table(kernel: KernelEstimate) -> str:
    parts = [kernel_heading(kernel)]
    if kernel.straight_line:
        parts.append(_straight_line(kernel.straight_line))
    parts += [full_loop(loop, kernel) for loop in kernel.loops if loop.hot]
    if others := [brief_loop(loop) for loop in kernel.loops if not loop.hot]:
        parts.append("\n".join(["Other loops (--loop ADDRESS shows one in full)", *others]))
    return "\n\n".join(parts)


def kernel_heading(kernel: KernelEstimate) -> str:
    block = "x".join(map(str, kernel.block)).removesuffix("x1").removesuffix("x1")
    code = [kernel.arch, plural(kernel.instructions, "instruction")]
    if kernel.registers is not None:
        code.append(plural(kernel.registers, "register"))
    if kernel.compiler:
        code.append(f"compiled by {kernel.compiler}")
    launch = [f"{plural(kernel.warps, 'warp')} per SM ({_WARPS_SOURCES[kernel.warps_source]})"]
    launch.append(f"blocks of {block} threads")
    if kernel.cluster > 1:
        launch.append(f"clusters of {kernel.cluster}")
    launch += [f"{key}={value}" for key, value in kernel.metadata.items()]
    lines = [
        wrap(short_name(kernel.name, _NAME_WIDTH), rest="    "),
        wrap(f"{kernel.input}: {', '.join(code)}", "  Code    "),
        wrap(f"{kernel.gpu} (model: {kernel.gpu_validation_text})", "  GPU     "),
        wrap(", ".join(launch), "  Launch  "),
    ]
    if kernel.unknown_opcodes:
        lines.append(wrap(unknown_opcode_warning(kernel.unknown_opcodes), "  WARNING "))
    return "\n".join(lines)


def unknown_opcode_warning(opcodes: Sequence[str]) -> str:
    return f"unknown opcodes, given a default cost: {', '.join(opcodes)}"


def _straight_line(run: StraightLineEstimate) -> str:
    reads = {read.address: f"{read.register} = {read.value}" for read in run.clock_reads}
    rows = [
        (cycle, f"{address:#06x}", shorten(text, 64), reads.get(address, ""))
        for cycle, address, text in zip(run.issue_cycles, run.addresses, run.instructions, strict=True)
    ]
    headline = (
        f"No loop: the first warp issues {plural(len(rows), 'instruction')} in {plural(run.cycles, 'cycle')}"
    )
    listing = table(
        rows, ("cycle", "address", "instruction", "clock read" if reads else ""), "rlll", indent=2
    )
    return "\n\n".join(filter(None, (headline, listing, assumption_list(run.assumptions))))
