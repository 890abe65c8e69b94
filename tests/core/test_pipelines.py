"""Warps that wait for each other in unusual ways, and blocks that share an SM's tensor memory."""

from pathlib import Path

import pytest
from compiling import cubin_of, needs_toolkit
from running import run

import sassperf
from sassperf import Buffer, Launch, LintSettings, Options, SassperfError, tensor_map
from sassperf.machine.catalog import load_gpu

pytestmark = needs_toolkit
STEPS, BLOCKS, PRODUCT = 64, 148 * 8, 2 * 128 * 64 * 16
ROWS = tensor_map("float16", (64 * STEPS * BLOCKS, 128), (64, 128))
IN_MEMORY = (0x7F00 << 32).to_bytes(8, "little") + ROWS.parts[1][1]


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return cubin_of(Path(__file__).with_name("pipelines.cu"), "sm_100a", tmp_path_factory.mktemp("build"))


def loaded(cubin, name):
    return sassperf.load(cubin, Options(gpu="b200", kernel=f"^{name}$"))


def launch(*parameters, blocks=BLOCKS, cluster=1):
    return Launch(
        (blocks, 1, 1), (128, 1, 1), (cluster, 1, 1), 17_000, parameters=parameters or (ROWS, STEPS)
    )


def guesses(estimate):
    return {each.code for each in estimate.assumptions} - {"slow-path-cold"}


@pytest.mark.parametrize(("name", "blocks"), [("early", 4), ("twice", 2), ("late", 1), ("never", 1)])
def test_columns_and_the_permit_limit_an_sms_blocks(cubin, name, blocks):
    estimate = loaded(cubin, name).estimate(launch()).launch
    assert (estimate.blocks_per_sm, guesses(estimate)) == (blocks, set())
    # Onlookers fall several phases behind the threads that do the work.
    assert estimate.roofline.flops == BLOCKS * STEPS * PRODUCT


def test_columns_that_are_no_constant_are_named(cubin):
    assert guesses(loaded(cubin, "any_size").estimate(launch()).launch) == {"resource-unknown"}


def test_a_tensor_map_in_global_memory_is_read_from_its_contents(cubin):
    kernel, by_value = loaded(cubin, "by_pointer"), loaded(cubin, "early").estimate(launch()).launch
    given, blind = (kernel.estimate(launch(each, STEPS)).launch for each in (Buffer(IN_MEMORY), Buffer(128)))
    assert (guesses(given), given.unusable) == (set(), None)
    assert given.dram_read_bytes == pytest.approx(by_value.dram_read_bytes, rel=0.01)
    assert given.cycles == pytest.approx(by_value.cycles, rel=0.02)
    assert "tensor-map-unknown" in guesses(blind)


def test_a_tensor_map_that_is_changed_in_place_is_read_as_changed(cubin):
    own_rows = launch(Buffer(IN_MEMORY * BLOCKS), Buffer(BLOCKS << 21), STEPS)
    estimate = loaded(cubin, "moves_its_map").estimate(own_rows).launch
    assert not guesses(estimate)
    assert estimate.dram_read_bytes == pytest.approx(BLOCKS * STEPS * 64 * 128 * 2, rel=0.01)


def test_lint_promises_what_an_early_relinquish_gains(cubin):
    def findings(name):
        report = loaded(cubin, name).lint(launch(), LintSettings(select=("tcgen05-idle",)))
        return [each for each in report.findings if "permit" in each.cause]

    kept, given_up = (loaded(cubin, name).estimate(launch()).launch.cycles for name in ("never", "early"))
    (finding,) = findings("never")
    assert finding.severity == "warning" and "room for 4 blocks" in finding.cause
    assert finding.share == pytest.approx(1 - given_up / kept, abs=0.02) and finding.share > 0.5
    assert not findings("early")


def test_occupancy_names_the_permit(cubin):
    report = run("occupancy", cubin, "--kernel", "^late$", "--block", "128", "--dynamic-shared", "17000")
    text = " ".join(report.out.split())
    assert "1 block and 4 warps" in text and "4 by tensor memory" in text
    assert "For more tcgen05.relinquish_alloc_permit" in text


def test_a_warp_that_arrives_and_exits_counts_once_at_the_clusters_barrier(cubin):
    estimate = loaded(cubin, "leave_early").estimate(Launch((2, 1, 1), (128, 1, 1), (2, 1, 1), 8)).launch
    assert not estimate.unusable and not guesses(estimate)


def test_a_warp_that_keeps_trying_lets_the_others_go_on(cubin):
    kernel = loaded(cubin, "looks_ahead")
    estimate = kernel.estimate(launch(Buffer(8), 1, blocks=1)).launch
    assert not estimate.unusable and estimate.instructions < 1000
    with pytest.raises(SassperfError, match="deadlocks"):
        kernel.estimate(launch(Buffer(8), 0, blocks=1))


@pytest.mark.parametrize("side", [52, 96])
def test_persistent_blocks_do_each_swizzled_tile_once(cubin, side):
    persistent = launch(ROWS, Buffer(side * side * 4096), side, 192, blocks=148, cluster=2)
    estimate = loaded(cubin, "swizzled").estimate(persistent).launch
    assert estimate.roofline.flops == pytest.approx(2 * side * side * 192 * PRODUCT, rel=0.003)


def test_lanes_may_set_up_mbarriers_side_by_side(cubin):
    estimate = loaded(cubin, "own_barriers").estimate(launch(blocks=1)).launch
    assert not guesses(estimate)
    assert estimate.cycles > STEPS * load_gpu("b200").constants.dram_idle_latency
