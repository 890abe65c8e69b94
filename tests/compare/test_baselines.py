import bz2
import json
from pathlib import Path

import pytest
from building import ffmas, kernel, loop, measured
from running import ROOT, SAMPLES, run

import sassperf
from sassperf.compare.summaries.stored_code import kernel_of, record_of
from sassperf.readers.inputs import read_inputs

FIRST_VERSION = Path(__file__).parent / "version1"
UNROLLED = Path(__file__).parent / "unrolled"


def build(a=20, b=20):
    bodies = {"a": ffmas(a), "b": ["DFMA R20, R20, R22, R24"] * b}
    Path("build.sass").write_text("".join(kernel(loop(*body), name=n) for n, body in bodies.items() if body))


def check(*flags):
    return run("check", "build.sass", "--baseline", "b.json", "--format", "json", "--jobs", 1, *flags)


def verdicts(done):
    return {each["name"]: each["verdict"] for each in done.document["kernels"]}


def files():
    return {
        path.name: path.read_bytes() for path in Path().iterdir() if path.is_file() and path.suffix != ".lock"
    }


def edit(change):
    document = json.loads(Path("b.json").read_text())
    change(document)
    Path("b.json").write_text(json.dumps(document))


def from_another_model(factor, field="model_digest"):
    def change(document):
        document[field] = "0"
        for entry in document["kernels"]:
            entry["loops"][0]["cycles"] *= factor

    edit(change)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build()
    assert run("baseline", "build.sass", "--output", "b.json", "--warps", 8).status == 0


def test_a_build_passes_on_itself_and_fails_when_slower():
    assert (check().status, verdicts(check())) == (0, {"a": "unchanged", "b": "unchanged"})
    build(a=30)
    done = check()
    assert (done.status, verdicts(done)) == (1, {"a": "regressed", "b": "unchanged"})
    assert done.document["kernels"][0]["loops"][0]["new"]["warps"] == 8
    assert check("--threshold", "60").status == 0


def test_capped_registers_fail_and_the_spills_are_named(tmp_path):
    measured("apps.sass", tmp_path, "build.sass")
    run("baseline", "build.sass", "--output", "b.json", "--warps", 4, "--kernel", "dequant|pointer")
    assert check().status == 0
    measured("apps-capped.sass", tmp_path, "build.sass")
    done = run("check", "build.sass", "--baseline", "b.json")
    assert done.status == 1
    assert "app_int4_dequant_mma (sm_90a): regressed" in done.out
    assert done.out.count("spills: 0 ->") == done.out.count("new finding: spill") == 1


def test_a_vanished_kernel_fails_and_a_new_one_does_not():
    build(b=0)
    assert (check().status, verdicts(check())) == (1, {"b": "removed", "a": "unchanged"})
    assert check("--update").status == 0
    build()
    assert (check().status, verdicts(check())) == (0, {"b": "added", "a": "unchanged"})


def test_a_run_that_matches_nothing_does_not_pass():
    assert check("--kernel", "nothing").status == 2
    Path("build.sass").write_text(kernel(loop("MUFU.SIN R10, R10"), name="other"))
    assert (check().status, check("--kernel", "other").status) == (1, 2)
    Path("build.sass").unlink()
    assert (check().status, check().document["kernels"]) == (2, [])


def test_update_gives_what_a_new_baseline_would_hold():
    build(a=30, b=30)
    assert check("--update", "--kernel", "^a").status == 0
    assert verdicts(check()) == {"a": "unchanged", "b": "regressed"}
    from_another_model(1)
    assert verdicts(check()) == {"a": "unchanged", "b": "regressed"}
    assert check("--update", "--kernel", "^b").status == 0
    updated = files()
    run("baseline", "build.sass", "--output", "b.json", "--warps", 8)
    assert files() == updated


def test_flags_may_repeat_the_settings_but_not_change_them():
    assert check("--warps", 8).status == 0
    done = check("--warps", 4)
    assert (done.status, "was made with 8" in done.err) == (2, True)


