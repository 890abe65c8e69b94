"""Gives each kernel of a build an id that the next build will give it too."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import prod

from msgspec.structs import replace

from sassperf.compare.summaries.figures import KernelSummary
from sassperf.compare.summaries.stored_code import file_name


def identify(kernels: Iterable[KernelSummary]) -> list[KernelSummary]:
    """Sorted by id. The same code in files of the same name, as a Triton cache has it, counts once."""
    distinct: dict[object, KernelSummary] = {}
    for kernel in kernels:
        key = kernel.identity, file_name(kernel.input)
        if key in distinct and kernel.launch and kernel.input == distinct[key].input:  # It is made again.
            kernel = replace(kernel, launch=replace(kernel.launch, count=kernel.count + distinct[key].count))
        distinct[key] = kernel
    namesakes: dict[str, list[KernelSummary]] = defaultdict(list)
    for kernel in distinct.values():
        namesakes[_plain_id(kernel)].append(kernel)
    identified = (each for plain, group in namesakes.items() for each in _told_apart(plain, group))
    return sorted(identified, key=lambda kernel: kernel.id)


def _plain_id(kernel: KernelSummary) -> str:
    """Every configuration of a Triton kernel has its launch and tile, so that adding one renames no other."""
    name, arch = kernel.key
    if launch := kernel.launch:
        return f"{name}@{arch}[{launch.name or 'grid=' + 'x'.join(map(str, launch.grid))}]"
    return f"{name}@{arch}[{kernel.metadata},tile={kernel.tile}]" if kernel.metadata else f"{name}@{arch}"


def _told_apart(plain: str, group: list[KernelSummary]) -> list[KernelSummary]:
    """By the first of these that differs: their files' names, their launches, and at last their code."""
    ids = [plain] * len(group)
    if len({file_name(each.input) for each in group}) > 1:
        group = [replace(each, origin=file_name(each.input)) for each in group]
        ids = [f"{plain}[{each.origin}]" for each in group]
    copies = Counter(ids)
    ids = [
        f"{id}[threads={prod(each.block)},tile={each.tile}]" if copies[id] > 1 and not each.metadata else id
        for id, each in zip(ids, group, strict=True)
    ]
    copies, seen = Counter(ids), Counter[str]()
    told = []
    for id, kernel in sorted(zip(ids, group, strict=True), key=lambda pair: _order(pair[1])):
        seen[id] += 1
        told.append(replace(kernel, id=f"{id}#{seen[id]}" if copies[id] > 1 else id))
    return told


def _order(kernel: KernelSummary) -> tuple[int, float, int, str, str]:
    loaded = kernel.main.work.loaded
    return kernel.shared_bytes, loaded, kernel.instructions, kernel.code, repr(kernel.launch)
