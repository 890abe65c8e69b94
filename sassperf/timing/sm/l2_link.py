"""The SM's connection to L2 and DRAM."""

from sassperf.machine.constants import Constants


class L2Link:
    def __init__(self, constants: Constants) -> None:
        self.l2_latency = constants.l2_latency
        self.dram_latency = constants.dram_latency
        self.l2_spread = constants.l2_latency_spread
        self.dram_spread = constants.dram_latency_spread
        self.l2_rate = constants.l2_bytes_per_cycle
        self.dram_rate = constants.dram_bytes_per_cycle
        self.store_rate = constants.store_bytes_per_cycle
        self.inbound_free = 0.0
        self.outbound_free = 0.0

    def load(self, now: int, size: int, lines: int, lines_in_flight: int, in_dram: bool) -> int:
        """When the data is back. Slices lie near and far, and a warp waits for its slowest line."""
        self.outbound_free = max(self.outbound_free, float(now)) + lines
        spread = self.dram_spread if in_dram else self.l2_spread
        slowest = spread * (lines_in_flight - 1) / (lines_in_flight + 1)
        return int(self.receive(int(self.outbound_free) - lines, size, in_dram) + slowest)

    def receive(self, now: int, size: int, in_dram: bool) -> float:
        start = max(self.inbound_free, float(now))
        self.inbound_free = start + size / (self.dram_rate if in_dram else self.l2_rate)
        return self.inbound_free + (self.dram_latency if in_dram else self.l2_latency)

    def store(self, now: int, size: int, lines: int, in_dram: bool) -> int:
        """When the data has left the SM. L1 writes through, so every store comes this way."""
        cycles = max(size / self.store_rate, 2.0 * lines)
        self.outbound_free = max(self.outbound_free, float(now)) + cycles
        if not in_dram:
            return int(self.outbound_free)
        self.inbound_free = max(self.inbound_free, float(now)) + size / self.dram_rate
        return int(max(self.outbound_free, self.inbound_free - self.dram_latency))
