"""A whole launch of an analysed kernel: where its time goes, by instruction and by loop."""

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING

from sassperf.analysis.bounds import Loads, loads_of
from sassperf.analysis.checks import OVER_PEAK
from sassperf.analysis.hold_ups import hold_ups
from sassperf.analysis.iterations import Iteration, assumptions_in, iteration_of
from sassperf.analysis.l1_size import l1_for_launch
from sassperf.analysis.launch_estimates import estimate_launch
from sassperf.analysis.overruns import without_guessed_overruns
from sassperf.assumptions import Assumption
from sassperf.cfg.loops import Loop, find_loops
from sassperf.core import _native
from sassperf.core.code import Code
from sassperf.core.guesses import Guess, code_of
from sassperf.core.machine import STALL_NAMES
from sassperf.core.profile import Change, InstructionProfile
from sassperf.core.runs import Placement, Run
from sassperf.core.views import View
from sassperf.errors import InputError
from sassperf.estimates import LaunchEstimate
from sassperf.isa.properties import opcodes, semantic_of
from sassperf.lazy import cached_property
from sassperf.options import MemoryLevel

if TYPE_CHECKING:
    from sassperf.analysis.kernels import KernelAnalysis

_ASSUMED_LENGTHS = ("iterations-assumed", "polling-succeeds")
_ON_DATA = ("data-dependent-address", "even-segments", "random-data")
_CHECK_LAUNCH = "check its block, its cluster and its parameters, and give those that are unknown"