def test_the_bytes_do_not_depend_on_the_machine(tmp_path):
    contents = []
    for home, order in (("/home/one", 1), ("C:\\two", -1)):
        folder = tmp_path / f"checkout{order}"
        folder.mkdir()
        (folder / "mine.toml").write_text('format = 1\nextends = "h100-sxm"\n')
        for name in "ab":
            text = kernel(loop(*ffmas(9)), name=name)
            (folder / f"{name}.sass").write_text(
                text.replace("[B", f'//## File "{home}/k.cu", line 7\n[B', 1)
            )
        inputs = [folder / "a.sass", folder / "b.sass"][::order]
        assert (
            run("baseline", *inputs, "--output", folder / "b.json", "--tables", folder / "mine.toml").status
            == 0
        )
        contents.append([(folder / name).read_bytes() for name in ("b.json", "b.json.code.bz2")])
    assert contents[0] == contents[1]
    assert b'"k.cu"' in contents[0][0]


def test_the_bytes_do_not_depend_on_the_workers(monkeypatch):
    monkeypatch.setattr("sassperf.analysis.workers._SERIAL_SECONDS", -1)
    before = files()
    run("baseline", "build.sass", "--output", "b.json", "--warps", 8, "--jobs", 2)
    assert files() == before


@pytest.mark.parametrize("field", ["model_version", "model_digest"])
def test_another_model_neither_fakes_nor_hides_a_regression(field):
    from_another_model(0.5, field)
    build(b=21)
    assert (check("--threshold", 10).status, len(check().document["notes"])) == (0, 1)
    from_another_model(8, field)
    build(a=30)
    assert (check().status, verdicts(check())["a"]) == (1, "regressed")


def test_without_its_code_a_baseline_serves_only_its_own_model():
    Path("b.json.code.bz2").unlink()
    assert check().status == 0
    from_another_model(1)
    done = check()
    assert (done.status, "cannot compare" in done.document["errors"][0]["message"]) == (2, True)
    assert (check("--update").status, check().status) == (0, 0)


def test_the_code_of_another_baseline_is_not_used():
    readable = Path("b.json").read_bytes()
    build(a=30)
    check("--update")
    Path("b.json").write_bytes(readable)
    from_another_model(1)
    assert (check().status, "cannot compare" in check().err) == (2, True)


