"""What a transfer beyond L1 costs, wherever global memory is taken to be."""

from sassperf.machine.constants import Constants
from sassperf.timing.sm.l2_link import Route, Transfer
from sassperf.timing.workload import MemoryLevel

LINE_BYTES = 128
_STORE_CYCLES_PER_LINE = 2


def route_of(constants: Constants, memory: MemoryLevel) -> Route:
    """Under `l1` whatever must pass L1 all the same finds L2."""
    if memory == "dram":
        rate = constants.dram_bytes_per_cycle
        return Route(constants.dram_latency, constants.dram_latency_spread, rate, rate, True)
    load_rate, store_rate = constants.l2_bytes_per_cycle, constants.store_bytes_per_cycle
    if memory == "l2-all":
        load_rate = min(load_rate, constants.l2_share_bytes_per_cycle)
        store_rate = min(store_rate, constants.store_share_bytes_per_cycle)
    return Route(constants.l2_latency, constants.l2_latency_spread, load_rate, store_rate, False)


def load_of(constants: Constants, memory: MemoryLevel, size: int, lines: int = 0) -> Transfer:
    """The SM asks for one line a cycle."""
    route = route_of(constants, memory)
    if route.in_dram:
        size = max(size, lines * constants.dram_access_bytes)
    return Transfer(route, size / route.load_rate, lines)


def store_of(constants: Constants, memory: MemoryLevel, size: int, lines: int = 0) -> Transfer:
    route = route_of(constants, memory)
    rate = constants.store_bytes_per_cycle if route.in_dram else route.store_rate
    outbound = max(size / rate, _STORE_CYCLES_PER_LINE * lines)
    return Transfer(route, load_of(constants, memory, size, lines).inbound if route.in_dram else 0, outbound)
