"""A launch bound that comes or goes changes what is guessed of the launch, and must not decide a verdict."""

import pytest

import sassperf
from sassperf.readers.tools import find_tools

pytestmark = pytest.mark.skipif(not all(map(find_tools, ("ptxas", "nvdisasm"))), reason="needs ptxas")

PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry chain(.param .u64 out, .param .u32 n) BOUND {
  .reg .pred p; .reg .u32 i; .reg .u64 a; .reg .f32 x;
  ld.param.u64 a, [out]; ld.param.u32 i, [n]; ld.global.f32 x, [a];
again:
  .pragma "nounroll";
  BODY
  sub.u32 i, i, 1; setp.ne.u32 p, i, 0; @p bra again;
  st.global.f32 [a], x; ret;
}
"""


def chain(threads, length=4):
    bound = f".maxntid {threads}" if threads else ""
    return PTX.replace("BOUND", bound).replace("BODY", "fma.rn.f32 x, x, x, x;" * length)


@pytest.mark.parametrize(("old", "new"), [(256, None), (None, 768), (64, 128), (1024, 768)])
def test_the_same_code_under_another_bound_is_unchanged(old, new):
    (change,) = sassperf.diff(chain(old), chain(new)).kernels
    assert (change.change, change.loops[0].old.warps) == (0, change.loops[0].new.warps)


@pytest.mark.parametrize("with_code", [True, False])
def test_a_new_bound_does_not_hide_a_regression(tmp_path, with_code):
    sassperf.check(chain(None), tmp_path / "b.json", update=True)
    if not with_code:
        (tmp_path / "b.json.code.bz2").unlink()
    (change,) = sassperf.check(chain(768, length=8), tmp_path / "b.json").kernels
    assert change.verdict == "regressed"
    assert change.loops[0].old.warps == change.loops[0].new.warps == (48 if with_code else 64)


def test_static_shared_memory_that_costs_resident_blocks_is_a_regression():
    def build(size):
        through_shared = (
            f".shared .align 4 .b8 s[{size}]; st.volatile.shared.f32 [s], x; ld.volatile.shared.f32 x, [s];"
        )
        return chain(None).replace("again:", f"{through_shared}\nagain:")

    (change,) = sassperf.diff(build(1024), build(45056)).kernels
    assert (change.verdict, change.causes[0][:10]) == ("regressed", "occupancy:")
