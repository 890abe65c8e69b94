"""Pairs the items of two lists, in a time that grows no faster than their length."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Pairs = list[tuple[Item, Item]]

# In a long list, an item is scored against those that stand this near to its own place.
_REACH = 32


class Matching(NamedTuple, Generic[Item]):
    pairs: Pairs[Item]
    old: list[Item]
    """Those without a partner."""
    new: list[Item]

    def within(
        self, key: Callable[[Item], Hashable], pair: Callable[[list[Item], list[Item]], Pairs[Item]]
    ) -> "Matching[Item]":
        """Pairs what is left within each group of one key. A key of None is no group."""
        groups: dict[Hashable, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((self.old, self.new)):
            for item in items:
                groups[key(item)][side].append(item)
        groups.pop(None, None)
        return self.adding([each for old, new in groups.values() if old and new for each in pair(old, new)])

    def adding(self, pairs: Pairs[Item]) -> "Matching[Item]":
        olds, news = {id(old) for old, _ in pairs}, {id(new) for _, new in pairs}
        return Matching(
            self.pairs + pairs,
            [each for each in self.old if id(each) not in olds],
            [each for each in self.new if id(each) not in news],
        )


def best_first(
    old: Sequence[Item], new: Sequence[Item], score: Callable[[Item, Item], float | None]
) -> Pairs[Item]:
    """Both lists are in an order that keeps like items near each other. A score of None forbids a pair."""
    rest = Matching([], list(old), list(new))
    while pairs := _best_nearby(rest.old, rest.new, score):
        rest = rest.adding(pairs)
    return rest.pairs


def _best_nearby(
    old: list[Item], new: list[Item], score: Callable[[Item, Item], float | None]
) -> Pairs[Item]:
    scored = []
    reach = _REACH + len(new) // max(len(old), 1)
    for first, before in enumerate(old):
        middle = first * len(new) // len(old)
        for second in range(max(middle - reach, 0), min(middle + reach + 1, len(new))):
            if (value := score(before, new[second])) is not None:
                scored.append((-value, abs(second - middle), first, second))
    partners: dict[int, int] = {}
    taken = set()
    for _, _, first, second in sorted(scored):
        if first not in partners and second not in taken:
            partners[first] = second
            taken.add(second)
    return [(old[first], new[second]) for first, second in partners.items()]
