"""One row for each kernel, about its hottest loop; and the names and footnotes of any table of kernels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sassperf.estimates import KernelEstimate
from sassperf.report.kernels import unknown_opcode_warning
from sassperf.report.launches import sizes
from sassperf.report.limits import bottleneck_name, has_matrix_work
from sassperf.report.names import distinct_names
from sassperf.report.text import WIDTH, table, wrap
from sassperf.words import bare_name, plural, printable

_FOLDER_WIDTH = 10
_NARROWEST_NAME = 24
_HEADERS = ("arch", "warps", "cycles", "tensor", "peak", "bound by")


def cycles_of(kernel: KernelEstimate) -> float:
    """Of an iteration of the hottest loop, or of the code without a loop."""
    if kernel.loops:
        return kernel.loops[0].cycles_per_iteration
    return kernel.straight_line.cycles if kernel.straight_line else 0


def _descending(figure: str) -> Callable[[KernelEstimate], float]:
    return lambda kernel: -float(getattr(kernel.loops[0], figure)) if kernel.loops else 1


def _main_figure(kernel: KernelEstimate) -> float:
    if kernel.launch:
        return -kernel.launch.cycles
    return -kernel.loops[0].cycles_per_iteration if kernel.loops else 1


def _tensor_work(kernel: KernelEstimate) -> float:
    part = kernel.launch or next(iter(kernel.loops), None)
    return -part.tensor_pipe_occupancy * has_matrix_work(part) if part else 1


def _limit(kernel: KernelEstimate) -> str:
    part = kernel.launch or next(iter(kernel.loops), None)
    return bottleneck_name(part) if part else "~"


SORT_KEYS: Mapping[str, Callable[[KernelEstimate], float | str]] = {
    "name": lambda kernel: bare_name(kernel.name),
    "time": lambda kernel: -kernel.launch.count * kernel.launch.microseconds if kernel.launch else 1,
    "cycles": _main_figure,
    "tensor": _tensor_work,
    "peak": _descending("peak_share"),
    "macs": _descending("macs_per_cycle"),
    "instructions": lambda kernel: -kernel.instructions,
    "bottleneck": _limit,
}


def kernel_rows(kernels: Sequence[KernelEstimate]) -> str:
    columns = list(kernel_columns(kernels).items())
    summary = f"{plural(len(kernels), 'kernel')}, each by its hottest loop; --view details shows more."
    return f"{named_table(columns, 'lrrrrl', kernels)}\n\n{summary}\n{footnotes(kernels)}"


def kernel_columns(kernels: Sequence[KernelEstimate]) -> dict[str, Sequence[str]]:
    return dict(zip(_HEADERS, zip(*map(_figures, kernels), strict=True), strict=True))


def named_table(
    columns: Sequence[tuple[str, Sequence[str]]], align: str, kernels: Sequence[KernelEstimate]
) -> str:
    """The columns, each a header and its cells, and then the kernels' names in the width that is left."""
    # tabulate makes a column two wider than its header, and puts two spaces between columns.
    used = sum(max(len(header) + 2, *map(len, cells)) + 2 for header, cells in columns)
    names = distinct_names(labels(kernels), max(WIDTH - used, _NARROWEST_NAME))
    rows = zip(*(cells for _, cells in columns), names, strict=True)
    return table(rows, (*(header for header, _ in columns), "kernel"), align + "l")


def given_name(kernel: KernelEstimate) -> str | None:
    """A launch's name, unless it is only a profile's running number."""
    name = kernel.launch.name if kernel.launch else None
    return None if name is None or name.isdigit() else name


def labels(kernels: Sequence[KernelEstimate]) -> list[str]:
    """Kernels of one name also get whichever of their settings differ and, failing those, their file."""
    names = [printable(given_name(each) or bare_name(each.name)) for each in kernels]
    settings = list(map(_settings, kernels))
    shared: dict[str, set[str]] = {}
    for name, own in zip(names, settings, strict=True):
        shared[name] = shared.get(name, set(own)).intersection(own)
    names = [
        " ".join([name, *(each for each in own if each not in shared[name])])
        for name, own in zip(names, settings, strict=True)
    ]
    inputs: dict[str, set[Path]] = defaultdict(set)
    for name, kernel in zip(names, kernels, strict=True):
        inputs[name].add(Path(kernel.input))
    return [name + _origin(Path(each.input), inputs[name]) for name, each in zip(names, kernels, strict=True)]


def _settings(kernel: KernelEstimate) -> list[str]:
    """Triton gives every configuration of a kernel the same name, and launches differ in shape."""
    settings = [printable(f"{key.removeprefix('num_')}={value}") for key, value in kernel.metadata.items()]
    if kernel.launch:
        settings += [f"grid={sizes(kernel.launch.grid)}", f"block={sizes(kernel.block)}"]
    return settings


def _origin(path: Path, alike: set[Path]) -> str:
    if len(alike) == 1:
        return ""
    shares_name = sum(other.name == path.name for other in alike) > 1
    return f" in {printable(path.parent.name[:_FOLDER_WIDTH] if shares_name else path.stem)}"


def _figures(kernel: KernelEstimate) -> tuple[str, ...]:
    start = (kernel.arch, str(kernel.warps), f"{cycles_of(kernel):.1f}")
    if not kernel.loops:
        return (*start, "", "", "no loop")
    loop = kernel.loops[0]
    tensor = loop.tensor_pipe_occupancy * has_matrix_work(loop)
    shares = (f"{share:.0%}" if share else "" for share in (tensor, loop.peak_share))
    return (*start, *shares, bottleneck_name(loop))


def footnotes(kernels: Sequence[KernelEstimate]) -> str:
    return "\n".join(wrap(line, rest="  ") for line in footnote_lines(kernels))


def footnote_lines(kernels: Sequence[KernelEstimate]) -> list[str]:
    lines = list(
        dict.fromkeys(f"{each.arch} on {each.gpu} (model: {each.gpu_validation_text})" for each in kernels)
    )
    lines += dict.fromkeys(f"Compiled by {each.compiler}" for each in kernels if each.compiler)
    guesses = Counter(code for kernel in kernels for code in {guess.code for guess in kernel.assumptions})
    if guesses:
        lines.append("Assumptions: " + ", ".join(f"{code} ({n})" for code, n in sorted(guesses.items())))
    if unknown := sorted({opcode for kernel in kernels for opcode in kernel.unknown_opcodes}):
        lines.append(f"WARNING {unknown_opcode_warning(unknown)}")
    return lines
