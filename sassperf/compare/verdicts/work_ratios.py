"""Tells a larger share of the same job from more work, by how a warp's work has changed."""

from math import isclose

from sassperf.compare.summaries.figures import Work

CLEARLY = 1.25
"""The least ratio that says anything about unrolling or tiles."""
EQUAL = 0.02


def work_ratio(old: Work, new: Work) -> float:
    """Any one measure can mislead, so the work is the same unless two say otherwise."""
    ratios = ratios_of(old, new)
    macs, loaded, stored = (ratios.get(name) for name in ("macs", "loaded", "stored"))
    data = loaded or stored
    if macs:
        return macs if _together(macs, data) or (old.tensor_macs and loaded != 1) else 1
    return data if data and (_together(loaded, stored) or _together(data, ratios.get("operations"))) else 1


def tile_ratio(old: Work, new: Work, results: float | None) -> float:
    """A larger tile has more results, by the given ratio, and more work for them."""
    ratios = ratios_of(old, new)
    if old.tensor_macs and new.tensor_macs and results is None:  # TMA may store them, in unknown amounts.
        return work_ratio(old, new)
    return (
        results
        if results and _together(results, ratios.get("macs") or ratios.get("loaded") or results)
        else 1
    )


def unit_of(old: Work, new: Work, ratio: float) -> str:
    """The most telling measure that has this ratio."""
    ratios = ratios_of(old, new)
    for measure, name in (("macs", "macs"), ("loaded", "bytes"), ("stored", "bytes")):
        if isclose(ratios.get(measure, 0), ratio, rel_tol=EQUAL):
            return name
    return "iteration" if ratio == 1 else "step"


def ratios_of(old: Work, new: Work) -> dict[str, float]:
    """New over old, of each measure that both have."""
    tensor, in_global = old.tensor_macs and new.tensor_macs, old.loaded or new.loaded
    pairs = {
        "macs": (old.tensor_macs, new.tensor_macs) if tensor else (old.macs, new.macs),
        "loaded": (old.loaded, new.loaded) if in_global else (old.shared, new.shared),
        "stored": (old.stored, new.stored),
        "operations": (old.operations, new.operations),
    }
    return {name: after / before for name, (before, after) in pairs.items() if before and after}


def _together(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return False
    return min(first, second) >= CLEARLY or max(first, second) <= 1 / CLEARLY
