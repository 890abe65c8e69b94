"""The known GPUs, and one GPU's figures with their origins."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sassperf.machine.catalog import architectures
from sassperf.machine.model import Gpu, Origin
from sassperf.report.text import table, wrap


@dataclass(frozen=True, slots=True)
class Figure:
    key: str
    value: object
    origin: str
    source: str
    table: str


def summary_of(gpu: Gpu) -> dict[str, object]:
    return {
        "name": gpu.name,
        "title": gpu.title,
        "arch": gpu.arch,
        "runs": [arch for arch in architectures() if gpu.can_run(arch)] or [gpu.arch],
        "sms": gpu.chip.sms,
        "clock_mhz": gpu.chip.clock_mhz,
        "peaks": gpu.peaks,
        "validation": gpu.validation,
        "evidence": gpu.evidence,
    }


def gpu_list(gpus: Sequence[Gpu], defaults: Collection[str]) -> str:
    rows = [
        (
            gpu.name + "*" * (gpu.name in defaults),
            *(gpu.arch, gpu.chip.sms, gpu.chip.clock_mhz, gpu.validation, gpu.evidence),
        )
        for gpu in gpus
    ]
    meanings = {gpu.validation: gpu.validation_text for gpu in gpus}
    legend = [("*", "the architecture's default"), *meanings.items()]
    listing = table(rows, ("gpu", "arch", "SMs", "MHz", "model", "evidence"), "llrrll")
    return f"{listing}\n\n{table(legend)}\n\n`sassperf gpus NAME` shows every figure and where it is from."


def figures_of(gpu: Gpu) -> list[Figure]:
    figures = [Figure(key, _value(gpu, key), *origin) for key, origin in sorted(gpu.origins.items())]
    for pattern, field, value, origin in _instruction_figures(gpu):
        figures.append(Figure(f"instructions.{pattern}.{field}", value, *origin))
    return figures


def _value(gpu: Gpu, key: str) -> object:
    section, name = key.split(".", 1)
    return gpu.peaks[name] if section == "peaks" else getattr(getattr(gpu, section), name)


def _instruction_figures(gpu: Gpu) -> Iterator[tuple[str, str, object, Origin]]:
    """For each pattern that some table names, the figures that apply in the end."""
    for opcode, rules in sorted(gpu.instructions.items()):
        for modifiers in sorted({rule.modifiers for rule in rules}):
            winners = {field: rule for rule in gpu.rules_for(opcode, modifiers) for field in rule.figures}
            for field, rule in winners.items():
                yield ".".join((opcode, *modifiers)), field, rule.figures[field], rule.origin


def gpu_sheet(gpu: Gpu) -> str:
    notes: dict[Origin, int] = {}

    def cited(value: object, origin: Origin) -> str:
        text = " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        return f"{text} [{notes.setdefault(origin, len(notes) + 1)}]"

    figures = [(key, cited(_value(gpu, key), origin)) for key, origin in sorted(gpu.origins.items())]
    timings: dict[str, dict[str, str]] = {}
    for pattern, field, value, origin in _instruction_figures(gpu):
        timings.setdefault(pattern, {})[field] = cited(value, origin)
    columns = list(dict.fromkeys(field for timing in timings.values() for field in timing))
    rows = [(pattern, *(timing.get(each, "") for each in columns)) for pattern, timing in timings.items()]
    heading = wrap(f"{gpu.name}: {gpu.title}, {gpu.arch}; {gpu.validation_text} ({gpu.evidence})")
    sources = [wrap(f"{each.kind}: {each.source}", f"[{number}]".ljust(5)) for each, number in notes.items()]
    return "\n\n".join((heading, table(figures), table(rows, ("instruction", *columns)), "\n".join(sources)))
