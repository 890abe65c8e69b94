"""Pairs the kernels of two builds."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from math import isclose, log
from typing import TypeVar

from sassperf.compare.matching.launches import match_launches, template_of
from sassperf.compare.matching.loops import mix_of, similarity
from sassperf.compare.matching.pairing import Matching, Pairs, best_first
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.demangle import without_parameters

Key = TypeVar("Key")
_Evidence = Callable[[KernelSummary], Hashable]

_PLAINLY_THE_SAME = 0.99
# Shorter loops are alike by chance.
_TELLING_OPERATIONS = 12


def match_kernels(old: Sequence[KernelSummary], new: Sequence[KernelSummary]) -> Matching[KernelSummary]:
    """The surest evidence is used first."""
    matching = match_launches(Matching([], list(old), list(new)))
    names = [Counter(kernel.key for kernel in side) for side in (old, new)]
    configurations = [Counter((kernel.key, kernel.metadata) for kernel in side) for side in (old, new)]

    def only_one(counts: Sequence[Counter[Key]], key: Key) -> Key | None:
        return key if all(side[key] == 1 for side in counts) else None

    def renamed(kernel: KernelSummary, *evidence: Hashable) -> Hashable:
        on_both_sides = all(kernel.key in side for side in names)
        return None if on_both_sides else (kernel.key[1], kernel.metadata, *evidence)

    of_kernels: tuple[_Evidence, ...] = (
        lambda kernel: only_one(names, kernel.key),
        lambda kernel: kernel.origin and (kernel.key, kernel.origin, kernel.metadata, kernel.tile),
        lambda kernel: (kernel.key, kernel.code),
        lambda kernel: (kernel.key, kernel.metadata, kernel.block, kernel.tile),
        lambda kernel: only_one(configurations, (kernel.key, kernel.metadata)),
        lambda kernel: (kernel.key, kernel.origin, kernel.metadata, kernel.shared_bytes),
        lambda kernel: None if kernel.metadata else kernel.key,
        lambda kernel: renamed(kernel, kernel.code),
        lambda kernel: renamed(kernel, without_parameters(kernel.name)),
        lambda kernel: renamed(kernel, kernel.shape),
    )
    for key in of_kernels:
        matching = matching.within(key, _closest_kernels)
    matching = matching.within(
        lambda kernel: renamed(kernel, template_of(kernel)),
        lambda old, new: [(old[0], new[0])] if len(old) == len(new) == 1 else [],
    )
    return matching.within(
        lambda kernel: renamed(kernel, kernel.tile, kernel.main.work.scalar_macs), _plain_renames
    )


def _closest_kernels(old: list[KernelSummary], new: list[KernelSummary]) -> Pairs[KernelSummary]:
    mixes = {id(kernel): mix_of(kernel.main) for kernel in (*old, *new)}

    def score(before: KernelSummary, after: KernelSummary) -> float:
        same = (before.code == after.code) + (before.shape == after.shape)
        same += before.shared_bytes == after.shared_bytes
        size = abs(log(max(after.instructions, 1) / max(before.instructions, 1)))
        return same + similarity(mixes[id(before)], mixes[id(after)]) - 0.1 * size

    def order(kernel: KernelSummary) -> tuple[int, int, str]:
        return kernel.shared_bytes, kernel.instructions, kernel.id

    return best_first(sorted(old, key=order), sorted(new, key=order), score)


def _plain_renames(old: list[KernelSummary], new: list[KernelSummary]) -> Pairs[KernelSummary]:
    """Those whose hot loop does just the same, where no other kernel's does."""
    telling = [
        [kernel for kernel in side if kernel.main.work.operations >= _TELLING_OPERATIONS]
        for side in (old, new)
    ]
    mixes = {id(kernel): mix_of(kernel.main) for side in telling for kernel in side}

    def only_twin(kernel: KernelSummary, others: list[KernelSummary]) -> KernelSummary | None:
        operations, mix = kernel.main.work.operations, mixes[id(kernel)]
        as_long = (each for each in others if isclose(each.main.work.operations, operations, rel_tol=0.15))
        twins = list(
            islice((each for each in as_long if similarity(mixes[id(each)], mix) >= _PLAINLY_THE_SAME), 2)
        )
        return twins[0] if len(twins) == 1 else None

    found = ((before, only_twin(before, telling[1])) for before in telling[0])
    return [(before, after) for before, after in found if after and only_twin(after, telling[0]) is before]
