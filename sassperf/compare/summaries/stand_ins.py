"""Runs a kernel that has no launch on a problem of one size, whatever the build.

The interpreter then finds each loop's iterations, so that unrolling and remainders need no guess.
"""

from collections.abc import Iterator
from dataclasses import replace

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.launches import LaunchAnalysis
from sassperf.compare.summaries.parameter_uses import parameter_uses

STAND_IN = 12288
"""What the interpreter takes an unknown parameter to be in an address."""
_SMALL = 32
_MOST_TRIES = 4
_FEWEST_ITERATIONS = 2


def whole_run(analysis: KernelAnalysis) -> LaunchAnalysis:
    """The launch; or else one SM's blocks, with stand-ins unless those keep the hottest loop from running."""
    if analysis.launched:
        return analysis.launched
    for sized in _with_stand_ins(analysis) if analysis.hot_loops else ():
        run, hottest = sized.typical, analysis.hot_loops[0].loop
        if run.estimate.unusable:
            break
        if hottest in run.loops and run.trips_of(hottest) >= _FEWEST_ITERATIONS:
            return run
    return (
        analysis.with_default_iterations(1).typical
        if analysis.typical.estimate.unusable
        else analysis.typical
    )


def _with_stand_ins(analysis: KernelAnalysis) -> Iterator[KernelAnalysis]:
    """All of them large; then each small in turn, since one may be a loop's start or its stride."""
    kernel, options = analysis.listed, analysis.options
    listed = kernel.resources.parameters
    spans = (
        listed[key] if key < len(listed) else (key, dict(listed).get(key, 4)) for key in options.parameters
    )
    given = {word for offset, size in spans for word in range(offset & ~3, offset + size, 4)}
    uses = {
        word: each for word, each in parameter_uses(kernel).items() if "loop" in each and word not in given
    }
    upper = {offset + 4 for offset, size in listed if size == 8}
    values = {word: 0 if word in upper or "high" in each else STAND_IN for word, each in uses.items()}
    # A struct gets only some of its words.
    words = tuple((offset, 4 if offset in values else size) for offset, size in listed)
    kernel = replace(kernel, resources=replace(kernel.resources, parameters=words))
    sizes = [word for word in values if values[word]]
    for small in [{}, *({word: _SMALL} for word in sizes[:_MOST_TRIES] if len(sizes) > 1)] if sizes else ():
        yield KernelAnalysis(kernel, replace(options, parameters={**options.parameters, **values, **small}))
