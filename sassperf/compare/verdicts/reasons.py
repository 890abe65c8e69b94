"""Finds the parts that decide a change, and the guesses that could reverse its verdict."""

from collections.abc import Iterator, Sequence

from sassperf.compare.causes import launch_causes, loop_causes, resource_causes
from sassperf.compare.results import LoopChange, LoopFigures
from sassperf.compare.verdicts.same_work import Part, SameWork, Side
from sassperf.compare.verdicts.work_ratios import unit_of, work_ratio
from sassperf.words import percent, plural

_FEW_ITERATIONS = 8
_MANY_TIMES = 64
_NEARLY_ALL = 0.95


def totals_of(parts: Sequence[Part]) -> tuple[float, float]:
    return sum(part.before for part in parts), sum(part.after for part in parts)


def deciding_part(parts: Sequence[Part], change: float) -> Part:
    """The one that has most to do with the change, or else the one that takes longest."""
    if change:
        return max(parts, key=lambda part: (part.after - part.before) * change)
    return max((part for part in parts if part.old and part.new), key=lambda part: part.after)


def basis_of(part: Part) -> str:
    return (
        unit_of(part.old.loop.work, part.new.loop.work, part.ratio) if part.old and part.new else "iteration"
    )


def causes_of(work: SameWork, parts: Sequence[Part], change: float, threshold: float) -> Iterator[str]:
    """The likeliest first. `change` is 0 where it is too small to need a reason."""
    (old, new), deciding, (before, _) = work.kernels, deciding_part(parts, change), totals_of(parts)
    if old.whole and new.whole:
        yield from launch_causes(old, new, old.whole, new.whole, change)
    if not (deciding.old and deciding.new):
        yield _lone(deciding)
    yield from resource_causes(old, new)
    if deciding.old and deciding.new:
        loops = deciding.old.loop, deciding.new.loop
        yield from loop_causes(*loops, deciding.ratio, work.tile, change, launched=bool(old.whole))
    for part in parts if change else ():
        matters = abs(part.after - part.before) > threshold * before
        minor = part.before < _NEARLY_ALL * before or (new.whole and part.side.loop.is_loop)
        if part.old and part.new and part.before and minor and (matters or part is deciding):
            by, share = part.after / part.before - 1, percent(part.before / before)
            yield f"{part.side.loop.name} changed by {by:+.1%}, and had {share} of the time"
        elif matters and part is not deciding and not (part.old and part.new):
            yield _lone(part)


def other_cases(work: SameWork, parts: Sequence[Part]) -> Iterator[tuple[str, float]]:
    """What else may be true where something was guessed, and new time over old in that case."""
    (old, new), (before, after) = work.kernels, totals_of(parts)
    if old.whole and new.whole:
        # The model's own error is the same share of both, and cancels.
        ranges = (each.whole.cycles_range or (each.cycles,) * 2 for each in (old, new) if each.whole)
        for end, earlier, later in zip(("low", "high"), *ranges, strict=True):
            yield (
                f"its guesses had their {end} case",
                after / before * (later / new.cycles) / (earlier / old.cycles),
            )
    elif work.tile != 1:
        yield "the grid stayed the same", after / before * work.tile
    elif not work.guessed and (ratio := work_ratio(old.work, new.work)) != 1:
        yield f"the grid or a loop's bound were {1 / ratio:.3g}x as large", after / before / ratio

    def scaled(chosen: Sequence[Part], factor: float) -> float:
        """With the loops inside them."""
        earlier, later = totals_of([part for part in parts if any(work.holds(each, part) for each in chosen)])
        return (after + (factor - 1) * later) / (before + (factor - 1) * earlier)

    unknown = [part for part in parts if part.side.loop.length != "known" and part.side.iterations]
    most = max((part.side.iterations for part in unknown), default=0)
    if most > _FEW_ITERATIONS:
        yield f"main loops made {_FEW_ITERATIONS} iterations", scaled(unknown, _FEW_ITERATIONS / most)
    for part in unknown:
        for iterations in (
            round(_MANY_TIMES * part.side.iterations),
            min(_FEW_ITERATIONS, part.side.iterations),
        ):
            case = f"{part.side.loop.name} made {plural(max(round(iterations), 1), 'iteration')}"
            yield case, scaled([part], iterations / part.side.iterations)
    if "polling-succeeds" in set(new.assumptions) - set(old.assumptions):
        new_loops = [part for part in parts if not part.old]
        yield f"its new wait or retried atomic took {_MANY_TIMES} tries", scaled(new_loops, _MANY_TIMES)


def loop_changes(parts: Sequence[Part], deciding: Part) -> Iterator[LoopChange]:
    """The deciding part and the hot loops, or else the code outside loops."""
    before, after = totals_of(parts)
    hot = (
        part for part in parts if part is not deciding and any(side and side.loop.hot for side in part[:2])
    )
    for part in [part for part in (deciding, *hot) if part.old and part.new] or parts[:1]:
        assert part.old
        assert part.new
        old, new = part.old.loop, part.new.loop
        change = round(new.cycles / new.warps / part.ratio / (old.cycles / old.warps) - 1, 4) + 0.0
        yield LoopChange(
            _figures(part.old, before),
            _figures(part.new, after),
            change,
            basis_of(part),
            round(part.ratio, 4),
        )


def _lone(part: Part) -> str:
    loop, iterations, _ = part.side
    what = f"a new loop at {loop.place}" if part.new else f"the loop at {loop.place} is gone"
    return f"{what}: {plural(max(round(iterations), 1), 'iteration')} of {loop.cycles:.0f} cycles"


def _figures(side: Side, total: float) -> LoopFigures:
    loop = side.loop
    return LoopFigures(
        loop.start,
        loop.end,
        loop.file,
        loop.line,
        loop.warps,
        loop.cycles,
        loop.tensor_occupancy,
        loop.bottleneck,
        loop.assumptions,
        round(side.iterations * (loop.trips / loop.iterations if loop.iterations else 1), 2),
        round(side.cycles / total, 4) if side.cycles else None,
    )
