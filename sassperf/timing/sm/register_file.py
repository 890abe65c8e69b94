"""One scheduler's register banks, operand latches and result bus.

Each bank has one read port. Arithmetic reads its sources within a short window; matrix and memory
instructions book their cycles ahead. Whatever does not fit stops the whole scheduler.
"""

from typing import Final

from sassperf.machine.constants import Constants
from sassperf.timing.sm.op import TENSOR, Op, Read

_SLOTS: Final = 3
_HORIZON: Final = 40
"""Bookings are bits of one machine word, so none lies further ahead."""
_LONGEST_DELAY: Final = 16
_QUEUED_READ_DELAY: Final = 3
_QUEUED_READ_INTERVAL: Final = 2


class Latch:
    """Holds what one operand slot has read from one bank, until its instruction leaves.

    With a reuse flag the value stays after that, which is all that the reuse cache is.
    """

    def __init__(self) -> None:
        self.register = -1
        self.owner = -1
        """Which run of one warp's instructions the value belongs to."""
        self.free = 0


class Bank:
    def __init__(self) -> None:
        self.booked = 0
        self.wanted = 0
        self.written = 0
        """The bookings of its write port."""
        self.latches = [Latch() for _ in range(_SLOTS)]
        self.tensor_latches = [Latch() for _ in range(_SLOTS)]


class RegisterFile:
    def __init__(self, constants: Constants) -> None:
        self.window = constants.register_read_window
        self.write_delay = constants.register_write_delay
        self.banks = [Bank() for _ in range(constants.register_banks)]
        self.warp = -1
        self.run = 0
        self.bus = 0
        self.origin = 0
        """The cycle that bit 0 of every booking stands for."""

    def switch_to(self, warp: int) -> None:
        if warp != self.warp:
            self.warp = warp
            self.run += 1

    def book_stream(self, now: int, cycles: int) -> None:
        """Adds what a running wgmma takes for its accumulators, from this cycle on."""
        self._move_to(now)
        self.bus |= cycles
        for bank in self.banks:
            bank.booked |= cycles

    def read_fixed(self, op: Op, written: list[int], now: int) -> int:
        """Books an arithmetic instruction, and returns the cycles for which the scheduler stops."""
        self._move_to(now)
        delay = self._read_matrix(op) if op.is_matrix else self._read_in_window(op, written, now)
        while (self.bus >> delay) & op.needs_bus:
            delay += 1
        self.bus |= op.holds_bus << min(delay, _LONGEST_DELAY)
        leaves = delay
        delay += op.freeze
        for register in op.results:
            written[register] = now + leaves
            self.banks[register % len(self.banks)].written |= 1 << min(leaves + self.write_delay, _HORIZON)
            leaves = delay  # The upper half of a wide result comes after the freeze.
        for read in op.reads:
            latch = self._latch(op, read)
            latch.register = read.register if read.reuse else -1
            latch.owner = self.run
            latch.free = now + delay + self.window
        return delay

    def read_queued(self, op: Op, now: int) -> int:
        """An instruction of variable latency takes the cycles that arithmetic has left free."""
        self._move_to(now)
        cycle = _QUEUED_READ_DELAY + (op.reads[0].slot > 0)
        due = cycle
        for read in op.reads:
            bank = self.banks[read.bank]
            for _ in range(read.count):
                due += _QUEUED_READ_INTERVAL
                cycle = _first_free(bank.booked, cycle)
                bank.booked |= 1 << min(cycle, _HORIZON)
                cycle += _QUEUED_READ_INTERVAL
        return cycle - due

    def write_loaded(self, op: Op, now: int) -> int:
        """Loaded data takes the write ports' idle cycles. Returns how much later that makes it."""
        self._move_to(now)
        banks = len(self.banks)
        cycle = 0
        for count, register in enumerate(op.loaded):
            bank = self.banks[register % banks]
            if count and not count % banks:
                cycle += 1
            cycle = min(_first_free(bank.written, cycle), _HORIZON)
            bank.written |= 1 << cycle
        return max(0, cycle - (len(op.loaded) - 1) // banks)

    def _read_in_window(self, op: Op, written: list[int], now: int) -> int:
        """Each operand takes the first free cycle in which it can be had. Late ones delay the rest."""
        last_stage = self.window - 1
        last = 0
        for read in op.reads:
            latch = self._latch(op, read)
            if self._holds(latch, read):
                read.earliest = -1
                continue
            # A result still on its way is forwarded in the last stage, and takes the port for that.
            read.in_bank = written[read.register] + self.write_delay - now
            read.earliest = min(last_stage, max(0, max(latch.free - now, read.in_bank)))
            if op.freeze and read.in_bank <= self.window:
                # A wide multiply has a result forwarded at once or not at all, and reads a stage early.
                last = max(last, read.in_bank + 1)
        for stage in range(self.window):
            for read in op.reads:
                if read.earliest == stage:
                    last = max(last, self._book(read))
        return max(0, last - last_stage)

    def _book(self, read: Read) -> int:
        """Returns the cycle of its last register."""
        bank = self.banks[read.bank]
        cycle = read.earliest
        for _ in range(read.count):
            cycle = _first_free(bank.booked, cycle)
            if self.window <= cycle < read.in_bank <= self.window + 1:
                # It has missed its forwarding, and waits until the value is in the bank.
                cycle = _first_free(bank.booked, read.in_bank)
            bank.booked |= 1 << min(cycle, _HORIZON)
        return cycle

    def _read_matrix(self, op: Op) -> int:
        """Fragments are read at fixed cycles, so the whole instruction waits until those are free."""
        for read in op.reads:
            if not self._holds(self._latch(op, read), read):
                self.banks[read.bank].wanted |= read.cycles
        delay = 0
        while delay < _LONGEST_DELAY and self._collides(delay):
            delay += 1
        for bank in self.banks:
            bank.booked |= bank.wanted << delay
            bank.wanted = 0
        return delay

    def _collides(self, delay: int) -> bool:
        collisions = 0
        for bank in self.banks:
            collisions |= (bank.booked >> delay) & bank.wanted
        return collisions != 0

    def _holds(self, latch: Latch, read: Read) -> bool:
        return latch.register == read.register and latch.owner == self.run

    def _latch(self, op: Op, read: Read) -> Latch:
        bank = self.banks[read.bank]
        return bank.tensor_latches[read.slot] if op.pipe == TENSOR else bank.latches[read.slot]

    def _move_to(self, now: int) -> None:
        passed = min(now - self.origin, 62)
        self.origin = now
        self.bus >>= passed
        for bank in self.banks:
            bank.booked >>= passed
            bank.written >>= passed


def _first_free(booked: int, cycle: int) -> int:
    while (booked >> cycle) & 1:
        cycle += 1
    return cycle
