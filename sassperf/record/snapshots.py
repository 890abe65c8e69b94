"""For `record --contents`: chooses what is copied just before each launch, and holds it in memory."""

import re
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from sassperf.cfg.data_uses import Place
from sassperf.demangle import names_kernel
from sassperf.isa.contents import Values
from sassperf.record.arguments import ALIGNMENT, Arguments, written
from sassperf.record.code import Analysed, Code
from sassperf.record.events import Overwrite, Pointer, Profiler, Upcoming
from sassperf.record.journal import Journal

_NEVER, _NOT_NOW = -1, 0
# What comes before a profiler's start is thrown away then, so the program waits no longer than this for it.
_WARM_UP_SECONDS = 15
# An allocator's block reaches far past the array that a kernel reads, so much more is copied than is stored.
_MOST_HELD = 4 << 30


Snapshot = Mapping[Place | str, Values]
"""By a pointer's place, or by a variable's name."""


class _Request(NamedTuple):
    name: Place | str
    address: int
    size: int


@dataclass(slots=True)
class _Overwritten:
    """What a graph's earlier nodes may write."""

    sequence: int = 0
    addresses: list[int] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)
    anywhere: bool = False


class Snapshots:
    def __init__(
        self, code: Code, limit: int, wanted: re.Pattern[str] | None, whole_program: bool, is_patient: bool
    ) -> None:
        """`limit` is the most bytes that the recording may have."""
        self.limit, self.largest = limit, limit // 2
        self.taken: dict[int, Snapshot] = {}
        self.ran_out_of_time = self.ran_out_of_room = False
        self._code, self._wanted, self._whole_program = code, wanted, whole_program
        self._patience = float("inf") if is_patient or whole_program else _WARM_UP_SECONDS
        self._is_past_warm_up = False
        self._lock, self._counter = threading.Lock(), count(1)
        self._tickets: dict[int, tuple[Profiler, list[_Request], float]] = {}
        self._numbers: dict[tuple[Profiler, object], int] = {}
        self._held: dict[bytes, Values] = {}
        self._seen: set[object] = set()
        self._overwritten: dict[Journal, _Overwritten] = {}

    def wanted(self, journal: Journal, launch: Upcoming) -> list[object]:
        """A ticket, and then a variable's name or `-`, an address and a size for each copy."""
        began, is_early = time.monotonic(), launch.profiler == Profiler.UNTOUCHED
        if is_early and self._is_past_warm_up:
            return [_NOT_NOW]
        is_wanted = not self._wanted or names_kernel(self._wanted, journal.name_of(launch.kernel))
        if not is_wanted and not launch.sequence:
            return [_NEVER]
        earlier = self._earlier(journal, launch.sequence)
        kernel, is_hurried = journal.kernel(launch.kernel), is_early and self._patience <= 0
        if kernel and is_hurried and not self._code.expect([kernel]):
            self.ran_out_of_time = earlier.anywhere = True
            return [_NOT_NOW]
        shape = (journal, launch.kernel, launch.grid)
        if is_hurried and shape in self._seen:
            self.ran_out_of_time = earlier.anywhere = True
            return [_NOT_NOW]
        self._seen.add(shape)
        code = kernel and self._code.analysed(kernel)
        self._patience -= time.monotonic() - began
        if not isinstance(code, Analysed):
            earlier.anywhere = True
            return [_NEVER]
        pointers = Arguments(launch, code).pointers
        requests = list(self._requests(code, pointers, earlier)) if is_wanted else []
        stores = written(code, pointers)
        earlier.anywhere |= stores is None
        earlier.addresses += [each.address for each in stores or () if isinstance(each, Pointer)]
        earlier.variables |= {each for each in stores or () if isinstance(each, str)}
        if not requests:
            return [_NOT_NOW if any(code.uses.steering) else _NEVER]
        if sum(map(len, list(self._held))) > max(_MOST_HELD, 4 * self.limit):
            self.ran_out_of_room = True
            return [_NOT_NOW]
        self._tickets[ticket := next(self._counter)] = launch.profiler, requests, time.monotonic()
        words = ((name if isinstance(name, str) else "-", address, size) for name, address, size in requests)
        return [ticket, *(word for each in words for word in each)]

    def overwrite(self, journal: Journal, event: Overwrite) -> None:
        earlier = self._earlier(journal, event.sequence)
        earlier.addresses.append(event.address)
        earlier.anywhere |= not event.address

    def take(self, ticket: int, copies: list[bytes]) -> int:
        """Equal copies get the same number, so that the launch is counted and not sent again."""
        profiler, requests, asked = self._tickets.pop(ticket)
        with self._lock:
            contents = {
                request.name: self._held.setdefault(data, Values(data, len(data)))
                for request, data in zip(requests, copies, strict=True)
                if data
            }
            number = self._numbers.setdefault((profiler, tuple(contents.items())), ticket)
            self.taken[number] = contents
        self._patience -= time.monotonic() - asked
        return number

    def forget_warm_up(self) -> None:
        if self._whole_program or self._is_past_warm_up:
            return
        with self._lock:
            self._is_past_warm_up, self.ran_out_of_time, self.ran_out_of_room = True, False, False
            self.taken, self._numbers, self._held = {}, {}, {}

    def _earlier(self, journal: Journal, sequence: int) -> _Overwritten:
        if not sequence:
            return _Overwritten()
        if self._overwritten.get(journal, _Overwritten()).sequence != sequence:
            self._overwritten[journal] = _Overwritten(sequence)
        return self._overwritten[journal]

    def _requests(self, code: Analysed, pointers: list[Pointer], earlier: _Overwritten) -> Iterator[_Request]:
        places, names, _ = code.uses.steering
        others = [
            each.address for each in pointers if (each.parameter, each.offset) in code.accessed - places
        ]
        steering = [each.address for each in pointers if (each.parameter, each.offset) in places]
        for index, offset, address, start, size in pointers if not earlier.anywhere else ():
            if (index, offset) not in places or any(start <= each <= address for each in earlier.addresses):
                continue
            # An array ends no later than where the next begins.
            following = [each for each in others if each > address and each % ALIGNMENT == 0]
            following += [each for each in steering if each > address]
            following += [each for each in earlier.addresses if each > address]
            if length := min(start + size, address + self.largest, *following) - address:
                yield _Request((index, offset), address, length)
        for variable in code.kernel.variables:
            is_stale = variable.name in earlier.variables or (earlier.anywhere and variable.bank is None)
            if variable.name in names and not is_stale:
                yield _Request(variable.name, 0, min(variable.size, self.largest))
