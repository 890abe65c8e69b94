"""Cuts the copies that `record --contents` took down to what their launches read, and to the size limit."""

from collections import Counter
from dataclasses import replace

from sassperf.record.recording import Recording
from sassperf.record.snapshots import Snapshots
from sassperf.words import listed_names

_RAISE = "raise --contents-limit to keep them"


def trim_contents(recording: Recording, snapshots: Snapshots) -> None:
    launches = list(recording.launches.values())
    too_large = []
    for launch in launches:
        whole = {name: each for name, each in launch.snapshot.items() if each.size < snapshots.largest}
        too_large += [launch.kernel.name] * (len(whole) < len(launch.snapshot))
        launch.snapshot = whole
    sizes = Counter({each: each.size for launch in launches for each in launch.snapshot.values()})
    code = sum(each.path.stat().st_size for each in recording.cubins)
    if sizes and sizes.total() + code > snapshots.limit:
        recording.packs_cubins, code = True, sum(len(each.packed) for each in recording.cubins)
    excess, dropped = sizes.total() + code - snapshots.limit, set()
    users = Counter(each for launch in launches for each in launch.snapshot.values())
    for values in sorted(sizes, key=lambda each: -each.size / users[each]):
        if excess > 0:
            dropped.add(values)
            excess -= values.size
    recording.launches = {}
    for launch in launches:
        kept = {name: each for name, each in launch.snapshot.items() if each not in dropped}
        too_large += [launch.kernel.name] * (len(kept) < len(launch.snapshot))
        recording.add(replace(launch, snapshot=kept))
    if too_large:
        recording.problems.append(
            f"contents of {listed_names(too_large)} are too large, and are left out; {_RAISE}"
        )
    if snapshots.ran_out_of_room:
        recording.problems.append("the later launches have no contents, for want of memory; record one step")
    if snapshots.ran_out_of_time:
        cure = "mark one step with the profiler's start and stop, or give --whole-program"
        recording.problems.append(
            f"some launches have no contents, since the program was not held up for them; {cure}"
        )
