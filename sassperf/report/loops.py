"""The detailed table of one loop."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby, zip_longest

from sassperf.assumptions import Assumption
from sassperf.estimates import KernelEstimate, LoopEstimate, RecurrenceEstimate, WarpCount
from sassperf.report.launches import holds_loops, rate_unit
from sassperf.report.limits import IDLE, conflicts_of, has_matrix_work, limit_of, resource_name
from sassperf.report.ranges import minor
from sassperf.report.text import bar, fact, table, wrap
from sassperf.words import count, mnemonic, percent, plural

_BAR_WIDTH = 16
_SMALLEST_SHARE = 0.005
_CHAIN_LINKS = 8
_ADDRESS_LIST = re.compile(r"(0x[0-9a-f]+)((?:, 0x[0-9a-f]+)+)(?:,? and (\d+) more)?")


def headline(loop: LoopEstimate) -> str:
    figures = [f"{loop.cycles_per_iteration:.1f} cycles per iteration"]
    if has_matrix_work(loop):
        figures.append(f"tensor pipe {loop.tensor_pipe_occupancy:.0%}")
    return f"Loop {loop.start:#06x}-{loop.end:#06x}: {', '.join(figures)}, bound by {limit_of(loop)}"


def brief_loop(loop: LoopEstimate) -> str:
    lines = [wrap(headline(loop), "  ", "    ")]
    if loop.assumptions:
        lines.append(wrap(", ".join(dict.fromkeys(guess.code for guess in loop.assumptions)), "    assumes "))
    return "\n".join(lines)


def full_loop(loop: LoopEstimate, kernel: KernelEstimate, details: bool, answer: Sequence[str] = ()) -> str:
    """`answer` stands under the headline."""
    stated = kernel.launch.assumptions if kernel.launch else ()
    parts = [
        "\n".join([wrap(headline(loop), rest="  "), *answer, *_facts(loop, kernel)]),
        _rates(loop, kernel),
        loads_and_stalls(loop),
        _warp_counts(loop.details.warp_counts, loop) if loop.details and loop.details.warp_counts else "",
        assumption_list(minor(each for each in loop.assumptions if each not in stated), details),
    ]
    return "\n\n".join(filter(None, parts))


def assumption_list(assumptions: Sequence[Assumption], details: bool = True) -> str:
    lines = [wrap(f"{each.code}: {guess_in_words(each, details)}", "    ", "      ") for each in assumptions]
    return "\n".join(["  Assumptions", *lines]) if lines else ""


def guess_in_words(guess: Assumption, details: bool = False) -> str:
    """Without `details`, a list of addresses shrinks to its first."""
    return guess.message if details else _ADDRESS_LIST.sub(_first_of, guess.message)


def _first_of(addresses: re.Match[str]) -> str:
    return f"{addresses[1]} and {addresses[2].count(',') + int(addresses[3] or 0)} more"


def _facts(loop: LoopEstimate, kernel: KernelEstimate) -> list[str]:
    runners = "1 warp" if loop.warps == 1 else f"each of {loop.warps} warps"
    inner = ", with the loops inside it" * holds_loops(loop, kernel.loops)
    facts = {"Iteration": f"{plural(loop.instructions, 'instruction')} by {runners}{inner}"}
    if loop.file:
        facts["Source"] = f"{loop.file}:{loop.line}"
    if loop.shared_wavefronts:
        conflicts = count(conflicts_of(loop)) if conflicts_of(loop) >= 0.05 else "none"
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
    return [fact(*each) for each in facts.items()]


def _recurrence(recurrence: RecurrenceEstimate) -> str:
    opcodes = (mnemonic(text).partition(".")[0] for text in recurrence.instructions)
    runs = [(opcode, len(list(run))) for opcode, run in groupby(opcodes)]
    links = [opcode if length == 1 else f"{length} x {opcode}" for opcode, length in runs[:_CHAIN_LINKS]]
    chain = " > ".join([*links, "..."] if len(runs) > _CHAIN_LINKS else links)
    return f"{plural(recurrence.cycles, 'cycle')} per iteration, from {recurrence.addresses[0]:#06x}: {chain}"


def _rates(loop: LoopEstimate, kernel: KernelEstimate) -> str:
    rows = []
    if has_matrix_work(loop):
        busy, counted = percent(loop.tensor_pipe_occupancy), percent(loop.ncu_tensor_active)
        rows.append(("Tensor pipe busy", busy, "of cycles in which it can take no more work"))
        # On Ada, current versions show this metric under a second name.
        metric = "sm__pipe_tensor_cycles_active" + "_v2" * (kernel.arch == "sm_89")
        rows.append(("Nsight Compute reads", counted, metric))
    if loop.mac_type:
        rate = f"{loop.macs_per_cycle:.1f} {loop.mac_type} multiply-adds per cycle per SM"
        unit = rate_unit(loop.mac_type)
        sms = (
            "with this loop on every SM"
            if kernel.sm_share == 1
            else f"on the {kernel.sm_share:.0%} of SMs that clusters fill"
        )
        rows.append(("Share of peak", percent(loop.peak_share), rate))
        if not kernel.launch:
            rows.append(("Whole GPU", f"{loop.tflops_upper_bound:.1f}", f"{unit}, an upper bound {sms}"))
    return table(rows, align="lrl", indent=2)


def _largest_first(figures: Mapping[str, float], least: float) -> list[tuple[str, float]]:
    return sorted(
        ((name, each) for name, each in figures.items() if each >= least), key=lambda pair: -pair[1]
    )


def pipe_loads(loop: LoopEstimate) -> list[tuple[str, float]]:
    """The busiest first, and none that is idle."""
    names = {} if has_matrix_work(loop) else {"tensor": "scalar_fp16"}
    least = min(IDLE, max(loop.pipe_loads.values(), default=0))
    return [(names.get(name, name), share) for name, share in _largest_first(loop.pipe_loads, least)]


def loads_and_stalls(loop: LoopEstimate) -> str:
    loads = [
        (resource_name(name), percent(share), bar(share, _BAR_WIDTH)) for name, share in pipe_loads(loop)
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
    if has_matrix_work(loop):
        columns["tensor pipe"] = [percent(each.tensor_pipe_occupancy) for each in counts]
    if loop.mac_type:
        columns["of peak"] = [percent(each.peak_share) for each in counts]
    columns["bound by"] = [each.bottleneck for each in counts]
    rows = zip(*columns.values(), strict=True)
    return table(rows, list(columns), "r" * (len(columns) - 1) + "l", indent=2)
