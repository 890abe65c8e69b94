"""The phrases that the explanation's text, its page and the editor share."""

from collections.abc import Mapping
from typing import NamedTuple

from sassperf.explain.model import ControlWord, InstructionProfile
from sassperf.report.text import count, plural


class Reason(NamedTuple):
    short: str
    letter: str
    meaning: str


REASONS = {
    "wait": Reason("wait", ".", "the stall count of the instruction before"),
    "math_pipe_throttle": Reason("math", "p", "its pipe is busy"),
    "short_scoreboard": Reason("short", "s", "a result from shared memory or a special function"),
    "long_scoreboard": Reason("long", "l", "a result from global or local memory, or an mbarrier"),
    "mio_throttle": Reason("mio", "q", "the queue to shared memory or to special functions is full"),
    "lg_throttle": Reason("lg", "g", "the queue to global memory is full"),
    "barrier": Reason("barrier", "b", "other warps at a barrier, or a wgmma's end"),
    "dispatch_stall": Reason("ports", "r", "register ports or the result bus are taken"),
    "no_instruction": Reason("fetch", "i", "the instruction has not been fetched"),
    "branch_resolving": Reason("branch", "j", "a branch is being resolved"),
    "not_selected": Reason("turn", "-", "another warp issues"),
    "gmma": Reason("gmma", "w", "the queue of wgmmas is full"),
}


def reason_of(name: str) -> Reason:
    return REASONS.get(name) or Reason(name, "?", name)


def mnemonic(instruction: str) -> str:
    return next(word for word in instruction.split() if not word.startswith("@"))


def control_in_words(control: ControlWord) -> str:
    parts = [f"waits on scoreboard {', '.join(map(str, control.waits_on))}"] if control.waits_on else []
    if control.read_scoreboard is not None:
        parts.append(f"holds scoreboard {control.read_scoreboard} until its operands are read")
    if control.write_scoreboard is not None:
        parts.append(f"holds scoreboard {control.write_scoreboard} until its result is written")
    parts.append(f"the warp's next issue is at least {plural(max(control.stall, 1), 'cycle')} later")
    if control.yields:
        parts.append("yields to other warps")
    return "; ".join(parts)


def stalls_in_words(profile: InstructionProfile) -> str:
    return ", ".join(f"{count(cycles)} {name}" for name, cycles in profile.stalls.items() if cycles >= 0.05)


def conflict_notes(profile: InstructionProfile) -> list[str]:
    if profile.conflict_degree <= 1:
        return []
    wavefronts = f"{count(profile.wavefronts)} wavefronts instead of {count(profile.ideal_wavefronts)}"
    return [f"{count(profile.conflict_degree)}-way bank conflict: {wavefronts}"]


def notes(profile: InstructionProfile, by_address: Mapping[int, InstructionProfile]) -> list[str]:
    """What else there is to say of an instruction, beside its figures."""
    found = []
    if profile.waited_for is not None:
        holder = by_address[profile.waited_for]
        found.append(f"waits for {holder.address:#06x} {mnemonic(holder.text)}")
    if profile.executions not in (0, 1):
        found.append(f"runs {profile.executions:.3g} times a trip")
    return found
