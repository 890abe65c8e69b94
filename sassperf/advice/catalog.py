"""The rules by name. Each has a module in rules/, which is imported only when the rule runs."""

from typing import NamedTuple

from sassperf.advice.findings import Severity


class Rule(NamedTuple):
    summary: str
    severity: Severity = "warning"
    """Of a finding that reaches the threshold."""
    always_shown: bool = False
    """It concerns the choice of instruction, so it is a note even below the threshold."""
    hidden_by_warps: bool = False
    """More warps would hide it, so it is only a note while their number is a guess."""


RULES = {
    "spill": Rule("Registers or arrays live in local memory"),
    "shared-bank-conflict": Rule("Lanes of a warp want different words of one shared-memory bank"),
}
