"""The block that the code's indexing shows, against the one that each sample is written for."""

import pytest
from running import SAMPLES

import sassperf


@pytest.mark.parametrize(
    ("listing", "block"),
    [
        ("hgemm-unswizzled.sm_80.sass", (256, 1, 1)),
        ("hgemm.sm_90.sass", (256, 1, 1)),
        ("tutorial/channels_last-step1.sm_90.sass", (32, 8, 1)),
        ("tutorial/channels_last-step3.sm_90.sass", (32, 8, 1)),
    ],
)
@pytest.mark.parametrize("grid", [None, (4, 1, 1)])
def test_the_indexing_shows_the_block(listing, block, grid):
    (kernel,) = sassperf.estimate(SAMPLES / listing, sassperf.Options(grid=grid)).kernels
    assert (kernel.block, kernel.block_source) == (block, "code")
    assert "block-assumed" in {each.code for each in kernel.assumptions}


def test_code_that_reads_its_block_shows_none():
    kernels = sassperf.estimate(SAMPLES / "scalar.sm_90.sass").kernels
    assert "default" in {each.block_source for each in kernels}
