"""With a launch, its time is compared. The launches are stored, and lent to a build that has none."""

import json
import subprocess
from pathlib import Path

import pytest
from running import run

import sassperf
from sassperf.readers.tools import find_tools

pytestmark = pytest.mark.skipif(not all(map(find_tools, ("ptxas", "nvdisasm"))), reason="needs ptxas")

PTX = """.version 8.0
.target sm_90
.address_size 64
.const .u32 spacing[2] = {1, 32};
.visible .entry scale(.param .u64 data, .param .u32 n) {
  .reg .pred p; .reg .u32 i, k, b, s; .reg .u64 a, o; .reg .f32 x;
  ld.param.u64 a, [data]; ld.param.u32 k, [n];
  mov.u32 i, %tid.x; mov.u32 b, %ctaid.x; mad.lo.u32 i, b, 128, i;
  ld.const.u32 s, [spacing + OFFSET]; mul.lo.u32 i, i, s;
  mul.wide.u32 o, i, 4; add.u64 a, a, o; ld.global.f32 x, [a];
again:
  .pragma "nounroll";
  BODY
  sub.u32 k, k, 1; setp.ne.u32 p, k, 0; @p bra again;
  st.global.f32 [a], x; ret;
}
"""
BUILDS = {
    "plain": (0, 8),
    "strided": (4, 8),
    "longer": (0, 32),
}


@pytest.fixture(scope="module")
def cubins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cubins")
    for name, (offset, length) in BUILDS.items():
        text = PTX.replace("OFFSET", str(offset))
        (folder / "k.ptx").write_text(text.replace("BODY", "fma.rn.f32 x, x, x, x;" * length))
        command = [find_tools("ptxas")[0], "-arch=sm_90", "k.ptx", "-o", f"{name}.cubin"]
        subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, cubins):
    monkeypatch.chdir(tmp_path)
    for cubin in cubins.glob("*.cubin"):
        Path(cubin.name).write_bytes(cubin.read_bytes())


def launches(build, *entries):
    """Each entry is a name and the loop's iterations."""
    common = {"file": f"{build}.cubin", "kernel": "scale", "grid": [8192], "block": [128]}
    listed = [{**common, "name": name, "parameters": [{"buffer": 1 << 28}, n]} for name, n in entries]
    path = Path(f"{build}-{len(list(Path().iterdir()))}.json")
    path.write_text(json.dumps({"format": "sassperf-launches", "version": 1, "launches": listed}))
    return path


def verdicts(result):
    return {each.launch: each.verdict for each in result.kernels}


BOTH = ("short", 1), ("long", 2000)


def test_the_change_is_that_of_the_launchs_cycles():
    files = launches("plain", *BOTH), launches("strided", *BOTH)
    result = sassperf.diff(*files)
    assert verdicts(result) == {"short": "regressed", "long": "unchanged"}
    old, new = (
        {each.launch.name: each.launch.cycles for each in sassperf.estimate(f).kernels} for f in files
    )
    for each in result.kernels:
        assert (each.basis, each.old_cycles, each.new_cycles) == (
            "launch",
            old[each.launch],
            new[each.launch],
        )
        assert each.change == pytest.approx(each.new_cycles / each.old_cycles - 1, abs=1e-4)
    assert any(cause.startswith("sectors asked of L2") for cause in result.kernels[0].causes)


def test_flags_make_a_launch_too():
    flags = "--grid", 8192, "--block", 128, "--parameter", "0=buffer:4194304", "--parameter", "1=2000"
    assert run("baseline", "plain.cubin", "--output", "b.json", *flags).status == 0
    (change,) = run("check", "longer.cubin", "--baseline", "b.json", "--format", "json").document["kernels"]
    assert (change["basis"], change["verdict"]) == ("launch", "regressed")
    assert change["loops"][0]["new"]["iterations"] == 2000


def test_launches_are_matched_by_name_and_else_by_kernel():
    swapped = sassperf.diff(launches("plain", *BOTH), launches("plain", ("long", 1), ("short", 2000)))
    assert verdicts(swapped) == {"short": "regressed", "long": "improved"}
    assert "other arguments" in swapped.kernels[0].causes[0]
    shifted = sassperf.diff(launches("plain", ("0", 2000)), launches("plain", ("0", 1), ("1", 2000)))
    assert verdicts(shifted) == {"0": "added", "1": "unchanged"}
    assert verdicts(sassperf.diff(launches("plain", (None, 1)), launches("plain", ("a", 2000)))) == {
        "a": "regressed"
    }


@pytest.mark.parametrize("same_model", [True, False])
def test_a_baseline_keeps_its_launches_for_a_plain_build(same_model):
    sassperf.check(launches("plain", *BOTH), "b.json", update=True)
    if not same_model:
        Path("b.json").write_text(json.dumps({**json.loads(Path("b.json").read_text()), "model_digest": "0"}))
    assert {each.change for each in sassperf.check("plain.cubin", "b.json").kernels} == {0}
    result = sassperf.check("strided.cubin", "b.json", update=True)
    assert verdicts(result) == {"short": "regressed", "long": "unchanged"}
    again = sassperf.check(launches("strided", *BOTH), "b.json")
    assert ({each.change for each in again.kernels}, len(again.kernels)) == ({0}, 2)


def test_constants_that_only_one_input_has_are_no_change():
    listing = subprocess.run([find_tools("nvdisasm")[0], "-hex", "strided.cubin"], capture_output=True).stdout
    options = sassperf.Options(warps=32, block=(128, 1, 1))
    for builds in (listing, "strided.cubin"), ("strided.cubin", listing):
        assert [each.change for each in sassperf.diff(*builds, options).kernels] == [0]
