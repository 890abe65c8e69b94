"""One row for each kernel, about its hottest loop."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sassperf.estimates import KernelEstimate
from sassperf.report.kernels import unknown_opcode_warning
from sassperf.report.names import distinct_names
from sassperf.report.text import WIDTH, bare_name, plural, printable, table, wrap


def _cycles(kernel: KernelEstimate) -> float:
    if kernel.loops:
        return kernel.loops[0].cycles_per_iteration
    return kernel.straight_line.cycles if kernel.straight_line else 0


def _descending(figure: str) -> Callable[[KernelEstimate], float]:
    return lambda kernel: -float(getattr(kernel.loops[0], figure)) if kernel.loops else 1


SORT_KEYS: Mapping[str, Callable[[KernelEstimate], float | str]] = {
    "name": lambda kernel: bare_name(kernel.name),
    "cycles": _descending("cycles_per_iteration"),
    "tensor": _descending("tensor_pipe_occupancy"),
    "peak": _descending("peak_share"),
    "macs": _descending("macs_per_cycle"),
    "instructions": lambda kernel: -kernel.instructions,
    "bottleneck": lambda kernel: kernel.loops[0].bottleneck if kernel.loops else "~",
}

_FOLDER_WIDTH = 10
_HEADERS = ("arch", "warps", "cycles", "tensor", "peak", "bound by")


def kernel_rows(kernels: Sequence[KernelEstimate]) -> str:
    figures = [_figures(kernel) for kernel in kernels]
    # tabulate makes a column two wider than its header, and puts two spaces between columns.
    widths = [max(len(header) + 2, *(len(row[n]) for row in figures)) for n, header in enumerate(_HEADERS)]
    names = distinct_names(_labels(kernels), WIDTH - sum(widths) - 2 * len(widths))
    rows = [(*row, name) for row, name in zip(figures, names, strict=True)]
    return "\n\n".join([table(rows, (*_HEADERS, "kernel"), "lrrrrll"), _footnotes(kernels)])


def _labels(kernels: Sequence[KernelEstimate]) -> list[str]:
    """Kernels of one name from several inputs also get their file's name or, failing that, their folder's."""
    labels = list(map(_label, kernels))
    inputs: dict[str, set[Path]] = defaultdict(set)
    for label, kernel in zip(labels, kernels, strict=True):
        inputs[label].add(Path(kernel.input))
    return [
        label + _origin(Path(each.input), inputs[label]) for label, each in zip(labels, kernels, strict=True)
    ]


def _origin(path: Path, alike: set[Path]) -> str:
    if len(alike) == 1:
        return ""
    shares_name = sum(other.name == path.name for other in alike) > 1
    return f" in {printable(path.parent.name[:_FOLDER_WIDTH] if shares_name else path.stem)}"


def _label(kernel: KernelEstimate) -> str:
    """Triton gives every configuration of a kernel the same name."""
    settings = (f"{key.removeprefix('num_')}={value}" for key, value in kernel.metadata.items())
    return " ".join([bare_name(kernel.name), *settings])


def _figures(kernel: KernelEstimate) -> tuple[str, ...]:
    start = (kernel.arch, str(kernel.warps), f"{_cycles(kernel):.1f}")
    if not kernel.loops:
        return (*start, "", "", "no loop")
    loop = kernel.loops[0]
    shares = (f"{share:.0%}" if share else "" for share in (loop.tensor_pipe_occupancy, loop.peak_share))
    return (*start, *shares, loop.bottleneck)


def _footnotes(kernels: Sequence[KernelEstimate]) -> str:
    lines = [f"{plural(len(kernels), 'kernel')}, each by its hottest loop; --view details shows more."]
    lines += dict.fromkeys(
        f"{each.arch} on {each.gpu} (model: {each.gpu_validation_text})" for each in kernels
    )
    lines += dict.fromkeys(f"Compiled by {each.compiler}" for each in kernels if each.compiler)
    guesses = Counter(code for kernel in kernels for code in {guess.code for guess in kernel.assumptions})
    if guesses:
        lines.append("Assumptions: " + ", ".join(f"{code} ({n})" for code, n in sorted(guesses.items())))
    if unknown := sorted({opcode for kernel in kernels for opcode in kernel.unknown_opcodes}):
        lines.append(f"WARNING {unknown_opcode_warning(unknown)}")
    return "\n".join(wrap(line, rest="  ") for line in lines)
