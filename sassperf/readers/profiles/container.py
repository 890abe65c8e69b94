"""Walks a report's blocks, holding one message in memory at a time."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from sassperf.errors import InputError
from sassperf.isa.launch import Sizes
from sassperf.readers.profiles import messages

_MAGIC_BYTES = _LENGTH_BYTES = 4
_MESSAGE_BYTES = 512 << 20


class Module(NamedTuple):
    """A cubin as the driver loaded it. It is stored once; a later entry with its `id` only adds symbols."""

    id: int
    cubin: bytes
    addresses: dict[int, int]
    """Where functions were loaded, by their places in the symbol table. Older reports have none."""


class Result:
    """One profiled launch."""

    def __init__(self, message: Any, metric_names: Sequence[str]) -> None:
        self.kernel: str = message.kernel.decode(errors="replace")
        self.module: int = message.source.id
        self.grid: Sizes = (message.grid.x, message.grid.y, message.grid.z)
        self.block: Sizes = (message.block.x, message.block.y, message.block.z)
        known = len(metric_names)
        self._metrics = {metric_names[each.name]: each for each in message.metrics if each.name < known}

    def number(self, *names: str) -> float | None:
        """The first of these metrics that was collected."""
        values = (_number(self._metrics[name].value) for name in names if name in self._metrics)
        return next((value for value in values if value is not None), None)

    def whole(self, *names: str) -> int | None:
        value = self.number(*names)
        return None if value is None else round(value)

    def text(self, name: str) -> str:
        return self._metrics[name].value.text.decode(errors="replace") if name in self._metrics else ""

    def instances(self, *names: str) -> dict[int, int]:
        """The values, by address or index, of the first of these metrics that was collected."""
        found = next((self._metrics[name].instances for name in names if name in self._metrics), ())
        return {round(_number(each.key) or 0): round(_number(each.value) or 0) for each in found}


def _number(value: Any) -> float | None:
    numbers = (each for _, each in value.ListFields() if isinstance(each, int | float))
    return next((each for each in numbers if isfinite(each) and each >= 0), None)


def read_report(chunks: Iterator[bytes], input: str) -> Iterator[Module | Result | int]:
    """A number counts ranges, which are passed over. Raises InputError where the rest cannot be read."""
    stream = _Stream(chunks, input)
    stream.take(_MAGIC_BYTES)
    stream.message(messages.FileHeader)
    metric_names: list[str] = []
    while not stream.has_ended():
        block = stream.message(messages.Block)
        end = stream.position + block.payload
        metric_names += (name.decode(errors="replace") for name in block.metric_names.names)
        for _ in range(block.sources):
            source = stream.message(messages.Source, end)
            addresses = {each.index: each.address for each in source.symbols.entries}
            yield Module(source.id, source.cubin, addresses)
        for _ in range(block.results):
            yield Result(stream.message(messages.Result, end), metric_names)
        if block.ranges:
            yield block.ranges
        stream.skip_to(end)


class _Stream:
    def __init__(self, chunks: Iterator[bytes], input: str) -> None:
        self._chunks = chunks
        self._input = input
        self._held = bytearray()
        self.position = 0

    def has_ended(self) -> bool:
        return not self._hold(1)

    def take(self, size: int) -> bytearray:
        if not self._hold(size):
            ends = self.position + len(self._held)
            raise InputError(self._input, f"the report is cut short at byte {ends:,}")
        taken = self._held[:size]
        del self._held[:size]
        self.position += size
        return taken

    def skip_to(self, position: int) -> None:
        while self.position < position:
            self.take(min(position - self.position, len(self._held) or 1))

    def message(self, kind: Any, end: int | None = None) -> Any:
        damaged = f"the report is damaged at byte {self.position:,}"
        size = int.from_bytes(self.take(_LENGTH_BYTES), "little")
        if end is not None and self.position + size > end:
            raise InputError(self._input, f"{damaged}: a record runs past its block")
        if size > _MESSAGE_BYTES:
            raise InputError(
                self._input, f"{damaged}: a record is over the limit of {_MESSAGE_BYTES:,} bytes"
            )
        try:
            return kind.FromString(bytes(self.take(size)))
        except DecodeError:
            raise InputError(self._input, f"{damaged}: a record is no protobuf message") from None

    def _hold(self, size: int) -> bool:
        while len(self._held) < size and (chunk := next(self._chunks, None)) is not None:
            self._held += chunk
        return len(self._held) >= size
