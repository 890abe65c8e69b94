"""The detailed table of one loop."""

from collections.abc import Mapping, Sequence
from itertools import groupby, zip_longest

from sassperf.assumptions import Assumption
from sassperf.estimates import KernelEstimate, LoopEstimate, RecurrenceEstimate, WarpCount
from sassperf.report.text import count, percent, plural, table, wrap

_BOTTLENECKS = {
    "tensor": "the tensor pipe",
    "fma": "the FMA pipes",
    "alu": "the ALU pipe",
    "fp64": "the FP64 pipe",
    "special": "special functions",
    "issue": "issue slots",
    "register-ports": "register ports",
    "shared-memory": "shared memory",
    "global-memory": "global memory",
    "barrier": "barriers",
    "instruction-cache": "the instruction cache",
}
_BAR_WIDTH = 20
_SMALLEST_SHARE = 0.005
_CHAIN_LINKS = 8


def headline(loop: LoopEstimate) -> str:
    figures = [f"{loop.cycles_per_iteration:.1f} cycles per iteration"]
    if loop.tensor_pipe_occupancy:
        figures.append(f"tensor pipe {loop.tensor_pipe_occupancy:.0%}")
    return f"Loop {loop.start:#06x}-{loop.end:#06x}: {', '.join(figures)}, bound by {limit_of(loop)}"


def brief_loop(loop: LoopEstimate) -> str:
    lines = [wrap(headline(loop), "  ", "    ")]
    if loop.assumptions:
        lines.append(wrap(", ".join(dict.fromkeys(guess.code for guess in loop.assumptions)), "    assumes "))
    return "\n".join(lines)


def full_loop(loop: LoopEstimate, kernel: KernelEstimate) -> str:
    parts = [
        "\n".join([wrap(headline(loop), rest="  "), *_facts(loop)]),
        _rates(loop, kernel),
        loads_and_stalls(loop),
        _warp_counts(loop.details.warp_counts, loop) if loop.details else "",
        assumption_list(loop.assumptions),
    ]
    return "\n\n".join(filter(None, parts))


def assumption_list(assumptions: Sequence[Assumption]) -> str:
    lines = [wrap(f"{guess.code}: {guess.message}", "    ", "      ") for guess in assumptions]
    return "\n".join(["  Assumptions", *lines]) if lines else ""


def limit_of(loop: LoopEstimate) -> str:
    if loop.bottleneck == "shared-memory" and _conflicts(loop) >= 0.1 * loop.shared_wavefronts > 0:
        return "bank conflicts"
    recurrence = loop.details.recurrence if loop.details else None
    if loop.bottleneck == "latency" and recurrence and recurrence.cycles >= 0.6 * loop.cycles_per_iteration:
        through_accumulator = all("MMA" in _opcode(text) for text in recurrence.instructions)
        return "accumulator latency" if through_accumulator else "recurrence latency"
    return _BOTTLENECKS.get(loop.bottleneck, loop.bottleneck)


def _conflicts(loop: LoopEstimate) -> float:
    return loop.shared_wavefronts - loop.ideal_shared_wavefronts


def _facts(loop: LoopEstimate) -> list[str]:
    runners = "1 warp" if loop.warps == 1 else f"each of {loop.warps} warps"
    facts = {"Iteration": f"one trip of {plural(loop.instructions, 'instruction')} by {runners}"}
    if loop.file:
        facts["Source"] = f"{loop.file}:{loop.line}"
    if loop.shared_wavefronts:
        conflicts = count(_conflicts(loop)) if _conflicts(loop) >= 0.05 else "none"
        facts["Shared"] = (
            f"{plural(loop.shared_wavefronts, 'wavefront')} per warp, {conflicts} from bank conflicts"
        )
    if loop.details and loop.details.recurrence:
        facts["Recurrence"] = _recurrence(loop.details.recurrence)
    if loop.details and loop.details.paths:
        facts["Paths"] = "; ".join(
            f"{path.path} {path.cycles_per_iteration:.1f} cycles ({plural(path.instructions, 'instruction')})"
            for path in loop.details.paths
        )
    return [wrap(text, f"  {label:12}") for label, text in facts.items()]


