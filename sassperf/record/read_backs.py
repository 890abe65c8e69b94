"""Finds the launches that depend on what a program reads back, by running it again with other values."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from sassperf.record.recording import Recording
from sassperf.words import listed_names

DIFFERS = "it depends on results that the program reads back, and no kernel ran"
UNCONFIRMED = "it follows a read-back, and with other results the program did not get as far"


class Filling(IntEnum):
    """What a read-back gives, as in stand_in/memory.h. No word is both a small count and a large float."""

    UNCHANGED = 0
    SMALL_INTEGERS = 1
    FLOATS = 2


class Run(NamedTuple):
    recording: Recording
    status: int
    was_ended: bool
    """It was in an endless loop."""


def mark_dependent(first: Run, run_with: Callable[[Filling], Run]) -> None:
    """Marks the first run's launches, and adds a problem that names the kernels which only others launch."""
    launches = first.recording.launches
    following = {key: each for key, each in launches.items() if each.after_read_back}
    confirmed, differing = set(), set(following) if first.was_ended else set()
    unseen: dict[str, None] = {}
    for filling in (Filling.SMALL_INTEGERS, Filling.FLOATS):
        other = run_with(filling)
        counts = {key: each.count for key, each in other.recording.launches.items()}
        more = {key for key, count in counts.items() if key not in launches or count > launches[key].count}
        # A failed self-check says nothing of the launches that would have followed it.
        gave_up = other.status not in (0, first.status) and not more
        same = {key for key, each in launches.items() if counts.get(key) == each.count}
        confirmed |= same
        if not gave_up:
            # A loop's first round comes before the first read-back.
            differing |= (following.keys() - same) | (more & launches.keys())
        unseen |= dict.fromkeys(other.recording.launches[key].kernel.name for key in more)
    for key, launch in launches.items():
        if key in differing:
            launch.uncertain = DIFFERS
        elif key in following and key not in confirmed:
            launch.uncertain = UNCONFIRMED
    known = {each.kernel.name for each in launches.values()}
    if names := [name for name in unseen if name not in known]:
        first.recording.problems.append(
            f"the recording lacks {listed_names(names)}, which other results would have had launched"
        )
