"""One scheduler's register banks, reuse cache and result bus.

Each bank has one read port. Arithmetic reads its sources in order within a short window; matrix and
memory instructions book their cycles ahead. Whatever does not fit stops the whole scheduler.
"""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.op import Op, Read

_SLOTS: Final = 3
_HORIZON: Final = 56
"""Bookings are bits of one machine word."""
_MATRIX_RETRY: Final = 2
_QUEUED_READ_DELAY: Final = 3
_QUEUED_READ_INTERVAL: Final = 2


class Bank:
    def __init__(self) -> None:
        self.free = 0
        """The cycle after the last read by arithmetic."""
        self.booked = 0
        self.wanted = 0


class RegisterFile:
    def __init__(self, constants: Constants) -> None:
        self.window = constants.register_read_window
        self.banks = [Bank() for _ in range(constants.register_banks)]
        self.cache = [-1] * (_SLOTS * constants.register_banks)
        self.cache_owner = -1
        self.bus = 0
        self.origin = 0
        """The cycle that bit 0 of every booking stands for."""
        self.reads = 0

    def switch_to(self, warp: int) -> None:
        if warp != self.cache_owner:
            self.cache_owner = warp
            for entry in range(len(self.cache)):
                self.cache[entry] = -1

    def book_stream(self, now: int, ports: int, bus: int) -> None:
        """Adds what a running wgmma takes for its accumulators, from this cycle on."""
        self._move_to(now)
        self.bus |= bus
        for bank in self.banks:
            bank.booked |= ports

    def read_fixed(self, op: Op, now: int) -> int:
        """Books an arithmetic instruction, and returns the cycles for which the scheduler stops."""
        self._move_to(now)
        for read in op.reads:
            if not self._cached(read):
                self.banks[read.bank].wanted += read.cycles if op.is_matrix else read.count
        if op.is_matrix:
            delay = self._read_matrix(now)
        else:
            delay = self._read_in_window(now)
            held = op.freeze
            while (self.bus >> (delay + held - op.freeze)) & op.needs_bus:
                held += 1
            if held:
                for bank in self.banks:
                    bank.free += held if bank.free > now else 0
                delay += held
        if op.holds_bus and delay < 16:
            self.bus |= op.holds_bus << delay
        return delay

    def read_queued(self, op: Op, now: int) -> None:
        """An instruction of variable latency takes the cycles that arithmetic has left free."""
        self._move_to(now)
        cycle = _QUEUED_READ_DELAY
        for read in op.reads:
            bank = self.banks[read.bank]
            for _ in range(read.count):
                cycle = max(cycle, bank.free - now)
                while cycle < _HORIZON and (bank.booked >> cycle) & 1:
                    cycle += 1
                if cycle < _HORIZON:
                    bank.booked |= 1 << cycle
                cycle += _QUEUED_READ_INTERVAL

    def _cached(self, read: Read) -> bool:
        entry = read.bank * _SLOTS + read.slot
        hit = self.cache[entry] == read.register
        self.cache[entry] = read.register if read.reuse else -1
        return hit

    def _read_in_window(self, now: int) -> int:
        delay = 0
        for bank in self.banks:
            if bank.wanted:
                cycle = max(0, bank.free - now)
                while bank.wanted:
                    if not (bank.booked >> cycle) & 1:
                        bank.wanted -= 1
                    cycle += 1
                bank.free = now + cycle
                delay = max(delay, cycle - self.window)
        return delay

    def _read_matrix(self, now: int) -> int:
        delay = 0
        for bank in self.banks:
            taken = bank.booked | ((1 << min(_HORIZON, max(0, bank.free - now))) - 1)
            while (taken >> delay) & bank.wanted:
                delay += _MATRIX_RETRY
        for bank in self.banks:
            if delay < 16:
                bank.booked |= bank.wanted << delay
            bank.wanted = 0
        return delay

    def _move_to(self, now: int) -> None:
        passed = min(now - self.origin, 62)
        self.origin = now
        self.bus >>= passed
        for bank in self.banks:
            bank.booked >>= passed
