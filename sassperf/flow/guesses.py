"""Collects what a trace had to guess, and words it."""

from sassperf.assumptions import Assumption
from sassperf.flow.inputs import Inputs

_MESSAGES = {
    "addresses-unknown": "bank conflicts and coalescing cannot be known, since the addresses used at {} "
    "are set outside this listing; the accesses are taken to be free of conflicts and coalesced",
    "data-dependent-address": "the addresses used at {} depend on data, which is taken to be random",
    "unknown-shared-stride": "the lanes' distance in shared memory at {} is unknown; "
    "the accesses are taken to be free of bank conflicts",
    "unknown-stride": "the lanes' distance in memory at {} is unknown; it is taken to be large and aligned",
    "unknown-mask": "the lanes' index at {} passes an unknown mask, taken to keep its low bits",
    "aligned-base": "the pointers used at {} are taken to be aligned to 128 bytes",
    "guard-assumed": "guards are unknown at {}; bounds checks are taken to pass, as in a long loop",
    "slow-path-cold": "operands are taken to be ordinary, so that no slow path is entered at {}",
    "branch-taken": "the code is assumed to jump at {}",
    "branch-not-taken": "the code is assumed not to jump at {}",
    "branch-divergent": "each lane's data decides the way at {}; warps are taken to run both sides",
    "switch-case": "the listing has no jump table for {}; the case of middle length is taken",
    "inner-loop-trips": "one trip is counted for each inner loop of unknown length: {}",
    "inner-loop-cut": "only the first trips are counted for each inner loop too long to run out: {}",
    "call-not-followed": "what is called at {} is not in the listing, and its time is left out",
    "loop-not-reached": "no thread of this block gets past {} to the loop; all are taken to",
    "threads-assumed": "which threads get past {} to the loop rests on a guess",
    "tcgen05-shape": "the tcgen05 descriptor used at {} is not certain",
    "block-shape": "the code reads threadIdx.y, but the block is taken to lie along x",
}
_LISTED = 4


class Guesses:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._places: dict[str, set[int]] = {}
        self._doubts: dict[str, int] = {}
        self._details: dict[str, str] = {}

    def add(self, code: str, address: int, doubt: int = 0, detail: str = "") -> None:
        """`doubt` is one thread's, and names the parameters whose values would settle the matter."""
        self._places.setdefault(code, set()).add(address)
        self._doubts[code] = self._doubts.get(code, 0) | doubt
        self._details.setdefault(code, detail)

    def __contains__(self, code: str) -> bool:
        return code in self._places

    def assumptions(self) -> tuple[Assumption, ...]:
        return tuple(Assumption(code, self._message(code)) for code in _MESSAGES if code in self._places)

    def _message(self, code: str) -> str:
        message = _MESSAGES[code].format(_listing(sorted(self._places[code])))
        if self._details[code]:
            message += f"; {self._details[code]}"
        if offsets := self._inputs.parameters_in(self._doubts[code]):
            message += f" (depends on the parameter{'s' * (len(offsets) > 1)} at {_listing(offsets)})"
        return message


def _listing(numbers: list[int]) -> str:
    shown = ", ".join(f"{number:#x}" for number in numbers[:_LISTED])
    return shown if len(numbers) <= _LISTED else f"{shown} and {len(numbers) - _LISTED} more"