class LaunchAnalysis:
    """Without a grid, of one SM's blocks. Totals are the busiest SM's, unless noted.

    Raises InputError for a launch that deadlocks.
    """

    def __init__(self, owner: "KernelAnalysis", code: Code, effort: float = 1) -> None:
        self.owner, self.gpu, self.alone = owner, owner.gpu, code.setup.grid is None
        residency, l1_lines = owner.residency, l1_for_launch(owner.gpu, owner.residency)
        room, warm = residency.room, owner.options.caches == "warm"
        most = room.blocks_apart_from("warps", "registers") if residency.cluster == 1 else 0
        placement = Placement(owner.sms, room.blocks_per_sm, l1_lines, warm, most_blocks=most)
        if self.alone:
            placement = Placement(1, residency.blocks, l1_lines, True, owner.options.memory)
        self.run = Run(code, self.gpu, placement, effort=effort)
        self.view = View(self.run)
        self._refuse_deadlock([*self.run.survey.guesses(), *self.run.interpreted.guesses()])
        self.result = self.run.time()
        self._refuse_deadlock(self.result.guesses())
        self._loops = self.result.loops
        self.whole = self.totals_of(None)
        self._changed: list[tuple[Change, _native.Result]] = []

    def _refuse_deadlock(self, guesses: list[Guess]) -> None:
        waits = [address for guess, address, _ in guesses if guess == _native.Guess.deadlock_broken]
        if waits and not self.alone:
            kernel, launch = self.owner.listed, self.owner.launch
            on_data = any(code_of(guess) in _ON_DATA for guess, *_ in guesses)
            cure = "guesses about data led there, so give the buffers' contents" if on_data else _CHECK_LAUNCH
            places = ", ".join(f"{address:#x}" for address in sorted(set(waits)))
            cause = f"the launch deadlocks, so it has no time: warps wait for ever at {places}; {cure}"
            raise InputError(kernel.input, cause, kernel=(launch and launch.name) or kernel.name)

    def totals_of(self, loop: Loop | None) -> _native.LoopTotals:
        return self._loops[self.run.code.number_of(loop)]

    @cached_property
    def totals(self) -> dict[int, _native.Totals]:
        """By address, for the instructions that run."""
        instructions = self.owner.kernel.instructions
        return {instructions[each.instruction].address: each for each in self.result.instructions}

    @cached_property
    def estimate(self) -> LaunchEstimate:
        return estimate_launch(self)

    @property
    def overhead(self) -> int:
        constants = self.gpu.constants
        if self.alone:
            return 0
        return constants.repeated_launch_overhead if self.run.placement.warm else constants.launch_overhead

    @property
    def cycles(self) -> float:
        return self.overhead + self.result.cycles

    @cached_property
    def sm_loads(self) -> Loads:
        """A launch counts what goes past L1 as it happens, so that is left out."""
        return loads_of(self.whole.demand | {"l2_loads": 0, "l2_stores": 0}, self.gpu.constants.schedulers)

    @property
    def outruns_the_sm(self) -> bool:
        """A lone wave that stands for thousands may have had a pipe to itself, as its neighbours started."""
        return max(self.sm_loads.bounds.values(), default=0) > OVER_PEAK * self.cycles

    @property
    def dram_bytes(self) -> tuple[float, float]:
        """Those that are read and written, local memory's included."""
        survey, result = self.run.survey, self.result
        return survey.dram_read_bytes + result.spills_read, survey.dram_write_bytes + result.spills_written

    def what_if(self, change: Change) -> float:
        """The launch's cycles with this change."""
        return self.overhead + self.changed(change).cycles

    def changed(self, change: Change) -> _native.Result:
        """Lint and `explain` ask for some of the same changes."""
        result = next((result for each, result in self._changed if each == change), None)
        if result is None:
            self._changed.append((change, result := self.run.time(change, self._coalesced_dram(change))))
        return result

    def _coalesced_dram(self, change: Change) -> dict[int, float]:
        """Loads are pooled, and so are stores: the first of an unrolled loop pays for the others' lines."""
        instructions = self.owner.kernel.instructions
        moved: dict[int, float] = {}
        changed = [self.totals[address] for address in change.coalesced if address in self.totals]
        for loads in (True, False):
            own = [
                each
                for each in changed
                if (semantic_of(instructions[each.instruction].operation) != "store") == loads
            ]
            if used := sum(each.used_bytes for each in own):
                share = min(1, sum(each.dram_bytes for each in own) / (used * self.result.scale))
                for each in own:
                    runs = each.tally.executions if self.run.counted else each.addressed
                    moved[each.instruction] = share * each.used_bytes / (runs or 1)
        return moved

    @property
    def blocks(self) -> int:
        """Those that start."""
        run = self.run
        return run.placement.blocks_per_sm if self.alone else run.survey.clusters * prod(run.setup.cluster)

    @cached_property
    def profile(self) -> Mapping[int, InstructionProfile]:
        """By address, for the instructions that run."""
        return {at: self._profile_of(totals, self.held.get(at, 0)) for at, totals in self.totals.items()}

    @cached_property
    def guesses(self) -> list[Guess]:
        found = [*self.run.survey.guesses(), *self.run.interpreted.guesses(), *self.result.guesses()]
        return without_guessed_overruns(self.run.program, found)

    @cached_property
    def guessed_loops(self) -> frozenset[int]:
        """The starts of the loops whose length was assumed."""
        return frozenset(address for guess, address, _ in self.guesses if code_of(guess) in _ASSUMED_LENGTHS)

    def guesses_in(self, loop: Loop) -> tuple[Assumption, ...]:
        inside = {each.address for each in loop.instructions}
        return assumptions_in(
            self.run, self.totals_of(loop), (each for each in self.guesses if each[1] in inside)
        )

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        """Those that run, by their share."""
        number_of = self.run.code.number_of
        running = (loop for loop in find_loops(self.owner.kernel) if number_of(loop) in self._loops)
        return tuple(
            sorted(
                (loop for loop in running if self.totals_of(loop).iterations),
                key=lambda loop: -self.share_of(loop),
            )
        )

    def share_of(self, loop: Loop) -> float:
        """Of the warps' time and of what holds the launch up, without the loops inside it."""
        totals = self._loops.get(self.run.code.number_of(loop))
        held = 0.0
        if self.held:
            inner = (each for each in find_loops(self.owner.kernel) if each.parent == loop.start)
            held = self._held_in(loop) - sum(map(self._held_in, inner))
        return held + self._per_cycle * totals.own_cycles if totals else 0

    @cached_property
    def held(self) -> dict[int, float]:
        """By address, the share of the launch that waits for it although its own warps do not."""
        return hold_ups(self)

    def _held_in(self, loop: Loop) -> float:
        return sum(self.held.get(each.address, 0) for each in loop.instructions)

    @cached_property
    def warp_cycles(self) -> float:
        """Of all warps together."""
        return _spent(self.whole)

    @cached_property
    def _per_cycle(self) -> float:
        """The share of the launch that one cycle of one warp stands for."""
        return max(1 - sum(self.held.values()), 1e-9) / self.warp_cycles

    def trips_of(self, loop: Loop) -> float:
        totals = self.totals_of(loop)
        return totals.iterations / totals.entries

    def iteration_of(self, loop: Loop, result: _native.Result | None = None) -> Iteration:
        """The mean iteration, with the loops inside it. `result` is that of a what-if."""
        result, residency = result or self.result, self.owner.residency
        loops = self._loops if result is self.result else result.loops
        totals, whole = loops[self.run.code.number_of(loop)], loops[self.run.code.number_of(None)]
        warps = round(min(totals.warps * residency.blocks, max(totals.warps, totals.entries)))
        # Warps that do other work meanwhile take nothing from the time of these.
        cycles, turns = _spent(totals) / totals.iterations, max(1, round(totals.warps / totals.together))
        if warps == residency.block_warps * residency.blocks:
            # Nor do atomics after the loop, or a block that goes on alone.
            alone = [each for each in loops.values() if 0 < each.entries == each.warps < warps / 2]
            after = result.draining if self.held and not self._held_in(loop) else 0
            after += sum(each.own_cycles / each.warps for each in alone)
            at_work = _spent(whole) - sum(each.own_cycles for each in alone)
            cycles *= max(result.cycles - after, at_work / warps) * warps / at_work
        return iteration_of(self.run, totals, warps, cycles, turns, self.memory_cycles(totals))

    def level_of(self, loop: Loop | None) -> MemoryLevel:
        """Where most of the sectors that a loop, or the whole kernel, loads come from."""
        if loop not in self.loops:
            loop = None
        listed = loop.instructions if loop else self.owner.kernel.instructions
        stores = opcodes("store", "tensor_store")
        loads = [
            own
            for each in listed
            if each.operation.opcode not in stores and (own := self.totals.get(each.address))
        ]
        asked, missed = sum(each.sectors for each in loads), sum(each.tally.missed_sectors for each in loads)
        if 2 * missed <= asked:
            return "l1"
        # What comes from DRAM also keeps the link between L2's halves busy, so that does not count.
        busy = self.memory_cycles(self.totals_of(loop), fabric=False)
        return (
            "dram" if busy["dram"] > busy["l2"] else "l2-all" if 2 * self.blocks > self.gpu.chip.sms else "l2"
        )

    def memory_cycles(self, totals: _native.LoopTotals, fabric: bool = True) -> dict[str, float]:
        """For which L2 and DRAM are busy, with every SM that has blocks doing as this one."""
        tally, at_work = totals.sum.tally, self.result.scale / self.gpu.chip.sms
        shared = max(tally.l2_cycles, tally.sent_cycles, fabric * tally.fabric_cycles)
        return {
            "l2": max(tally.inbound, tally.outbound, at_work * shared),
            "dram": at_work * tally.dram_cycles,
        }

    def _profile_of(self, totals: _native.Totals, held: float) -> InstructionProfile:
        tally, scale, whole = totals.tally, self.result.scale, 1 / self._per_cycle
        return InstructionProfile(
            executions=scale * tally.executions,
            share=held + sum(tally.stalls) / whole,
            stalls={
                name: each / whole for name, each in zip(STALL_NAMES, tally.stalls, strict=True) if each > 0
            },
            caused=held + tally.caused / whole,
            wavefronts=scale * totals.wavefronts,
            ideal_wavefronts=scale * totals.ideal_wavefronts,
            lines=scale * totals.lines,
            sectors=scale * totals.sectors,
            used_bytes=scale * totals.used_bytes,
            missed_sectors=scale * tally.missed_sectors,
            dram_bytes=totals.dram_bytes,
            stride=totals.stride,
            known=totals.known,
            waited_for=None if tally.waited_for < 0 else tally.waited_for,
        )


def _spent(totals: _native.LoopTotals) -> float:
    """Cycles of all warps."""
    return sum(totals.sum.tally.stalls)
