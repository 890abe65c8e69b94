"""The units that an SM's schedulers share."""

from sassperf.machine.constants import Constants
from sassperf.timing.sm.async_tensor import AsyncTensorUnit
from sassperf.timing.sm.barriers import BarrierUnit
from sassperf.timing.sm.bulk_copy import BulkCopyUnit
from sassperf.timing.sm.l2_link import L2Link
from sassperf.timing.sm.load_store import LoadStoreUnit


class InOrderUnit:
    """A pipe behind a short queue. An instruction keeps its place there for a while after it starts."""

    def __init__(self, depth: int, hold: int) -> None:
        self.hold = hold
        self.free = 0
        self.places = [0] * depth

    def accepts_at(self) -> int:
        return self.places[0]

    def start(self, now: int, interval: int) -> int:
        start = max(now, self.free)
        self.free = start + interval
        self.places.pop(0)
        self.places.append(self.free + self.hold)
        return start


class SharedUnits:
    def __init__(self, constants: Constants) -> None:
        link = L2Link()
        self.memory = LoadStoreUnit(constants, link)
        self.lookup = InOrderUnit(constants.lookup_queue_depth, 0)
        self.barriers = BarrierUnit(constants, self.memory)
        self.tensor = AsyncTensorUnit(constants, self.memory.rival)
        self.copies = BulkCopyUnit(constants, link)
