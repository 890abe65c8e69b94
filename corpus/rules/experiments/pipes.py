"""A scheduler's arithmetic pipes, and the bus that carries their results."""

from collections.abc import Iterator

from corpus.rules.experiments.forms import stream, text_of, timed
from corpus.rules.loops import Experiment, line, pause


def _pairs(*pairs: str) -> Iterator[Experiment]:
    return (Experiment(pair, stream(64, *pair.split(" + ")), (8,)) for pair in pairs)


def _after(first: str, second: str, *gaps: int) -> Iterator[Experiment]:
    for gap in gaps:
        yield Experiment(
            f"{second} {gap} after {first}", timed({0: text_of(first), gap: text_of(second, 1)}, 24)
        )


def pipe_intervals() -> Iterator[Experiment]:
    """A pipe takes a warp's instruction every so many cycles, whatever its operands."""
    yield from _pairs("FFMA", "IMAD", "LOP3", "HFMA2", "HFMA2.MMA", "DADD", "F2FP", "IDP", "VIADD")
    yield from _pairs("HMMA", "HMMA.1688", "IMMA")


def shared_pipes() -> Iterator[Experiment]:
    """FFMA takes either FMA pipe and HFMA2 both. IMAD, IDP and VIADD take the heavy one, F2FP the ALU."""
    yield from _pairs("FFMA + IMAD", "FFMA + LOP3", "IMAD + LOP3")
    yield from _pairs("HFMA2 + FFMA", "HFMA2 + IMAD", "HFMA2 + LOP3")
    for form in ("F2FP", "IDP", "VIADD"):
        yield from _pairs(f"{form} + IMAD", f"{form} + LOP3")
    for first, second in (("HFMA2", "FFMA"), ("F2FP", "LOP3"), ("F2FP", "FFMA")):
        yield Experiment(f"{second} after {first}", timed({0: text_of(first), 1: text_of(second, 1)}, 8))


def tensor_pipe_guests() -> Iterator[Experiment]:
    """FP64 and HFMA2.MMA leave by the tensor pipe, and wait a turnaround after a matrix instruction."""
    yield from _pairs("DADD + HFMA2.MMA", "DADD + FFMA", "HFMA2.MMA + HFMA2")
    for matrix, guest in (("HMMA", "DADD"), ("HMMA", "HFMA2.MMA"), ("HMMA.1688", "DADD")):
        yield Experiment(f"{matrix} + {guest}", stream(64, matrix, guest))
    yield from _after("HMMA", "DADD", 2, 8, 9)


def result_bus() -> Iterator[Experiment]:
    """Arithmetic waits if its result would come back in a cycle that the tensor pipe's results take."""
    yield from _after("HMMA", "FFMA", 7, 8, 9, 10)
    yield from _after("DADD", "FFMA", 1, 2, 3)


def wide_multiply() -> Iterator[Experiment]:
    """IMAD.WIDE stops its scheduler for two cycles, and needs the result bus more than once."""
    yield Experiment("alone", stream(32, "IMAD.WIDE"), (4, 8))
    yield Experiment("spaced", [line(text_of("IMAD.WIDE")), *pause(20)] * 8, (4, 8, 16))
    yield from _pairs("IMAD.WIDE + LOP3")
    yield from _after("HMMA", "IMAD.WIDE", 1, 5, 6, 10)


RULES = (pipe_intervals, shared_pipes, tensor_pipe_guests, result_bus, wide_multiply)
