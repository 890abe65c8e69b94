"""Writes a recording's folder: a launch file, and the cubins and arrays that it names."""

import hashlib
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from sassperf.files import replace_file
from sassperf.isa.contents import Contents, array_bytes
from sassperf.isa.launch import Device
from sassperf.readers.launch_format import LaunchEntry, launch_file_text
from sassperf.record.recording import Recorded, Recording
from sassperf.words import bare_name

LAUNCH_FILE = "launches.json"
_OURS = re.compile(r"contents/[0-9a-f]{16}\.npy")


def write_recording(recording: Recording, folder: Path) -> list[Path]:
    """One launch file for each model of GPU, since their times do not add up. The busiest's comes first."""

    @cache
    def keep(contents: Contents) -> str:
        file = f"contents/{hashlib.sha256(contents.view()).hexdigest()[:16]}.npy"
        replace_file(folder / file, array_bytes(contents), folder)
        return file

    by_gpu: dict[Device | None, list[Recorded]] = defaultdict(list)
    for each in recording.launches.values():
        by_gpu[each.kernel.device].append(each)
    suffix = ".gz" * recording.packs_cubins
    for cubin in recording.cubins:
        replace_file(
            folder / (cubin.file + suffix), cubin.packed if suffix else cubin.path.read_bytes(), folder
        )
    paths: list[Path] = []
    for own in sorted(by_gpu.values(), key=lambda own: -sum(each.count for each in own)) or [[]]:
        numbers: Counter[str] = Counter()
        entries = []
        for each in own:
            # Numbered by kernel, so that a launch keeps its name when other kernels come and go.
            label = bare_name(each.kernel.name)
            numbers[label] += 1
            launch = each.launch(f"{label}/{numbers[label]}")
            entries.append(LaunchEntry.of(each.kernel.cubin.file + suffix, each.kernel.name, launch, keep))
        paths.append(folder / (f"launches-{len(paths) + 1}.json" if paths else LAUNCH_FILE))
        replace_file(paths[-1], launch_file_text(entries), folder)
    _remove_stale_contents(folder)
    return paths


def _remove_stale_contents(folder: Path) -> None:
    """An earlier recording's data must not travel with one that was made to hold none."""
    arrays = [] if (folder / "contents").is_symlink() else list(folder.glob("contents/*.npy"))
    texts = [each.read_bytes() for each in folder.glob("*.json") if arrays and each.is_file()]
    for path in arrays:
        file = path.relative_to(folder).as_posix()
        if _OURS.fullmatch(file) and not any(file.encode() in text for text in texts):
            path.unlink()
