import pytest

from sassperf import Options, UsageError
from sassperf.analysis.residency import choose_residency
from sassperf.isa.kernel import Resources
from sassperf.machine.catalog import load_gpu


def choose(resources, **options):
    return choose_residency(resources, load_gpu("h100-sxm"), Options(**options))


def codes(residency):
    return {guess.code for guess in residency.assumptions}


@pytest.mark.parametrize(
    ("resources", "options", "block", "source"),
    [
        (Resources(required_block=(64, 1, 1)), {"block": (16, 16, 1)}, (16, 16, 1), "flag"),
        (Resources(required_block=(32, 2, 1), max_threads=512), {"warps": 8}, (32, 2, 1), "required"),
        (Resources(), {"warps": 6}, (192, 1, 1), "warps"),
        (Resources(), {"warps": 64}, (1024, 1, 1), "warps"),
        (Resources(max_threads=256), {"warps": 16}, (256, 1, 1), "warps"),
        (Resources(max_threads=512), {"warps": 1}, (32, 1, 1), "warps"),
        (Resources(max_threads=512), {}, (512, 1, 1), "max-threads"),
        (Resources(), {}, (128, 1, 1), "default"),
    ],
)
def test_the_block_follows_the_documented_order(resources, options, block, source):
    residency = choose(resources, **options)
    assert (residency.block, residency.block_source) == (block, source)
    assert ("block-assumed" in codes(residency)) == (source in ("max-threads", "default"))


@pytest.mark.parametrize(
    ("resources", "options", "warps", "source"),
    [
        (Resources(registers=128, dynamic_shared=0), {"warps": 4}, 4, "flag"),
        (Resources(registers=128, dynamic_shared=0), {}, 16, "occupancy"),
        (Resources(registers=32), {"dynamic_shared": 100_000}, 8, "occupancy"),
        (Resources(registers=32, static_shared=40_000), {"dynamic_shared": 70_000}, 8, "occupancy"),
        (Resources(registers=128), {}, 4, "one-block"),
        (Resources(dynamic_shared=0), {"block": (256, 1, 1)}, 8, "one-block"),
    ],
)
def test_resident_warps(resources, options, warps, source):
    residency = choose(resources, **options)
    assert (residency.warps, residency.warps_source) == (warps, source)
    assert ("one-block-resident" in codes(residency)) == (source == "one-block")


def test_fewer_warps_than_a_required_block_is_an_error():
    with pytest.raises(UsageError, match="256 threads are 8 warps"):
        choose(Resources(required_block=(256, 1, 1)), warps=4)


def test_more_warps_than_the_registers_allow_is_an_assumption():
    assert "launch-does-not-fit" in codes(choose(Resources(registers=255), warps=16))
    assert "launch-does-not-fit" not in codes(choose(Resources(registers=255), warps=8))


def test_clusters_are_counted_for_the_blocks_that_are_resident():
    assert choose(Resources(), warps=4, cluster=4).sm_share == pytest.approx(120 / 132)
    assert choose(Resources(cluster=2), warps=4).sm_share == 1
