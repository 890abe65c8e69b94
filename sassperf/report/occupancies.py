"""Occupancy as text."""

from collections.abc import Sequence

from sassperf.analysis.occupancies import LaunchOccupancy
from sassperf.report.loops import assumption_list
from sassperf.report.text import WIDTH, table, wrap
from sassperf.words import percent, plural, short_name

_RESOURCES = {
    "warps": "warp slots",
    "blocks": "block slots",
    "registers": "registers",
    "shared": "shared memory",
    "tensor_memory": "tensor memory",
    "allocation_permit": "the permit to allocate tensor memory",
    "barriers": "named barriers",
}
_UNITS = {
    "registers": "registers a thread",
    "shared": "bytes of shared memory",
    "tensor_memory": "columns of tensor memory",
    "barriers": "named barriers",
}


def occupancy_table(found: LaunchOccupancy) -> str:
    launch = f"{found.threads} threads, {found.registers} registers, {found.shared} bytes of shared memory"
    allowed = ", ".join(f"{blocks} by {_RESOURCES[name]}" for name, blocks in found.blocks_allowed.items())
    lines = [wrap(short_name(found.name, WIDTH))] if found.name else []
    lines += [
        _headline(found),
        wrap(f"{found.gpu} ({found.arch}): {launch}", "  Launch    "),
        wrap(allowed, "  Blocks    "),
    ]
    budgets = " and ".join(f"{most} {_UNITS[name]}" for name, most in found.one_more_block.items())
    needs = [f"at most {budgets}"] if budgets else []
    if "allocation_permit" in found.blocks_allowed:
        needs.append("tcgen05.relinquish_alloc_permit right after allocating")
    if needs:
        lines.append(wrap(", and ".join(needs), "  For more  "))
    if found.cluster > 1:
        clusters = f"{found.active_clusters} active, of {found.cluster} blocks each"
        lines.append(
            wrap(f"{clusters}, filling {percent(found.sm_share)} of {found.sms} SMs", "  Clusters  ")
        )
    return "\n\n".join(filter(None, ("\n".join(lines), assumption_list(found.assumptions))))


def _headline(found: LaunchOccupancy) -> str:
    limit = f"limited by {_RESOURCES[found.limited_by]}"
    if not found.blocks_per_sm:
        return f"No block fits on an SM, so the launch would fail: {limit}"
    share = percent(found.warps_per_sm / found.max_warps_per_sm)
    resident = f"{plural(found.blocks_per_sm, 'block')} and {plural(found.warps_per_sm, 'warp')} per SM"
    return f"{resident} ({share} of {found.max_warps_per_sm}), {limit}"


def occupancy_rows(kernels: Sequence[LaunchOccupancy]) -> str:
    headers = ("kernel", "gpu", "threads", "regs", "shared", "blocks", "warps", "limit", "SMs")
    rows = [
        (
            short_name(each.name or "", 28),
            each.gpu,
            *(each.threads, each.registers, each.shared, each.blocks_per_sm, each.warps_per_sm),
            each.limited_by,
            f"{each.sm_share:.0%}",
        )
        for each in kernels
    ]
    codes = sorted({guess.code for each in kernels for guess in each.assumptions})
    note = wrap(f"{', '.join(codes)}; --kernel shows one in full", "Assumed: ") if codes else ""
    return "\n\n".join(filter(None, (table(rows, headers, "llrrrrrlr"), note)))