def _opcode(instruction: str) -> str:
    return next(word for word in instruction.split() if not word.startswith("@")).partition(".")[0]


def _recurrence(recurrence: RecurrenceEstimate) -> str:
    runs = [(opcode, len(list(run))) for opcode, run in groupby(map(_opcode, recurrence.instructions))]
    links = [opcode if length == 1 else f"{length} x {opcode}" for opcode, length in runs[:_CHAIN_LINKS]]
    chain = " > ".join([*links, "..."] if len(runs) > _CHAIN_LINKS else links)
    return f"{plural(recurrence.cycles, 'cycle')} a trip, from {recurrence.addresses[0]:#06x}: {chain}"


def _rates(loop: LoopEstimate, kernel: KernelEstimate) -> str:
    rows = []
    if loop.tensor_pipe_occupancy:
        busy, counted = percent(loop.tensor_pipe_occupancy), percent(loop.ncu_tensor_active)
        rows.append(("Tensor pipe busy", busy, "of cycles in which it can take no more work"))
        rows.append(("Nsight Compute reads", counted, "sm__pipe_tensor_cycles_active"))
    if loop.mac_type:
        rate = f"{loop.macs_per_cycle:.1f} {loop.mac_type} multiply-adds per cycle per SM"
        unit = "TOPS" if loop.mac_type.split()[-1] in ("s16", "s8", "s4", "b1") else "TFLOPS"
        sms = (
            "with this loop on every SM"
            if kernel.sm_share == 1
            else f"on the {kernel.sm_share:.0%} of SMs that clusters fill"
        )
        rows.append(("Share of peak", percent(loop.peak_share), rate))
        rows.append(("Whole GPU", f"{loop.tflops_upper_bound:.1f}", f"{unit}, an upper bound {sms}"))
    return table(rows, align="lrl", indent=2)


def _largest_first(figures: Mapping[str, float], least: float) -> list[tuple[str, float]]:
    return sorted(
        ((name, each) for name, each in figures.items() if each >= least), key=lambda pair: -pair[1]
    )


def loads_and_stalls(loop: LoopEstimate) -> str:
    loads = [
        (name, percent(share), ("#" * round(min(share, 1) * _BAR_WIDTH)).ljust(_BAR_WIDTH, "."))
        for name, share in _largest_first(loop.pipe_loads, _SMALLEST_SHARE)
    ]
    stalls = [
        (name, f"{cycles:.1f}", percent(cycles / loop.cycles_per_iteration))
        for name, cycles in _largest_first(loop.stalls, _SMALLEST_SHARE * loop.cycles_per_iteration)
    ]
    rows = [(*load, *stall) for load, stall in zip_longest(loads, stalls, fillvalue=("", "", ""))]
    return table(rows, ("Pipe", "busy", "", "A warp stalls for", "cycles", "share"), "lrllrr", indent=2)


def _warp_counts(counts: Sequence[WarpCount], loop: LoopEstimate) -> str:
    if len(counts) == 1:
        return "  No other usual number of warps fits on an SM."
    columns = {
        "Warps per SM": [str(each.warps) for each in counts],
        "cycles": [f"{each.cycles_per_iteration:.1f}" for each in counts],
    }
    if loop.tensor_pipe_occupancy:
        columns["tensor pipe"] = [percent(each.tensor_pipe_occupancy) for each in counts]
    if loop.mac_type:
        columns["of peak"] = [percent(each.peak_share) for each in counts]
    columns["bound by"] = [each.bottleneck for each in counts]
    rows = zip(*columns.values(), strict=True)
    return table(rows, list(columns), "r" * (len(columns) - 1) + "l", indent=2)
