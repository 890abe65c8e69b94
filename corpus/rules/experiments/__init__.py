"""Each rule is a function: its docstring states the rule, and it yields the loops that show it."""

from collections.abc import Callable, Iterator

from corpus.rules.experiments import control, memory, open_questions, pipes, registers, wgmma
from corpus.rules.loops import Experiment

RULES: dict[str, Callable[[], Iterator[Experiment]]] = {
    rule.__name__: rule
    for module in (pipes, registers, control, memory, wgmma, open_questions)
    for rule in module.RULES
}
