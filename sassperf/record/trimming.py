"""Cuts the copies that `record --contents` took down to what their launches read, and to the size limit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from sassperf.cfg.data_uses import Place
from sassperf.isa.contents import Values
from sassperf.record.recording import Recorded, Recording
from sassperf.record.snapshots import Snapshot, Snapshots
from sassperf.words import listed_names

_RAISE = "raise --contents-limit to keep them"


def trim_contents(recording: Recording, snapshots: Snapshots) -> None:
    launches = list(recording.launches.values())
    too_large = []
    for launch in (each for each in launches if each.snapshot.contents):
        contents = dict(_read_parts(launch))
        for name in launch.snapshot.cut:
            if contents[name].size == snapshots.largest:
                too_large.append(launch.kernel.name)
                del contents[name]
        launch.snapshot = Snapshot(contents)
    sizes = Counter({each: each.size for launch in launches for each in launch.snapshot.contents.values()})
    cubins = {each.kernel.cubin.file: each.kernel.cubin.path.stat().st_size for each in launches}
    excess, dropped = sizes.total() - max(snapshots.limit - sum(cubins.values()), snapshots.limit // 4), set()
    for contents_, size in sizes.most_common():
        if excess > 0:
            dropped.add(contents_)
            excess -= size
    recording.launches = {}
    for launch in launches:
        kept = {name: each for name, each in launch.snapshot.contents.items() if each not in dropped}
        too_large += [launch.kernel.name] * (len(kept) < len(launch.snapshot.contents))
        recording.add(replace(launch, snapshot=Snapshot(kept)))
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


def _read_parts(launch: Recorded) -> Mapping[Place | str, Values]:
    return launch.snapshot.contents
