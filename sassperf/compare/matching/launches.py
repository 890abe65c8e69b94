"""Pairs the launches of two builds by what they are, since a recording's order and numbers shift."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from math import log

from msgspec.structs import replace

from sassperf.compare.matching.pairing import Matching, Pairs, best_first
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.demangle import without_parameters

_NUMBERED = re.compile(r"(.*/)?\d+")
_TEMPLATE_ARGUMENTS = re.compile(r"<.*>|^void ")
_SAME_WORK = log(1.25)


def match_launches(matching: Matching[KernelSummary]) -> Matching[KernelSummary]:
    """The surest evidence is used first. A grid is weak evidence, since it follows the tile."""
    staying = {each.key for each in matching.old} & {each.key for each in matching.new}
    launches = Matching(
        [], *([each for each in side if each.launch] for side in (matching.old, matching.new))
    )
    numbers = {
        id(each): Counter(each.launch.numbers()) for each in (*launches.old, *launches.new) if each.launch
    }

    def score(old: KernelSummary, new: KernelSummary) -> float | None:
        assert old.launch
        assert new.launch
        ours, theirs = numbers[id(old)], numbers[id(new)]
        shared = (ours & theirs).total() / max((ours | theirs).total(), 1)
        apart = abs(log(_size(new) / _size(old)))
        named_alike = _given_name(old) and old.launch.name == new.launch.name
        if old.key != new.key and not named_alike and shared < 1 / 2 and apart > _SAME_WORK:
            return None
        hints = (old.key == new.key) + (old.code == new.code) + (old.launch.grid == new.launch.grid)
        hints += old.launch.count == new.launch.count
        return shared - apart + 0.02 * hints + 0.01 * (old.launch.name == new.launch.name)

    def closest(old: list[KernelSummary], new: list[KernelSummary]) -> Pairs[KernelSummary]:
        return best_first(sorted(old, key=_size), sorted(new, key=_size), score)

    evidence: tuple[Callable[[KernelSummary], Hashable], ...] = (
        lambda each: _given_name(each) and (each.key, _given_name(each)),
        lambda each: _given_name(each) and (each.key[1], _given_name(each)),
        lambda each: each.launch and (each.key, replace(each.launch, name=None, count=None, uncertain=None)),
        lambda each: (each.key, frozenset(numbers[id(each)].items())) if numbers[id(each)] else None,
        # A changed tile is often another instance of the same template.
        lambda each: (each.key[1], template_of(each)),
        lambda each: None if each.key in staying else (each.key[1], each.shape),
    )
    for key in evidence:
        launches = launches.within(key, closest)
    return matching.adding(launches.pairs)


def template_of(kernel: KernelSummary) -> str:
    return _TEMPLATE_ARGUMENTS.sub("", without_parameters(kernel.name))


def _given_name(kernel: KernelSummary) -> str | None:
    name = kernel.launch and kernel.launch.name
    return name if name and not _NUMBERED.fullmatch(name) else None


def _size(kernel: KernelSummary) -> float:
    """A measure of the launch's problem that its tile leaves alone."""
    work = kernel.work
    return max(
        (work.tensor_macs + work.stored + work.loaded * (not work.tensor_macs)) * kernel.launched_warps, 1
    )