DAMAGE = {
    "cut short": lambda: Path("b.json").write_bytes(Path("b.json").read_bytes()[:300]),
    "a merge conflict": lambda: Path("b.json").write_text("<<<<<<< HEAD\n" + Path("b.json").read_text()),
    "not text": lambda: Path("b.json").write_bytes(b"\x89\xff\xfe\x00\x01"),
    "other JSON": lambda: Path("b.json").write_text("[1]"),
    "newer": lambda: edit(lambda document: document.update(version=99)),
    "no kernels": lambda: edit(lambda document: document.update(kernels=[])),
    "no figures": lambda: edit(lambda document: document["kernels"][0].pop("outside")),
    "a loop in itself": lambda: edit(lambda document: document["kernels"][0]["loops"][0].update(parent=0x40)),
    "an empty grid": lambda: edit(
        lambda document: document["kernels"][0].update(launch={"grid": [0, 1, 1], "block": [32, 1, 1]})
    ),
    "no name": lambda: edit(lambda document: document["kernels"][0].pop("name")),
    "a bad architecture": lambda: edit(lambda document: document["kernels"][0].update(arch="x")),
    "a bad setting": lambda: edit(lambda document: document["settings"].update(warps="8")),
    "an unknown setting": lambda: edit(lambda document: document["settings"].update(wraps=8)),
    "no cycles": lambda: edit(lambda document: document["kernels"][0]["loops"][0].update(cycles=0)),
    "NaN": lambda: edit(lambda document: document["kernels"][0]["loops"][0].update(cycles=float("nan"))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_or_newer_baseline_is_refused_and_left_alone(damage):
    DAMAGE[damage]()
    before = files()
    for done in check(), check("--update"), run("baseline", "build.sass", "--output", "b.json"):
        assert (done.status, done.err.startswith("sassperf: error: b.json")) == (2, True)
        assert ("newer" if damage == "newer" else "damaged") in done.err
    assert files() == before


@pytest.mark.parametrize("content", [b"", b"BZh9 broken", bz2.compress(b"{}\n"), None])
def test_damaged_code_is_refused_and_left_alone(content):
    code = Path("b.json.code.bz2")
    code.write_bytes(code.read_bytes()[:-20] if content is None else content)
    before = files()
    done = check("--update")
    assert (done.status, "b.json.code.bz2" in done.err, files()) == (2, True, before)


def test_a_baseline_as_an_editor_saves_it_still_reads():
    Path("b.json").write_bytes(b"\xef\xbb\xbf" + Path("b.json").read_bytes().replace(b"\n", b"\r\n"))
    assert check().status == 0


def test_a_failed_write_changes_nothing(monkeypatch):
    build(a=30)
    before, synced = files(), []

    def fill_the_disk(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fill_the_disk)
    done = check("--update")
    assert (done.status, "No space left" in done.err, files()) == (2, True, before)


def test_nothing_is_written_if_an_input_fails():
    before = files()
    assert run("baseline", "build.sass", "missing.sass", "--output", "b.json").status == 2
    assert run("check", "build.sass", "missing.sass", "--baseline", "b.json", "--update").status == 2
    assert files() == before


def test_compiler_flags_are_never_stored_but_are_asked_for():
    run("baseline", "build.sass", "--output", "b.json", "--nvcc-flags=-I/home/one/include")
    assert "/home" not in Path("b.json").read_text()
    assert (check().status, check("--nvcc-flags=-I/other").status) == (2, 0)


def test_settings_for_single_kernels_are_stored():
    Path("sassperf.toml").write_text('warps = 4\n[[kernel]]\nmatch = "^b"\nwarps = 16\nblock = [32, 4]\n')
    run("baseline", "build.sass", "--output", "b.json")
    Path("sassperf.toml").unlink()
    warps = {each["name"]: each["loops"][0]["new"]["warps"] for each in check().document["kernels"]}
    assert (warps, check().status) == ({"a": 4, "b": 16}, 0)


def test_stored_code_is_the_code():
    dialects = ROOT / "tests/readers/dialects"
    inputs = [dialects / name for name in ("nvdisasm.txt", "loop-only.sass", "cuobjdump-12.8-sm120.sass")]
    for listed in read_inputs([*inputs, SAMPLES / "questions/wgmma.sm_90a.sass"]):
        stored = kernel_of(record_of(listed), listed.name, listed.input)
        assert [each[:4] for each in stored.instructions] == [each[:4] for each in listed.instructions]
        assert (stored.resources, stored.fragment, stored.arch) == (
            listed.resources,
            listed.fragment,
            listed.arch,
        )


def test_a_baseline_of_the_first_version_still_works():
    """Never write that fixture again: users' files look like it."""
    same = sassperf.check(UNROLLED / "unrolled8.sass.gz", FIRST_VERSION / "baseline.json")
    assert {(each.verdict, each.change) for each in same.kernels} == {("unchanged", 0)}
    slower = sassperf.check(UNROLLED / "unrolled1.sass.gz", FIRST_VERSION / "baseline.json")
    found = {each.name: each for each in slower.kernels}
    assert (found["dot"].verdict, found["dot"].loops[0].work_ratio) == ("regressed", 0.125)
    assert (found["dot"].loops[0].old.warps, found["tiles"].loops[0].old.warps) == (8, 4)
    assert found["dot"].loops[0].old.file == "unrolled.cu"
