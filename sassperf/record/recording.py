"""Merges the journals of a program's processes into one launch file, with the cubins that it needs."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from sassperf.demangle import names_kernel
from sassperf.files import replace_file
from sassperf.readers.launch_format import LaunchEntry, write_launch_file
from sassperf.readers.parameter_format import Memory
from sassperf.record.journal import Journal, LaunchEvent, Profiler
from sassperf.words import bare_name

LAUNCH_FILE = "launches.json"
# What a plain buffer promises, as cudaMalloc does.
_ALIGNMENT = 256
# The launch file's limit. Only a reservation of addresses is larger.
_LARGEST_BUFFER = 1 << 40


@dataclass(slots=True)
class Recording:
    """How many launches were kept and left out, and what went wrong."""

    launches: int = 0
    distinct: int = 0
    outside_profiler: int = 0
    unwanted: int = 0
    problems: list[str] = field(default_factory=list)


def write_recording(
    journals: Path, folder: Path, wanted: re.Pattern[str] | None, whole_program: bool
) -> Recording:
    processes = [Journal(each) for each in sorted(journals.iterdir())]
    window = Profiler.STARTED if any(each.started_profiler for each in processes) else Profiler.UNTOUCHED
    keep_cubin = cache(partial(_keep_cubin, folder))
    recording = Recording()
    first: dict[object, tuple[str, str, LaunchEvent]] = {}
    counts: Counter[object] = Counter()
    for process in processes:
        for kernel, launch, count in process.launches():
            if launch.profiler != window and not whole_program:
                recording.outside_profiler += count
            elif wanted and not names_kernel(wanted, kernel.name):
                recording.unwanted += count
            elif cubin := process.cubin_of(kernel):
                file = keep_cubin(cubin)
                shape = (launch.grid, launch.block, launch.cluster, launch.dynamic_shared)
                key = (file, kernel.name, shape, launch.arguments)
                first.setdefault(key, (file, kernel.name, launch))
                counts[key] += count

    numbers: Counter[str] = Counter()
    entries = []
    for same, (file, name, launch) in first.items():
        # Numbered by kernel, so that a launch keeps its name when other kernels come and go.
        label = bare_name(name)
        numbers[label] += 1
        entries.append(_entry(f"{label}/{numbers[label]}", file, name, launch, counts[same]))
    write_launch_file(folder / LAUNCH_FILE, entries)
    recording.launches, recording.distinct = counts.total(), len(counts)
    recording.problems = list(dict.fromkeys(problem for each in processes for problem in each.problems))
    return recording


def _keep_cubin(folder: Path, cubin: Path) -> str:
    """Its name follows from its content, so processes share it, and no other recording's is overwritten."""
    content = cubin.read_bytes()
    file = f"cubins/{hashlib.sha256(content).hexdigest()[:16]}.cubin"
    replace_file(folder / file, content, named=folder)
    return file


def _entry(name: str, file: str, kernel: str, launch: LaunchEvent, count: int) -> LaunchEntry:
    return LaunchEntry(
        name=name,
        file=file,
        kernel=kernel,
        grid=launch.grid,
        block=launch.block,
        cluster=launch.cluster,
        dynamic_shared=launch.dynamic_shared,
        count=count,
        parameters=tuple(_parameters(launch)),
    )


def _parameters(launch: LaunchEvent) -> Iterator[Memory]:
    """Pointers become buffers, but for those that share an allocation with a pointer inside a struct."""
    whole = {each.parameter: each for each in launch.pointers if len(launch.parameters[each.parameter]) == 16}
    in_structs = {each.start for each in launch.pointers if each.parameter not in whole}
    users = Counter(each.start for each in launch.pointers)
    numbers: dict[int, int] = {}
    for index, value in enumerate(launch.parameters):
        pointer = whole.get(index)
        if pointer is None or pointer.start in in_structs or pointer.size >= _LARGEST_BUFFER:
            yield Memory(bytes=value)
            continue
        offset = pointer.address - pointer.start
        if users[pointer.start] == 1 and pointer.address % _ALIGNMENT == 0:
            yield Memory(buffer=pointer.size - offset)
        else:
            number = numbers.setdefault(pointer.start, len(numbers))
            yield Memory(buffer=pointer.size, allocation=number, offset=offset)
