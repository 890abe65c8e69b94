"""The SM's connection to L2 and DRAM."""

from typing import Final

_CROWDING: Final = 2.5
"""DRAM's response time is this norm of its idle latency and the time to send all that is outstanding."""


class Route:
    """Where a transfer goes, and what that place gives one SM."""

    def __init__(
        self, latency: float, spread: float, load_rate: float, store_rate: float, in_dram: bool
    ) -> None:
        self.latency = latency
        self.spread = spread
        self.load_rate = load_rate
        self.store_rate = store_rate
        self.in_dram = in_dram


class Transfer:
    """What one instruction, or one stage of a ring, asks of the link."""

    def __init__(self, route: Route, inbound: float, outbound: float) -> None:
        self.route = route
        self.inbound = inbound
        """Cycles. DRAM has one bus for both directions, so a store to it counts here too."""
        self.outbound = outbound


class L2Link:
    def __init__(self) -> None:
        self.inbound_free = 0.0
        self.outbound_free = 0.0
        self.in_dram: list[tuple[float, float]] = []
        """When each outstanding transfer ends, and its cycles."""
        self.dram_cycles = 0.0

    def load(self, now: int, transfer: Transfer, lines_in_flight: int) -> int:
        """When the data is back. Slices lie near and far, and a warp waits for its slowest line."""
        route = transfer.route
        asked = max(self.outbound_free, float(now))
        self.outbound_free = asked + transfer.outbound
        latency = route.latency + route.spread * (lines_in_flight - 1) / (lines_in_flight + 1)
        self.inbound_free = max(self.inbound_free, asked) + transfer.inbound
        if route.in_dram:
            return int(max(self.inbound_free, self._from_dram(asked, transfer.inbound, latency)))
        return int(self.inbound_free + latency)

    def store(self, now: int, transfer: Transfer) -> int:
        """When the data has left the SM. L1 writes through, so every store comes this way."""
        self.outbound_free = max(self.outbound_free, float(now)) + transfer.outbound
        if not transfer.route.in_dram:
            return int(self.outbound_free)
        self.inbound_free = max(self.inbound_free, float(now)) + transfer.inbound
        return int(
            max(
                self.outbound_free,
                self._from_dram(float(now), transfer.inbound, 0.0) - transfer.route.latency,
            )
        )

    def _from_dram(self, now: float, cycles: float, latency: float) -> float:
        """Requests meet at random in DRAM's banks, so queues form well before its bus is full."""
        while self.in_dram and self.in_dram[0][0] <= now:
            self.dram_cycles -= self.in_dram.pop(0)[1]
        self.dram_cycles = max(0.0, self.dram_cycles) + cycles
        end: float = now + (latency**_CROWDING + self.dram_cycles**_CROWDING) ** (1 / _CROWDING)
        self.in_dram.append((end, cycles))
        return end
