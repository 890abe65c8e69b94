"""The dependency graphs of a kernel's hot loops, for Graphviz."""

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.flow.dependency_graph import DependencyGraph
from sassperf.report.text import WIDTH, short_name


def dependency_graphs(analysis: KernelAnalysis) -> str:
    """One `digraph` for each hot loop, with its longest recurrence in red."""
    name = f"{short_name(analysis.listed.name, WIDTH)} ({analysis.arch})"
    if not analysis.loops:
        run = next((trips[0] for trips in analysis.tracer.straight_line().warps if trips), ())
        graph = DependencyGraph([step.instruction for step in run])
        graph.graph.remove_edges_from([edge for edge in graph.graph.edges(keys=True) if edge[2]])
        return graph.to_dot(title=name)
    return "".join(
        DependencyGraph([step.instruction for step in loop.trip]).to_dot(
            loop.recurrence.instructions, f"{name}, loop {loop.loop.start:#06x}-{loop.loop.end:#06x}"
        )
        for loop in analysis.hot_loops
    )
