"""Fits a library's long kernel names into a column, so that they can still be told apart."""

import re
from collections import Counter
from collections.abc import Sequence

from sassperf.report.text import shorten

_WORD = re.compile(r"[^\W_]+[\W_]*|[\W_]+")
_GAP = ".."


def distinct_names(names: Sequence[str], width: int) -> list[str]:
    """A name that is too long keeps the words that fewest of the other names have."""
    words = {name: _WORD.findall(name) for name in names}
    names_with = Counter(word for each in words.values() for word in set(each))
    fitted = {
        name: name if len(name) <= width else _abridged(each, names_with, width)
        for name, each in words.items()
    }
    return [fitted[name] for name in names]


def _abridged(words: list[str], names_with: Counter[str], width: int) -> str:
    kept: set[int] = set()
    length = len(_GAP)
    by_worth = sorted(range(len(words)), key=lambda index: (index > 0, names_with[words[index]], index))
    for index in by_worth:
        # A word between two gaps splits one in two; one between two kept words closes a gap.
        beside = (index == 0 or index - 1 in kept) + (index == len(words) - 1 or index + 1 in kept)
        longer = length + len(words[index]) + (1 - beside) * len(_GAP)
        if longer <= width:
            kept.add(index)
            length = longer
    if not kept:
        return shorten("".join(words), width)
    pieces = (word if n in kept else _GAP * (n == 0 or n - 1 in kept) for n, word in enumerate(words))
    return "".join(pieces)
