"""The SM's connection to L2 and DRAM."""


class Route:
    """Where a transfer goes."""

    def __init__(self, latency: float, spread: float, crowding: float = 0.0) -> None:
        self.latency = latency
        self.spread = spread
        self.crowding = crowding
        """Where all SMs compete, a response takes this norm of the idle latency and the backlog."""


class Transfer:
    """The cycles that one instruction, or one stage of a ring, takes of each resource on its way."""

    def __init__(self, route: Route, inbound: float, outbound: float, shared: float) -> None:
        self.route = route
        self.inbound = inbound
        self.outbound = outbound
        self.shared = shared
        """Of the SM's share of L2 or DRAM, which serves both directions. 0 for an SM that is alone."""


class L2Link:
    def __init__(self) -> None:
        self.inbound_free = 0.0
        self.outbound_free = 0.0
        self.share_free = 0.0
        self.outstanding: list[tuple[float, float]] = []
        """When each transfer ends, and the cycles that it takes of the share."""
        self.outstanding_cycles = 0.0

    def busy_until(self) -> int:
        return int(max(self.inbound_free, self.outbound_free, self.share_free))

    def load(self, now: int, transfer: Transfer, lines_in_flight: int) -> int:
        """When the data is back. Slices lie near and far, and a warp waits for its slowest line."""
        route = transfer.route
        asked = max(self.outbound_free, float(now))
        self.outbound_free = asked + transfer.outbound
        self.inbound_free = max(self.inbound_free, asked) + transfer.inbound
        latency = route.latency + route.spread * (lines_in_flight - 1) / (lines_in_flight + 1)
        back = self.inbound_free + latency
        if transfer.shared:
            back = max(back, self._among_others(asked, transfer, latency + transfer.inbound))
        return int(back)

    def store(self, now: int, transfer: Transfer) -> int:
        """When the data has left the SM. L1 writes through."""
        self.outbound_free = max(self.outbound_free, float(now)) + transfer.outbound
        if not transfer.shared:
            return int(self.outbound_free)
        latency = transfer.route.latency
        return int(max(self.outbound_free, self._among_others(float(now), transfer, latency) - 2 * latency))

    def _among_others(self, now: float, transfer: Transfer, latency: float) -> float:
        """Requests meet at random in slices and banks, so queues form before the bandwidth is used up."""
        while self.outstanding and self.outstanding[0][0] <= now:
            self.outstanding_cycles -= self.outstanding.pop(0)[1]
        self.outstanding_cycles = max(0.0, self.outstanding_cycles) + transfer.shared
        self.share_free = max(self.share_free, now) + transfer.shared
        power = transfer.route.crowding
        response: float = (latency**power + self.outstanding_cycles**power) ** (1 / power)
        end = max(now + response, self.share_free)
        self.outstanding.append((end, transfer.shared))
        return end
