"""The dependency graphs of a kernel's hot loops, for Graphviz."""

from sassperf.analysis.kernels import KernelAnalysis
from sassperf.analysis.loops import LoopAnalysis
from sassperf.analysis.straight import StraightLine
from sassperf.cfg.dependency_graph import DependencyGraph
from sassperf.words import plural, short_name

_NAME_WIDTH = 100


def dependency_graphs(analysis: KernelAnalysis) -> str:
    """One `digraph` for each hot loop, with its longest recurrence in red and its critical path shaded."""
    name = f"{short_name(analysis.listed.name, _NAME_WIDTH)} ({analysis.arch})"
    if not analysis.loops:
        run = [issue.step for issue in StraightLine(analysis).issues(warp=0)]
        graph = DependencyGraph([step.instruction for step in run])
        graph.graph.remove_edges_from([edge for edge in graph.graph.edges(keys=True) if edge[2]])
        return graph.to_dot(title=name)
    return "".join(_loop_graph(name, loop) for loop in analysis.hot_loops)


def _loop_graph(name: str, loop: LoopAnalysis) -> str:
    graph = DependencyGraph([step.instruction for step in loop.first_iteration])
    path = graph.critical_path(loop.latency)
    place = f"{name}, loop {loop.loop.start:#06x}-{loop.loop.end:#06x}"
    title = f"{place}, critical path {plural(path.cycles, 'cycle')}"
    return graph.to_dot(loop.recurrence.instructions, title, shaded=path.instructions)
