"""Small kernels for the tests of control flow and lane values."""

import re
from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

from sassperf.analysis.iterations import assumptions_in
from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.steady import SteadyLoop
from sassperf.cfg.loops import find_loops
from sassperf.core.code import WHOLE_KERNEL, Code
from sassperf.core.runs import Placement, Run
from sassperf.core.setup import Setup
from sassperf.core.views import View
from sassperf.isa.instruction import Instruction
from sassperf.isa.kernel import Kernel
from sassperf.machine.catalog import load_gpu
from sassperf.options import Options
from sassperf.readers.operations import parse_operation

COUNT = "UIADD3 UR60, UR60, 0x1, URZ; ISETP.NE.AND P6, PT, R250, UR60, PT"
"""Leaves P6 true while a loop of unknown length goes on."""
START = "LDC R1, c[0x0][0x28]; S2R R0, SR_TID.X; LDC R250, c[0x0][0x2f0]; UMOV UR60, URZ"


def kernel(text, start=START, **fields):
    """Statements end with `;` or a new line. `name:` marks one, and `>name` is its address."""
    statements = [each.strip() for each in re.split(r"[;\n]", f"{start};{text}") if each.strip()]
    labels = {m[1]: 16 * n for n, each in enumerate(statements) if (m := re.match(r"(\w+): ", each))}
    instructions = []
    for n, statement in enumerate(statements):
        name = re.search(r">(\w+)", statement)
        target = labels[name[1]] if name else None
        statement = re.sub(r">\w+", hex(target or 0), re.sub(r"^\w+: ", "", statement))
        instructions.append(Instruction(16 * n, parse_operation(statement), target=target))
    return Kernel("test", "test", fields.pop("arch", "sm_90"), tuple(instructions), **fields)


def looped(body, before="", **fields):
    return kernel(f"{before}; top: NOP; {body}; {COUNT}; @P6 BRA >top; EXIT; end: BRA >end", **fields)


class Trace(NamedTuple):
    warps: tuple
    """For each warp, the iterations that repeat in turn."""
    assumptions: tuple


def run_of(code, loop, threads=32, gpu=None, memory="l2", blocks=1, **launch):
    setup = Setup(threads if isinstance(threads, tuple) else (threads, 1, 1), **launch)
    return Run(
        Code(code, setup),
        gpu or load_gpu(None, code.arch, None),
        Placement(1, blocks, 512, True, memory),
        loop,
    )


def steady(code, threads=32, **more):
    """The figures of the hottest loop."""
    loop = find_loops(code)[0]
    return SteadyLoop(run_of(code, loop, threads, **more), loop).iteration


def trace(code, threads=32, loop=None, **launch):
    """What the warps execute in a loop, the hottest unless one is given; in one run, if there is none."""
    loop = loop or next(iter(find_loops(code)), None)
    run = run_of(code, loop, threads, **launch)
    if not run.program.blocks:
        return Trace((), ())
    result = run.time(recorded=WHOLE_KERNEL)
    x, y, z = run.setup.block
    streams = [[] for _ in range(-(-x * y * z // 32))]
    for issue in View(run).issues(result.events):
        streams[issue.warp].append(issue.step)
    guesses = assumptions_in(run, result.loops[WHOLE_KERNEL], run.interpreted.guesses())
    return Trace(tuple(_period(each, loop) if loop else (tuple(each),) for each in streams), guesses)


def _period(stream, loop):
    starts = [n for n, step in enumerate(stream) if step.instruction.address == loop.header]
    iterations = [tuple(stream[first:end]) for first, end in pairwise(starts)]
    for length in range(1, len(iterations) // 2 + 1):
        if iterations[1:-length] == iterations[1 + length :]:
            return (iterations[length], *iterations[1:length])
    return tuple(iterations)


def lanes_in_shared_memory(code, threads=128):
    return View(run_of(code, find_loops(code)[0], threads)).shared_accesses


def analysed(code, **options):
    return KernelAnalysis(code, Options(**options))


def steps(result, opcode, warp=0, trip=0):
    return [step for step in result.warps[warp][trip] if step.instruction.operation.opcode == opcode]


def little_effort():
    """Within it, a launch has a hundredth of its usual budget, so what runs into a limit does so soon."""
    usual = Run._native_setup

    def reduced(*arguments):
        setup = usual(*arguments)
        setup.effort = 0.01
        return setup

    return patch.object(Run, "_native_setup", reduced)


def codes(result):
    return {assumption.code for assumption in result.assumptions}
