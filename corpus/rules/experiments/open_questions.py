"""Loops that no rule of the model explains."""

from collections.abc import Iterator

from corpus.rules.experiments.control import hops
from corpus.rules.experiments.forms import stores, stream, text_of
from corpus.rules.loops import Experiment, line, yielding


def open_load_write_back() -> Iterator[Experiment]:
    """A load's result waits while arithmetic writes its bank in every cycle, for longer than modelled."""
    for form in ("LDS", "LDS.128", "LDSM.4"):
        for name, step in (("one bank", 2), ("both banks", 1)):
            writes = [line(f"FFMA R{70 + step * (turn % 8)}, RZ, RZ, RZ") for turn in range(34)]
            body = [line(text_of(form), sets=True), *writes, line("NOP", waits=True)]
            yield Experiment(f"{form} under writes to {name}", body, (1,))


def open_merged_stores() -> Iterator[Experiment]:
    """An SM's stores to 24 lines merge before they leave it, and to 32 do not. The model merges none."""
    for form in ("STG", "STL"):
        for places in (1, 4, 6, 8, 12, 16):
            yield Experiment(f"{form} to {places} lines a warp", stores(form, places))


def open_turnaround() -> Iterator[Experiment]:
    """A scheduler's warps that mix HMMA with FP64 lose less to turnarounds than the model's do."""
    for matrix in ("HMMA", "HMMA.1688"):
        yield Experiment(f"{matrix} + DADD", stream(64, matrix, "DADD"), (8, 16))


def open_warp_choice() -> Iterator[Experiment]:
    """Which warp is picked next. Where several are ready and none fills the scheduler, the rhythm decides."""
    bodies = {
        "runs of 4": [*stream(3, "NOP"), line("NOP", 6)] * 8,
        "runs of 4 that yield": [*stream(3, "NOP"), yielding("NOP", 6)] * 8,
        "runs of 16": [*stream(15, "NOP"), line("NOP", 11), line("NOP", 11), line("NOP", 11)] * 2,
        "two pipes in turn": [*stream(8, "LOP3"), *stream(8, "IMAD")] * 2,
        "HMMA then ALU": [*stream(4, "HMMA"), *stream(12, "LOP3")] * 2,
        "load then work": [line(text_of("LDS"), 2, sets=True), line("NOP", waits=True), *stream(12, "FFMA")],
    }
    for name, body in bodies.items():
        yield Experiment(name, body, (8, 12, 16))


def open_jumps() -> Iterator[Experiment]:
    """Near jumps of several warps follow each other faster than modelled, and far ones cost much more."""
    yield Experiment("over 3", hops(4), (4, 16))
    yield Experiment("over 23", hops(24) * 2, (4, 8, 16))


RULES = (open_load_write_back, open_merged_stores, open_turnaround, open_warp_choice, open_jumps)
