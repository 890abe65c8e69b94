"""Single figures from publications that the rebuilt loops of the corpus do not cover."""

import gzip

import pytest
from running import ROOT, loop_listing, run

SHARED_A = "gdesc[UR4], gdesc[UR6], tmem[UR8], tmem[UR10], idesc[UR11]"


def cycles(path, *flags):
    (kernel,) = run("estimate", path, "--format", "json", *flags).document["kernels"]
    return kernel["loops"][0]["cycles_per_iteration"]


# Cycles an instruction on a B200, from github.com/SemiAnalysisAI/microbench-blackwell.
@pytest.mark.parametrize(
    ("mnemonic", "shape", "published"),
    [
        ("UTCHMMA", "64x64:bf16", 32.6),
        ("UTCHMMA", "64x256:bf16", 128.6),
        ("UTCHMMA", "128x64:bf16", 48.6),
        ("UTCHMMA", "128x256:bf16", 128.6),
        ("UTCHMMA.2CTA", "128x64:bf16", 25.7),
        ("UTCHMMA.2CTA", "128x256:bf16", 64.7),
        ("UTCHMMA.2CTA", "256x64:bf16", 43.7),
        ("UTCHMMA.2CTA", "256x256:bf16", 128.7),
        ("UTCQMMA", "64x128:f8", 64.3),
        ("UTCQMMA", "128x128:f4", 64.2),
        ("UTCIMMA", "128x96:s8", 56.3),
    ],
)
def test_tcgen05_intervals(tmp_path, mnemonic, shape, published):
    listing = tmp_path / "loop.sass"
    listing.write_text(loop_listing(*[f"{mnemonic} {SHARED_A}, UPT"] * 4, arch="sm_100a"))
    assert cycles(listing, "--warps", 1, "--tcgen05", shape) / 4 == pytest.approx(published, rel=0.1)


# Accel-Sim's cycles for each WMMA of one warp's chain on a TITAN V. The loops have four.
@pytest.mark.parametrize(("kernel", "published"), [("wmma_float", 35.35), ("wmma_half", 33.0)])
def test_a_volta_wmma_does_not_wait_on_its_scoreboards(tmp_path, kernel, published):
    listing = tmp_path / "wmma.sass"
    listing.write_bytes(gzip.decompress((ROOT / "corpus/published/wmma_sm_70.sass.gz").read_bytes()))
    assert cycles(listing, "--warps", 1, "--kernel", kernel) / 4 == pytest.approx(published, rel=0.05)
