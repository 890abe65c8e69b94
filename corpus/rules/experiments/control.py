"""Branches, barriers and instruction fetch."""

from collections.abc import Iterator

from corpus.rules.experiments.forms import stream, text_of
from corpus.rules.loops import BARRIER, NEVER, Experiment, Line, line, pause, yielding
from sassperf.isa.instruction import Control


def hops(distance: int) -> list[Line]:
    return [Line("BRA", Control(5), jump=distance), *stream(distance - 1, "NOP")] * 8


def taken_branches() -> Iterator[Experiment]:
    """A taken branch costs its warp ten cycles. One that is not taken costs its stall count."""
    yield Experiment("not taken", [Line(f"{NEVER} BRA", Control(5), jump=2), line("NOP")] * 8, (4, 16))
    yield Experiment("over 7", hops(8), (4, 16))
    yield Experiment("back", pause(20), (4, 8))


def alignment() -> Iterator[Experiment]:
    """A jump to one of the last two instructions of a 128-byte line costs a cycle or two more."""
    for offset in (0, 5, 6, 7):
        yield Experiment(f"offset {offset}", [line("NOP", 2)] * 8, offset=offset)


def reconvergence() -> Iterator[Experiment]:
    """BSYNC costs more than its stall count, though no lane has diverged."""
    region = [Line("BSSY B0,", Control(), jump=3), yielding("NOP", 6), line("BSYNC B0", 5)]
    yield Experiment("empty regions", region * 16, (4, 8, 16))


def barrier_timing() -> Iterator[Experiment]:
    """One unit takes the SM's arrivals in turn, and opens the barrier a fixed time after the last."""
    yield Experiment("back to back", [line(BARRIER, 6)] * 8, (1, 2, 4, 8, 16))
    for cycles in (16, 64):
        yield Experiment(f"after {cycles} NOP", [*stream(cycles, "NOP"), line(BARRIER, 6)], (4, 8))


def arithmetic_passes_barrier() -> Iterator[Experiment]:
    """A warp goes on with arithmetic after a BAR, and stops at the first instruction of another kind."""
    for forms in (["FFMA"], ["NOP"], ["FFMA", "LOP3"], ["LDS", *["FFMA"] * 15]):
        name = " then ".join(dict.fromkeys(forms))
        yield Experiment(name, [line(BARRIER, 6), *stream(16, *forms)] * 4, (4, 8))


def barrier_gap() -> Iterator[Experiment]:
    """A barrier does not wait for the loads before it, but it costs busy banks a few cycles."""
    for form in ("LDS.128", "LDSM.4", "STS.128"):
        accesses = [line(text_of(form, turn), 4) for turn in range(4)]
        yield Experiment(form, accesses, (8,))
        yield Experiment(f"{form} with barrier", [*accesses, line(BARRIER, 6)], (8, 16))


def instruction_caches() -> Iterator[Experiment]:
    """Past a scheduler's own cache only the jump back costs more. Past the SM's 32 KB every line does."""
    for count in (256, 512, 1900, 2300, 3000, 6000):
        yield Experiment(f"{count} FFMA", stream(count, "FFMA"), (4, 8) if count == 3000 else (4,))


RULES = (
    taken_branches,
    alignment,
    reconvergence,
    barrier_timing,
    arithmetic_passes_barrier,
    barrier_gap,
    instruction_caches,
)
