"""Branches on which a warp's lanes part, so that it runs one side after the other."""

from collections.abc import Iterator

from sassperf.cfg.graph import BasicBlock, reachable
from sassperf.cfg.program import program_of
from sassperf.core.profile import Change
from sassperf.lint.faults import Edited, Fault
from sassperf.lint.regions import OutsideRegion
from sassperf.words import count

_FEWER = 0.9
_WORTH_SORTING = 0.1


def find(region: OutsideRegion) -> Iterator[Fault]:
    totals = region.whole.totals
    lanes = {
        block: totals[block.start].active_lanes
        for block in program_of(region.kernel).blocks
        if block.start in totals
    }
    kept: dict[int, float] = {}
    branches = []
    for block, before in lanes.items():  # Outer branches come first.
        sides = [side for side in _sides(block, lanes) if side]
        if len(sides) > 1:
            branches.append(block.last)
            for each in (each for side in sides for each in side):
                for instruction in each.instructions:
                    kept.setdefault(instruction.address, min(1, lanes[each] / before))
    runs = {address: totals[address].tally.executions for address in kept if address in totals}
    if not runs:
        return
    mean = sum(totals[address].active_lanes * times for address, times in runs.items()) / sum(runs.values())
    yield Fault(
        branches,
        f"A warp runs several sides of a branch one after the other, with {count(mean)} of 32 lanes in each",
        "Let whole warps take one side: choose by the warp's index and not the lane's, or sort the work by"
        " its kind",
        Edited(Change(kept=kept), same_traffic=True),
        worst=branches[0],
        least_gain=_WORTH_SORTING,
        doubt=region.data_doubt(branches) or region.shape_doubt,
    )


def _sides(branch: BasicBlock, lanes: dict[BasicBlock, float]) -> list[set[BasicBlock]]:
    """For each way on that some of its lanes take, the code that runs on that way alone."""
    parted = [each for each in branch.successors if lanes.get(each, lanes[branch]) < _FEWER * lanes[branch]]
    if len(parted) < 2:
        return []

    def ahead(block: BasicBlock) -> list[BasicBlock]:
        return [each for each in block.successors if each.order > branch.order and each in lanes]

    ways = [reachable([each], ahead) for each in parted if each.order > branch.order]
    return [way.difference(*(other for other in ways if other is not way)) for way in ways]
