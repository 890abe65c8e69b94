"""The register file: two banks with one read port each."""

from collections.abc import Iterator

from corpus.rules.experiments.forms import ffma, ffmas, timed
from corpus.rules.loops import Experiment, line, pause


def read_window() -> Iterator[Experiment]:
    """Each bank gives one register a cycle, and arithmetic has three cycles in which to read its sources."""
    for pattern in ("ezz", "eoz", "eez", "eee", "eez ooz", "eee ooo", "eee zzz zzz", "eee eez zzz9"):
        yield Experiment(pattern, ffmas(pattern))
    for gap in (1, 2, 3):
        yield Experiment(f"eee {gap} after eee", ffmas(f"eee{gap} eee{11 - gap}", 32))


def operand_latches() -> Iterator[Experiment]:
    """A slot cannot read a bank while it holds that bank's last value, so a free port may go unused."""
    for pattern in ("eee ooe ooe3", "eoe eoe oze3", "zee oee zoo3", "eoe2 eeo ooo2 eoe", "eee2 oeo oeo3"):
        yield Experiment(pattern, ffmas(pattern))


def _repeated(name: str, *sources: str, stall: int = 1, warps: tuple[int, ...] = (4,)) -> Experiment:
    """Each source is an instruction with `{}` for its result."""
    texts = (sources[turn % len(sources)].format(f"R{24 + 2 * (turn % 8)}") for turn in range(96))
    return Experiment(name, [line(text, stall) for text in texts], warps)


def reuse() -> Iterator[Experiment]:
    """A flagged value stays in its slot's latch for its bank. The tensor pipe has latches of its own."""
    flagged = "FFMA {}, R40.reuse, R44.reuse, R48"
    yield _repeated("A", "FFMA {}, R40.reuse, R44, R48")
    yield _repeated("A and B", flagged)
    yield _repeated("in other slots", flagged, "FFMA {}, R44.reuse, R40.reuse, R48")
    yield _repeated("past the other bank", flagged, "FFMA {}, R41.reuse, R45.reuse, R49")
    yield _repeated("past the same bank", flagged, "FFMA {}, R42.reuse, R46.reuse, R48")
    yield _repeated("past the ALU", flagged, "LOP3.LUT {}, R42, R46, RZ, 0xc0, !PT")
    yield _repeated("past the tensor pipe", flagged, "HFMA2.MMA {}, R42, R46, RZ")
    yield _repeated("in both pipes", flagged, "HFMA2.MMA {}, R42.reuse, R46.reuse, RZ")


def reuse_and_warp_switches() -> Iterator[Experiment]:
    """What a warp has flagged is lost when its scheduler issues for another."""
    for stall in (1, 2):
        flagged = "FFMA {}, R40.reuse, R44.reuse, R48.reuse"
        yield _repeated(f"stall {stall}", flagged, stall=stall, warps=(4, 8))


def forwarding() -> Iterator[Experiment]:
    """A result that is still on its way takes its bank's port in the last cycle of the reader's window."""
    for gap in (4, 7, 8):
        events = {0: "FFMA R40, RZ, RZ, RZ", gap: "FFMA R30, R40, RZ, RZ", gap + 1: ffma("eee").text}
        yield Experiment(f"one read {gap} later", timed(events, 20))
    for gap in (4, 5):
        events = {0: "FFMA R40, RZ, RZ, RZ", 2: "FFMA R42, RZ, RZ, RZ", 2 + gap: "FFMA R30, R40, R42, RZ"}
        yield Experiment(f"two read {gap} later", timed(events, 20))


def matrix_operands() -> Iterator[Experiment]:
    """HMMA reads A, B and C at fixed cycles after its issue. Arithmetic has to fit around them."""
    fragments = {
        "A": ("R64, RZ, RZ", (1, 2, 3)),
        "B": ("RZ, R68, RZ", (1, 2, 4, 5)),
        "C": ("RZ, RZ, R72", (2, 3, 5, 7)),
        "all": ("R64, R68, R72", (1, 4, 7)),
        "A and B reused": ("R64.reuse, R68.reuse, R72", (1, 4)),
    }
    for name, (sources, gaps) in fragments.items():
        for gap in gaps:
            events = {0: f"HMMA.16816.F32 R60, {sources}", gap: ffma("eee").text}
            yield Experiment(f"eee {gap} after {name}", timed(events, 16))


def scheduler_freeze() -> Iterator[Experiment]:
    """A conflict stops the whole scheduler, stall counts included, so each warp pays for the others'."""
    for second in ("ooo", "eee"):
        yield Experiment(f"eee {second}", [*ffmas(f"eee {second}", 2), *pause(30)] * 8, (4, 8, 16))


RULES = (
    read_window,
    operand_latches,
    reuse,
    reuse_and_warp_switches,
    forwarding,
    matrix_operands,
    scheduler_freeze,
)
