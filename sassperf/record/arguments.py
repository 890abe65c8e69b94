"""Turns a launch's raw parameters into arguments: what the kernel can read, with buffers for pointers."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby

from sassperf.cfg.data_uses import Place
from sassperf.isa.contents import Contents
from sassperf.isa.launch import POINTER_BYTES, Argument, Buffer
from sassperf.isa.structures import structure
from sassperf.record.code import Analysed
from sassperf.record.events import LaunchFields, Pointer

# What a plain buffer promises, as cudaMalloc does. No coarser alignment changes an estimate.
ALIGNMENT = 256
# The launch file's limit. Only a reservation of addresses is larger.
_SMALL_NUMBER = 1 << 16
"""A lower half below this is a size or a stride, even if a stale upper half points it into a buffer."""
_LARGEST_BUFFER = 1 << 40


class Arguments:
    def __init__(self, launch: LaunchFields, code: Analysed | None) -> None:
        """Without the code, only pointers and parameters that are no larger than one are known."""
        self._values = [bytes.fromhex(each) for each in launch.parameters]
        if code and len(self._values) == len(code.kernel.resources.parameters):
            self._read = code.reads.of_launch(self._values, launch.grid, launch.block)
        else:
            self._read = [set(range(len(each) * (len(each) <= POINTER_BYTES))) for each in self._values]
            for each in launch.pointers:
                self._read[each.parameter].update(range(each.offset, each.offset + POINTER_BYTES))
        self.pointers = self._pointers(launch.pointers, code.accessed if code else None)

    def identity(self) -> object:
        """The same work on other buffers is the same launch.

        So a pointer is reduced to its alignment, and to the first pointer into the same bytes, which tells a
        launch in place from one that is not. Two that bound a range keep their distance.
        """
        first: dict[int, int] = {}
        starts: dict[int, int] = {}
        pointers = []
        for number, each in enumerate(self.pointers):
            start = starts.setdefault(each.start, each.address)
            distance = each.address - start if (each.parameter, each.offset) in self._limits else None
            same = first.setdefault(each.address // ALIGNMENT, number)
            pointers.append((each.parameter, each.offset, each.address % ALIGNMENT, same, distance))
        return tuple(pointers), tuple(tuple(self._runs(index)) for index in range(len(self._values)))

    def arguments(self, contents: Mapping[Place | str, Contents]) -> tuple[Argument, ...]:
        users = Counter(each.start for each in self.pointers)
        numbers: dict[int, int] = {}
        parts: list[list[tuple[int, bytes | Buffer]]] = [
            list(self._runs(n)) for n in range(len(self._values))
        ]
        for index, at, address, start, size in self.pointers:
            held, offset = contents.get((index, at)), address - start
            held = held if held and held.size else None  # The launch loads none of it.
            is_alone = users[start] == 1 and len(self._values[index]) == POINTER_BYTES and offset < size
            if is_alone and address % ALIGNMENT == 0:
                buffer = Buffer(size - offset, held)
            else:
                buffer = Buffer(size, held, numbers.setdefault(start, len(numbers)), offset)
            parts[index].append((at, buffer))
        return tuple(
            structure(len(value), own) if own else None
            for value, own in zip(self._values, parts, strict=True)
        )

    def _pointers(self, found: list[Pointer], accessed: frozenset[Place] | None) -> list[Pointer]:
        def is_read(pointer: Pointer, size: int) -> bool:
            return self._read[pointer.parameter].issuperset(range(pointer.offset, pointer.offset + size))

        # The length of a range needs only the lower halves of its ends. Alone, such a half is taken to be a
        # number, with something stale after it.
        whole = {each.start for each in found if is_read(each, POINTER_BYTES)}
        ends = {each.start + each.size: each for each in found if each.start in whole}
        pointers = []
        self._limits: set[Place] = set()
        for each in found:
            is_limit = accessed is not None and (each.parameter, each.offset) not in accessed
            if is_limit and (
                before := ends.get(each.address)
            ):  # It also is where the next allocation starts.
                each = each._replace(start=before.start, size=before.size)
            is_end = is_read(each, POINTER_BYTES // 2) and each.address % (1 << 32) >= _SMALL_NUMBER
            if (
                each.start in whole
                and (is_end or is_read(each, POINTER_BYTES))
                and each.size < _LARGEST_BUFFER
            ):
                pointers.append(each)
                self._limits |= {(each.parameter, each.offset)} if is_limit else set()
        return pointers

    def _runs(self, index: int) -> Iterator[tuple[int, bytes]]:
        """The bytes that are read, and are no pointer's."""
        taken = {
            each.offset + n for each in self.pointers if each.parameter == index for n in range(POINTER_BYTES)
        }
        for _, run in groupby(enumerate(sorted(self._read[index] - taken)), lambda each: each[1] - each[0]):
            offsets = [offset for _, offset in run]
            yield offsets[0], self._values[index][offsets[0] : offsets[-1] + 1]


def written(code: Analysed | None, pointers: list[Pointer]) -> list[Pointer | str] | None:
    """The pointers and the variables through which a launch may write. None is anywhere."""
    if code is None:
        return None
    found: set[Pointer | str] = set()
    for places, variables, loaded in code.uses.stores:
        own: set[Pointer | str] = {
            *variables,
            *(each for each in pointers if (each.parameter, each.offset) in places),
        }
        if loaded and not own:
            return None
        found |= own
    return list(found)
