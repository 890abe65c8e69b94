"""The figures of the timing model that belong to no single instruction. Times are in SM cycles."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Constants:
    schedulers: int
    register_banks: int
    shared_latency: float
    l1_latency: float
    l2_latency: float
    dram_latency: float
    dram_bytes_per_cycle: float
    """One SM's share, with all SMs at work."""
