"""Gives a kernel that has no launch those of its counterpart in the other build."""

import bz2
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from sassperf.compare.matching.alignment import Aligner
from sassperf.compare.matching.kernels import match_kernels
from sassperf.compare.summaries.figures import KernelSummary
from sassperf.compare.summaries.parameter_uses import parameter_uses
from sassperf.compare.summaries.stored_code import kernel_of
from sassperf.compare.summaries.stored_launch import StoredLaunch
from sassperf.errors import SassperfError


def with_launches(
    old: Sequence[KernelSummary], new: Sequence[KernelSummary], aligner: Aligner
) -> tuple[list[KernelSummary], list[KernelSummary]]:
    """Both builds. A launch that does not suit the new kernel is lent as unusable, and so is not lost."""
    if not any(each.launch for each in (*old, *new)):
        return list(old), list(new)
    olds, news = _by_code(old), _by_code(new)
    matching = match_kernels(
        *([replace(each[0], launch=None) for each in side.values()] for side in (olds, news))
    )
    for before, after in matching.pairs:
        earlier, later = olds[before.key, before.code], news[after.key, after.code]
        if not any(each.launch for each in later) and any(each.launch for each in earlier):
            later[:] = [
                _lent(later[0], each, aligner) if each.launch else later[0] for each in earlier
            ] + later[1:]
        elif not any(each.launch for each in earlier) and len(earlier) == 1:
            earlier[:] = [_lent_back(earlier[0], each, aligner) for each in later]
    return [each for group in olds.values() for each in group], [
        each for group in news.values() for each in group
    ]


def _by_code(kernels: Sequence[KernelSummary]) -> dict[object, list[KernelSummary]]:
    groups: dict[object, list[KernelSummary]] = defaultdict(list)
    for kernel in kernels:
        groups[kernel.key, kernel.code].append(kernel)
    return groups


def _lent(kernel: KernelSummary, lender: KernelSummary, aligner: Aligner) -> KernelSummary:
    assert lender.launch
    kernel = replace(
        kernel, id=lender.id.replace(lender.name, kernel.name, 1), lent=True, contents=lender.contents
    )
    try:
        return aligner.launched(kernel, _adapted(lender.launch, kernel, lender))
    except SassperfError as error:
        cause = f"the old build's launch does not suit this one ({error}); give the new one in a launch file"
        return replace(kernel, launch=lender.launch, whole=lender.whole, unusable=cause)


def _lent_back(kernel: KernelSummary, lender: KernelSummary, aligner: Aligner) -> KernelSummary:
    """If it does not suit, both are compared without a launch."""
    try:
        return (
            aligner.launched(
                replace(kernel, id=lender.id, lent=True, contents=lender.contents), lender.launch
            )
            if lender.launch
            else kernel
        )
    except SassperfError:
        return replace(kernel, id=lender.id)


def _adapted(launch: StoredLaunch, kernel: KernelSummary, lender: KernelSummary) -> StoredLaunch:
    """With what Triton says of its launch, and with added arguments that decide no path and no address."""
    code = kernel_of(bz2.decompress(kernel.packed), kernel.name, kernel.input)
    if kernel.metadata and kernel.shared_bytes != lender.shared_bytes:
        launch = replace(launch, dynamic_shared=code.resources.dynamic_shared or 0)
    given = launch.parameters
    added = () if given is None else code.resources.parameters[len(given) :]
    if added and all(offset < added[0][0] for offset in parameter_uses(code)):
        launch = replace(launch, parameters=(*(given or ()), *[None] * len(added)))
    return launch
