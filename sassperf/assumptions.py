"""What had to be guessed to reach a figure."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Assumption:
    """One guess. `code` is stable, so that CI can refuse it; docs/assumptions.md lists the codes."""

    code: str
    message: str
